package host

// This file and seams_shard.go are every way in which Drover reaches past the
// host's exported API. All of it is checked before the plugin starts, and by a
// test against the pinned version.

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/casbin/casbin/v2"
	"github.com/hashicorp/raft"
	"github.com/weaviate/weaviate/adapters/handlers/rest/operations"
	schemaops "github.com/weaviate/weaviate/adapters/handlers/rest/operations/schema"
	"github.com/weaviate/weaviate/adapters/handlers/rest/state"
	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/cluster"
	"github.com/weaviate/weaviate/cluster/distributedtask"
	"github.com/weaviate/weaviate/cluster/namespaces"
	clusterschema "github.com/weaviate/weaviate/cluster/schema"
	schemaconfig "github.com/weaviate/weaviate/entities/schema/config"
	"github.com/weaviate/weaviate/usecases/auth/authentication/apikey"
	"github.com/weaviate/weaviate/usecases/auth/authorization/rbac"
	"google.golang.org/grpc"
)

// addGlobalServerOptions holds a func(...grpc.ServerOption).
//
//go:linkname addGlobalServerOptions google.golang.org/grpc/internal.AddGlobalServerOptions
var addGlobalServerOptions any

// addToEveryGRPCServer applies to the servers made after the call.
func addToEveryGRPCServer(options ...grpc.ServerOption) error {
	add, ok := addGlobalServerOptions.(func(...grpc.ServerOption))
	if !ok {
		return errors.New("grpc-go no longer has internal.AddGlobalServerOptions")
	}
	add(options...)
	return nil
}

// addGlobalDialOptions holds a func(...grpc.DialOption).
//
//go:linkname addGlobalDialOptions google.golang.org/grpc/internal.AddGlobalDialOptions
var addGlobalDialOptions any

// addToEveryGRPCClient applies to the connections made after the call.
func addToEveryGRPCClient(options ...grpc.DialOption) error {
	add, ok := addGlobalDialOptions.(func(...grpc.DialOption))
	if !ok {
		return errors.New("grpc-go no longer has internal.AddGlobalDialOptions")
	}
	add(options...)
	return nil
}

// stateOf takes the host's state out of a configured API. One of its handlers
// is a method value, whose closure holds the code pointer and then the
// receiver, whose first field is the state.
func stateOf(api *operations.WeaviateAPI) (*state.State, error) {
	const method = "/adapters/handlers/rest.(*indexesHandlers).getIndexes-fm"
	handler, ok := api.SchemaSchemaObjectsIndexesGetHandler.(schemaops.SchemaObjectsIndexesGetHandlerFunc)
	if !ok {
		return nil, fmt.Errorf("the handler of GET /v1/schema/{className}/indexes is a %T", api.SchemaSchemaObjectsIndexesGetHandler)
	}
	if name := runtime.FuncForPC(reflect.ValueOf(handler).Pointer()).Name(); !strings.HasSuffix(name, method) {
		return nil, fmt.Errorf("the handler of GET /v1/schema/{className}/indexes is %s", name)
	}
	type receiver struct{ state *state.State }
	type closure struct {
		_        uintptr
		receiver *receiver
	}
	return (*(**closure)(unsafe.Pointer(&handler))).receiver.state, nil //nolint:gosec // The layout is checked above.
}

// migratorOf returns what creates and drops the host's indexes. The schema
// manager keeps it, behind an unexported interface, to validate index settings.
func migratorOf(st *state.State) (*db.Migrator, error) {
	validator := reflect.ValueOf(st.SchemaManager).Elem().FieldByName("validator")
	if validator.Kind() != reflect.Interface || validator.IsNil() || validator.Elem().Type() != reflect.TypeFor[*db.Migrator]() {
		return nil, errors.New("the validator of the host's schema manager is not its migrator")
	}
	return (*db.Migrator)(validator.Elem().UnsafePointer()), nil
}

// checkPlainFSM rules out the interface by which Raft would apply entries past the field.
func checkPlainFSM() error {
	if reflect.TypeFor[*cluster.Store]().Implements(reflect.TypeFor[raft.BatchingFSM]()) {
		return errors.New("the host's store applies Raft's entries in batches")
	}
	return nil
}

// replaceGrantCounter has Raft check a namespace's removal with a grantCounter.
// Raft is applying entries by now, and an interface cannot be written in one step.
// So the whole manager, which has no state of its own, is swapped for a copy. An
// entry gets the same answer from either.
func replaceGrantCounter(store *cluster.Store) error {
	slot := storeNamespaces.in(store)
	manager := **slot
	lister := namespacesRoles.in(&manager)
	if *lister == nil {
		return nil // RBAC is off.
	}
	roles, ok := (*lister).(*rbac.Manager)
	if !ok {
		return fmt.Errorf("the host's namespace manager counts roles with a %T", *lister)
	}
	*lister = &grantCounter{roles: roles}
	atomic.StorePointer((*unsafe.Pointer)(unsafe.Pointer(slot)), unsafe.Pointer(&manager)) //nolint:gosec // The slot holds a pointer of this type.
	return nil
}

