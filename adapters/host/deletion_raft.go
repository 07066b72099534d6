package host

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/weaviate/weaviate/adapters/clients"
	"github.com/weaviate/weaviate/cluster/proto/api"
	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/usecases/namespaces"
	"github.com/weaviate/weaviate/usecases/sharding"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
)

const (
	// holderLimit bounds the wait for the nodes that hold the shards of one drop.
	holderLimit = time.Second
	// holderSkip is how long a node that did not keep up is not waited for.
	holderSkip = 5 * time.Second
	holderPoll = 5 * time.Millisecond
)

// DeletionRaft implements namespacecleanup.Raft.
type DeletionRaft struct {
	host  *Host
	nodes *sharding.RemoteNode

	mu      sync.Mutex
	resting map[string]time.Time
}

// DeletionRaft returns the writes of a deletion.
func (h *Host) DeletionRaft() *DeletionRaft {
	return &DeletionRaft{
		host:    h,
		nodes:   sharding.NewRemoteNode(h.state.Cluster, clients.NewRemoteNode(h.state.ClusterHttpClient)),
		resting: map[string]time.Time{},
	}
}

// DeleteUsers deletes all DB users of a namespace.
func (r *DeletionRaft) DeleteUsers(ctx context.Context, namespace string) error {
	return applyJSON(ctx, r.host, api.ApplyRequest_TYPE_DELETE_USERS_IN_NAMESPACE, "",
		&api.DeleteUsersInNamespaceRequest{Namespace: namespace, Version: api.DynUserLatestCommandPolicyVersion})
}

// DeleteAlias deletes an alias.
func (r *DeletionRaft) DeleteAlias(ctx context.Context, alias string) error {
	return applyProto(ctx, r.host, api.ApplyRequest_TYPE_DELETE_ALIAS, "", &api.DeleteAliasRequest{Alias: alias})
}

// DeleteTenants deletes tenants, at the pace of the nodes that hold them.
func (r *DeletionRaft) DeleteTenants(ctx context.Context, collection string, tenants []string) error {
	request, err := protoCommand(api.ApplyRequest_TYPE_DELETE_TENANT, collection, &api.DeleteTenantsRequest{Tenants: tenants})
	if err != nil {
		return err
	}
	return r.drop(ctx, request, tenants)
}

// DeleteCollection drops a collection, at the pace of the nodes that hold it.
func (r *DeletionRaft) DeleteCollection(ctx context.Context, collection string) error {
	return r.drop(ctx, &api.ApplyRequest{Type: api.ApplyRequest_TYPE_DELETE_CLASS, Class: collection}, nil)
}

// RevokeRoles takes roles from a subject, which is named as in RBAC's rows.
func (r *DeletionRaft) RevokeRoles(ctx context.Context, subject string, roles []string) error {
	return applyJSON(ctx, r.host, api.ApplyRequest_TYPE_REVOKE_ROLES_FOR_USER, "",
		&api.RevokeRolesForUserRequest{User: subject, Roles: roles, Version: api.RBACAssignRevokeLatestCommandPolicyVersion})
}

// DeleteRoles deletes roles.
func (r *DeletionRaft) DeleteRoles(ctx context.Context, roles []string) error {
	return applyJSON(ctx, r.host, api.ApplyRequest_TYPE_DELETE_ROLES, "", &api.DeleteRolesRequest{Roles: roles})
}

// RemoveNamespace removes a marked namespace's entry.
func (r *DeletionRaft) RemoveNamespace(ctx context.Context, namespace string) error {
	err := applyJSON(ctx, r.host, api.ApplyRequest_TYPE_REMOVE_NAMESPACE_ENTITY, "",
		&api.RemoveNamespaceEntityRequest{Name: namespace, Version: api.NamespaceLatestCommandPolicyVersion})
	switch {
	case errors.Is(err, namespaces.ErrNotFound):
		return nil
	case errors.Is(err, namespaces.ErrNamespaceNotEmpty):
		return fault.Conflict.Errorf("%w", err)
	}
	return err
}

// drop applies a command that drops shards, nil meaning all of the collection's.
// It costs the leader nothing if a follower holds them, so unpaced drops would
// pile up there, and stall every write that waits for that follower.
func (r *DeletionRaft) drop(ctx context.Context, request *api.ApplyRequest, shards []string) error {
	holders := r.otherHolders(request.Class, shards)
	index, err := r.host.apply(ctx, request)
	if err != nil || len(holders) == 0 {
		return err
	}
	r.host.Announce()
	ctx, cancel := context.WithTimeout(ctx, holderLimit)
	defer cancel()
	for _, node := range holders {
		if !r.awaitHolder(ctx, node, index) {
			r.mu.Lock()
			r.resting[node] = time.Now().Add(holderSkip)
			r.mu.Unlock()
		}
	}
	return nil
}

func (r *DeletionRaft) otherHolders(collection string, shards []string) []string {
	var holders []string
	// Without an answer the drop is merely not paced.
	_ = r.host.state.ClusterService.SchemaReader().Read(collection, false, func(_ *models.Class, state *sharding.State) error {
		if shards == nil {
			shards = state.AllPhysicalShards()
		}
		for _, shard := range shards {
			holders = append(holders, state.Physical[shard].BelongsToNodes...)
		}
		return nil
	})
	slices.Sort(holders)
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Compact(holders), func(node string) bool {
		return node == r.host.Node() || time.Now().Before(r.resting[node])
	})
}

// awaitHolder reports whether a node has begun to apply an entry, which is all
// that the host tells. So a follower is at most one drop behind.
func (r *DeletionRaft) awaitHolder(ctx context.Context, node string, index uint64) bool {
	for {
		stats, err := r.nodes.GetStatistics(ctx, node)
		if err != nil || stats.Raft == nil {
			return false
		}
		if handed, _ := strconv.ParseUint(stats.Raft.AppliedIndex, 10, 64); handed >= index && stats.Raft.FsmPending == "0" {
			return true
		}
		if event.Wait(ctx, nil, holderPoll) != nil {
			return false
		}
	}
}
