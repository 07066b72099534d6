package movelist

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	unicodeenc "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 4 << 20

// record is a line that is not blank, without its trailing empty cells.
type record struct {
	line  int
	cells []string
}

func (r record) cell(i int) string {
	if i < 0 || i >= len(r.cells) {
		return ""
	}
	return r.cells[i]
}

// numbered matches a cell such as #12, as a column of rows or tickets has.
var numbered = regexp.MustCompile(`^#\d+$`)

// isComment spares what a spreadsheet's first column can hold: the heading #, and a number.
func (r record) isComment() bool {
	first := r.cell(0)
	if len(r.cells) > 1 && (first == "#" && isHeader(r) || numbered.MatchString(first)) {
		return false
	}
	return strings.HasPrefix(first, "#")
}

// decode returns UTF-8 with Unix line ends. Names are ASCII, so bytes of another
// code page can only spoil notes, or fail the check of a name.
func decode(r io.Reader) (string, error) {
	raw, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	switch {
	case err != nil:
		return "", err
	case len(raw) > maxFileBytes:
		return "", fmt.Errorf("it is larger than %d MiB", maxFileBytes>>20)
	case bytes.HasPrefix(raw, []byte("PK\x03\x04")) || bytes.HasPrefix(raw, []byte("\xd0\xcf\x11\xe0")):
		return "", errors.New("it is a workbook: save the sheet as CSV")
	}
	decoded, _, err := transform.Bytes(unicodeenc.BOMOverride(unicodeenc.UTF8.NewDecoder()), raw)
	if err != nil || bytes.IndexByte(decoded, 0) >= 0 {
		return "", errors.New("it is not text: save it as CSV in UTF-8")
	}
	// DOS tools end a file with Ctrl-Z.
	return strings.NewReplacer("\r\n", "\n", "\r", "\n", "\uFEFF", "", "\u200B", "", "\x1a", "").Replace(string(decoded)), nil
}

// split takes the separator that gives the most rows of several cells, and spaces if none does.
func split(text string) ([]record, error) {
	if first, rest, _ := strings.Cut(text, "\n"); strings.HasPrefix(strings.Trim(first, `"`), "sep=") {
		text = "\n" + rest // Excel's hint; the line still counts.
	}
	var best []record
	most := -1
	for _, separator := range ",;\t|" {
		records, err := splitOn(text, separator)
		if err != nil {
			return nil, err
		}
		if score := plausible(records); score > most {
			best, most = records, score
		}
	}
	if most == 0 {
		for i := range best {
			best[i].cells = strings.Fields(strings.Join(best[i].cells, " "))
		}
	}
	return best, nil
}

// plausible counts the records that were split, and gave a cell that could be a name.
func plausible(records []record) (score int) {
	for _, r := range records {
		if len(r.cells) > 1 && slices.ContainsFunc(r.cells, func(cell string) bool { return cell != "" && !strings.ContainsAny(cell, ",;\t| ") }) {
			score++
			if isHeader(r) {
				score += len(records)
			}
		}
	}
	return score
}

func splitOn(text string, separator rune) ([]record, error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes = separator, -1, true
	reader.TrimLeadingSpace = separator != '\t'
	var records []record
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return records, nil
		} else if err != nil {
			return nil, err
		}
		line, _ := reader.FieldPos(0)
		for i, cell := range cells {
			// An open quote would swallow the rows below it.
			if strings.Contains(cell, "\n") && strings.Count(text, `"`)%2 == 1 {
				return nil, badLine(line, "a quote is not closed")
			}
			cells[i] = strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || r == '"' || r == '\'' })
		}
		for len(cells) > 0 && strings.Trim(cells[len(cells)-1], ",;| \t") == "" {
			cells = cells[:len(cells)-1]
		}
		if r := (record{line: line, cells: cells}); len(cells) > 0 && !r.isComment() {
			records = append(records, r)
		}
	}
}
