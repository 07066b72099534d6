// Package gate decides, on every node and for every request, whether the
// namespaces that the request touches may be served here and now.
//
// The decision is custody.Record.Route, read from the node's registry. A namespace
// that was deleted with a grace period is answered as one that is gone. The gate
// adds the two things that a fence needs.
//
// Permits. A request takes a permit first and reads the registry second, and
// keeps the permit for as long as the host works on it. A fence changes the
// registry first and calls Drain second. So a request either sees the fence, or
// is seen by the drain. This holds for namespaces that are not moving too,
// because any of them may start to.
//
// A permit also tells its age, so that a fence can be put off for a slow request.
// Batches that together would outlast a fence can be queued ahead of it.
//
// Holds. A request that meets a fence gives its permit back and waits for the
// registry to change. A request for several namespaces gets one permit for all
// or none, so no wait can block a drain. Holds are bounded in time, and per
// namespace in count and bytes: one namespace cannot use up another's share.
//
// The gate keeps nothing for a namespace beyond its requests in flight, and that queue.
package gate
