package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestATimeIsReadAsPeopleTypeIt(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	now := time.Date(2027, 1, 15, 18, 30, 0, 0, berlin)
	check := func(wantRelative bool, cases map[string][]string) {
		for want, texts := range cases {
			for _, text := range texts {
				at, relative, err := parseTime(text, now)
				if assert.NoError(t, err, text) {
					assert.Equal(t, want, at.UTC().Format(time.RFC3339Nano), text)
					assert.Equal(t, wantRelative, relative, text)
				}
			}
		}
	}
	check(false, map[string][]string{
		"2027-01-16T01:00:00Z": {
			"2027-01-16T01:00:00Z", "2027-01-16t01:00z", "2027-01-16 01:00 UTC", " 2027-01-16\u00a0 1:00 gmt\r\n", "2027-01-16T02:00:00+01:00", "2027-01-15 20:00 -0500",
			"2027-01-16 06:30+05:30", "2027-01-16 02:00 UTC+1", "2027-01-16 02:00:00 +0100 CET", "2027-01-15 20:00 America/New_York",
			"2027-01-16 02:00", "2027/1/16 2:00", "16.01.2027 02:00", "16 Jan 2027 2am", "January 16, 2027 at 2:00 AM", "16-JAN-2027, 02:00",
		},
		"2027-01-16T01:00:00.123Z": {"2027-01-16T01:00:00.123456789Z"},
		"2027-10-31T00:30:00Z":     {"2027-10-31 02:30 +02:00"},
		"2027-10-31T03:00:00Z":     {"2027-10-31 04:00"},
	})
	check(true, map[string][]string{
		"2027-01-16T01:00:00Z": {"02:00", "2:00", "2 AM", "tomorrow 02:00", "Tomorrow at 2am", "01:00Z", "01:00 UTC", "in 7h30m", "+450m", "now + 7.5h", "in 7 hours 30 minutes"},
		"2027-01-15T22:00:00Z": {"23:00", "11pm", "today 23:00", "22:00 UTC"},
		"2027-01-15T23:00:00Z": {"00:00", "12am"},
		"2027-01-16T17:30:00Z": {"18:30"},
	})
	for text, want := range map[string]string{
		"": "write a time", "soon": "write a time", "2h": "write a time", "-2h": "write a time", "2027-01-16": "write a time", "1800000000": "write a time",
		"25:00": "no time of day", "13pm": "no time of day", "2027-02-30 02:00": "no date", "16.01.27 02:00": "no date", "friday 02:00": "no date",
		"01/02/2027 02:00": "the day or the month first", "02:00 CST": "no zone", "02:00 CET": "no zone", "02:00 Europe/Nowhere": "no zone", "02:00 +25": "no zone",
		"2027-03-28 02:30": "twice or never", "2027-10-31 02:30": "twice or never",
	} {
		_, _, err := parseTime(text, now)
		assert.ErrorContains(t, err, want, text)
	}
}
