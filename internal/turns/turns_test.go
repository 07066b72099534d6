package turns

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests run on synctest's clock, so their sleeps take no time and are exact.

func TestFencesAndRemovalsKeepApartAndNeitherStarves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const longest = 14 * time.Millisecond
		var turns Turns
		var fences, removals atomic.Int64
		work := func(own, other *atomic.Int64, asked time.Time, takes time.Duration) {
			own.Add(1)
			defer own.Add(-1)
			assert.LessOrEqual(t, time.Since(asked), 2*longest, "at most one turn of each kind comes first")
			assert.Zero(t, other.Load())
			time.Sleep(takes)
			assert.Zero(t, other.Load())
		}
		var workers sync.WaitGroup
		// Each kind overlaps itself, so it would never leave a gap of its own accord.
		for n := range 4 {
			takes, name := longest-time.Duration(n)*time.Millisecond, fmt.Sprint("move", n)
			workers.Go(func() {
				for range 50 {
					asked := time.Now()
					_, err := turns.BeginFence(t.Context(), name, time.Second)
					assert.NoError(t, err)
					work(&fences, &removals, asked, takes)
					turns.EndFence(name)
				}
			})
			workers.Go(func() {
				for range 50 {
					asked := time.Now()
					assert.NoError(t, turns.Remove(t.Context(), func() error {
						work(&removals, &fences, asked, takes)
						return nil
					}))
				}
			})
		}
		workers.Wait()
	})
}

func TestATurnThatIsNeverEndedRunsOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var turns Turns
		began := time.Now()
		recent, err := turns.BeginFence(t.Context(), "lost", time.Hour)
		require.NoError(t, err)
		assert.False(t, recent)
		require.NoError(t, turns.Remove(t.Context(), func() error {
			assert.Equal(t, longestFence, time.Since(began))
			recent, err = turns.BeginFence(t.Context(), "next", time.Second)
			assert.Equal(t, longestFence+longestRemoval, time.Since(began))
			return err
		}))
		assert.True(t, recent)
	})
}

func TestAWaiterThatGivesUpHoldsNobodyBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var turns Turns
		began := time.Now()
		_, err := turns.BeginFence(t.Context(), "first", time.Minute)
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		go func() { assert.ErrorIs(t, turns.Remove(ctx, func() error { return nil }), context.DeadlineExceeded) }()
		synctest.Wait()
		_, err = turns.BeginFence(t.Context(), "second", time.Minute)
		require.NoError(t, err)
		assert.Equal(t, time.Second, time.Since(began))
	})
}
