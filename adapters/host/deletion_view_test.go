package host

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/adapters/handlers/rest/state"
	"github.com/weaviate/weaviate/cluster"
	"github.com/weaviate/weaviate/cluster/proto/api"
	"github.com/weaviate/weaviate/usecases/namespaces"

	"github.com/droverdb/drover/entities/deletion"
)

func newNamespacesHost() *Host {
	logger, _ := test.NewNullLogger()
	controller := namespaces.NewController(logger)
	config := cluster.Config{NodeID: "node", Logger: logger, MetadataOnlyVoters: true, NamespacesController: controller}
	store := new(cluster.NewFSM(config, nil, prometheus.NewRegistry()))
	return &Host{state: &state.State{NamespacesController: controller}, store: store, applied: storeApplied.in(store)}
}

func TestADeletionThatArrivesInARaftSnapshotIsSeenWithoutAnotherEntry(t *testing.T) {
	leader := newNamespacesHost()
	require.NoError(t, leader.state.NamespacesController.Create(api.Namespace{Name: "acme", HomeNodes: []string{"node"}}, 6))
	require.NoError(t, leader.state.NamespacesController.ChangeState("acme", api.NamespaceStateDeleting, namespaces.StateChange{AppliedIndex: 7}))
	snapshot := snapshotOf(t, leader.store)

	h, config, logs := newNamespacesHost(), raft.DefaultConfig(), raft.NewInmemStore()
	config.LocalID, config.LogOutput = "node", io.Discard
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = 10*time.Millisecond, 10*time.Millisecond, 10*time.Millisecond
	address, transport := raft.NewInmemTransport("")
	r, err := raft.NewRaft(config, h.store, logs, logs, raft.NewInmemSnapshotStore(), transport)
	require.NoError(t, err)
	defer r.Shutdown()
	require.NoError(t, r.BootstrapCluster(raft.Configuration{Servers: []raft.Server{{ID: "node", Address: address}}}).Error())
	require.True(t, <-r.LeaderCh())
	require.NoError(t, r.Barrier(0).Error())
	h.raft.Store(r)
	require.Empty(t, deletionView{h}.Deleting())

	require.NoError(t, r.Restore(&raft.SnapshotMeta{Version: raft.SnapshotVersionMax, Index: 7, Size: int64(len(snapshot))}, strings.NewReader(snapshot), 0))
	require.Equal(t, []deletion.Mark{{Namespace: "acme", Index: 7}}, deletionView{h}.Deleting())
}
