package namespacecleanup_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/usecases/namespacecleanup"
)

const retention = 3 * time.Minute

var backoff = namespacecleanup.Backoff{First: time.Second, Longest: 8 * time.Second}

// customer is one life of a namespace.
type customer struct {
	life        uint64
	mark        deletion.Mark
	users       int
	aliases     []string
	collections map[string][]string
	assignments map[string][]string
	roles       []string
	suspended   bool
	// flipped is the index of the last suspension or resumption.
	flipped uint64
}

// call is one use of a port that can fail.
type call struct{ node, method, subject string }

func (c call) String() string { return strings.TrimSpace(c.method + " " + c.subject) }

// world is a cluster in memory. Like the host at its worst, it leaves every
// dropped collection's files on every disk. It checks the invariants as each
// effect is applied.
type world struct {
	// intercept stands between a call and its effect. Set it before anything runs.
	intercept func(c call, effect func() error) error
	changed   event.Signal

	mu            sync.Mutex
	index         uint64
	leader        string
	members       []string
	customers     map[string]*customer
	disks         map[string]map[string][]uint64 // node, namespace, lives
	pages         map[string][]byte
	confirmations map[string][]byte
	lives         map[deletion.Mark]uint64
	backups       []deletion.Backup
	// needsRecord says that nothing may be removed before the store has a record.
	needsRecord bool
	writes      []string
	violations  []string
}

func newWorld() *world {
	w := &world{
		intercept: func(_ call, effect func() error) error { return effect() },
		leader:    "n1", members: []string{"n1", "n2", "n3"},
		customers: map[string]*customer{}, disks: map[string]map[string][]uint64{},
		pages: map[string][]byte{}, confirmations: map[string][]byte{}, lives: map[deletion.Mark]uint64{},
	}
	for _, node := range w.members {
		w.disks[node] = map[string][]uint64{}
	}
	return w
}

func (w *world) locked(work func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	work()
}

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("%s%d", prefix, i)
	}
	return names
}

// create adds a namespace with these contents. Its first collection has the tenants.
func (w *world) create(name string, has deletion.Contents) {
	w.locked(func() {
		w.index++
		c := &customer{
			life: w.index, users: has.Users, aliases: numbered(name+":A", has.Aliases), roles: numbered(name+":r", has.Roles),
			collections: map[string][]string{}, assignments: map[string][]string{},
		}
		for _, collection := range numbered(name+":C", has.Collections) {
			c.collections[collection] = nil
		}
		if has.Tenants > 0 {
			c.collections[name+":C0"] = numbered("t", has.Tenants)
		}
		for _, subject := range numbered(name+":u", has.Assignments) {
			c.assignments[subject] = []string{"admin"}
		}
		for node, disk := range w.disks {
			if len(disk[name]) > 0 {
				w.violate("%s is used again while %s has its old files", name, node)
			}
			disk[name] = append(disk[name], c.life)
		}
		w.customers[name] = c
	})
}

func (w *world) mark(names ...string) {
	w.locked(func() {
		for _, name := range names {
			w.index++
			c := w.customers[name]
			c.mark = deletion.Mark{Namespace: name, Index: w.index}
			w.lives[c.mark] = c.life
		}
	})
}

func (w *world) marked(name string, has deletion.Contents) {
	w.create(name, has)
	w.mark(name)
}

func (w *world) has(name string) (present bool) {
	w.locked(func() { _, present = w.customers[name] })
	return present
}

func (w *world) files(node, name string) (lives []uint64) {
	w.locked(func() { lives = slices.Clone(w.disks[node][name]) })
	return lives
}

func (w *world) written() (writes []string) {
	w.locked(func() { writes = slices.Clone(w.writes) })
	return writes
}

func (w *world) violate(format string, args ...any) {
	w.violations = append(w.violations, fmt.Sprintf(format, args...))
}

