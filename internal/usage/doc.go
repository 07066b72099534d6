// Package usage says how large a namespace is, how much it is used, and whether
// a cluster is still used at all.
//
// Each node counts the requests that its gate lets through, in a [Counter], and
// keeps their times in a file of its own. Nothing goes through Raft. A [Service]
// asks the nodes and adds up.
//
// Every answer says what it lacks. A size names its gaps. A last use comes with
// the time since which no request can have been missed: that time starts again
// when a namespace arrives, a disk is lost, or a node leaves with what it knew.
package usage
