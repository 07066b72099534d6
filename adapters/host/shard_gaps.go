package host

import (
	"context"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/weaviate/weaviate/adapters/repos/db/vector/hfresh"
	"github.com/weaviate/weaviate/entities/storobj"
)

// docSet is a set of doc ids, 64 to a word.
type docSet map[uint64]uint64

func (s docSet) add(docID uint64)      { s[docID/64] |= 1 << (docID % 64) }
func (s docSet) has(docID uint64) bool { return s[docID/64]&(1<<(docID%64)) != 0 }

// contents tells which objects a shard's indexes hold.
type contents struct {
	indexes
	// read has the indexes that can only be read whole, from their first use on.
	read map[string]docSet
}

func (x indexes) contents() contents { return contents{indexes: x, read: map[string]docSet{}} }

// holds reports whether an index has an entry for a doc id.
func (c contents) holds(ctx context.Context, name string, docID uint64) (bool, error) {
	index := c.vectors[name]
	fresh, isFresh := index.(*hfresh.HFresh)
	switch {
	case name == invertedIndex && c.ids == nil:
		return true, nil
	case name != invertedIndex && !isFresh:
		return index != nil && index.ContainsDoc(docID), nil
	}
	set, ok := c.read[name]
	if !ok {
		var err error
		if isFresh {
			set, err = postedDocs(ctx, fresh)
		} else {
			set, err = c.docsWithIDs(ctx)
		}
		if err != nil {
			return false, fmt.Errorf("read index %q: %w", name, err)
		}
		c.read[name] = set
	}
	return set.has(docID) && (!isFresh || fresh.ContainsDoc(docID)), nil
}

// docsWithIDs reads the index of ids, however each is spelled.
func (c contents) docsWithIDs(ctx context.Context) (docSet, error) {
	set, cursor := docSet{}, c.ids.SetCursor()
	defer cursor.Close()
	for key, docIDs := cursor.First(); key != nil && ctx.Err() == nil; key, docIDs = cursor.Next() {
		for _, docID := range docIDs {
			if len(docID) == 8 {
				set.add(binary.LittleEndian.Uint64(docID))
			}
		}
	}
	return set, context.Cause(ctx)
}

// lacking names the indexes that should hold a stored object and do not.
func (c contents) lacking(ctx context.Context, stored []byte) ([]string, error) {
	docID, err := storobj.DocIDFromBinary(stored)
	if err != nil {
		return nil, err
	}
	var lacking []string
	if held, err := c.holds(ctx, invertedIndex, docID); err != nil {
		return nil, err
	} else if !held {
		lacking = append(lacking, invertedIndex)
	}
	for name := range c.vectors {
		held, err := c.holds(ctx, name, docID)
		if err != nil {
			return nil, err
		}
		if !held && storedBelongsIn(stored, name) {
			lacking = append(lacking, name)
		}
	}
	return lacking, nil
}

func storedBelongsIn(stored []byte, index string) bool {
	property, geo := strings.CutPrefix(index, geoPrefix)
	if !geo {
		return hasVector(stored, strings.TrimPrefix(index, vectorPrefix))
	}
	values := map[string]any{}
	_ = storobj.UnmarshalPropertiesFromObject(stored, values, [][]string{{property}}) // It calls a null an error.
	return values[property] != nil
}
