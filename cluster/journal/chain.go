package journal

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/droverdb/drover/internal/features"
)

const (
	// A format is written into every link, and covers the values too. Every version
	// reads plainFormat. featureFormat adds the feature that its reader must have.
	plainFormat   = 1
	featureFormat = 2
	// maxRecordBytes bounds one value, which travels as one Raft entry.
	maxRecordBytes = 1 << 20
)

// envelope is an entry's payload. It must be a JSON object, or the host's
// GET /v1/tasks fails.
type envelope struct {
	Format int              `json:"format"`
	Needs  features.Feature `json:"needs,omitempty"`
	Key    string           `json:"key"`
	Seq    uint64           `json:"seq"`
	// Prev is the Raft index of the link that the writer saw as the last.
	Prev uint64 `json:"prev,omitempty"`
	// Nonce lets a writer recognise its link after an unknown outcome.
	Nonce string    `json:"nonce"`
	At    time.Time `json:"at"`
	// Value is absent in the link that deletes a record.
	Value json.RawMessage `json:"value,omitempty"`
}

func formatFor(needs features.Feature) int {
	if needs == "" {
		return plainFormat
	}
	return featureFormat
}

func (e envelope) id() string { return fmt.Sprintf("%s/%d", e.Key, e.Seq) }

type link struct {
	Entry
	envelope
}

func parseLink(entry Entry) (*link, error) {
	l := &link{Entry: entry}
	if err := json.Unmarshal(entry.Payload, &l.envelope); err != nil {
		return nil, fmt.Errorf("journal entry %.200q is damaged: %w", entry.ID, err)
	}
	if l.Format != plainFormat && l.Format != featureFormat {
		return nil, fmt.Errorf("journal entry %.200q has format %d, and this version of Drover reads formats %d and %d: run the version that wrote it, or a later one", entry.ID, l.Format, plainFormat, featureFormat)
	}
	if l.Format == featureFormat && !l.Needs.Known() {
		return nil, fmt.Errorf("journal entry %.200q has format %d and needs the feature %.100q, which this version of Drover lacks: run the version that wrote it, or a later one", entry.ID, l.Format, l.Needs)
	}
	if l.id() != entry.ID {
		return nil, fmt.Errorf("journal entry %.200q is damaged: it holds %.200q", entry.ID, l.id())
	}
	return l, nil
}

// chain is one record's links, each list in Raft order. valid is never empty.
// It is never changed once the view has it.
type chain struct {
	valid, void []*link
}

func (c *chain) last() *link {
	if c == nil {
		return &link{}
	}
	return c.valid[len(c.valid)-1]
}

func (c *chain) add(l *link) {
	if len(c.valid) == 0 || l.Prev == c.last().Index {
		c.valid = append(c.valid, l)
	} else {
		c.void = append(c.void, l)
	}
}

func (c *chain) holds(nonce string) bool {
	return c != nil && slices.ContainsFunc(c.valid, func(l *link) bool { return l.Nonce == nonce })
}
