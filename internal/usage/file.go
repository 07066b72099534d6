package usage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/droverdb/drover/entities/event"
)

const (
	// format is the version of the file's content.
	format = 1
	// Between two writes the counter rests for shortestRest, or for restPerEntry
	// for each entry if that is longer.
	shortestRest = time.Second
	restPerEntry = time.Millisecond
)

// File keeps a counter's times across restarts.
type File interface {
	// Read fails with fs.ErrNotExist if nothing was ever written.
	Read() ([]byte, error)
	// Write replaces the content durably, and whole or not at all.
	Write(content []byte) error
}

type saved struct {
	Format            int       `json:"format"`
	Members           []string  `json:"members"`
	Served            []Entry   `json:"served"`
	Left              []Entry   `json:"left"`
	OldAddresses      []Entry   `json:"old_addresses"`
	OldAddressesSince time.Time `json:"old_addresses_since"`
}

// Load takes up what an earlier process saved. Call it before the first request.
// After an error the counter works, and vouches for nothing before now.
func (c *Counter) Load(file File) error {
	content, err := file.Read()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var s saved
	if err == nil {
		err = json.Unmarshal(content, &s)
	}
	if err == nil && (s.Format != format || s.OldAddressesSince.IsZero()) {
		err = fmt.Errorf("it is not in format %d", format)
	}
	if err != nil {
		return fmt.Errorf("read when namespaces were last used: %w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.members, c.oldAddressesSince = s.Members, s.OldAddressesSince
	fill(c.served, s.Served)
	fill(c.left, s.Left)
	fill(c.oldAddresses, s.OldAddresses)
	return nil
}

func fill(table map[string]*count, entries []Entry) {
	for _, entry := range entries {
		of := &count{since: entry.Since, incarnation: entry.Left}
		if !entry.Last.IsZero() {
			of.last.Store(entry.Last.UnixNano())
		}
		table[entry.Namespace] = of
	}
}

// Sample takes the samples that rates are made of, until ctx ends.
func (c *Counter) Sample(ctx context.Context) error {
	for event.Poll(ctx, func() bool { return c.registry.Trusted("") }) == nil {
		c.refresh()
		if event.Wait(ctx, nil, sampleEvery) != nil {
			break
		}
		c.sample()
	}
	return nil
}

// Save writes the file at once when a namespace is used after a quiet minute, and
// when ctx ends. A write that fails is reported, and tried again.
func (c *Counter) Save(ctx context.Context, file File, report func(error)) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-c.unsaved:
			entries, err := c.write(file)
			rest := max(shortestRest, time.Duration(entries)*restPerEntry)
			if err != nil {
				report(err)
				c.markUnsaved()
				rest = savePrecision
			}
			_ = event.Wait(ctx, nil, rest) // The loop's condition sees a cancellation.
		}
	}
	if _, err := c.write(file); err != nil {
		report(err)
	}
}

func (c *Counter) write(file File) (entries int, err error) {
	c.mu.RLock()
	s := saved{
		Format: format, Members: c.members, OldAddressesSince: c.oldAddressesSince,
		Served: c.entries(c.served, ""), Left: c.entries(c.left, ""), OldAddresses: c.entries(c.oldAddresses, ""),
	}
	c.mu.RUnlock()
	content, err := json.Marshal(s)
	if err == nil {
		err = file.Write(content)
	}
	if err != nil {
		err = fmt.Errorf("save when namespaces were last used: %w", err)
	}
	return len(s.Served) + len(s.Left) + len(s.OldAddresses), err
}
