package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/raft"
	"github.com/weaviate/weaviate/cluster/proto/api"
	"github.com/weaviate/weaviate/cluster/types"
	"google.golang.org/protobuf/proto"

	"github.com/droverdb/drover/adapters/host/internal/leaderquery"
	"github.com/droverdb/drover/cluster/leadership"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
)

// raftWaitLimit bounds a barrier, and a wait for this node to apply an index.
const raftWaitLimit = 10 * time.Second

// FollowRaft waits for the host to open Raft, and then follows leadership until
// the context ends. Nothing is written before.
func (h *Host) FollowRaft(ctx context.Context) {
	if event.Poll(ctx, h.state.ClusterService.Ready) != nil {
		return
	}
	r := *storeRaft.in(h.store)
	h.raft.Store(r)
	h.leadership.Run(ctx, r)
}

// Nodes returns the members of the cluster, sorted, whether they are up or not.
func (h *Host) Nodes() []string {
	r := h.raft.Load()
	if r == nil {
		return nil
	}
	var nodes []string
	for _, server := range r.GetConfiguration().Configuration().Servers {
		nodes = append(nodes, string(server.ID))
	}
	slices.Sort(nodes)
	return nodes
}

// StorageNodes returns the members that may hold shards, sorted.
func (h *Host) StorageNodes() []string {
	metadataOnly := h.state.Cluster.NonStorageNodes()
	return slices.DeleteFunc(h.Nodes(), func(node string) bool { return slices.Contains(metadataOnly, node) })
}

// Leader returns the leader's name as far as this node knows, or "".
func (h *Host) Leader() string {
	r := h.raft.Load()
	if r == nil {
		return ""
	}
	_, id := r.LeaderWithID()
	return string(id)
}

// IsLeader reports whether this node leads, and has applied all that earlier
// leaders committed.
func (h *Host) IsLeader() bool { return h.leadership.Term() != 0 }

// WhileLeading runs work once for each term won. Its context ends with the term.
func (h *Host) WhileLeading(ctx context.Context, work func(context.Context)) {
	h.leadership.WhileLeading(ctx, work)
}

// Lead ties a context to this node's present term, so that no write under it
// can land after another leader's. It fails with fault.NotLeader.
func (h *Host) Lead(ctx context.Context) (context.Context, error) { return h.leadership.Bind(ctx) }

// InTouch reports whether this node leads, or has heard from a leader within
// the time that a few elections take.
func (h *Host) InTouch() bool {
	const elections = 3
	r := h.raft.Load()
	return r != nil && (r.State() == raft.Leader || time.Since(r.LastContact()) < elections*r.ReloadableConfig().HeartbeatTimeout)
}

// apply is a leader's Raft write. Unlike the host's own Execute it is never
// forwarded or retried, so a deposed leader cannot write through its successor.
// It returns the entry's index, once this node has applied it.
func (h *Host) apply(ctx context.Context, request *api.ApplyRequest) (uint64, error) {
	if err := h.leadership.Check(ctx); err != nil {
		return 0, err
	}
	index, err := h.store.Execute(request)
	// After ErrLeadershipLost the entry may still commit, so that has no kind.
	if types.IsNoLeader(err) && !errors.Is(err, raft.ErrLeadershipLost) {
		return 0, fault.NotLeader.Errorf("%w", err)
	}
	return index, err
}

// applyAnywhere is a Raft write from any node, unless the context is tied to a
// term. It returns once this node has applied the entry.
func (h *Host) applyAnywhere(ctx context.Context, request *api.ApplyRequest) error {
	if leadership.Bound(ctx) || h.IsLeader() {
		_, err := h.apply(ctx, request)
		return err
	}
	if h.raft.Load() == nil {
		return fault.Unavailable.Errorf("node %s is still starting", h.Node())
	}
	ctx, cancel := context.WithTimeout(ctx, raftWaitLimit)
	defer cancel()
	index, err := h.state.ClusterService.Execute(ctx, request)
	if types.IsNoLeader(err) {
		return fault.Unavailable.Errorf("the cluster has no leader: %w", err)
	} else if err != nil {
		return err
	}
	if h.applied.Load() < index {
		// The next entry brings word of this one's commit; see Announce.
		_, _ = h.state.ClusterService.Execute(ctx, emptyCommand())
	}
	return h.AwaitApplied(ctx, index)
}

// emptyCommand is one that the host has retired, and applies as nothing.
func emptyCommand() *api.ApplyRequest {
	return &api.ApplyRequest{Type: api.ApplyRequest_TYPE_REPLICATION_REPLICATE_SYNC_SHARD} //nolint:staticcheck // Retired is what is wanted.
}

// Barrier returns once this node has applied everything that was committed
// before the call. It costs a Raft write, so it fails without a quorum.
func (h *Host) Barrier(ctx context.Context) error {
	return leaderquery.Repeat(ctx, func() error { return h.applyAnywhere(ctx, emptyCommand()) })
}

// VerifyLeader returns once a quorum has confirmed that this node leads in the
// context's term. Where every member votes, it costs no Raft write.
func (h *Host) VerifyLeader(ctx context.Context) error { return h.leadership.Verify(ctx) }

// Announce tells followers of the leader's commits now. Raft sends the commit
// index only with the next entry or after 50 to 100 ms, which a cutover cannot
// wait for. It returns the index that this node has applied.
func (h *Host) Announce() uint64 {
	index := h.applied.Load()
	if h.IsLeader() && len(h.Nodes()) > 1 {
		h.raft.Load().Barrier(raftWaitLimit) // Only its sending matters.
	}
	return index
}

// AwaitApplied returns once this node has applied the entry at index.
func (h *Host) AwaitApplied(ctx context.Context, index uint64) error {
	if h.applied.Load() >= index {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, raftWaitLimit)
	defer cancel()
	if err := event.Poll(ctx, func() bool { return h.applied.Load() >= index || h.snapshotIndex() >= index }); err != nil {
		return fault.Unavailable.Errorf("node %s has applied Raft index %d and not yet %d: %w", h.Node(), h.applied.Load(), index, err)
	}
	return nil
}

// snapshotIndex is needed because a restored snapshot does not move the host's
// applied index.
func (h *Host) snapshotIndex() uint64 {
	r := h.raft.Load()
	if r == nil {
		return 0
	}
	index, _ := strconv.ParseUint(r.Stats()["last_snapshot_index"], 10, 64)
	return index
}

// command builds a Raft command. The host takes the bodies of tenant and alias
// commands as protobuf, which protoCommand writes, and all others as JSON.
func command[T any](kind api.ApplyRequest_Type, class string, body *T) (*api.ApplyRequest, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", kind, err)
	}
	return &api.ApplyRequest{Type: kind, Class: class, SubCommand: encoded}, nil
}

func protoCommand(kind api.ApplyRequest_Type, class string, body proto.Message) (*api.ApplyRequest, error) {
	encoded, err := proto.Marshal(body)
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", kind, err)
	}
	return &api.ApplyRequest{Type: kind, Class: class, SubCommand: encoded}, nil
}

// applyJSON is apply for a command with a JSON body.
func applyJSON[T any](ctx context.Context, h *Host, kind api.ApplyRequest_Type, class string, body *T) error {
	request, err := command(kind, class, body)
	if err == nil {
		_, err = h.apply(ctx, request)
	}
	return err
}

// applyProto is apply for a command with a protobuf body.
func applyProto(ctx context.Context, h *Host, kind api.ApplyRequest_Type, class string, body proto.Message) error {
	request, err := protoCommand(kind, class, body)
	if err == nil {
		_, err = h.apply(ctx, request)
	}
	return err
}
