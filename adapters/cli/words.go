package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-openapi/strfmt"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/fleet"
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
