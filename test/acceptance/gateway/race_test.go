package gateway_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/test/harness"
)

const (
	// idsPerWriter keeps the writers' objects apart.
	idsPerWriter = 1_000_000
	// rest leaves two cores enough time for the move itself.
	rest = 30 * time.Millisecond
)

// writer does one step of a client's work on object n. Unless it leaves nothing,
// the object's text is the writer's name afterwards.
type writer struct {
	name          string
	write         func(n int) error
	leavesNothing bool
}

// outcome is what the writers were told.
type outcome struct {
	// texts has every object that must exist, by id.
	texts   map[string]string
	steps   int
	longest time.Duration
}

// race runs every writer before, during and after an event. No step may fail.
// The event can wait until each writer has finished another step.
func race(t *testing.T, writers []writer, event func(awaitSteps func())) outcome {
	t.Helper()
	var (
		running sync.WaitGroup
		mu      sync.Mutex
		result  = outcome{texts: map[string]string{}}
		steps   = make([]atomic.Int64, len(writers))
	)
	ctx, stop := context.WithCancel(t.Context())
	defer running.Wait()
	defer stop()
	for i, w := range writers {
		running.Go(func() {
			for n := (i + 1) * idsPerWriter; ctx.Err() == nil; n++ {
				began := time.Now()
				if !assert.NoError(t, w.write(n), "%s, step %d", w.name, steps[i].Load()) {
					stop()
					return
				}
				mu.Lock()
				result.steps, result.longest = result.steps+1, max(result.longest, time.Since(began))
				if !w.leavesNothing {
					result.texts[harness.ID(n)] = w.name
				}
				mu.Unlock()
				steps[i].Add(1)
				time.Sleep(rest * time.Duration(len(writers)) / 4)
			}
		})
	}
	awaitSteps := func() {
		for i, w := range writers {
			from := steps[i].Load()
			require.NoError(t, harness.Await(ctx, w.name+" to go on", func() error {
				if done := steps[i].Load(); done <= from {
					return fmt.Errorf("%d steps done", done)
				}
				return nil
			}))
		}
	}
	awaitSteps()
	event(awaitSteps)
	awaitSteps()
	stop()
	running.Wait()
	return result
}

// requireWritten checks that Doc has what was acknowledged and nothing else.
func requireWritten(t *testing.T, owner *harness.Client, written outcome) []harness.Object {
	t.Helper()
	objects, err := owner.Objects(t.Context(), "Doc", "")
	require.NoError(t, err)
	texts := map[string]string{}
	for _, object := range objects {
		if object.ID >= harness.ID(idsPerWriter) {
			texts[object.ID] = fmt.Sprint(object.Properties["text"])
		}
	}
	require.Equal(t, written.texts, texts)
	return objects
}
