package locator

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/survey"
)

func (c *cluster) Records() []custody.Record {
	record := c.record
	record.Namespace = "acme"
	return []custody.Record{record}
}

func (*cluster) Changed() <-chan struct{} { return make(chan struct{}) }

// shortList is one process's view of the responders.
type shortList struct {
	names      []string
	responders map[string]*Responder
}

func (s shortList) Clusters() []string { return s.names }

func (s shortList) Ask(ctx context.Context, name string, question Question) (Answer, error) {
	return s.responders[name].Answer(ctx, question)
}

func TestKeyIsUnknownOnlyIfNoUnlistedClusterCanHaveIt(t *testing.T) {
	reused := pointing(1, "west")
	reused.record.Reused = true
	for name, c := range map[string]struct {
		east, west, north *cluster
		// eastLists is the list of east's nodes, and asks that of the proxy. The others list all.
		eastLists, asks []string
		key, want       string
	}{
		"by way of the origin":       {pointing(1, "west"), owner(1), new(cluster), []string{"east", "west"}, []string{"east"}, "k", "east"},
		"by way of two":              {pointing(1, "west"), pointing(2, "north"), owner(2), []string{"east", "west"}, []string{"east"}, "k", "east"},
		"by way of the later origin": {pointing(1, "west"), pointing(2, "north"), owner(2), []string{"east", "west"}, []string{"east", "west"}, "k", "west"},
		"with no way":                {new(cluster), owner(1), new(cluster), []string{"east", "west"}, []string{"east"}, "k", "unavailable"},
		"where nobody can ask":       {pointing(1, "west"), owner(1), new(cluster), []string{"east"}, []string{"east"}, "k", "unavailable"},
		"denied by all":              {pointing(1, "west"), owner(1), new(cluster), []string{"east", "west"}, []string{"east"}, "other", "not_found"},
		"past a retired cluster":     {pointing(1, "retired"), new(cluster), owner(2), []string{"east", "north"}, []string{"east"}, "other", "not_found"},
		"given up by an operator":    {reused, new(cluster), new(cluster), []string{"east"}, []string{"east"}, "k", "not_found"},
	} {
		responders := map[string]*Responder{}
		for cluster, state := range map[string]*cluster{"east": c.east, "west": c.west, "north": c.north} {
			list := shortList{[]string{"east", "west", "north"}, responders}
			if cluster == "east" {
				list.names = c.eastLists
			}
			responders[cluster] = NewResponder(NewLocalNode(cluster, state, state), New(list, time.Now), state)
		}
		location, err := New(shortList{c.asks, responders}, time.Now).Locate(t.Context(), Subject{Key: c.key})
		assert.Equal(t, c.want, location.Claim.Owner.Cluster+string(fault.KindOf(err)), name)
		if err == nil {
			via := map[string]*cluster{"east": c.east, "west": c.west}[c.want]
			assert.Equal(t, custody.Forward, via.record.Route(custody.Visit{Claim: location.Claim}).Verdict, name)
		}
	}
}

func TestProxyIsRememberedWhileItReports(t *testing.T) {
	now, state := time.Now(), new(cluster)
	responder := NewResponder(NewLocalNode("east", state, state), New(shortList{}, func() time.Time { return now }), state)
	_, err := responder.Answer(t.Context(), Question{Proxy: "front", Asked: "east,west"})
	require.NoError(t, err)
	assert.Equal(t, []survey.Proxy{{Name: "front", Clusters: []string{"east", "west"}}}, responder.Proxies())
	now = now.Add(2 * proxyLife)
	assert.Empty(t, responder.Proxies())
}
