package host

import (
	"encoding/json"
	"io"
	"maps"
	"strings"
	"sync"

	"github.com/hashicorp/raft"
	"github.com/weaviate/weaviate/cluster"
	"github.com/weaviate/weaviate/cluster/distributedtask"
	"github.com/weaviate/weaviate/cluster/proto/api"
	"google.golang.org/protobuf/proto"

	"github.com/droverdb/drover/cluster/journal"
)

// maxUnreadChanges bounds what a taskStore remembers for a journal that does not ask.
const maxUnreadChanges = 1 << 16

type tasksByID = map[string]*distributedtask.Task

// taskStore keeps the journal's tasks out of the host's table. The host copies,
// sorts and encodes that whole table whenever it wants one task, and a backup
// wants one several times a shard.
//
// It is Raft's state machine, in front of the host's. The host still decides every
// command, and writes and reads every snapshot: it is lent the tasks that it needs
// for that. So the log and the snapshots are those of a node without Drover.
type taskStore struct {
	store     *cluster.Store
	hostsLock *sync.RWMutex
	hosts     *map[string]tasksByID

	// mu is held while a command of the journal is applied, so that whoever has
	// seen its index applied finds its effect.
	mu sync.Mutex
	// held is nil while the host has the tasks: at the start, and during a restore.
	held    tasksByID
	created []journal.Entry
	removed []uint64
	// complete says that created and removed lack nothing since they were last taken.
	complete bool
}

func newTaskStore(store *cluster.Store) *taskStore {
	manager := *storeTasks.in(store)
	return &taskStore{store: store, hostsLock: tasksLock.in(manager), hosts: tasksByNamespace.in(manager)}
}

// standBefore makes this Raft's state machine, in place of the host's store. Raft
// reads that field without a lock, on the goroutine that applies entries. So call
// it only from within an apply, while that goroutine waits. r may be nil.
func (s *taskStore) standBefore(r *raft.Raft) {
	if r != nil {
		*raftFSM.in(r) = s
	}
}

// Apply implements raft.FSM.
func (s *taskStore) Apply(log *raft.Log) any {
	s.hold()
	id, ours := journalTask(log)
	if !ours {
		return s.store.Apply(log)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	before, lent := s.held[id], tasksByID{}
	if before != nil {
		lent[id] = before
	}
	s.lend(lent)
	response := s.store.Apply(log)
	if after := s.takeBack()[id]; after != before {
		s.replace(before, after)
	}
	return response
}

// journalTask returns the task of the journal that a command is about, if any.
func journalTask(log *raft.Log) (id string, ours bool) {
	var command api.ApplyRequest
	if proto.Unmarshal(log.Data, &command) != nil || !strings.HasPrefix(command.GetType().String(), "TYPE_DISTRIBUTED_TASK_") {
		return "", false
	}
	var task struct {
		Namespace string `json:"namespace"`
		ID        string `json:"id"`
	}
	if json.Unmarshal(command.GetSubCommand(), &task) != nil {
		return "", false // The host cannot read it either.
	}
	return task.ID, task.Namespace == taskNamespace
}

// replace takes two versions of one task, of which either may be nil.
func (s *taskStore) replace(before, after *distributedtask.Task) {
	if before != nil {
		delete(s.held, before.ID)
		s.removed = append(s.removed, before.Version)
	}
	if after != nil {
		s.held[after.ID] = after
		s.created = append(s.created, entryOf(after))
	}
	if len(s.created)+len(s.removed) > maxUnreadChanges {
		s.created, s.removed, s.complete = nil, nil, false
	}
}

// Snapshot implements raft.FSM. The host encodes its table before it returns.
func (s *taskStore) Snapshot() (raft.FSMSnapshot, error) {
	s.hold()
	s.lend(s.held) // Only Raft's own calls change held, and it makes one at a time.
	defer s.takeBack()
	return s.store.Snapshot()
}

// Restore implements raft.FSM. If it fails, the host may keep the table that it had.
func (s *taskStore) Restore(snapshot io.ReadCloser) error {
	s.mu.Lock()
	if s.held != nil {
		s.lend(s.held)
		s.held = nil
	}
	s.mu.Unlock()
	defer s.hold()
	return s.store.Restore(snapshot)
}

// hold takes the tasks from the host, if it has them.
func (s *taskStore) hold() {
	if s.held != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held, s.created, s.removed, s.complete = tasksByID{}, nil, nil, false
	maps.Copy(s.held, s.takeBack())
}

func (s *taskStore) holds() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held != nil
}

func (s *taskStore) lend(tasks tasksByID) {
	s.hostsLock.Lock()
	defer s.hostsLock.Unlock()
	(*s.hosts)[taskNamespace] = tasks
}

func (s *taskStore) takeBack() tasksByID {
	s.hostsLock.Lock()
	defer s.hostsLock.Unlock()
	tasks := (*s.hosts)[taskNamespace]
	delete(*s.hosts, taskNamespace)
	return tasks
}

// each visits the journal's tasks, wherever they are. visit must not keep one.
func (s *taskStore) each(visit func(*distributedtask.Task)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tasks := s.held
	if tasks == nil {
		s.hostsLock.RLock()
		defer s.hostsLock.RUnlock()
		tasks = (*s.hosts)[taskNamespace]
	}
	for _, task := range tasks {
		visit(task)
	}
}

// changes is journal.ChangeLog's Changes.
func (s *taskStore) changes() (created []journal.Entry, removed []uint64, complete bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	created, removed, complete = s.created, s.removed, s.complete && s.held != nil
	s.created, s.removed, s.complete = nil, nil, true
	return created, removed, complete
}

// hostHasOwn reports whether the host has a task that is not the journal's.
func (s *taskStore) hostHasOwn() bool {
	s.hostsLock.RLock()
	defer s.hostsLock.RUnlock()
	for namespace, tasks := range *s.hosts {
		if namespace != taskNamespace && len(tasks) > 0 {
			return true
		}
	}
	return false
}

func entryOf(task *distributedtask.Task) journal.Entry {
	return journal.Entry{ID: task.ID, Index: task.Version, Payload: task.Payload}
}