func (w *world) requireSound(t *testing.T) {
	t.Helper()
	w.locked(func() {
		for _, violation := range w.violations {
			t.Error("invariant broken:", violation)
		}
	})
}

func decodeAll[T any](records map[string][]byte) []T {
	values := make([]T, len(records))
	for i, key := range slices.Sorted(maps.Keys(records)) {
		if err := json.Unmarshal(records[key], &values[i]); err != nil {
			panic(err)
		}
	}
	return values
}

func (w *world) progress() []deletion.Progress {
	return deletion.Join(decodeAll[deletion.Page](w.pages), decodeAll[deletion.Confirmation](w.confirmations), w.members)
}

func (w *world) checkRecords() {
	seen := map[deletion.Mark]bool{}
	for _, a := range w.progress() {
		if seen[a.Mark] {
			w.violate("%v has two records", a.Mark)
		}
		seen[a.Mark] = true
		if c := w.customers[a.Namespace]; a.Finished != 0 && c != nil && c.mark == a.Mark {
			w.violate("%v is recorded as finished and still there", a.Mark)
		}
		for _, node := range a.Confirmed {
			if slices.Contains(w.disks[node][a.Namespace], w.lives[a.Mark]) {
				w.violate("%s has confirmed %v and still has its files", node, a.Mark)
			}
		}
	}
}

func (c *customer) contents() deletion.Contents {
	has := deletion.Contents{Users: c.users, Aliases: len(c.aliases), Collections: len(c.collections), Assignments: len(c.assignments), Roles: len(c.roles)}
	for _, tenants := range c.collections {
		has.Tenants += len(tenants)
	}
	return has
}

// node is every port, as one member has it.
type node struct {
	*world
	name string
}

func (w *world) node(name string) node { return node{w, name} }

func quiet() *logrus.Logger {
	logger := logrus.New()
	logger.SetOutput(io.Discard)
	return logger
}

func (n node) coordinator(options ...namespacecleanup.Option) *namespacecleanup.Coordinator {
	return namespacecleanup.NewCoordinator(n, n, n, n, n, n.isLeader, quiet(), options...)
}

func (n node) store() *namespacecleanup.Store { return n.storeWith(nil) }

func (n node) storeWith(requests namespacecleanup.Requests) *namespacecleanup.Store {
	return namespacecleanup.NewStore(namespacecleanup.Journal{
		Pages:         table[deletion.Page]{n, "Pages", n.pages},
		Confirmations: table[deletion.Confirmation]{n, "Confirmations", n.confirmations},
		Changed:       n.changed.Next,
		Requests:      requests,
	}, n, retention, func(string) deletion.Reason { return deletion.Deleted })
}

func (n node) sweeper() *namespacecleanup.Sweeper {
	return namespacecleanup.NewSweeper(n.store(), n, n, backoff, nil, quiet())
}

func (n node) service() *namespacecleanup.Service {
	return namespacecleanup.NewService(namespacecleanup.Sources{Namespaces: n, Schema: n, Users: n, RBAC: n}, n.store(), n)
}

// workers owns a test's goroutines, and stops them with the test.
type workers struct {
	t       *testing.T
	running sync.WaitGroup
}

func newWorkers(t *testing.T) *workers {
	w := &workers{t: t}
	t.Cleanup(w.running.Wait)
	return w
}

func (w *workers) start(work func(context.Context)) (stop func()) {
	ctx, stop := context.WithCancel(w.t.Context())
	w.running.Go(func() { work(ctx) })
	return stop
}

func periodic() time.Duration { return 2 * time.Minute }

// lead runs a coordinator as the plugin does.
func (w *workers) lead(n node) (stop func()) {
	coordinator := n.coordinator(namespacecleanup.WithStore(n.store()), namespacecleanup.WithBackoff(backoff))
	return w.start(func(ctx context.Context) { coordinator.Run(ctx, periodic) })
}

