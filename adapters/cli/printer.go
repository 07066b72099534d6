package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"
)

// printer writes lines for people. Text from a server cannot move the cursor,
// change colours or forge a line through it.
type printer struct {
	w     io.Writer
	color bool
	// width is that of the terminal, or 0 if there is none.
	width int
}

// A colour is an ANSI code.
type colour int

const (
	red   colour = 31
	green colour = 32
)

func (p printer) line(format string, args ...any) {
	fmt.Fprintln(p.w, clean(fmt.Sprintf(format, args...)))
}

// marked prints a line whose first word stands out.
func (p printer) marked(c colour, word, format string, args ...any) {
	if word = clean(word); p.color {
		word = fmt.Sprintf("\x1b[%dm%s\x1b[0m", c, word)
	}
	fmt.Fprintln(p.w, word, clean(fmt.Sprintf(format, args...)))
}

// unsafe reports the characters that a terminal acts on, or that reorder text.
func unsafe(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) }

func clean(text string) string {
	var b strings.Builder
	for _, r := range text {
		switch {
		case r == '\n' || r == '\t':
			b.WriteByte(' ')
		case unsafe(r):
			b.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}

// writeJSON also escapes the unsafe characters that JSON allows as they are.
func writeJSON[T any](w io.Writer, document T) error {
	var encoded, safe bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(document); err != nil {
		return err
	}
	for _, r := range encoded.String() {
		if r == '\n' || !unsafe(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := safe.WriteTo(w)
	return err
}
