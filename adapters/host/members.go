package host

import (
	"context"
	"slices"

	"github.com/hashicorp/raft"
	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/usecases/sharding"

	"github.com/droverdb/drover/entities/fault"
)

// Voters returns the members that vote in Raft, sorted.
func (h *Host) Voters() (voters []string) {
	for _, server := range h.servers() {
		if server.Suffrage == raft.Voter {
			voters = append(voters, string(server.ID))
		}
	}
	slices.Sort(voters)
	return voters
}

func (h *Host) servers() []raft.Server {
	if r := h.raft.Load(); r != nil {
		return r.GetConfiguration().Configuration().Servers
	}
	return nil
}

// HandOver makes another voter the leader in this node's place. Raft gives up after one election timeout.
func (h *Host) HandOver(to string) error {
	for _, server := range h.servers() {
		if string(server.ID) == to {
			return h.raft.Load().LeadershipTransferToServer(server.ID, server.Address).Error()
		}
	}
	return fault.NotFound.Errorf("node %s is not a member", to)
}

// RemoveMember takes a node out of Raft, as the host's own route does. The host
// refuses the home of a namespace, and would hand any other shards to nodes that
// lack their data: call it only for a node that has none.
func (h *Host) RemoveMember(ctx context.Context, node string) error {
	return h.state.ClusterService.Remove(ctx, node)
}

// CollectionsOn names the collections that the schema gives a shard on a node, sorted.
func (h *Host) CollectionsOn(node string) []string {
	return slices.DeleteFunc(h.classNames(), func(class string) bool {
		there := false
		// It fails only for a collection that has just been dropped.
		_ = h.state.ClusterService.SchemaReader().Read(class, false, func(_ *models.Class, state *sharding.State) error {
			for _, shard := range state.Physical {
				there = there || slices.Contains(shard.BelongsToNodes, node)
			}
			return nil
		})
		return !there
	})
}
