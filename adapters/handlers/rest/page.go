package rest

import (
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/index"
)

// cursorPrefix tells a cursor from other text that happens to be base64.
const cursorPrefix = "after "

// page sorts items by key and returns those after the cursor. A cursor holds the
// last key seen, so entries that come and go between pages shift nothing.
func page[T any](items []T, key func(T) string, limit *int64, cursor *string) (kept []T, next string, err error) {
	slices.SortStableFunc(items, func(a, b T) int { return strings.Compare(key(a), key(b)) })
	after, err := keyOf(cursor)
	if err != nil {
		return nil, "", err
	}
	items = slices.DeleteFunc(items, func(item T) bool { return after != "" && key(item) <= after })
	if size := int(*limit); len(items) > size {
		return items[:size], base64.RawURLEncoding.EncodeToString([]byte(cursorPrefix + key(items[size-1]))), nil
	}
	return items, "", nil
}

// keyOf returns the key that a cursor holds, or "" for none.
func keyOf(cursor *string) (string, error) {
	if value(cursor) == "" {
		return "", nil
	}
	decoded, err := base64.RawURLEncoding.DecodeString(*cursor)
	after, marked := strings.CutPrefix(string(decoded), cursorPrefix)
	if err != nil || !marked {
		return "", fault.Invalid.Errorf("cursor is not valid: pass the next_cursor of the page before")
	}
	return after, nil
}

// newestFirst is a key that sorts later times first.
func newestFirst(at time.Time, tie string) string { return index.NewestFirst(at, tie) }

func value[T any](optional *T) (v T) {
	if optional != nil {
		v = *optional
	}
	return v
}

// each never returns nil, so that an empty list is [] in JSON.
func each[A, B any](items []A, convert func(A) B) []B {
	converted := make([]B, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// list returns an empty list for nil.
func list[T any](items []T) []T { return append([]T{}, items...) }
