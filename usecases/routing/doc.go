// Package routing turns what is known of a request into what to do with it. A
// Node and a Proxy answer the same questions, so one gateway serves both.
//
// A request's namespaces come from its caller: an API key's public identifier,
// or the claim in an OIDC token. Only for a global principal are they the ones
// that the request names. Nothing here checks a credential; the owner does.
//
// A Node asks its gate. A key that it does not know may belong to a namespace
// that has left, so if anything has, it asks the locator, and forwards only to
// an incarnation that its own cluster points to. Any other unknown key is
// rejected and never shown to the host, which might learn it a moment later
// from a copy that is still barred.
//
// A call that names a cluster is sent there without a lookup, and that cluster
// serves it or refuses it.
//
// A Proxy asks the locator, and always forwards: to the owner, or to the default
// cluster. It holds nothing, because the node that gets the request does. An
// operator's destructive call goes ahead only if every cluster has just answered.
package routing
