package host

import (
	"context"
	"fmt"

	"github.com/weaviate/weaviate/cluster/proto/api"
	"github.com/weaviate/weaviate/usecases/sharding"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/migration"
)

// Create adds a namespace, unless it exists.
func (c Catalogs) Create(ctx context.Context, namespace, home string) error {
	if c.State(namespace) != catalog.Absent {
		return nil
	}
	return applyJSON(ctx, c.host, api.ApplyRequest_TYPE_ADD_NAMESPACE, "", &api.AddNamespaceRequest{
		Namespace: api.Namespace{Name: namespace, HomeNodes: []string{home}}, Version: api.NamespaceLatestCommandPolicyVersion,
	})
}

// MarkDeleting hands a namespace to the deletion cascade.
func (c Catalogs) MarkDeleting(ctx context.Context, namespace string) error {
	return c.setState(ctx, namespace, api.NamespaceStateDeleting)
}

func (c Catalogs) setState(ctx context.Context, namespace string, state api.NamespaceState) error {
	return applyJSON(ctx, c.host, api.ApplyRequest_TYPE_CHANGE_NAMESPACE_STATE, "", &api.ChangeNamespaceStateRequest{
		Name: namespace, TargetState: state, Version: api.NamespaceLatestCommandPolicyVersion,
	})
}

// Level syncs a namespace's catalog: it makes it the same as want, with its shards on node.
func (c Catalogs) Level(ctx context.Context, want catalog.Catalog, node string) error {
	have, err := c.Read(want.Namespace)
	if err != nil {
		return err
	}
	if err := c.syncSchema(ctx, have, want, node); err != nil {
		return err
	}
	if err := c.syncUsers(ctx, have, want); err != nil {
		return err
	}
	return c.syncRoles(ctx, have, want)
}

// Finish turns on TTL and suspends, which Level leaves for the last moment.
func (c Catalogs) Finish(ctx context.Context, namespace string, handover migration.Handover) error {
	for _, name := range handover.Expiring {
		class := c.host.state.ClusterService.SchemaReader().ReadOnlyClass(name)
		if class == nil || class.ObjectTTLConfig == nil || class.ObjectTTLConfig.Enabled {
			continue
		}
		class, state, err := c.readClass(name)
		if err == nil {
			err = c.updateClass(ctx, withExpiry(*class, true), state)
		}
		if err != nil {
			return fmt.Errorf("turn on the TTL of %s: %w", name, err)
		}
	}
	if handover.Suspended && c.State(namespace) == catalog.Active {
		return c.setState(ctx, namespace, api.NamespaceStateSuspended)
	}
	return nil
}

// Place gives every shard of a namespace to its node, and sets the home node.
//
// The host's class update can carry a whole sharding state. So one entry
// switches all of a collection's shards, loads no inactive tenant, and deletes
// no file; adding and deleting replicas would do neither. The caller has fenced
// the namespace, so no tenant changes between the read and the write.
func (c Catalogs) Place(ctx context.Context, namespace string, placement migration.Placement) error {
	for _, name := range c.host.classesOf(namespace) {
		class, state, err := c.readClass(name)
		if err != nil {
			return err
		}
		if !placeShards(state, func(shard string) string { return placement.Node(name, shard) }) {
			continue
		}
		if err := c.updateClass(ctx, class, state); err != nil {
			return fmt.Errorf("switch the shards of %s: %w", name, err)
		}
	}
	if home, _ := c.host.Home(namespace); home == placement.Home {
		return nil
	}
	return applyJSON(ctx, c.host, api.ApplyRequest_TYPE_UPDATE_NAMESPACE, "", &api.UpdateNamespaceRequest{
		Namespace: api.Namespace{Name: namespace, HomeNodes: []string{placement.Home}}, Version: api.NamespaceLatestCommandPolicyVersion,
	})
}

func placeShards(state *sharding.State, nodeOf func(shard string) string) (changed bool) {
	for name, physical := range state.Physical {
		if node := nodeOf(name); len(physical.BelongsToNodes) != 1 || physical.BelongsToNodes[0] != node {
			physical.BelongsToNodes, physical.LegacyBelongsToNodeForBackwardCompat = []string{node}, ""
			state.Physical[name], changed = physical, true
		}
	}
	return changed
}
