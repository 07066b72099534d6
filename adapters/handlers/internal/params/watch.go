package params

import (
	"bytes"
	"errors"
	"io"
	"sync/atomic"
)

var errDryRun = errors.New("this route has no dry run")

// WatchedBody looks for dry_run at the top of a JSON object while another reads it.
// If it finds one, reading fails before the object's end, so the object cannot be decoded.
type WatchedBody struct {
	io.ReadCloser
	// dryRun is atomic because a transport reads on a goroutine of its own.
	dryRun          atomic.Bool
	done            bool
	quoted, escaped bool
	depth           int
	// member has the first length bytes of the present top-level key and its value.
	member [48]byte
	length int
}

// DryRun reports whether reading has been stopped for one.
func (b *WatchedBody) DryRun() bool { return b.dryRun.Load() }

func (b *WatchedBody) Read(p []byte) (int, error) {
	if b.DryRun() {
		return 0, errDryRun
	}
	n, err := b.ReadCloser.Read(p)
	for i := 0; i < n && !b.done; i++ {
		if b.take(p[i]); b.DryRun() {
			return i, errDryRun
		}
	}
	return n, err
}

func (b *WatchedBody) take(c byte) {
	switch {
	case b.escaped:
		b.escaped = false
	case b.quoted:
		b.escaped, b.quoted = c == '\\', c != '"'
	case c <= ' ':
		return
	case b.depth == 0:
		b.depth, b.done = 1, c != '{'
		return
	case b.depth == 1 && (c == ',' || c == '}'):
		b.dryRun.Store(asksForDryRun(b.member[:b.length]))
		b.done, b.length = c == '}', 0
		return
	case c == '"':
		b.quoted = true
	case c == '{' || c == '[':
		b.depth++
	case c == '}' || c == ']':
		b.depth--
	}
	if b.depth == 1 && c != '"' && b.length < len(b.member) {
		b.member[b.length] = c
		b.length++
	}
}

func asksForDryRun(member []byte) bool {
	name, value, _ := bytes.Cut(member, []byte(":"))
	if !bytes.ContainsAny(name, "dD") || string(value) == "null" {
		return false
	}
	var found Found
	found.add(string(name), string(value))
	return found.DryRun
}
