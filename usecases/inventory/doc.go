// Package inventory lets any node answer for the whole fleet: which clusters and
// nodes there are, where each namespace lies, and how its deletion stands.
//
// It stores nothing. For a survey it asks one node of each cluster for a census
// (members, namespaces, what is drained), and then each member for its free room
// and the bytes on its disk. All are asked at once and under a time limit, and
// whoever does not answer is named in the result instead of failing it.
//
// While a namespace moves between clusters it exists in both. The census marks
// the copy that does not serve as a shadow.
//
// The Doctor adds each node's own view of every peer listener, and so finds what
// works in one direction only. It compares the clusters that nodes and proxies list,
// and reports names that several clusters use.
package inventory
