package host

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/weaviate/weaviate/adapters/repos/db/lsmkv"
)

// spellings finds how an object's id is written in the index of ids. The host
// indexes whatever form the client sent, and a filter finds only that.
type spellings struct {
	bucket *lsmkv.Bucket
	// cursor is opened for the first id that is in neither small nor capital letters.
	cursor *lsmkv.CursorSet
}

func (s *spellings) close() {
	if s.cursor != nil {
		s.cursor.Close()
		s.cursor = nil
	}
}

// of returns the usual form, and false, for an id that is not in the index.
func (s *spellings) of(id uuid.UUID, docID uint64) (spelling string, found bool, err error) {
	if spelling, found, err = s.plain(id, docID); found || err != nil || s.bucket == nil {
		return spelling, found, err
	}
	if s.cursor == nil {
		s.cursor = s.bucket.SetCursor()
	}
	usual := id.String()
	for _, form := range []string{usual, strings.ReplaceAll(usual, "-", ""), "{" + usual + "}", "urn:uuid:" + usual} {
		if spelling, found := s.seek("", form, docID); found {
			return spelling, true, nil
		}
	}
	return usual, false, nil
}

// plain tries the two common forms, which needs no cursor.
func (s *spellings) plain(id uuid.UUID, docID uint64) (string, bool, error) {
	usual := id.String()
	found, err := indexedAs(s.bucket, usual, docID)
	if found || err != nil {
		return usual, found, err
	}
	if found, err = indexedAs(s.bucket, strings.ToUpper(usual), docID); found {
		return strings.ToUpper(usual), true, nil
	}
	return usual, false, err
}

// seek tries both cases of each letter of the rest, as far as some key begins so.
func (s *spellings) seek(start, rest string, docID uint64) (string, bool) {
	letter := strings.IndexFunc(rest, func(r rune) bool { return 'a' <= r && r <= 'z' })
	if letter < 0 {
		key, docIDs := s.cursor.Seek([]byte(start + rest))
		return start + rest, string(key) == start+rest && hasDocID(docIDs, docID)
	}
	for _, cased := range []string{rest[letter : letter+1], strings.ToUpper(rest[letter : letter+1])} {
		next := start + rest[:letter] + cased
		if key, _ := s.cursor.Seek([]byte(next)); bytes.HasPrefix(key, []byte(next)) {
			if spelling, found := s.seek(next, rest[letter+1:], docID); found {
				return spelling, true
			}
		}
	}
	return "", false
}

// indexedAs is true for a shard that has no index of ids.
func indexedAs(ids *lsmkv.Bucket, spelling string, docID uint64) (bool, error) {
	if ids == nil {
		return true, nil
	}
	docIDs, err := ids.SetList([]byte(spelling))
	return hasDocID(docIDs, docID), err
}

func hasDocID(docIDs [][]byte, docID uint64) bool {
	return slices.ContainsFunc(docIDs, func(d []byte) bool { return len(d) == 8 && binary.LittleEndian.Uint64(d) == docID })
}
