package namespacecleanup

import (
	"strings"
	"time"

	"github.com/droverdb/drover/entities/deletion"
)

// longestError bounds an error's text in the store, in bytes.
const longestError = 400

// Backoff is the wait after a failure. It doubles from First up to Longest.
type Backoff struct{ First, Longest time.Duration }

// after returns the failure that follows last.
func (b Backoff) after(last deletion.Failure, step deletion.Step, err error) deletion.Failure {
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
	return deletion.Failure{Step: step, Error: text, Attempts: last.Attempts + 1, NextRetry: time.Now().Add(wait).UTC()}
}