// field is an unexported field of type F in the host's struct S, as a dotted
// path through structs held by value.
type field[S, F any] string

// The fields that Drover reads. The comment on each says what needs it.
const (
	// Leader-only writes, leadership and the applied index.
	raftStore    field[cluster.Raft, *cluster.Store] = "store"
	storeRaft    field[cluster.Store, *raft.Raft]    = "raft"
	storeApplied field[cluster.Store, atomic.Uint64] = "lastAppliedIndex"
	// Standing for election.
	storeTransport field[cluster.Store, *raft.NetworkTransport] = "raftTransport"
	// Learning what has changed in a namespace, without reading all of them.
	storeLog field[cluster.Store, *raft.LogCache] = "logCache"
	// Reading the journal on this node, without asking the leader.
	storeTasks field[cluster.Store, *distributedtask.Manager] = "distributedTasksManager"
	// Keeping the journal's tasks out of the host's listings.
	raftFSM          field[raft.Raft, raft.FSM]                           = "fsm"
	tasksLock        field[distributedtask.Manager, sync.RWMutex]         = "mu"
	tasksByNamespace field[distributedtask.Manager, map[string]tasksByID] = "tasks"

	// Updating a class without training its quantizers or turning its shards read-only.
	storeSchema        field[cluster.Store, *clusterschema.SchemaManager]         = "schemaManager"
	schemaIndexer      field[clusterschema.SchemaManager, clusterschema.Indexer]  = "db"
	indexVectorLock    field[db.Index, sync.Mutex]                                = "vectorIndexUserConfigLock"
	indexVectorConfig  field[db.Index, schemaconfig.VectorIndexConfig]            = "vectorIndexUserConfig"
	indexVectorConfigs field[db.Index, map[string]schemaconfig.VectorIndexConfig] = "vectorIndexUserConfigs"

	// Reading roles, and checking a namespace's removal, without compiling patterns.
	rolesEnforcer   field[rbac.Manager, *casbin.SyncedCachedEnforcer]         = "casbin"
	rolesRestoring  field[rbac.Manager, sync.RWMutex]                         = "restoreLock"
	storeNamespaces field[cluster.Store, *namespaces.Manager]                 = "namespaceManager"
	namespacesRoles field[namespaces.Manager, namespaces.RBACNamespaceLister] = "rbac"

	// Finding a key's namespace in constant time, reading users without the
	// write lock, and carrying the cache that spares a key its argon2id.
	usersLock         field[apikey.DBUser, *sync.RWMutex]           = "lock"
	usersByID         field[apikey.DBUser, map[string]*apikey.User] = "data.Users"
	usersByIdentifier field[apikey.DBUser, map[string]string]       = "data.IdentifierToId"
	usersHashes       field[apikey.DBUser, map[string]string]       = "data.SecureKeyStorageById"
	usersRevoked      field[apikey.DBUser, map[string]struct{}]     = "data.UserKeyRevoked"
	usersVerified     field[apikey.DBUser, *sync.Map]               = "memoryOnlyData.weakKeyStorageById"
)

func checkSeams() error {
	return errors.Join(
		raftStore.check(), storeRaft.check(), storeApplied.check(), storeLog.check(), storeTransport.check(), storeTasks.check(),
		raftFSM.check(), tasksLock.check(), tasksByNamespace.check(), checkPlainFSM(),
		storeSchema.check(), schemaIndexer.check(), indexVectorLock.check(), indexVectorConfig.check(), indexVectorConfigs.check(),
		checkShardSeams(),
		rolesEnforcer.check(), rolesRestoring.check(), storeNamespaces.check(), namespacesRoles.check(),
		usersLock.check(), usersByID.check(), usersByIdentifier.check(), usersHashes.check(), usersRevoked.check(), usersVerified.check(),
	)
}

func (f field[S, F]) check() error {
	_, err := f.offset()
	return err
}

func (f field[S, F]) offset() (uintptr, error) {
	var offset uintptr
	at := reflect.TypeFor[S]()
	for name := range strings.SplitSeq(string(f), ".") {
		if at.Kind() != reflect.Struct {
			return 0, fmt.Errorf("%v has no field %s", reflect.TypeFor[S](), f)
		}
		found, ok := at.FieldByName(name)
		if !ok || len(found.Index) != 1 {
			return 0, fmt.Errorf("%v has no field %s", reflect.TypeFor[S](), f)
		}
		offset, at = offset+found.Offset, found.Type
	}
	if at != reflect.TypeFor[F]() {
		return 0, fmt.Errorf("field %s of %v is a %v, not a %v", f, reflect.TypeFor[S](), at, reflect.TypeFor[F]())
	}
	return offset, nil
}

// in returns the field of one value.
func (f field[S, F]) in(owner *S) *F {
	offset, err := f.offset()
	if err != nil {
		panic(err) // checkSeams has ruled this out.
	}
	return (*F)(unsafe.Add(unsafe.Pointer(owner), offset)) //nolint:gosec // The type is checked by offset.
}
