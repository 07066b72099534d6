package host

import (
	"maps"
	"slices"

	"github.com/weaviate/weaviate/cluster"
	"github.com/weaviate/weaviate/cluster/proto/api"
	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/usecases/schema/namespacing"
	"github.com/weaviate/weaviate/usecases/sharding"

	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/usecases/namespacecleanup"
)

// DeletionSources lists what namespaces have, as this node has applied it.
func (h *Host) DeletionSources() namespacecleanup.Sources {
	view := deletionView{h}
	sources := namespacecleanup.Sources{Namespaces: view, Schema: view, Users: view}
	if h.state.RBAC != nil {
		sources.RBAC = view
	}
	return sources
}

type deletionView struct{ host *Host }

// marksAt is the namespaces that are being deleted, as of a Raft index.
type marksAt struct {
	index uint64
	marks []deletion.Mark
}

// Deleting is asked many times a second, and the host looks at every namespace to
// answer. So the answer is kept until the next Raft entry, or restored snapshot.
func (v deletionView) Deleting() []deletion.Mark {
	last := v.host.deleting.Load()
	if index := max(v.host.applied.Load(), v.host.snapshotIndex()); last == nil || last.index != index {
		last = &marksAt{index: index, marks: v.readMarks()}
		v.host.deleting.Store(last)
	}
	return slices.Clone(last.marks)
}

func (v deletionView) readMarks() []deletion.Mark {
	var marks []deletion.Mark
	for _, name := range v.host.state.NamespacesController.ListDeleting() {
		if namespace, _ := v.Lookup(name); namespace.Mark != (deletion.Mark{}) {
			marks = append(marks, namespace.Mark)
		}
	}
	return marks
}

func (v deletionView) Lookup(name string) (namespacecleanup.Namespace, bool) {
	entry, ok := v.host.state.NamespacesController.GetNamespace(name)
	namespace := namespacecleanup.Namespace{Home: entry.Primary()}
	if entry.State == api.NamespaceStateDeleting {
		namespace.Mark = deletion.Mark{Namespace: name, Index: entry.StateChangeIndex}
	}
	return namespace, ok
}

// lister is the one by which Raft decides whether a namespace is empty.
func (v deletionView) lister() *cluster.SchemaNamespaceLister {
	return cluster.NewSchemaNamespaceLister(v.host.state.ClusterService.SchemaReader())
}

func (v deletionView) Aliases(namespace string) []string {
	return v.lister().AliasesInNamespace(namespace)
}

func (v deletionView) Collections(namespace string) ([]namespacecleanup.Collection, error) {
	names, err := v.lister().ClassesInNamespace(namespace)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	collections := make([]namespacecleanup.Collection, len(names))
	for i, name := range names {
		collections[i].Name = name
		// A collection that has just gone, or whose shards cannot be read, is listed
		// without tenants: dropping it does not depend on them.
		_ = v.host.state.ClusterService.SchemaReader().Read(name, false, func(_ *models.Class, shards *sharding.State) error {
			collections[i] = tenantsToDelete(name, shards)
			return nil
		})
	}
	return collections, nil
}

func tenantsToDelete(name string, shards *sharding.State) namespacecleanup.Collection {
	collection := namespacecleanup.Collection{Name: name}
	if !shards.PartitioningEnabled {
		return collection
	}
	collection.Tenants = len(shards.Physical)
	for tenant, shard := range shards.Physical {
		switch shard.ActivityStatus() {
		case models.TenantActivityStatusHOT:
			collection.Active = append(collection.Active, tenant)
		case models.TenantActivityStatusFROZEN, models.TenantActivityStatusFREEZING:
			collection.Offloaded++
		}
	}
	return collection
}

func (v deletionView) CountUsers(namespace string) int {
	users := v.host.state.APIKey.Dynamic
	if users == nil {
		return 0
	}
	return len(users.UsersInNamespace(namespace))
}

func (v deletionView) Grants() (map[string]namespacecleanup.Grants, error) {
	table, err := v.host.readRoles()
	if err != nil {
		return nil, err
	}
	all := map[string]namespacecleanup.Grants{}
	for _, role := range slices.Sorted(maps.Keys(table.permissions)) {
		if namespace := namespacing.NamespaceFromQualified(role); namespace != "" {
			grants := all[namespace]
			grants.Roles = append(grants.Roles, role)
			all[namespace] = grants
		}
	}
	for subject, roles := range table.held {
		namespace, err := subjectNamespace(subject)
		if err != nil {
			return nil, err
		}
		if namespace == "" {
			continue
		}
		grants := all[namespace]
		if grants.Assignments == nil {
			grants.Assignments = map[string][]string{}
		}
		grants.Assignments[subject] = roles
		all[namespace] = grants
	}
	return all, nil
}
