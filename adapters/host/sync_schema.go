package host

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weaviate/weaviate/cluster/proto/api"
	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/usecases/schema/namespacing"
	"github.com/weaviate/weaviate/usecases/sharding"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
)

// tenantsPerEntry keeps a Raft entry short: every other write of the cluster
// waits while a node creates or drops the entry's shards.
const tenantsPerEntry = 20

func (c Catalogs) syncSchema(ctx context.Context, have, want catalog.Catalog, node string) error {
	if err := c.deleteAliases(ctx, want.Namespace, func(alias, collection string) bool { return want.Aliases[alias] != collection }); err != nil {
		return err
	}
	for _, collection := range have.Collections {
		if _, wanted := want.Collection(collection.Name); !wanted {
			if err := c.dropCollection(ctx, collection); err != nil {
				return fmt.Errorf("drop collection %s: %w", collection.Name, err)
			}
		}
	}
	if err := c.createDanglingAliases(ctx, want); err != nil {
		return err
	}
	for _, collection := range want.Collections {
		if err := c.syncCollection(ctx, want.Namespace, collection, node); err != nil {
			return fmt.Errorf("copy collection %s: %w", collection.Name, err)
		}
	}
	return c.createAliases(ctx, want)
}

// syncCollection changes a collection in place where the host can, and
// otherwise makes it anew, after which its shards are delivered again.
func (c Catalogs) syncCollection(ctx context.Context, namespace string, want catalog.Collection, node string) error {
	for _, s := range want.Shards {
		if err := (shard.ID{Collection: want.Name, Name: s.Name}).Check(namespace); err != nil {
			return err
		}
	}
	var class models.Class
	if err := json.Unmarshal(want.Definition, &class); err != nil || class.Class != want.Name {
		return fault.Invalid.Errorf("its definition cannot be read: %v", err)
	}
	have, exists, err := c.collection(want.Name)
	if err != nil {
		return err
	}
	if exists && sameSharding(have, want) && !bytes.Equal(have.Definition, want.Definition) && c.keepsFiles(have, want) {
		if have, err = c.updateInPlace(ctx, have, want); err != nil {
			return err
		}
	}
	if exists && (!sameSharding(have, want) || !bytes.Equal(have.Definition, want.Definition)) {
		if exists, err = false, c.dropCollection(ctx, have); err != nil {
			return err
		}
	}
	if !exists {
		if err := c.createCollection(ctx, &class, want.Sharding, node); err != nil {
			return err
		}
		if have, _, err = c.collection(want.Name); err != nil {
			return err
		}
		if !bytes.Equal(have.Definition, want.Definition) {
			return fault.Permanent.Errorf("the destination changes its definition when it reads it, so their settings differ: %s", firstDifference(want.Definition, have.Definition))
		}
	}
	if want.Sharding != nil {
		return nil
	}
	return c.syncTenants(ctx, have, want, node)
}

// sameSharding tells a collection from a later one of the same name, whose
// shard has another.
func sameSharding(have, want catalog.Collection) bool {
	if have.Sharding == nil || want.Sharding == nil {
		return have.Sharding == nil && want.Sharding == nil
	}
	return slices.EqualFunc(have.Shards, want.Shards, func(a, b catalog.Shard) bool { return a.Name == b.Name })
}

func firstDifference(want, have []byte) string {
	const around = 60
	at := 0
	for at < len(want) && at < len(have) && want[at] == have[at] {
		at++
	}
	from := max(at-around, 0)
	return fmt.Sprintf("%q became %q", want[from:min(at+around, len(want))], have[from:min(at+around, len(have))])
}

// updateInPlace tries to sync a definition without dropping its collection, and returns what it is then.
func (c Catalogs) updateInPlace(ctx context.Context, have, want catalog.Collection) (catalog.Collection, error) {
	var present, class models.Class
	if err := errors.Join(json.Unmarshal(have.Definition, &present), json.Unmarshal(want.Definition, &class)); err != nil {
		return have, err
	}
	add := func(properties []*models.Property) error {
		changed := slices.DeleteFunc(slices.Clone(properties), func(p *models.Property) bool {
			return slices.ContainsFunc(present.Properties, func(q *models.Property) bool {
				return p.Name == q.Name && sameJSON(p.NestedProperties, q.NestedProperties)
			})
		})
		if len(changed) == 0 {
			return nil
		}
		return applyJSON(ctx, c.host, api.ApplyRequest_TYPE_ADD_PROPERTY, want.Name, &api.AddPropertyRequest{Properties: changed})
	}
	// An update sorts the properties. Those that are out of order came after the
	// origin's last update, and so they must here.
	sorted := min(len(class.Properties), 1)
	for sorted < len(class.Properties) && class.Properties[sorted-1].Name < class.Properties[sorted].Name {
		sorted++
	}
	updated := class
	updated.Properties = class.Properties[:sorted]
	steps := []func() error{
		func() error { return add(updated.Properties) },
		func() error {
			now, state, err := c.readClass(want.Name)
			if err != nil || len(now.Properties) != sorted {
				return err // The origin has had no update since.
			}
			return c.updateClass(ctx, &updated, state)
		},
		func() error { return add(class.Properties[sorted:]) },
	}
	for _, step := range steps {
		// A change that the host refuses leaves the definitions different, which is the answer.
		if err := step(); err != nil && c.host.leadership.Check(ctx) != nil {
			return have, err
		}
		var err error
		if have, _, err = c.collection(want.Name); err != nil || bytes.Equal(have.Definition, want.Definition) {
			return have, err
		}
	}
	return have, nil
}

