// Package features lets a fleet be upgraded one node at a time.
//
// An older node ignores the fields that it does not know, so it would take a new
// kind of request for an old one. Each node therefore tells the others which
// features it has, and a feature is refused until every node of the cluster has it.
//
// A node tells in two ways. It answers a peer call, which a node that is too old
// does not know. And it writes a [Report] to the journal when it starts, so that
// a feature stays usable while a node is down.
package features

import (
	"maps"
	"slices"
)

// Feature is something that every node of a cluster must honour before it is
// used. Its name is stored and sent: never change it.
type Feature string

// The features of this version.
const (
	GrowingRecords       Feature = "growing_records"
	VerificationSearches Feature = "verification_searches"
	SparseFiles          Feature = "sparse_files"
	DrainReturn          Feature = "drain_return"
	DrainExclude         Feature = "drain_exclude"
	TimedCutover         Feature = "timed_cutover"
	Snapshots            Feature = "snapshots"
	Policies             Feature = "policies"
	DeletionGrace        Feature = "deletion_grace"
)

var descriptions = map[Feature]string{
	GrowingRecords:       "keeping the newer fields of a journal record",
	VerificationSearches: "verifying a move by searching both copies",
	SparseFiles:          "leaving the padding of index files out of a move",
	DrainReturn:          "moving namespaces back after a drain",
	DrainExclude:         "excluding namespaces from a drain",
	TimedCutover:         "cutting over at a set time",
	Snapshots:            "taking and restoring snapshots",
	Policies:             "a policy with protection or allowed clusters",
	DeletionGrace:        "deleting with a grace period or with erasure",
}

// All returns the features of this version, sorted.
func All() []Feature {
	return slices.Sorted(maps.Keys(descriptions))
}

// Known reports whether this version has the feature.
func (f Feature) Known() bool { return descriptions[f] != "" }

// Description says what the feature does. That of a later version is its name.
func (f Feature) Description() string {
	if !f.Known() {
		return string(f)
	}
	return descriptions[f]
}
