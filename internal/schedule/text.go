package schedule

import (
	"cmp"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/snapshot"
)

// Parse reads a schedule such as "store=main,every=1h,keep_for=168h".
func Parse(text string) (s fleet.Schedule, err error) {
	seen := map[string]bool{}
	for part := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(part), "=")
		switch {
		case seen[name]:
			err = fault.Invalid.Errorf("%s is given twice", name)
		case name == "store":
			s.Store, err = value, fleet.CheckName(name, value)
		case name == "every":
			s.Every, err = parseDuration(name, value)
		case name == "keep_for":
			s.KeepFor, err = parseDuration(name, value)
		default:
			err = fault.Invalid.Errorf("%.40q is no part of a schedule: write one such as store=main,every=1h,keep_for=168h", name)
		}
		if seen[name] = true; err != nil {
			return fleet.Schedule{}, err
		}
	}
	s.Store = cmp.Or(s.Store, snapshot.Local)
	return s, s.Check()
}

func parseDuration(name, text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil {
		return 0, fault.Invalid.Errorf("%s is %.40q: use a duration such as 30m or 24h", name, text)
	}
	return d, nil
}

// FormatDuration writes a duration as people do: 1h, and not 1h0m0s.
func FormatDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
