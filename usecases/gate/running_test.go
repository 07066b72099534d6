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
