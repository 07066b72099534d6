// Package hostversion says between which versions of Weaviate a namespace may move.
//
// A move copies shard files, and Weaviate promises only that a newer release
// reads an older one's. So a pair is allowed once a test has moved data across it.
package hostversion

import (
	"fmt"
	"slices"
)

// Pair is the version that shards come from, and the one that they go to.
type Pair struct{ From, To string }

// Upgrades returns the allowed pairs of different versions. docs/versions.md lists them.
func Upgrades() []Pair { return []Pair{{From: "1.39.0", To: "1.39.3"}} }

// Allowed reports whether shards may move from a node with one version to a node with the other.
func Allowed(from, to string) bool { return from == to || IsUpgrade(from, to) }

// IsUpgrade reports whether such a move is allowed and goes to a newer version,
// after which the way back is not.
func IsUpgrade(from, to string) bool { return slices.Contains(Upgrades(), Pair{From: from, To: to}) }

// Warning is what an operator is told before a move that is an upgrade, and "" for any other.
func Warning(from, to string) string {
	if !IsUpgrade(from, to) {
		return ""
	}
	return fmt.Sprintf("the namespace goes from Weaviate %s to %s, and there is no way back: it cannot move to a node that runs %s again", from, to, from)
}
