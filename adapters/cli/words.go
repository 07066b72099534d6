package cli

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-openapi/strfmt"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func number(n int64) string { return strconv.FormatInt(n, 10) }

func count[N int | int64](n N, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "s"):
		noun += "es"
	default:
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

func place(p payload.Place) string { return fleet.Place(p).String() }

func duration(d time.Duration) string {
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	} else if d < time.Minute {
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

func seconds(s float64) string { return duration(time.Duration(s * float64(time.Second))) }

func clock(t strfmt.DateTime) string { return time.Time(t).UTC().Format(time.RFC3339) }

func optionalClock(t *strfmt.DateTime) string {
	if t == nil {
		return ""
	}
	return clock(*t)
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func contents(c payload.Contents) string {
	var parts []string
	for _, kind := range []struct {
		n    int64
		noun string
	}{{c.Collections, "collection"}, {c.Tenants, "tenant"}, {c.Aliases, "alias"}, {c.Users, "user"}, {c.Roles, "role"}, {c.Assignments, "role assignment"}} {
		if kind.n > 0 {
			parts = append(parts, count(kind.n, kind.noun))
		}
	}
	if len(parts) == 0 {
		return "nothing"
	}
	return strings.Join(parts, ", ")
}

func blockerLines(blockers []payload.Blocker) (lines []string) {
	for _, b := range blockers {
		lines = append(lines, fmt.Sprintf("  - %s (%s)", b.Message, b.Code), "    "+b.Remedy)
	}
	return lines
}

// byteRate is a flag that takes bytes a second, with or without a unit.
type byteRate int64

func (r *byteRate) Type() string   { return "rate" }
func (r *byteRate) String() string { return number(int64(*r)) }

func (r *byteRate) Set(text string) error {
	bytes, err := humanize.ParseBytes(strings.TrimSuffix(strings.TrimSpace(text), "/s"))
	switch {
	// The parser would drop a decimal comma, and read megabits as megabytes.
	case err != nil || bytes > math.MaxInt64 || strings.Contains(text, ",") || strings.Contains(text, "Mb") || strings.Contains(text, "Gb"):
		return fmt.Errorf("give bytes a second, such as 500KiB, 50MB or 1.5GiB, or 0 for no limit")
	case bytes < migration.MinBytesPerSecond && strings.ContainsAny(text, "123456789"):
		return fmt.Errorf("the lowest limit is 1KiB; a bare number is bytes a second")
	}
	*r = byteRate(bytes)
	return nil
}
