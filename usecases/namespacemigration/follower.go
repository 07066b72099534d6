package namespacemigration

import (
	"context"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
)

// Follow keeps the registry level with the journal, until the context ends.
func (r *Registry) Follow(ctx context.Context, list func() []custody.Record, changed func() <-chan struct{}, barrier func(context.Context) error) {
	for barrier(ctx) != nil {
		if event.Wait(ctx, nil, 50*time.Millisecond) != nil {
			return
		}
	}
	for {
		next := changed()
		r.edit(func(s *registryState) {
			clear(s.records)
			for _, record := range list() {
				s.records[record.Namespace] = record
			}
			s.started = true
		})
		if event.Wait(ctx, next, time.Second) != nil {
			return
		}
	}
}
