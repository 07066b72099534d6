package rest

import (
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/fault"
)

// cursorPrefix tells a cursor from other text that happens to be base64.
const cursorPrefix = "after "

// page sorts items by key and returns those after the cursor. A cursor holds the
// last key seen, so entries that come and go between pages shift nothing.
func page[T any](items []T, key func(T) string, limit *int64, cursor *string) (kept []T, next string, err error) {
	slices.SortStableFunc(items, func(a, b T) int { return strings.Compare(key(a), key(b)) })
	if text := value(cursor); text != "" {
		decoded, err := base64.RawURLEncoding.DecodeString(text)
		after, marked := strings.CutPrefix(string(decoded), cursorPrefix)
		if err != nil || !marked {
			return nil, "", fault.Invalid.Errorf("cursor is not valid: pass the next_cursor of the page before")
		}
		items = slices.DeleteFunc(items, func(item T) bool { return key(item) <= after })
	}
	if size := int(*limit); len(items) > size {
		return items[:size], base64.RawURLEncoding.EncodeToString([]byte(cursorPrefix + key(items[size-1]))), nil
	}
	return items, "", nil
}

// newestFirst is a key that sorts later times first.
func newestFirst(at time.Time, tie string) string {
	return fmt.Sprintf("%019d %s", math.MaxInt64-max(at.UnixMicro(), 0), tie)
}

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
