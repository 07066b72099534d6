package cli

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-openapi/strfmt"
)

const (
	// defaultWidth is that of a table where no terminal gives one.
	defaultWidth = 80
	gap          = "  "
)

// table aligns cells under the first row, which is the header. An empty cell
// shows as a dash, so that awk can count them. The columns that do not fit go
// under their row, indented and labelled. Nothing is cut, so a word that is wider
// than the table sticks out.
func (p printer) table(rows ...[]string) {
	if len(rows) == 0 {
		return
	}
	width := cmp.Or(p.width, defaultWidth)
	widths := columnWidths(rows)
	fitting, used := 1, widths[0]
	for ; fitting < len(widths); fitting++ {
		if used += len(gap) + widths[fitting]; used > width {
			break
		}
	}
	for i, row := range rows {
		var line strings.Builder
		for column, cell := range row[:min(fitting, len(row))] {
			line.WriteString(pad(cmp.Or(clean(cell), "-"), widths[column]) + gap)
		}
		p.line("%s", strings.TrimRight(line.String(), " "))
		if i > 0 && fitting < len(row) {
			p.overflow(rows[0][fitting:], row[fitting:], width)
		}
	}
}

func columnWidths(rows [][]string) []int {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for column, cell := range row {
			widths[column] = max(widths[column], length(clean(cell)), 1)
		}
	}
	return widths
}

// overflow prints the cells that are not empty, as many on a line as fit.
func (p printer) overflow(labels, cells []string, width int) {
	var lines []string
	for i, cell := range cells {
		if cell == "" {
			continue
		}
		text := labels[i] + ": " + clean(cell)
		if last := len(lines) - 1; last >= 0 && length(lines[last]+gap+text) <= width {
			lines[last] += gap + text
		} else {
			lines = append(lines, wrap(gap, gap+gap, text, width)...)
		}
	}
	for _, line := range lines {
		p.line("%s", line)
	}
}

// fields prints labels with their values, and leaves out those with none. Only a
// terminal gets a long value in several lines: in a pipe, grep finds it whole.
func (p printer) fields(pairs ...[2]string) {
	pairs = slices.DeleteFunc(slices.Clone(pairs), func(pair [2]string) bool { return pair[1] == "" })
	indent := 0
	for _, pair := range pairs {
		indent = max(indent, length(clean(pair[0])+":"+gap))
	}
	for _, pair := range pairs {
		label, value := pad(clean(pair[0])+":", indent), clean(pair[1])
		if p.width == 0 {
			p.line("%s%s", label, value)
			continue
		}
		for _, line := range wrap(label, pad("", indent), value, p.width) {
			p.line("%s", line)
		}
	}
}

// wrap breaks text after spaces and commas, which no name has. The first line
// starts with first, and the others with rest.
func wrap(first, rest, text string, width int) (lines []string) {
	line, bare := first, true
	for spaced := range strings.SplitAfterSeq(text, " ") {
		for word := range strings.SplitAfterSeq(spaced, ",") {
			if shown := strings.TrimRight(word, " "); !bare && shown != "" && length(line+shown) > width {
				lines, line = append(lines, strings.TrimRight(line, " ")), rest
			}
			line, bare = line+word, false
		}
	}
	return append(lines, strings.TrimRight(line, " "))
}

func length(text string) int { return utf8.RuneCountInString(text) }

func pad(text string, width int) string {
	return text + strings.Repeat(" ", max(width-length(text), 0))
}

// age is a time as a table has room for it, such as "5m ago" or "in 3d".
func age(t strfmt.DateTime) string {
	since := time.Since(time.Time(t))
	amount, unit := since.Abs().Seconds(), "s"
	switch d := since.Abs(); {
	case time.Time(t).IsZero():
		return ""
	case d >= 48*time.Hour:
		amount, unit = d.Hours()/24, "d"
	case d >= 2*time.Hour:
		amount, unit = d.Hours(), "h"
	case d >= 2*time.Minute:
		amount, unit = d.Minutes(), "m"
	}
	if since < 0 {
		return "in " + number(int64(amount)) + unit
	}
	return number(int64(amount)) + unit + " ago"
}

func optionalAge(t *strfmt.DateTime) string {
	if t == nil {
		return ""
	}
	return age(*t)
}