func sameJSON(a, b []*models.NestedProperty) bool {
	first, errA := json.Marshal(a)
	second, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(first, second)
}

// createCollection uses the command of a restore, which does not ask that the
// collections it refers to exist yet.
func (c Catalogs) createCollection(ctx context.Context, class *models.Class, shards json.RawMessage, node string) error {
	state := sharding.State{IndexID: class.Class, PartitioningEnabled: true, ReplicationFactor: 1, Physical: map[string]sharding.Physical{}}
	if shards != nil {
		state = sharding.State{}
		if err := json.Unmarshal(shards, &state); err != nil {
			return fault.Invalid.Errorf("its sharding cannot be read: %w", err)
		}
		placeShards(&state, func(string) string { return node })
	}
	// The host lets an alias take another spelling of a collection's name, but
	// not the reverse. It checks the name on the entry, and creates that in the body.
	checked := class.Class
	spelt := func(name string) bool { return strings.EqualFold(name, class.Class) }
	namespace := namespacing.NamespaceFromQualified(class.Class)
	if slices.ContainsFunc(slices.Collect(maps.Keys(c.aliases(namespace))), spelt) && !slices.ContainsFunc(c.host.classesOf(namespace), spelt) {
		checked += "-"
	}
	return applyJSON(ctx, c.host, api.ApplyRequest_TYPE_RESTORE_CLASS, checked, &api.AddClassRequest{Class: class, State: &state})
}

func (c Catalogs) dropCollection(ctx context.Context, collection catalog.Collection) error {
	if collection.Sharding == nil {
		if err := c.syncTenants(ctx, collection, catalog.Collection{}, ""); err != nil {
			return err
		}
	}
	// A node that replays the drop would take it for one of an alias of that name.
	if err := c.deleteAliases(ctx, namespacing.NamespaceFromQualified(collection.Name), func(alias, _ string) bool {
		return strings.EqualFold(alias, collection.Name)
	}); err != nil {
		return err
	}
	return c.deleteClass(ctx, collection.Name)
}

func (c Catalogs) deleteClass(ctx context.Context, name string) error {
	_, err := c.host.apply(ctx, &api.ApplyRequest{Type: api.ApplyRequest_TYPE_DELETE_CLASS, Class: name})
	return err
}

func (c Catalogs) syncTenants(ctx context.Context, have, want catalog.Collection, node string) error {
	stale := make(map[string]catalog.Activity, len(have.Shards))
	for _, s := range have.Shards {
		stale[s.Name] = s.Activity
	}
	var added, changed []*api.Tenant
	for _, s := range want.Shards {
		tenant := &api.Tenant{Name: s.Name, Status: models.TenantActivityStatusCOLD}
		if s.Activity == catalog.Open {
			tenant.Status = models.TenantActivityStatusHOT
		}
		if activity, exists := stale[s.Name]; !exists {
			added = append(added, tenant)
		} else if activity != s.Activity {
			changed = append(changed, tenant)
		}
		delete(stale, s.Name)
	}
	for names := range slices.Chunk(slices.Sorted(maps.Keys(stale)), tenantsPerEntry) {
		if err := applyProto(ctx, c.host, api.ApplyRequest_TYPE_DELETE_TENANT, have.Name, &api.DeleteTenantsRequest{Tenants: names}); err != nil {
			return fmt.Errorf("delete tenants: %w", err)
		}
	}
	for tenants := range slices.Chunk(changed, tenantsPerEntry) {
		if err := applyProto(ctx, c.host, api.ApplyRequest_TYPE_UPDATE_TENANT, have.Name, &api.UpdateTenantsRequest{Tenants: tenants, ClusterNodes: []string{node}}); err != nil {
			return fmt.Errorf("activate or deactivate tenants: %w", err)
		}
	}
	for tenants := range slices.Chunk(added, tenantsPerEntry) {
		if err := applyProto(ctx, c.host, api.ApplyRequest_TYPE_ADD_TENANT, have.Name, awaitedTenants(tenants, node)); err != nil {
			return fmt.Errorf("add tenants: %w", err)
		}
	}
	return nil
}
