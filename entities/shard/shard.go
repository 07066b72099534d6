// Package shard describes a shard on its way between nodes: its files, the
// writes that follow them, and the sums by which the two sides are compared.
package shard

import (
	"fmt"
	"regexp"

	"github.com/google/uuid"
	"github.com/zeebo/xxh3"

	"github.com/droverdb/drover/entities/fault"
)

// ID names a shard. The collection is qualified.
type ID struct {
	Collection string `json:"collection"`
	Name       string `json:"name"`
}

func (id ID) String() string { return id.Collection + "/" + id.Name }

var (
	collectionPattern = regexp.MustCompile(`^([a-z0-9][a-z0-9-]*):[A-Z][_0-9A-Za-z]{0,254}$`)
	namePattern       = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
)

// Check accepts a shard of this namespace. Both parts of an accepted ID are
// safe as folder names.
func (id ID) Check(namespace string) error {
	match := collectionPattern.FindStringSubmatch(id.Collection)
	if match == nil || match[1] != namespace || !namePattern.MatchString(id.Name) {
		return fault.Invalid.Errorf("%.400q is not a shard of namespace %s", id.String(), namespace)
	}
	return nil
}

// Change is the last state of one object in a range of a shard's log.
type Change struct {
	ID uuid.UUID `json:"id"`
	// Object is the host's stored bytes. It is empty for a deletion.
	Object []byte `json:"object,omitempty"`
	// Sum is the origin's sum of Object. The destination compares it with what
	// arrived, and with what it reads back from its own store.
	Sum Sum `json:"sum"`
	// AtMillis is the time of a deletion.
	AtMillis int64 `json:"at,omitempty"`
	// Spelling is the id as the origin has indexed it, if that is not ID's usual
	// form. The host indexes what the client wrote, and stores only the 16 bytes.
	Spelling string `json:"spelling,omitempty"`
	// Unindexed names the vectors that the origin has stored and refuses to index.
	// The legacy vector's name is "".
	Unindexed []string `json:"unindexed,omitempty"`
}

// Sum is a 128-bit hash.
type Sum [2]uint64

// objectHeader is the start of an object's stored bytes: a format byte and the
// doc id, which each side assigns for itself.
const objectHeader = 9

// SumObject covers an object's id, times, properties and vectors. It is zero
// for no object.
func SumObject(stored []byte) Sum {
	if len(stored) < objectHeader {
		return Sum{}
	}
	sum := xxh3.Hash128(stored[objectHeader:])
	return Sum{sum.Hi, sum.Lo}
}

// Checksum stands for a set of objects, whatever their order. Objects can be added
// and taken away, so a checksum follows a shard without reading it again.
type Checksum struct {
	Objects int64 `json:"objects"`
	Sum     Sum   `json:"sum"`
}

// ChecksumOf is the checksum of one object's stored bytes, or of none.
func ChecksumOf(stored []byte) Checksum {
	if len(stored) == 0 {
		return Checksum{}
	}
	return Checksum{Objects: 1, Sum: SumObject(stored)}
}

// Plus returns the checksum of both sets.
func (c Checksum) Plus(o Checksum) Checksum {
	return Checksum{Objects: c.Objects + o.Objects, Sum: Sum{c.Sum[0] + o.Sum[0], c.Sum[1] + o.Sum[1]}}
}

// Minus returns the checksum without a part of its set.
func (c Checksum) Minus(o Checksum) Checksum {
	return Checksum{Objects: c.Objects - o.Objects, Sum: Sum{c.Sum[0] - o.Sum[0], c.Sum[1] - o.Sum[1]}}
}

// Digest is the sum in hexadecimal.
func (c Checksum) Digest() string { return fmt.Sprintf("%016x%016x", c.Sum[0], c.Sum[1]) }

// MaxGaps bounds the gaps that one scan reports.
const MaxGaps = 200_000

// Gap is an object that one of its shard's indexes should hold and does not.
// The host leaves such gaps itself when it is killed, so a gap in a copy is a
// fault only if the origin does not have it too.
type Gap struct {
	ID    uuid.UUID `json:"id"`
	Index string    `json:"index"`
}

// Scan is what reading a whole shard found.
type Scan struct {
	Tally Checksum `json:"tally"`
	Gaps  []Gap    `json:"gaps,omitempty"`
	// MoreGaps says that Gaps is one page, in the order of ids, and not the last.
	MoreGaps bool `json:"more_gaps,omitempty"`
	// Searchable says that the copy answers questions, and requests for its gaps.
	Searchable bool `json:"searchable,omitempty"`
}
