package host

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/cluster"
	"github.com/weaviate/weaviate/cluster/distributedtask"
	"github.com/weaviate/weaviate/cluster/proto/api"
	"github.com/weaviate/weaviate/usecases/namespaces"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
)

func newHostStore() *cluster.Store {
	logger, _ := test.NewNullLogger()
	config := cluster.Config{NodeID: "node", Logger: logger, MetadataOnlyVoters: true, NamespacesController: namespaces.NewController(logger)}
	return new(cluster.NewFSM(config, nil, prometheus.NewRegistry()))
}

func raftEntry[T any](t *testing.T, index uint64, kind api.ApplyRequest_Type, body *T) *raft.Log {
	request, err := command(kind, "", body)
	require.NoError(t, err)
	data, err := proto.Marshal(request)
	require.NoError(t, err)
	return &raft.Log{Index: index, Type: raft.LogCommand, Data: data}
}

func addTask(t *testing.T, index uint64, namespace, id string) *raft.Log {
	return raftEntry(t, index, api.ApplyRequest_TYPE_DISTRIBUTED_TASK_ADD, &api.AddDistributedTaskRequest{
		Namespace: namespace, Id: id, Payload: fmt.Appendf(nil, `{"index":%d}`, index), UnitIds: []string{"record"}, SubmittedAtUnixMillis: 1000,
	})
}

type memorySink struct{ bytes.Buffer }

func (*memorySink) ID() string    { return "snapshot" }
func (*memorySink) Cancel() error { return nil }
func (*memorySink) Close() error  { return nil }

func snapshotOf(t *testing.T, fsm raft.FSM) string {
	snapshot, err := fsm.Snapshot()
	require.NoError(t, err)
	var sink memorySink
	require.NoError(t, snapshot.Persist(&sink))
	return sink.String()
}

func restore(fsm raft.FSM, snapshot string) error {
	return fsm.Restore(io.NopCloser(bytes.NewBufferString(snapshot)))
}

// anyTaskCommand is often one that the host refuses.
func anyTaskCommand(t *testing.T, random *rand.Rand, index uint64, stock *cluster.Store) *raft.Log {
	namespace, id := []string{taskNamespace, taskNamespace, "reindex"}[random.IntN(3)], fmt.Sprint("task", random.IntN(6))
	var version uint64
	for _, task := range stock.LocalDistributedTasks()[namespace] {
		if task.ID == id && random.IntN(8) > 0 {
			version = task.Version
		}
	}
	switch random.IntN(7) {
	case 0, 1:
		return addTask(t, index, namespace, id)
	case 2, 3:
		return raftEntry(t, index, api.ApplyRequest_TYPE_DISTRIBUTED_TASK_CANCEL, &api.CancelDistributedTaskRequest{Namespace: namespace, Id: id, Version: version, CancelledAtUnixMillis: 1})
	case 4:
		return raftEntry(t, index, api.ApplyRequest_TYPE_DISTRIBUTED_TASK_UPDATE_UNIT_PROGRESS, &api.UpdateDistributedTaskUnitProgressRequest{
			Namespace: namespace, Id: id, Version: version, UnitId: "record", NodeId: "node", Progress: random.Float32(),
		})
	}
	return raftEntry(t, index, api.ApplyRequest_TYPE_DISTRIBUTED_TASK_CLEAN_UP, &api.CleanUpDistributedTaskRequest{Namespace: namespace, Id: id, Version: version})
}

func TestTheTaskStoreAnswersAndSnapshotsAsAStockNodeDoes(t *testing.T) {
	for seed := range uint64(10) {
		random, stock, host := rand.New(rand.NewPCG(seed, 0)), newHostStore(), newHostStore()
		tasks := newTaskStore(host)
		// followed is what a journal knows that reads Entries only when it must.
		followed, earlier := map[uint64]string{}, snapshotOf(t, stock)
		for index := uint64(1); index <= 300; index++ {
			var ours raft.FSM = tasks
			if index <= 20 {
				ours = host
			}
			entry := anyTaskCommand(t, random, index, stock)
			require.Equal(t, fmt.Sprint(stock.Apply(entry)), fmt.Sprint(ours.Apply(entry)), "seed %d, index %d", seed, index)
			switch random.IntN(30) {
			case 0, 1, 2:
				earlier = snapshotOf(t, stock)
				require.Equal(t, earlier, snapshotOf(t, ours), "seed %d, index %d", seed, index)
			case 3:
				require.NoError(t, restore(stock, earlier))
				require.NoError(t, restore(ours, earlier))
			case 4:
				require.Error(t, restore(ours, earlier[:len(earlier)/2]))
			}

			want := map[uint64]string{}
			for _, task := range stock.LocalDistributedTasks()[taskNamespace] {
				want[task.Version] = string(task.Payload)
			}
			if random.IntN(3) == 0 {
				follow(tasks, followed)
				require.Equal(t, want, followed, "seed %d, index %d", seed, index)
			}
			require.Len(t, host.LocalDistributedTasks()["reindex"], len(stock.LocalDistributedTasks()["reindex"]))
			if index > 20 {
				require.Empty(t, host.LocalDistributedTasks()[taskNamespace], "the host's own users of tasks see the journal")
			}
		}
	}
}

