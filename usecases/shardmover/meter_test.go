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

type sameTerms Terms

func (s sameTerms) Sending(_, _ string) (Terms, bool)   { return Terms(s), true }
func (s sameTerms) Receiving(_, _ string) (Terms, bool) { return Terms(s), true }

func TestTwoMovesKeepToTheirOwnRateAndShareTheNodes(t *testing.T) {
	const size = 10_000
	for _, c := range []struct {
		move, node int64
		seconds    float64
	}{{0, 0, 0}, {1000, 0, 10}, {0, 1000, 20}, {1000, 4000, 10}, {4000, 1000, 20}} {
		synctest.Test(t, func(t *testing.T) {
			sender, began := NewSender(nil, nil, sameTerms{MaxBytesPerSecond: c.move}, c.node, nil), time.Now()
			var moves sync.WaitGroup
			for range 2 {
				m := &meter{ctx: t.Context(), to: io.Discard, shipment: &shipment{sender: sender, rate: rate.NewLimiter(rate.Inf, 0)}, parcel: new(parcel)}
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
