package settings

import (
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"
)

const maxSize = 1 << 50

// bits matches a unit such as Mb or Gib.
var bits = regexp.MustCompile(`[KMGT]i?b`)

// ParseSize reads bytes, with or without a unit, for settings and flags alike.
func ParseSize(text string) (bytes int64, ok bool) {
	parsed, err := humanize.ParseBytes(text)
	// The library would read 1,5MiB as 15MiB, and megabits as megabytes.
	if err != nil || parsed > maxSize || strings.Contains(text, ",") || bits.MatchString(text) {
		return 0, false
	}
	return int64(parsed), true
}
