// Package placement decides which node a namespace lies on: it drains nodes and
// clusters, rebalances, and keeps new namespaces off what has been drained.
//
// Each cluster journals one State, which holds its operations and its cordons. A
// cordon is the mark that keeps new namespaces off a node or a cluster. A drain
// writes its cordon and its operation in one compare-and-set, and the cordon
// stays until the drain is undone.
//
// The leader's Runner drives every operation. No plan is stored. Each pass:
//
//  1. checks the moves in flight. A move is an ordinary migration, created
//     under the name that the State holds for it, so creating it again after a
//     change of leader starts nothing new;
//  2. if a slot is free, surveys the cluster, plans from what it finds, and
//     journals the plan's first moves before it creates them. For a short while
//     the same plan gives the next moves too, until one fails or is outdated;
//  3. ends the operation when nothing moves and nothing is left to plan.
//
// A namespace whose move fails is tried three times, and is then stuck: the
// others go on, and the operation ends as Failed and names it.
//
// A namespace stays if a drain excludes it, or if its policy does not allow the
// cluster that the moves lead to. The plan names each, with the reason.
//
// The planner is a pure function of a layout. Its plans never fill a disk or lead
// to an older Weaviate, and a rebalance never makes the fullest node fuller.
//
// A return is the operation that undoes a drain and its moves. The State says
// which drains a node has had since its cordon was set, and their tags are in
// their migrations' names. Migrations expire, so the leader copies what a return
// needs into a Departures record for each namespace, which a deletion marks.
//
// In a cluster that is being upgraded, Takeover gives an operation a leader that
// can move namespaces between versions.
package placement
