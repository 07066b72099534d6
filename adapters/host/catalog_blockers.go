package host

import (
	"fmt"
	"maps"
	"slices"

	"github.com/weaviate/weaviate/usecases/auth/authorization/conv"
	"github.com/weaviate/weaviate/usecases/schema/namespacing"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/migration"
)

// blockers collects migration.Blockers.
type blockers struct {
	list migration.Blockers
}

func (b *blockers) add(code, remedy, format string, args ...any) {
	b.list = append(b.list, migration.Blocker{Code: code, Message: fmt.Sprintf(format, args...), Remedy: remedy})
}

func (b *blockers) addPassing(code, format string, args ...any) {
	b.list = append(b.list, migration.Blocker{Code: code, Message: fmt.Sprintf(format, args...), Remedy: "wait for it to end, or cancel it", Passing: true})
}

// Busy reports replica moves and index changes under way in a namespace.
func (c Catalogs) Busy(namespace string) migration.Blockers {
	var b blockers
	tasks := *storeTasks.in(c.host.store)
	for _, class := range c.host.classesOf(namespace) {
		if c.host.state.ClusterService.ReplicationFsm().HasActiveReplicationForCollection(class) {
			b.addPassing("replica_move", "a replica of %s is being moved or copied", class)
		}
		if err := tasks.CheckClassMutation(class); err != nil {
			b.addPassing("reindexing", "an index of %s is being changed", class)
		}
	}
	return b.list
}

// Objections reports why this cluster could not hold a catalog.
func (c Catalogs) Objections(want catalog.Catalog) migration.Blockers {
	var b blockers
	c.checkLimits(&b, want)
	c.checkModules(&b, want)
	c.checkUsers(&b, want)
	c.checkRoles(&b, want)
	c.checkAccess(&b, want)
	for _, name := range foreignNames(want) {
		b.add("foreign_name", "run the same Drover on both clusters", "%.200q does not belong to namespace %s", name, want.Namespace)
	}
	return b.list
}

// foreignNames returns what a catalog from a peer names outside its namespace.
func foreignNames(want catalog.Catalog) []string {
	var names []string
	for _, collection := range want.Collections {
		names = append(names, collection.Name)
	}
	for alias, collection := range want.Aliases {
		names = append(names, alias, collection)
	}
	for _, user := range want.Users {
		names = append(names, user.ID)
	}
	for subject := range want.Assignments {
		if _, _, namespace, err := conv.SubjectNamespace(subject); err != nil || namespace != want.Namespace {
			return []string{subject}
		}
	}
	names = slices.AppendSeq(names, maps.Keys(want.Roles))
	return slices.DeleteFunc(names, func(name string) bool { return namespacing.NamespaceFromQualified(name) == want.Namespace })
}

func (c Catalogs) checkLimits(b *blockers, want catalog.Catalog) {
	config := &c.host.state.ServerConfig.Config
	if limit := config.SchemaHandlerConfig.MaximumAllowedCollectionsCount; limit != nil && limit.Get() >= 0 && len(want.Collections) > limit.Get() {
		b.add("collection_limit", "raise MAXIMUM_ALLOWED_COLLECTIONS_COUNT there", "the namespace has %d collections and the destination allows %d", len(want.Collections), limit.Get())
	}
	for _, collection := range want.Collections {
		if limit := config.UsageLimits.MaxTenantsPerCollection; limit != nil && limit.Get() >= 0 && collection.Sharding == nil && len(collection.Shards) > limit.Get() {
			b.add("tenant_limit", "raise MAXIMUM_ALLOWED_TENANTS_PER_COLLECTION there", "%s has %d tenants and the destination allows %d", collection.Name, len(collection.Shards), limit.Get())
		}
	}
}

func (c Catalogs) checkModules(b *blockers, want catalog.Catalog) {
	for _, collection := range want.Collections {
		for _, module := range collection.Modules {
			if c.host.state.Modules.GetByName(module) == nil {
				b.add("module_missing", "add it to ENABLE_MODULES there", "%s uses module %s, which the destination lacks", collection.Name, module)
			}
		}
	}
}

func (c Catalogs) checkUsers(b *blockers, want catalog.Catalog) {
	if len(want.Users) > 0 && !c.host.state.ServerConfig.Config.Authentication.DBUsers.Enabled {
		b.add("db_users_off", "set AUTHENTICATION_DB_USERS_ENABLED=true there", "the namespace has DB users and the destination has them turned off")
	}
	for _, user := range want.Users {
		if holder := c.host.keys.holderOf(user.Identifier); holder != "" && namespacing.NamespaceFromQualified(holder) != want.Namespace {
			b.add("key_clash", "rotate that user's key", "the key of user %s has the same identifier as a key on the destination", user.ID)
		}
	}
}

func (c Catalogs) checkRoles(b *blockers, want catalog.Catalog) {
	table, err := c.host.catalogs.rolesOf("")
	if err != nil {
		b.add("roles_unreadable", "see the destination's log", "%v", err)
		return
	}
	for _, role := range slices.Sorted(maps.Keys(want.GlobalRoles)) {
		if here, ok := table.role(role); !ok {
			b.add("global_role_missing", "create it there, or revoke it", "the namespace's users hold the global role %s, which the destination lacks", role)
		} else if !slices.Equal(here, want.GlobalRoles[role]) {
			b.add("global_role_differs", "give it the same permissions on both, or revoke it", "the global role %s has other permissions on the destination", role)
		}
	}
	for _, role := range slices.Sorted(maps.Keys(want.Roles)) {
		if _, clash := table.role(namespacing.StripQualification(role)); clash {
			b.add("role_clash", "rename one of the two", "role %s has the name of a global role on the destination", role)
		}
	}
}