func (w *workers) sweep(world *world, nodes ...string) {
	for _, name := range nodes {
		w.start(world.node(name).sweeper().Run)
	}
}

func (n node) isLeader() (leads bool) {
	n.locked(func() { leads = n.leader == n.name })
	return leads
}

func (n node) do(method, subject string, effect func() error) error {
	return n.intercept(call{n.name, method, subject}, func() (err error) {
		n.locked(func() { err = effect() })
		return err
	})
}

func (n node) Node() string { return n.name }

func (n node) Nodes() (members []string) {
	n.locked(func() { members = slices.Clone(n.members) })
	return members
}

func (n node) Barrier(context.Context) error {
	return n.do("Barrier", n.name, func() error { return nil })
}

func (n node) Deleting() (marks []deletion.Mark) {
	n.locked(func() {
		for _, name := range slices.Sorted(maps.Keys(n.customers)) {
			if mark := n.customers[name].mark; mark.Index != 0 {
				marks = append(marks, mark)
			}
		}
	})
	return marks
}

// look runs see on a namespace, if it exists.
func (n node) look(name string, see func(*customer)) {
	n.locked(func() {
		if c := n.customers[name]; c != nil {
			see(c)
		}
	})
}

func (n node) Lookup(name string) (namespace namespacecleanup.Namespace, present bool) {
	n.look(name, func(c *customer) { namespace, present = namespacecleanup.Namespace{Home: "n2", Mark: c.mark}, true })
	return namespace, present
}

func (n node) Aliases(name string) (aliases []string) {
	n.look(name, func(c *customer) { aliases = slices.Clone(c.aliases) })
	return aliases
}

func (n node) CountUsers(name string) (users int) {
	n.look(name, func(c *customer) { users = c.users })
	return users
}

func (n node) Collections(name string) (collections []namespacecleanup.Collection, err error) {
	err = n.do("Collections", name, func() error {
		if c := n.customers[name]; c != nil {
			for _, collection := range slices.Sorted(maps.Keys(c.collections)) {
				tenants := c.collections[collection]
				collections = append(collections, namespacecleanup.Collection{Name: collection, Tenants: len(tenants), Active: slices.Clone(tenants)})
			}
		}
		return nil
	})
	return collections, err
}

func (n node) Grants() (map[string]namespacecleanup.Grants, error) {
	all := map[string]namespacecleanup.Grants{}
	err := n.do("Grants", "", func() error {
		for name, c := range n.customers {
			all[name] = namespacecleanup.Grants{Assignments: maps.Clone(c.assignments), Roles: slices.Clone(c.roles)}
		}
		return nil
	})
	return all, err
}

// apply is a Raft command of one step, on the namespace that qualifies subject.
func (n node) apply(method, subject string, step deletion.Step, effect func(*customer) error) error {
	return n.do(method, subject, func() error {
		if n.leader != n.name {
			return fault.NotLeader.Errorf("%s does not lead", n.name)
		}
		n.writes = append(n.writes, method+" "+subject)
		name, _, _ := strings.Cut(subject, ":")
		c := n.customers[name]
		if c == nil {
			return nil
		}
		if c.mark.Index == 0 {
			n.violate("%s %s in a namespace that is not marked", method, subject)
		}
		if due := c.contents().Step(); due != step && step != deletion.Entry {
			n.violate("%s %s in step %s", method, subject, due)
		}
		if n.needsRecord && !slices.ContainsFunc(n.progress(), func(a deletion.Progress) bool { return a.Mark == c.mark }) {
			n.violate("%s %s before the deletion was recorded", method, subject)
		}
		return effect(c)
	})
}

func without(list []string, gone ...string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(name string) bool { return slices.Contains(gone, name) })
}

func (n node) DeleteUsers(_ context.Context, name string) error {
	return n.apply("DeleteUsers", name, deletion.Users, func(c *customer) error { c.users = 0; return nil })
}

