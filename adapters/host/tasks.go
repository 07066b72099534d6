package host

import (
	"context"
	"time"

	"github.com/weaviate/weaviate/cluster/distributedtask"
	"github.com/weaviate/weaviate/cluster/proto/api"

	"github.com/droverdb/drover/cluster/journal"
	"github.com/droverdb/drover/cluster/leadership"
)

const (
	// taskNamespace has no provider, so the host never runs or expires its tasks.
	taskNamespace = "drover"
	// taskRecheck catches a restored Raft snapshot, which wakes nobody.
	taskRecheck = 500 * time.Millisecond
)

// TaskLog is the journal's log, kept as the host's distributed tasks.
type TaskLog struct {
	host  *Host
	tasks *distributedtask.Manager
	woken chan struct{}
}

// TaskLog returns the log. Call it once, and run Watch.
func (h *Host) TaskLog() *TaskLog {
	return &TaskLog{host: h, tasks: *storeTasks.in(h.store), woken: make(chan struct{}, 1)}
}

// Wake is called by the host, under its lock, when it applies a task command.
func (l *TaskLog) Wake() {
	l.host.tasks.standBefore(l.host.raft.Load())
	select {
	case l.woken <- struct{}{}:
	default:
	}
}

// Apart reports whether the journal's tasks are kept out of the host's own. That
// begins with the Raft entry after the first journal write that Watch sees.
func (l *TaskLog) Apart() bool { return l.host.tasks.holds() }

// Watch calls changed after every task command, until the context ends. It
// stands between the tasks and the host's scheduler, which would otherwise
// fetch every task from the leader, on every node, at each journal write.
func (l *TaskLog) Watch(ctx context.Context, changed func()) {
	scheduler := l.host.state.DistributedTaskScheduler
	l.tasks.SetSchedulerNotifier(l)
	defer l.tasks.SetSchedulerNotifier(scheduler)
	ticker := time.NewTicker(taskRecheck)
	defer ticker.Stop()
	for hadOwn := true; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			changed()
		case <-l.woken:
			l.host.Announce()
			changed()
			hasOwn := l.host.tasks.hostHasOwn()
			if hadOwn || hasOwn {
				scheduler.Wake()
			}
			hadOwn = hasOwn
		}
	}
}

// Entries implements journal.Log.
func (l *TaskLog) Entries() (entries []journal.Entry) {
	l.host.tasks.each(func(task *distributedtask.Task) { entries = append(entries, entryOf(task)) })
	return entries
}

// Changes implements journal.ChangeLog.
func (l *TaskLog) Changes() (created []journal.Entry, removed []uint64, complete bool) {
	return l.host.tasks.changes()
}

// Create implements journal.Log.
func (l *TaskLog) Create(ctx context.Context, id string, payload []byte) error {
	request, err := command(api.ApplyRequest_TYPE_DISTRIBUTED_TASK_ADD, "", &api.AddDistributedTaskRequest{
		Namespace: taskNamespace, Id: id, Payload: payload, UnitIds: []string{"record"}, SubmittedAtUnixMillis: time.Now().UnixMilli(),
	})
	if err != nil {
		return err
	}
	return l.host.applyAnywhere(ctx, request)
}

// Remove implements journal.Log. The host cleans up only a task that ended long
// ago, so the task is first cancelled at the start of 1970.
func (l *TaskLog) Remove(ctx context.Context, entry journal.Entry) error {
	// This fails for a task that an earlier try cancelled; the second command tells.
	_ = applyJSON(ctx, l.host, api.ApplyRequest_TYPE_DISTRIBUTED_TASK_CANCEL, "", &api.CancelDistributedTaskRequest{
		Namespace: taskNamespace, Id: entry.ID, Version: entry.Index, CancelledAtUnixMillis: 1,
	})
	return applyJSON(ctx, l.host, api.ApplyRequest_TYPE_DISTRIBUTED_TASK_CLEAN_UP, "", &api.CleanUpDistributedTaskRequest{
		Namespace: taskNamespace, Id: entry.ID, Version: entry.Index,
	})
}

// CatchUp implements journal.Log.
func (l *TaskLog) CatchUp(ctx context.Context) error {
	if leadership.Bound(ctx) || l.host.IsLeader() {
		return l.host.leadership.Check(ctx)
	}
	return l.host.Barrier(ctx)
}
