// Package membership removes a drained node from its cluster.
//
// Any node's [Service] takes the request, and passes it to the cluster's [Leader]:
//
//  1. The leader asks every member how it stands, reads the catalog and the journal,
//     and refuses with all that the node still holds, or if no majority would be left.
//  2. If it is to go itself, it hands over to another voter, which starts again at 1.
//  3. The node stops serving: it closes its peer listener, and then its gate.
//  4. Raft drops it.
//
// Step 3 comes first because cutovers wait only for members. A node that Raft had
// dropped would hear of no fence, and could still pass writes on to a shard.
//
// Nothing is journalled. The drain's cordon stays, which keeps new namespaces off the
// node while gossip still shows it, or if it is started again and the host rejoins
// it. The cordon also tells a repeated request from one for a node that never was.
package membership
