package host

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weaviate/weaviate/cluster/proto/api"
	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/usecases/sharding"

	"github.com/droverdb/drover/entities/catalog"
)

// Catalogs implements namespacemigration.Catalogs.
type Catalogs struct {
	host *Host
}

// Catalogs returns the namespaces' schemas, users and roles.
func (h *Host) Catalogs() Catalogs { return Catalogs{host: h} }

// State returns a namespace's state, as this node has applied it.
func (c Catalogs) State(namespace string) catalog.State {
	return namespaceState(c.host.state.NamespacesController.GetNamespace(namespace))
}

func namespaceState(ns api.Namespace, present bool) catalog.State {
	switch {
	case !present:
		return catalog.Absent
	case ns.State == api.NamespaceStateDeleting:
		return catalog.Deleting
	case ns.State == api.NamespaceStateSuspended:
		return catalog.Suspended
	default:
		return catalog.Active
	}
}

// Read returns a namespace's catalog. It is of one moment only if nothing
// changes meanwhile, as under a fence.
func (c Catalogs) Read(namespace string) (catalog.Catalog, error) {
	out := catalog.Catalog{Namespace: namespace, State: c.State(namespace), Aliases: c.aliases(namespace)}
	out.Users = c.host.keys.usersOf(namespace, c.host.catalogs.namesOf(userKind, namespace))
	out.Home, _ = c.host.Home(namespace)
	for _, name := range c.host.classesOf(namespace) {
		collection, found, err := c.collection(name)
		if err != nil {
			return out, err
		}
		if found {
			out.Collections = append(out.Collections, collection)
		}
	}
	table, err := c.host.catalogs.rolesOf(namespace)
	if err != nil {
		return out, err
	}
	if out.OIDC = c.host.readOIDC(table); out.OIDC != nil {
		for _, group := range c.host.operatorGroups {
			delete(out.OIDC.Groups, group)
		}
	}
	return out, table.fill(&out)
}

func (c Catalogs) aliases(namespace string) map[string]string {
	aliases := map[string]string{}
	for _, alias := range c.host.catalogs.namesOf(aliasKind, namespace) {
		if target := c.host.aliasTarget(alias); target != "" {
			aliases[alias] = target
		}
	}
	return aliases
}

func (c Catalogs) collection(name string) (out catalog.Collection, found bool, err error) {
	schema := c.host.state.ClusterService.SchemaReader()
	// ClassInfo waits 150 ms for a collection that is missing, and this does not.
	if !c.host.hasClass(name) {
		return catalog.Collection{Name: name}, false, nil
	}
	// The definition's version is read first and the shards' last: a node may
	// then only be told to wait for more than it needs.
	out = catalog.Collection{Name: name, Version: schema.ClassInfo(name).ClassVersion}
	readErr := schema.Read(name, false, func(class *models.Class, state *sharding.State) error {
		found = true
		err = describe(&out, class, state)
		return nil
	})
	if found {
		err = cmp.Or(err, readErr)
	}
	out.ShardsVersion = schema.ClassInfo(name).ShardVersion
	if err != nil {
		err = fmt.Errorf("read collection %s: %w", name, err)
	}
	return out, found, err
}

func describe(out *catalog.Collection, class *models.Class, state *sharding.State) (err error) {
	out.Expiring = class.ObjectTTLConfig != nil && class.ObjectTTLConfig.Enabled
	if out.Definition, err = definitionOf(*withExpiry(*class, false)); err != nil {
		return err
	}
	if out.Layout, err = layoutOf(class); err != nil {
		return err
	}
	if out.Modules, err = modulesOf(out.Definition); err != nil {
		return err
	}
	if !state.PartitioningEnabled {
		if out.Sharding, err = json.Marshal(state); err != nil {
			return err
		}
	}
	for name, physical := range state.Physical {
		shard := catalog.Shard{Name: name, Activity: activityOf(physical), Replicated: len(physical.BelongsToNodes) > 1}
		if len(physical.BelongsToNodes) > 0 {
			shard.Node = physical.BelongsToNodes[0]
		}
		out.Shards = append(out.Shards, shard)
	}
	slices.SortFunc(out.Shards, func(a, b catalog.Shard) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

// withExpiry switches a class's TTL, if it has one. An incoming copy has it off:
// its own deletions would make it differ from the origin.
func withExpiry(class models.Class, enabled bool) *models.Class {
	if class.ObjectTTLConfig != nil {
		ttl := *class.ObjectTTLConfig
		ttl.Enabled, class.ObjectTTLConfig = enabled, &ttl
	}
	return &class
}

func activityOf(physical sharding.Physical) catalog.Activity {
	switch physical.ActivityStatus() {
	case models.TenantActivityStatusHOT:
		return catalog.Open
	case models.TenantActivityStatusCOLD:
		return catalog.Closed
	default:
		return catalog.Offloaded
	}
}

func modulesOf(definition json.RawMessage) ([]string, error) {
	type byModule = map[string]json.RawMessage
	var class struct {
		Vectorizer   string   `json:"vectorizer"`
		ModuleConfig byModule `json:"moduleConfig"`
		VectorConfig map[string]struct {
			Vectorizer byModule `json:"vectorizer"`
		} `json:"vectorConfig"`
	}
	if err := json.Unmarshal(definition, &class); err != nil {
		return nil, err
	}
	modules := slices.AppendSeq([]string{class.Vectorizer}, maps.Keys(class.ModuleConfig))
	for _, vector := range class.VectorConfig {
		modules = slices.AppendSeq(modules, maps.Keys(vector.Vectorizer))
	}
	slices.Sort(modules)
	return slices.DeleteFunc(slices.Compact(modules), func(module string) bool { return module == "" || module == "none" }), nil
}

func (h *Host) hasClass(name string) (found bool) {
	_ = h.state.ClusterService.SchemaReader().Read(name, false, func(*models.Class, *sharding.State) error {
		found = true
		return nil
	}) // An error means that it was not found.
	return found
}