func (n node) DeleteAlias(_ context.Context, alias string) error {
	return n.apply("DeleteAlias", alias, deletion.Aliases, func(c *customer) error { c.aliases = without(c.aliases, alias); return nil })
}

func (n node) DeleteTenants(_ context.Context, collection string, tenants []string) error {
	return n.apply("DeleteTenants", fmt.Sprintf("%s %d", collection, len(tenants)), deletion.Collections, func(c *customer) error {
		c.collections[collection] = without(c.collections[collection], tenants...)
		return nil
	})
}

func (n node) DeleteCollection(_ context.Context, collection string) error {
	return n.apply("DeleteCollection", collection, deletion.Collections, func(c *customer) error {
		if left := len(c.collections[collection]); left > 4 {
			n.violate("%s is dropped with %d active tenants", collection, left)
		}
		delete(c.collections, collection)
		return nil
	})
}

func (n node) RevokeRoles(_ context.Context, subject string, roles []string) error {
	return n.apply("RevokeRoles", subject, deletion.Roles, func(c *customer) error {
		if c.assignments[subject] = without(c.assignments[subject], roles...); len(c.assignments[subject]) == 0 {
			delete(c.assignments, subject)
		}
		return nil
	})
}

func (n node) DeleteRoles(_ context.Context, roles []string) error {
	return n.apply("DeleteRoles", roles[0], deletion.Roles, func(c *customer) error {
		if len(c.assignments) > 0 {
			n.violate("%v are deleted before the assignments", roles)
		}
		c.roles = without(c.roles, roles...)
		return nil
	})
}

func (n node) RemoveNamespace(_ context.Context, name string) error {
	return n.apply("RemoveNamespace", name, deletion.Entry, func(c *customer) error {
		if c.contents() != (deletion.Contents{}) {
			return fault.Conflict.Errorf("%s is not empty", name)
		}
		delete(n.customers, name)
		return nil
	})
}

func (n node) Sweep(ctx context.Context, name string) (folders int, err error) {
	err = n.do("Sweep", n.name+" "+name, func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		if n.customers[name] != nil {
			n.violate("%s sweeps %s while a namespace bears the name", n.name, name)
		}
		folders = len(n.disks[n.name][name])
		delete(n.disks[n.name], name)
		return nil
	})
	return folders, err
}

func (n node) Holding(context.Context, string) (backups deletion.Backups) {
	n.locked(func() { backups.Holding = slices.Clone(n.backups) })
	return backups
}

// table takes writes from any node, a deposed leader too.
type table[T any] struct {
	node    node
	kind    string
	records map[string][]byte
}

func (t table[T]) List() (values []T) {
	t.node.locked(func() { values = decodeAll[T](t.records) })
	return values
}

func (t table[T]) write(method, key string, change func(value *T) (keep bool, err error)) (value T, err error) {
	err = t.node.do(t.kind+"."+method, key, func() error {
		if stored, ok := t.records[key]; ok {
			if err := json.Unmarshal(stored, &value); err != nil {
				return err
			}
		}
		before, _ := json.Marshal(value)
		keep, err := change(&value)
		after, _ := json.Marshal(value)
		switch {
		case err != nil:
			return err
		case !keep:
			delete(t.records, key)
		case string(before) == string(after):
			return nil
		default:
			t.records[key] = after
		}
		t.node.writes = append(t.node.writes, t.kind+"."+method+" "+key)
		t.node.checkRecords()
		t.node.changed.Fire()
		return nil
	})
	return value, err
}

func (t table[T]) Update(_ context.Context, key string, change func(*T) error) (T, error) {
	return t.write("Update", key, func(value *T) (bool, error) { return true, change(value) })
}

func (t table[T]) Delete(_ context.Context, key string, when func(T) bool) error {
	_, err := t.write("Delete", key, func(value *T) (bool, error) { return !when(*value), nil })
	return err
}
