package gate

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func admitted(t *testing.T, g *Gate, namespace, what string, lasting bool) *Permit {
	decision, err := g.Admit(t.Context(), Request{Namespaces: []string{namespace}, Lasting: lasting, Describe: func() string { return what }})
	require.NoError(t, err)
	return decision.Ticket
}

func TestTheOldestRequestIsOfThatNamespaceAndNoStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, _ := newGate()
		stream := admitted(t, g, "acme", "a stream", true)
		defer stream.Release()
		admitted(t, g, "acme2", "a neighbour's", false)
		time.Sleep(time.Hour)
		upload := admitted(t, g, "acme", "an upload", false)
		time.Sleep(time.Second)
		search := admitted(t, g, "acme", "a search", false)
		time.Sleep(time.Second)

		for _, want := range []Running{{"an upload", 2 * time.Second}, {"a search", time.Second}, {}} {
			got, err := g.Oldest(t.Context(), "acme", 0)
			require.NoError(t, err)
			assert.Equal(t, want, got)
			upload.Release()
			upload = search
		}
		assert.NoError(t, stream.Context().Err(), "looking ends no stream")
	})
}

func TestAYoungRequestIsWatchedAndALaterOneIsNot(t *testing.T) {
	const watch = 50 * time.Millisecond
	for lasts, want := range map[time.Duration]Running{watch / 2: {}, 2 * watch: {"young", watch}} {
		synctest.Test(t, func(t *testing.T) {
			g, _ := newGate()
			time.AfterFunc(lasts, admitted(t, g, "acme", "young", false).Release)
			time.AfterFunc(time.Millisecond, func() { admitted(t, g, "acme", "later", false) })
			began := time.Now()

			got, err := g.Oldest(t.Context(), "acme", watch)

			require.NoError(t, err)
			assert.Equal(t, want, got)
			assert.Equal(t, min(lasts, watch), time.Since(began))
		})
	}
}

func TestADrainThatRunsOutOfTimeNamesTheRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, _ := newGate()
		admitted(t, g, "acme", "an upload", false)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.ErrorContains(t, g.Drain(ctx, "acme"), "an upload")
	})
}

func TestQueuedBatchesRunOneAtATimeAndNoneWaitsForLong(t *testing.T) {
	const turn = 2 * time.Second
	for _, c := range []struct {
		name    string
		batch   bool
		lasts   time.Duration
		endedAt time.Duration
		want    []time.Duration
	}{
		{"in turn", true, time.Second, time.Hour, []time.Duration{0, time.Second, 2 * time.Second, 3 * time.Second}},
		{"slow ones", true, time.Minute, time.Hour, []time.Duration{0, turn, 2 * turn, 5 * time.Second}},
		{"until it is ended", true, time.Minute, time.Second, []time.Duration{0, time.Second, time.Second, time.Second}},
		{"no other request", false, time.Second, time.Hour, []time.Duration{0, 0, 0, 0}},
	} {
		synctest.Test(t, func(t *testing.T) {
			g, _ := newGate()
			g.QueueBatches("acme", turn)
			time.AfterFunc(c.endedAt, func() { g.QueueBatches("acme", 0) })
			began, admissions := time.Now(), make(chan time.Duration, len(c.want))
			for range c.want {
				go func() {
					decision, err := g.Admit(t.Context(), Request{Namespaces: []string{"acme"}, Batch: c.batch})
					assert.NoError(t, err)
					admissions <- time.Since(began)
					time.AfterFunc(c.lasts, decision.Ticket.Release)
				}()
			}
			for _, want := range c.want {
				assert.Equal(t, want, <-admissions, c.name)
			}
			time.Sleep(queueFor + time.Second)
			g.queues.mu.Lock()
			defer g.queues.mu.Unlock()
			assert.Empty(t, g.queues.all, "it ends by itself")
		})
	}
}