func follow(tasks *taskStore, known map[uint64]string) {
	created, removed, complete := tasks.changes()
	if !complete {
		clear(known)
		tasks.each(func(task *distributedtask.Task) { known[task.Version] = string(task.Payload) })
		return
	}
	for _, entry := range created {
		known[entry.Index] = string(entry.Payload)
	}
	for _, index := range removed {
		delete(known, index)
	}
}

type notifier func()

func (n notifier) Wake() { n() }

func TestARunningRaftTakesTheTaskStoreForItsStateMachine(t *testing.T) {
	host, config, logs, snapshots := newHostStore(), raft.DefaultConfig(), raft.NewInmemStore(), raft.NewInmemSnapshotStore()
	config.LocalID, config.LogOutput = "node", io.Discard
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = 10*time.Millisecond, 10*time.Millisecond, 10*time.Millisecond
	address, transport := raft.NewInmemTransport("")
	r, err := raft.NewRaft(config, host, logs, logs, snapshots, transport)
	require.NoError(t, err)
	defer r.Shutdown()
	require.NoError(t, r.BootstrapCluster(raft.Configuration{Servers: []raft.Server{{ID: "node", Address: address}}}).Error())
	require.True(t, <-r.LeaderCh())
	tasks := newTaskStore(host)
	host.SetDistributedTaskSchedulerNotifier(notifier(func() { tasks.standBefore(r) }))

	for _, id := range []string{"a", "b", "c"} {
		require.NoError(t, r.Apply(addTask(t, 0, taskNamespace, id).Data, 0).Error())
	}
	require.Empty(t, host.LocalDistributedTasks())

	taken := r.Snapshot()
	require.NoError(t, taken.Error())
	_, snapshot, err := taken.Open()
	require.NoError(t, err)
	stock := newHostStore()
	require.NoError(t, stock.Restore(snapshot))
	require.Len(t, stock.LocalDistributedTasks()[taskNamespace], 3)
}

func TestALeaderLeavesTheJournalOutOnlyForTheHostsOwnUseOnAFollowerWithDrover(t *testing.T) {
	host, lists := newHostStore(), new(taskLists)
	lists.tasks.Store(newTaskStore(host))
	lists.tasks.Load().Apply(addTask(t, 1, taskNamespace, "entry"))
	lists.tasks.Load().Apply(addTask(t, 2, "reindex", "task"))
	query := &api.QueryRequest{Type: api.QueryRequest_TYPE_DISTRIBUTED_TASK_LIST}
	var listed distributedtask.ListDistributedTasksResponse
	leader := func(ctx context.Context, _ string, request, _ any, _ *grpc.ClientConn, _ ...grpc.CallOption) error {
		sent, _ := metadata.FromOutgoingContext(ctx)
		answer, err := lists.answer(metadata.NewIncomingContext(t.Context(), sent), request, nil, func(context.Context, any) (any, error) { return host.Query(query) })
		require.NoError(t, err)
		listed.Tasks = nil
		require.NoError(t, json.Unmarshal(answer.(*api.QueryResponse).GetPayload(), &listed))
		require.Len(t, listed.Tasks["reindex"], 1)
		return nil
	}

	require.NoError(t, askForTasks(t.Context(), "", query, nil, nil, leader))
	require.Empty(t, listed.Tasks[taskNamespace], "a backup on a follower")

	require.NoError(t, askForTasks(context.WithValue(t.Context(), listingKey{}, new(listing)), "", query, nil, nil, leader))
	require.Len(t, listed.Tasks[taskNamespace], 1, "GET /v1/tasks on a follower")

	require.NoError(t, leader(t.Context(), "", query, nil, nil))
	require.Len(t, listed.Tasks[taskNamespace], 1, "a stock follower")
}
