// Package locator finds the cluster that owns a namespace, by asking all of
// them. It stores nothing durable.
//
// One node of each cluster answers from its registry and the host's tables:
// who owns what it has under the name or key, and where earlier holders of the
// name went. The Locator compares the answers:
//
//  1. Within one incarnation the highest epoch wins.
//  2. A winner whose cluster answers, and has nothing of it, has been deleted.
//  3. One winner left is the owner. Several are ambiguous. With none, the name
//     or key is unknown, unless a cluster did not answer.
//
// "Unknown" is never cached, and is said only after a second round in which each
// node first catches up with its leader. So a key works as soon as it exists.
//
// One owner is believed although another cluster is silent, unless the lookup is
// strict: that one stands for a request that cannot be taken back.
//
// Lists of clusters can differ. In that second round each cluster's Responder also
// asks those that only it lists. An owner that the Locator cannot reach is replaced
// by the last listed cluster that the namespace left, which forwards. If there is
// none, or a namespace has gone where nobody can ask, a key is not called unknown.
//
// A location is a hint. The gate of the node that gets the request has the last
// word, so a stale one costs a hop and never reaches a superseded copy.
package locator
