// Package trips_test counts the peer calls and the writes of a small move. It
// has a fleet of its own, so that no other test's work is counted.
package trips_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

const (
	// maxPeerCalls leaves room for one more round of copying, which is three calls.
	maxPeerCalls     = 66
	maxJournalWrites = 11
	// tries allows for a busy machine, on which a step is repeated or a node
	// renews its lease with a write. That only ever adds to a count.
	tries = 5
)

func TestASmallMoveMakesFewTrips(t *testing.T) {
	fleet := harness.StartFor(t, harness.Spec{Clusters: []harness.ClusterSpec{
		{Name: "east", Nodes: 3, Metrics: true},
		{Name: "west", Nodes: 3, Metrics: true},
	}})

	t.Run("a dry run writes to no cluster's Raft", func(t *testing.T) {
		client, request := smallMove(t, fleet, "planned")
		request.DryRun = true
		var entries uint64
		for range tries {
			before := raftEntries(t, fleet)
			var plan struct{ Blockers []migration.Blocker }
			require.NoError(t, client.Do(t.Context(), http.MethodPost, harness.MigrationsPath, request, &plan))
			require.Empty(t, plan.Blockers)
			entries = raftEntries(t, fleet) - before
			if t.Logf("%d Raft entries", entries); entries == 0 {
				break
			}
		}
		assert.Zero(t, entries)
	})

	t.Run("a move stays within its peer calls and journal writes", func(t *testing.T) {
		var calls, writes int
		for try := range tries {
			calls, writes = countMove(t, fleet, fmt.Sprint("moved", try))
			if calls <= maxPeerCalls && writes <= maxJournalWrites {
				break
			}
		}
		require.Positive(t, calls)
		require.Positive(t, writes)
		assert.LessOrEqual(t, calls, maxPeerCalls, "peer calls")
		assert.LessOrEqual(t, writes, maxJournalWrites, "journal writes")
	})
}

// smallMove creates a namespace with one shard. The node that is asked and both
// home nodes are followers, so that a leader has to call them.
func smallMove(t *testing.T, fleet *harness.Fleet, namespace string) (*harness.Client, harness.MoveRequest) {
	ctx, east := t.Context(), fleet.Cluster("east")
	home := follower(t, east)
	key, err := east.CreateNamespace(ctx, namespace, home.Name)
	require.NoError(t, err)
	owner := home.Client(key)
	require.NoError(t, owner.CreateCollection(ctx, harness.Collection("Notes")))
	_, err = owner.CreateObject(ctx, harness.Object{Collection: "Notes", ID: harness.ID(1), Vector: []float32{1, 2, 3}})
	require.NoError(t, err)
	require.NoError(t, east.Settle(ctx))
	return home.Root(), harness.MoveRequest{Namespace: namespace, Destination: follower(t, fleet.Cluster("west")).Place()}
}

func follower(t *testing.T, cluster *harness.Cluster) *harness.Node {
	leader, err := cluster.Leader(t.Context())
	require.NoError(t, err)
	if leader == cluster.Nodes[0] {
		return cluster.Nodes[1]
	}
	return cluster.Nodes[0]
}

func countMove(t *testing.T, fleet *harness.Fleet, namespace string) (calls, writes int) {
	client, request := smallMove(t, fleet, namespace)
	before := peerCalls(t, fleet)
	_, err := client.Move(t.Context(), request)
	require.NoError(t, err)

	// Asking for the status would make peer calls, and reading the journal makes none.
	require.NoError(t, harness.Await(t.Context(), "the move to complete", func() error {
		if m := lastWrite(t, fleet.Cluster("east"), namespace).Value.Migration; m == nil || m.Phase != migration.Completed {
			return fmt.Errorf("the journal has %+v", m)
		}
		return nil
	}))

	byMethod := map[string]int{}
	for method, n := range peerCalls(t, fleet) {
		// These two warm a node's connections, once, when a namespace first goes to a cluster.
		if n -= before[method]; n > 0 && method != "forward" && method != "tunnel" {
			byMethod[method] = n
			calls += n
		}
	}
	origin, destination := lastWrite(t, fleet.Cluster("east"), namespace).Seq, lastWrite(t, fleet.Cluster("west"), namespace).Seq
	t.Logf("%d peer calls: %v", calls, byMethod)
	t.Logf("%d journal writes: %d at the origin and %d at the destination", origin+destination, origin, destination)
	return calls, origin + destination
}

// peerCalls counts the calls that all nodes have made so far, by method.
func peerCalls(t *testing.T, fleet *harness.Fleet) map[string]int {
	calls := map[string]int{}
	for _, cluster := range fleet.Clusters {
		for _, node := range cluster.Nodes {
			metrics, err := node.Metrics(t.Context())
			require.NoError(t, err)
			for series, n := range metrics {
				if labels, ok := strings.CutPrefix(series, `drover_peer_calls_total{method="`); ok {
					method, _, _ := strings.Cut(labels, `"`)
					calls[method] += int(n)
				}
			}
		}
	}
	return calls
}

// write is one version of a journal record. Seq counts the record's writes.
type write struct {
	Key   string
	Seq   int
	Value custody.Record
}

func lastWrite(t *testing.T, cluster *harness.Cluster, namespace string) (last write) {
	var tasks struct{ Drover []struct{ Payload write } }
	require.NoError(t, cluster.Root().Do(t.Context(), http.MethodGet, "/v1/tasks", nil, &tasks))
	for _, task := range tasks.Drover {
		if task.Payload.Key == "namespace/"+namespace && task.Payload.Seq > last.Seq {
			last = task.Payload
		}
	}
	return last
}

// raftEntries adds up what the clusters have committed so far.
func raftEntries(t *testing.T, fleet *harness.Fleet) (entries uint64) {
	for _, cluster := range fleet.Clusters {
		leader, err := cluster.Leader(t.Context())
		require.NoError(t, err)
		view, err := leader.RaftView(t.Context())
		require.NoError(t, err)
		entries += view.Committed
	}
	return entries
}
