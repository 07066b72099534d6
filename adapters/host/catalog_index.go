package host

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/weaviate/weaviate/cluster/proto/api"
	"github.com/weaviate/weaviate/usecases/auth/authorization/conv"
	"github.com/weaviate/weaviate/usecases/schema/namespacing"

	"github.com/droverdb/drover/entities/catalog"
)

const (
	// maxUnreadEntries is how far the index follows the log. Past that it lists again.
	maxUnreadEntries = 1024
	// maxRoleTables bounds the namespaces whose roles are remembered.
	maxRoleTables = 1024
)

// nameKind is a kind of thing that the host keeps in one table for all namespaces.
type nameKind int

const (
	classKind nameKind = iota
	aliasKind
	userKind
	nameKinds
)

// nameTable is one of those tables.
type nameTable struct {
	// all yields each name's namespace, and the name.
	all iter.Seq2[string, string]
	has func(namespace, name string) bool
}

// raftLog is this node's copy of the log.
type raftLog interface {
	// position is false until Raft is open.
	position() (logPosition, bool)
	// command returns nil for an entry that is not one of the host's commands.
	command(index uint64) (*api.ApplyRequest, error)
}

// logPosition is read in the order of its fields. The state has every entry up to
// applied, and none after last. snapshot is the latest that was taken or restored.
type logPosition struct{ snapshot, applied, last uint64 }

// catalogIndex finds a namespace's collections, aliases, users and roles without
// reading everybody's. It lists each table once, and learns the rest from the
// Raft log, through which alone they change.
//
// The log only tells it where to look. Names are checked against the host's table
// at each use, and roles are read again after an entry that may concern them. So
// an entry that fails or is never committed does no harm. Whatever it cannot
// follow, such as a restored snapshot or an unknown command, makes it start over.
type catalogIndex struct {
	log       raftLog
	tables    [nameKinds]nameTable
	readRoles func() (roleTable, error)

	mu sync.Mutex
	// read is the last entry that had been applied when it was read. Later ones are
	// read again each time, since their effect may be yet to come.
	read uint64
	// names has, by namespace, all names that exist and some that do not. It is nil
	// for a table that has not been listed.
	names [nameKinds]map[string]map[string]struct{}
	roles map[string]roleTable
}

// namesOf returns a namespace's names of one kind, sorted.
func (x *catalogIndex) namesOf(kind nameKind, namespace string) []string {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.follow()
	if x.names[kind] == nil {
		x.names[kind] = map[string]map[string]struct{}{}
		for namespace, name := range x.tables[kind].all {
			x.add(kind, namespace, name)
		}
	}
	x.prune(kind, namespace)
	return slices.Sorted(maps.Keys(x.names[kind][namespace]))
}

// rolesOf returns the caller's own copy of a narrowed table.
func (x *catalogIndex) rolesOf(namespace string) (roleTable, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.follow()
	table, known := x.roles[namespace]
	if !known {
		all, err := x.readRoles()
		if err != nil {
			return all, err
		}
		table = all.narrowed(namespace)
		if x.roles == nil || len(x.roles) >= maxRoleTables {
			x.roles = map[string]roleTable{}
		}
		x.roles[namespace] = table
	}
	return roleTable{permissions: cloneLists(table.permissions), held: cloneLists(table.held)}, nil
}

// narrowed returns the rows that a namespace's catalog rests on: its roles, their
// holders, and what its subjects and all groups hold. For "" it has the global roles.
func (t roleTable) narrowed(namespace string) roleTable {
	own := func(role string) bool { return namespacing.NamespaceFromQualified(role) == namespace }
	out := roleTable{permissions: map[string][]catalog.Permission{}, held: map[string][]string{}}
	for role, permissions := range t.permissions {
		if own(role) {
			out.permissions[role] = permissions
		}
	}
	for subject, roles := range t.held {
		if of, err := subjectNamespace(subject); err != nil || of == namespace || strings.HasPrefix(subject, conv.OIDC_GROUP_NAME_PREFIX) {
			out.held[subject] = roles
			for _, role := range roles {
				out.permissions[role] = t.permissions[role]
			}
		} else if namespace != "" && slices.ContainsFunc(roles, own) {
			out.held[subject] = roles
		}
	}
	return out
}

func cloneLists[T any](lists map[string][]T) map[string][]T {
	clone := make(map[string][]T, len(lists))
	for key, list := range lists {
		clone[key] = slices.Clone(list)
	}
	return clone
}

func (x *catalogIndex) add(kind nameKind, namespace, name string) {
	byNamespace := x.names[kind]
	if byNamespace == nil {
		return
	}
	if byNamespace[namespace] == nil {
		byNamespace[namespace] = map[string]struct{}{}
	}
	byNamespace[namespace][name] = struct{}{}
}

func (x *catalogIndex) prune(kind nameKind, namespace string) {
	names := x.names[kind][namespace]
	maps.DeleteFunc(names, func(name string, _ struct{}) bool { return !x.tables[kind].has(namespace, name) })
	if len(names) == 0 {
		delete(x.names[kind], namespace)
	}
}

func (x *catalogIndex) follow() {
	at, open := x.log.position()
	followed := open && x.read > 0 && at.snapshot <= x.read && x.read <= at.applied && at.last <= x.read+maxUnreadEntries
	for index := x.read + 1; followed && index <= at.last; index++ {
		command, err := x.log.command(index)
		followed = err == nil && (command == nil || x.note(command))
	}
	if !followed {
		x.names, x.roles = [nameKinds]map[string]map[string]struct{}{}, nil
	}
	x.read = at.applied
}

// note is false for a command whose effect is not known.
func (x *catalogIndex) note(command *api.ApplyRequest) bool {
	e, known := effectOf(command)
	switch {
	case !known:
		return false
	case e.created != "":
		x.add(e.kind, e.namespace, e.created)
	case e.removed != "":
		for kind := range nameKinds {
			x.prune(kind, e.removed)
		}
		delete(x.roles, e.removed)
	case e.subject != "" || len(e.roles) > 0:
		maps.DeleteFunc(x.roles, e.concerns)
	}
	return true
}

// concerns reports whether a change to roles may show in a namespace's table.
func (e effect) concerns(namespace string, table roleTable) bool {
	if e.subject != "" {
		// A subject of no namespace may be a group that the namespace's users are in.
		if of, err := subjectNamespace(e.subject); err != nil || of == "" || of == namespace {
			return true
		}
	}
	return slices.ContainsFunc(e.roles, func(role string) bool {
		role = strings.TrimPrefix(role, conv.ROLE_NAME_PREFIX)
		own := namespacing.NamespaceFromQualified(role) == namespace
		if e.subject != "" {
			return own && namespace != ""
		}
		_, held := table.permissions[role]
		return own || held
	})
}
