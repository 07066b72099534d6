package shardmover

import (
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/time/rate"
)

type sameConfig JobConfig

func (s sameConfig) Sending(_, _ string) (JobConfig, bool)   { return JobConfig(s), true }
func (s sameConfig) Receiving(_, _ string) (JobConfig, bool) { return JobConfig(s), true }

func TestTwoMovesKeepToTheirOwnRateAndShareTheNodes(t *testing.T) {
	const size = 10_000
	for _, c := range []struct {
		move, node int64
		seconds    float64
	}{{0, 0, 0}, {1000, 0, 10}, {0, 1000, 20}, {1000, 4000, 10}, {4000, 1000, 20}} {
		synctest.Test(t, func(t *testing.T) {
			sender, began := NewSender(nil, nil, sameConfig{MaxBytesPerSecond: c.move}, c.node, nil), time.Now()
			var moves sync.WaitGroup
			for range 2 {
				m := &limitedWriter{ctx: t.Context(), to: io.Discard, job: &sendJob{sender: sender, rate: rate.NewLimiter(rate.Inf, 0)}, transfer: new(transfer)}
				moves.Go(func() {
					_, err := m.Write(make([]byte, size))
					assert.NoError(t, err)
				})
			}
			moves.Wait()
			assert.InDelta(t, c.seconds, time.Since(began).Seconds(), 0.2, "%+v", c)
		})
	}
}
