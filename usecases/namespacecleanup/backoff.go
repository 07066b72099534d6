package namespacecleanup

import (
	"strings"
	"time"

	"github.com/droverdb/drover/entities/deletion"
)

// longestError bounds an error's text in the ledger, in bytes.
const longestError = 400

// Backoff is the wait after a failure. It doubles from First up to Longest.
type Backoff struct{ First, Longest time.Duration }

// after returns the setback that follows last.
func (b Backoff) after(last deletion.Setback, step deletion.Step, err error) deletion.Setback {
	wait := b.First
	for range last.Attempts {
		if wait *= 2; wait >= b.Longest {
			wait = b.Longest
			break
		}
	}
	text := err.Error()
	if len(text) > longestError {
		text = strings.ToValidUTF8(text[:longestError], "") + "…"
	}
	return deletion.Setback{Step: step, Error: text, Attempts: last.Attempts + 1, NextRetry: time.Now().Add(wait).UTC()}
}
