package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // A zone's name must mean the same in a container that has no zone files.

	"github.com/droverdb/drover/adapters/generated/payload"
)

// timeFlag is a moment as people type it. Without a zone it is the terminal's time.
type timeFlag struct {
	time time.Time
	// relative says that the same words will mean another moment later.
	relative bool
	// wait says that they name a time from now, and no time of day.
	wait bool
}

func (f *timeFlag) Type() string { return "time" }

// String is what the API takes, or empty if the flag was not given.
func (f *timeFlag) String() string {
	if f.time.IsZero() {
		return ""
	}
	return f.time.UTC().Format(time.RFC3339Nano)
}

func (f *timeFlag) Set(text string) (err error) {
	f.time, f.relative, err = parseTime(text, time.Now())
	_, f.wait = parseWait(strings.Join(strings.Fields(text), " "))
	return err
}

// spelled gives UTC, and the typed or the terminal's zone if that differs.
func (f *timeFlag) spelled() string {
	_, offset := f.time.Zone()
	return f.time.UTC().Format(time.RFC3339) + when(offset != 0, f.time.Format(" (Mon 15:04 at -07:00)"))
}

// keepTimeOf makes a repeated command ask for what its first run did. m may be nil.
// Another time of day is another request, which the server refuses under that name.
func (f *timeFlag) keepTimeOf(m *payload.Migration) {
	if m == nil || m.CutoverAt == nil {
		return
	}
	if first := time.Time(*m.CutoverAt).In(f.time.Location()); f.wait || first.Format(time.TimeOnly) == f.time.Format(time.TimeOnly) {
		f.time = first
	}
}

var (
	errTimeForms = errors.New("write a time such as 02:00, 2027-01-16 02:00 UTC, 2027-01-16T02:00:00+01:00 or 'in 2h'")

	// timeParts finds the day, the time of day and the zone.
	timeParts = regexp.MustCompile(`(?i)^(.*?)(?:^|,? (?:at )?|T)(\d{1,2}(?::\d\d){1,2}(?:\.\d+)?(?: ?[ap]m\b)?|\d{1,2} ?[ap]m\b) ?(.*)$`)
	// utcOffset is as in +01:00, -0500 and UTC+1. Go's own format adds the zone's letters.
	utcOffset = regexp.MustCompile(`(?i)^(?:UTC|GMT)?([+-])(\d{1,2})(?::?([0-5]\d))?(?: [a-z]{3,5})?$`)
	// twoWayDate is read day first in some countries, and month first in others.
	twoWayDate = regexp.MustCompile(`^\d{1,2}[/-]\d{1,2}[/-]\d+$`)

	durationWords = strings.NewReplacer(" ", "", "hours", "h", "hour", "h", "minutes", "m", "minute", "m", "mins", "m", "min", "m", "seconds", "s", "second", "s")
	dayLayouts    = []string{"2006-1-2", "2006/1/2", "2.1.2006", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "Jan 2 2006", "January 2 2006"}
	clockLayouts  = []string{"15:04", "15:04:05", "3PM", "3:04PM", "3:04:05PM"}
)

// parseTime refuses what could mean two moments. The result has whole milliseconds, as the API's answers do.
func parseTime(text string, now time.Time) (at time.Time, relative bool, err error) {
	text = strings.Join(strings.Fields(text), " ")
	if wait, ok := parseWait(text); ok {
		return now.Add(wait).Truncate(time.Millisecond), true, nil
	}
	parts := timeParts.FindStringSubmatch(text)
	if parts == nil {
		return at, false, errTimeForms
	}
	clock, err := parseAny(clockLayouts, strings.ToUpper(strings.ReplaceAll(parts[2], " ", "")))
	if err != nil {
		return at, false, fmt.Errorf("%.40q is no time of day", parts[2])
	}
	zone, err := parseZone(parts[3], now.Location())
	if err != nil {
		return at, false, err
	}
	day, relative, err := parseDay(parts[1], clock, now.In(zone))
	if err != nil {
		return at, false, err
	}
	at, err = onDay(day, clock, zone)
	return at.Truncate(time.Millisecond), relative, err
}

// parseWait takes "in 2h" and "+2h". A bare "2h" is two o'clock in some countries.
func parseWait(text string) (time.Duration, bool) {
	text = strings.TrimPrefix(durationWords.Replace(strings.ToLower(text)), "now")
	if rest, ok := strings.CutPrefix(text, "in"); ok {
		text = "+" + rest
	}
	wait, err := time.ParseDuration(text)
	return wait, err == nil && strings.HasPrefix(text, "+")
}

func parseAny(layouts []string, text string) (parsed time.Time, err error) {
	for _, layout := range layouts {
		if parsed, err = time.Parse(layout, text); err == nil {
			break
		}
	}
	return parsed, err
}

func parseZone(text string, local *time.Location) (*time.Location, error) {
	switch strings.ToUpper(text) {
	case "":
		return local, nil
	case "Z", "UTC", "GMT":
		return time.UTC, nil
	}
	if parts := utcOffset.FindStringSubmatch(text); parts != nil {
		if offset, err := time.ParseDuration(parts[1] + parts[2] + "h0" + parts[3] + "m"); err == nil && offset.Abs() <= 14*time.Hour {
			return time.FixedZone("", int(offset.Seconds())), nil
		}
	}
	// Letters such as CST and IST stand for several zones.
	if zone, err := time.LoadLocation(text); err == nil && strings.Contains(text, "/") {
		return zone, nil
	}
	return nil, fmt.Errorf("%.40q is no zone that is sure: write UTC, an offset such as +01:00, or a name such as Europe/Berlin", text)
}

// parseDay takes no day at all for the next on which the clock shows that time.
func parseDay(text string, clock, now time.Time) (day time.Time, relative bool, err error) {
	switch strings.ToLower(text) {
	case "":
		if clock.Format(time.TimeOnly) > now.Format(time.TimeOnly) {
			return now, true, nil
		}
		fallthrough
	case "tomorrow":
		return time.Date(now.Year(), now.Month(), now.Day()+1, 0, 0, 0, 0, time.UTC), true, nil
	case "today":
		return now, true, nil
	}
	if twoWayDate.MatchString(text) {
		return day, false, fmt.Errorf("%.40q may have the day or the month first: write the year first, as in 2027-01-16", text)
	}
	if day, err = parseAny(dayLayouts, strings.ReplaceAll(text, ",", "")); err != nil {
		return day, false, fmt.Errorf("%.40q is no date: write it as 2027-01-16", text)
	}
	return day, false, nil
}

// onDay refuses a time that a zone's clocks skip or repeat on that day.
func onDay(day, clock time.Time, zone *time.Location) (time.Time, error) {
	at := time.Date(day.Year(), day.Month(), day.Day(), clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), zone)
	wanted := day.Format(time.DateOnly) + " " + clock.Format(time.TimeOnly)
	shows := func(shift time.Duration) bool { return at.Add(shift).Format(time.DateTime) == wanted }
	_, before := at.AddDate(0, 0, -1).Zone()
	_, after := at.AddDate(0, 0, 1).Zone()
	if change := time.Duration(before-after) * time.Second; !shows(0) || change != 0 && (shows(change) || shows(-change)) {
		return at, fmt.Errorf("the clocks change at about %s, so that time comes twice or never: write it in UTC, or with an offset", wanted)
	}
	return at, nil
}
