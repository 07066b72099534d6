package host

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/raft"
	"github.com/weaviate/weaviate/cluster/proto/api"
	"github.com/weaviate/weaviate/entities/schema"
	"github.com/weaviate/weaviate/usecases/schema/namespacing"
	"google.golang.org/protobuf/proto"
)

// effect is what one of the host's commands may do that catalogIndex must know of.
type effect struct {
	// created is a new name of this kind in this namespace.
	created, namespace string
	kind               nameKind
	// removed is a namespace.
	removed string
	// roles are given to the subject or taken from it. With no subject, they change.
	roles   []string
	subject string
}

func creates(kind nameKind, name string) effect {
	return effect{kind: kind, created: name, namespace: namespacing.NamespaceFromQualified(name)}
}

// effectOf is false for a command that may change anything.
func effectOf(command *api.ApplyRequest) (effect, bool) {
	switch command.Type { //nolint:exhaustive // The rest is judged by leavesIndex.
	case api.ApplyRequest_TYPE_ADD_CLASS, api.ApplyRequest_TYPE_RESTORE_CLASS:
		return fromJSON(command, func(r struct{ Class struct{ Class string } }) effect { return creates(classKind, r.Class.Class) })
	case api.ApplyRequest_TYPE_CREATE_ALIAS:
		var r api.CreateAliasRequest
		err := proto.Unmarshal(command.SubCommand, &r)
		return creates(aliasKind, schema.UppercaseClassName(r.Alias)), err == nil
	case api.ApplyRequest_TYPE_REPLACE_ALIAS:
		// The host stores this name as it is spelled.
		var r api.ReplaceAliasRequest
		err := proto.Unmarshal(command.SubCommand, &r)
		return creates(aliasKind, r.Alias), err == nil
	case api.ApplyRequest_TYPE_UPSERT_USER:
		return fromJSON(command, func(r api.CreateUsersRequest) effect {
			return effect{kind: userKind, created: r.UserId, namespace: r.Namespace}
		})
	case api.ApplyRequest_TYPE_REMOVE_NAMESPACE_ENTITY:
		return fromJSON(command, func(r api.RemoveNamespaceEntityRequest) effect { return effect{removed: r.Name} })
	case api.ApplyRequest_TYPE_UPSERT_ROLES_PERMISSIONS:
		return fromJSON(command, func(r struct{ Roles map[string]json.RawMessage }) effect {
			return effect{roles: slices.Collect(maps.Keys(r.Roles))}
		})
	case api.ApplyRequest_TYPE_DELETE_ROLES:
		return fromJSON(command, func(r api.DeleteRolesRequest) effect { return effect{roles: r.Roles} })
	case api.ApplyRequest_TYPE_REMOVE_PERMISSIONS:
		return fromJSON(command, func(r api.RemovePermissionsRequest) effect { return effect{roles: []string{r.Role}} })
	case api.ApplyRequest_TYPE_ADD_ROLES_FOR_USER:
		return fromJSON(command, func(r api.AddRolesForUsersRequest) effect { return effect{subject: r.User, roles: r.Roles} })
	case api.ApplyRequest_TYPE_REVOKE_ROLES_FOR_USER:
		return fromJSON(command, func(r api.RevokeRolesForUserRequest) effect { return effect{subject: r.User, roles: r.Roles} })
	}
	return effect{}, leavesIndex(command.Type)
}

func fromJSON[T any](command *api.ApplyRequest, read func(T) effect) (effect, bool) {
	var request T
	err := json.Unmarshal(command.SubCommand, &request)
	return read(request), err == nil
}

// leavesIndex reports whether a command adds no name to a namespace, and changes no role.
func leavesIndex(kind api.ApplyRequest_Type) bool {
	switch kind { //nolint:exhaustive // A command that is not named may change anything.
	case api.ApplyRequest_TYPE_UPDATE_CLASS, api.ApplyRequest_TYPE_DELETE_CLASS, api.ApplyRequest_TYPE_ADD_PROPERTY, api.ApplyRequest_TYPE_UPDATE_PROPERTY,
		api.ApplyRequest_TYPE_UPDATE_SHARD_STATUS, api.ApplyRequest_TYPE_ADD_REPLICA_TO_SHARD, api.ApplyRequest_TYPE_DELETE_REPLICA_FROM_SHARD,
		api.ApplyRequest_TYPE_ADD_TENANT, api.ApplyRequest_TYPE_UPDATE_TENANT, api.ApplyRequest_TYPE_DELETE_TENANT, api.ApplyRequest_TYPE_TENANT_PROCESS,
		api.ApplyRequest_TYPE_DELETE_ALIAS, api.ApplyRequest_TYPE_DELETE_USER, api.ApplyRequest_TYPE_DELETE_USERS_IN_NAMESPACE,
		api.ApplyRequest_TYPE_ROTATE_USER_API_KEY, api.ApplyRequest_TYPE_SUSPEND_USER, api.ApplyRequest_TYPE_ACTIVATE_USER,
		api.ApplyRequest_TYPE_ADD_NAMESPACE, api.ApplyRequest_TYPE_UPDATE_NAMESPACE, api.ApplyRequest_TYPE_CHANGE_NAMESPACE_STATE,
		api.ApplyRequest_TYPE_CLUSTER_ID_SET:
		return true
	}
	name := kind.String()
	return strings.HasPrefix(name, "TYPE_DISTRIBUTED_TASK_") || strings.HasPrefix(name, "TYPE_REPLICATION_")
}

// hostLog implements raftLog.
type hostLog struct{ host *Host }

func (l hostLog) position() (at logPosition, open bool) {
	r := l.host.raft.Load()
	if r == nil {
		return at, false
	}
	at.snapshot = l.host.snapshotIndex()
	at.applied = max(l.host.applied.Load(), at.snapshot)
	at.last = r.LastIndex()
	return at, true
}

func (l hostLog) command(index uint64) (*api.ApplyRequest, error) {
	var entry raft.Log
	if err := (*storeLog.in(l.host.store)).GetLog(index, &entry); err != nil || entry.Type != raft.LogCommand {
		return nil, err
	}
	command := new(api.ApplyRequest)
	return command, proto.Unmarshal(entry.Data, command)
}

func (h *Host) newCatalogIndex() *catalogIndex {
	byPrefix := func(list func() []string) func(func(string, string) bool) {
		return func(yield func(namespace, name string) bool) {
			for _, name := range list() {
				if !yield(namespacing.NamespaceFromQualified(name), name) {
					return
				}
			}
		}
	}
	aliases := func() []string { return slices.Collect(maps.Keys(h.state.ClusterService.SchemaReader().Aliases())) }
	return &catalogIndex{log: hostLog{h}, readRoles: h.readRoles, tables: [nameKinds]nameTable{
		classKind: {all: byPrefix(h.classNames), has: func(_, name string) bool { return h.hasClass(name) }},
		aliasKind: {all: byPrefix(aliases), has: func(_, name string) bool { return h.aliasTarget(name) != "" }},
		userKind:  {all: h.keys.all, has: h.keys.has},
	}}
}

// aliasTarget returns "" if no alias is stored under exactly this name. The host's
// lookup finds only names with a capital, so any other is looked for in a copy of all.
func (h *Host) aliasTarget(alias string) string {
	reader := h.state.ClusterService.SchemaReader()
	if alias != schema.UppercaseClassName(alias) {
		return reader.Aliases()[alias]
	}
	return reader.ResolveAlias(alias)
}
