// Package host implements Drover's ports on Weaviate's own schema, users, RBAC,
// Raft and shards. It is the only package that links the server.
package host

import (
	"context"
	"sync/atomic"

	"github.com/hashicorp/raft"
	"github.com/sirupsen/logrus"
	"github.com/weaviate/weaviate/adapters/handlers/rest/state"
	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/cluster"
	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/usecases/auth/authentication/composer"
	"github.com/weaviate/weaviate/usecases/auth/authorization"
	"github.com/weaviate/weaviate/usecases/config"

	"github.com/droverdb/drover/cluster/leadership"
)

// Host is the running Weaviate node.
type Host struct {
	state    *state.State
	store    *cluster.Store
	migrator *db.Migrator
	tasks    *taskStore
	// raft is nil until the host has opened it.
	raft         atomic.Pointer[raft.Raft]
	applied      *atomic.Uint64
	deleting     atomic.Pointer[marksAt]
	leadership   leadership.Tracker
	keys         *keyTable
	catalogs     *catalogIndex
	authenticate composer.TokenFunc
	// operatorGroups are OIDC groups that no namespace's users are in.
	operatorGroups []string
}

func newHost(st *state.State, migrator *db.Migrator) *Host {
	cfg := &st.ServerConfig.Config
	store := *raftStore.in(st.ClusterService.Raft)
	h := &Host{
		state:        st,
		store:        store,
		migrator:     migrator,
		tasks:        newTaskStore(store),
		applied:      storeApplied.in(store),
		keys:         newKeyTable(st.APIKey.Dynamic),
		authenticate: composer.New(cfg.Authentication, cfg.Namespaces.Enabled, st.Logger, st.APIKey, st.OIDC),
	}
	h.catalogs = h.newCatalogIndex()
	return h
}

// Logger returns the host's logger.
func (h *Host) Logger() *logrus.Logger { return h.state.Logger }

// Version returns Weaviate's version.
func (h *Host) Version() string { return config.ServerVersion }

// Node returns this node's name.
func (h *Host) Node() string { return h.state.Cluster.LocalName() }

// DataPath returns the node's data folder.
func (h *Host) DataPath() string { return h.state.ServerConfig.Config.Persistence.DataPath }

// Authenticate checks a bearer token as the host does.
func (h *Host) Authenticate(token string) (*models.Principal, error) {
	return h.authenticate(token, nil)
}

// AuthorizeNamespace is the host's own check of a verb on a namespace. The
// empty namespace stands for all of them.
func (h *Host) AuthorizeNamespace(ctx context.Context, principal *models.Principal, verb, namespace string) error {
	return h.state.Authorizer.Authorize(ctx, principal, verb, authorization.Namespaces(namespace)...)
}

// Home returns a namespace's home node, as this node has applied it.
func (h *Host) Home(namespace string) (node string, present bool) {
	ns, present := h.state.NamespacesController.GetNamespace(namespace)
	return ns.Primary(), present
}
