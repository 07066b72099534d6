package namespacecleanup_test

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/grace"
	"github.com/droverdb/drover/internal/schedule"
	"github.com/droverdb/drover/usecases/namespacecleanup"
)

// promise is what the operator has asked of one life of a namespace, and has been told.
type promise struct {
	// asked says that a deletion may be under way, and erase that it was to be an erasure.
	asked, erase bool
	// notBefore is the deadline by the true clock.
	notBefore time.Time
	// closed holds from an accepted grace period until an undo is sent.
	closed    bool
	protected bool
	undone    bool
	// erasureNoted says that the erasure's port has heard of it.
	erasureNoted bool
}

// bugs are planted in the ports, to show that the invariants can fail.
type bugs struct {
	// lateStates applies a change of state whatever index it names.
	lateStates bool
	// blindWrites lets the last write of a record win.
	blindWrites bool
	// dropsPolicy stores a record as a node would that does not know the policy.
	dropsPolicy bool
	// dropsRequest starts the cascade without reading how it was asked for.
	dropsRequest bool
}

// guardedWorld adds the namespaces' records and states to a world, whose lock guards it.
type guardedWorld struct {
	*world
	bugs bugs
	// ahead is how wrong each node's clock is.
	ahead    map[string]time.Duration
	records  map[string][]byte
	versions map[string]int
	promises map[uint64]*promise
}

func guard(w *world) *guardedWorld {
	w.needsRecord = true
	return &guardedWorld{world: w, ahead: map[string]time.Duration{}, records: map[string][]byte{}, versions: map[string]int{}, promises: map[uint64]*promise{}}
}

func (w *guardedWorld) promiseOf(life uint64) *promise {
	if w.promises[life] == nil {
		w.promises[life] = &promise{}
	}
	return w.promises[life]
}

func entryOf(c *customer) grace.Entry {
	switch {
	case c == nil:
		return grace.Entry{}
	case c.mark.Index != 0:
		return grace.Entry{State: catalog.Deleting, Index: c.mark.Index}
	case c.suspended:
		return grace.Entry{State: catalog.Suspended, Index: cmp.Or(c.flipped, c.life)}
	}
	return grace.Entry{State: catalog.Active, Index: cmp.Or(c.flipped, c.life)}
}

// guardedNode is the ports of package grace, as one member has them.
type guardedNode struct {
	*guardedWorld
	name string
	// leading ties its writes to its leadership, as the cascade's are.
	leading bool
}

func (w *guardedWorld) member(name string) guardedNode {
	return guardedNode{guardedWorld: w, name: name}
}

// call fails at once for a caller that has given up. One that is under way may still take effect.
func (n guardedNode) call(ctx context.Context, method, subject string, effect func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return n.node(n.name).do(method, subject, func() error {
		if n.leading && n.leader != n.name {
			return fault.NotLeader.Errorf("%s does not lead", n.name)
		}
		return effect()
	})
}

func (n guardedNode) Entry(namespace string) (entry grace.Entry) {
	n.locked(func() { entry = entryOf(n.customers[namespace]) })
	return entry
}

// SetState follows the host's rules.
func (n guardedNode) SetState(ctx context.Context, namespace string, state catalog.State, index uint64) error {
	return n.call(ctx, "SetState", namespace+" "+string(state), func() error {
		c := n.customers[namespace]
		switch entry := entryOf(c); {
		case entry.State == state:
			return nil
		case !entry.State.Live() || entry.Index != index && !n.bugs.lateStates:
			return fault.Conflict.Errorf("%s is %q since %d", namespace, entry.State, entry.Index)
		}
		n.checkChange(namespace, n.promiseOf(c.life), state)
		if n.index++; state == catalog.Deleting {
			c.mark = deletion.Mark{Namespace: namespace, Index: n.index}
			n.lives[c.mark] = c.life
		} else {
			c.suspended, c.flipped = state == catalog.Suspended, n.index
		}
		return nil
	})
}

func (w *guardedWorld) checkChange(namespace string, p *promise, state catalog.State) {
	switch marked := state == catalog.Deleting; {
	case state == catalog.Active && p.closed:
		w.violate("%s is resumed during its grace period", namespace)
	case p.undone && marked:
		w.violate("%s is marked after its undo", namespace)
	case p.protected && marked:
		w.violate("%s is marked while it is protected", namespace)
	case !p.asked && state != catalog.Active:
		w.violate("%s becomes %s, and nobody has asked for that", namespace, state)
	case marked && time.Now().Before(p.notBefore):
		w.violate("%s is marked %s before its deadline", namespace, time.Until(p.notBefore))
	}
}

func (w *guardedWorld) stored(namespace string) (r custody.Record, ok bool) {
	encoded, ok := w.records[namespace]
	if ok {
		if err := json.Unmarshal(encoded, &r); err != nil {
			panic(err)
		}
	}
	return r, ok
}

func (n guardedNode) Get(namespace string) (r custody.Record, ok bool) {
	n.locked(func() { r, ok = n.stored(namespace) })
	return r, ok
}

func (n guardedNode) List() (records []custody.Record) {
	n.locked(func() { records = decodeAll[custody.Record](n.records) })
	return records
}

// swap is the journal's compare-and-set: time passes between its read and its write.
func (n guardedNode) swap(ctx context.Context, method, namespace string, change func(*custody.Record) (keep bool, err error)) (r custody.Record, err error) {
	for won := false; !won && err == nil; {
		var version int
		var present bool
		n.locked(func() {
			r, present = n.stored(namespace)
			version = n.versions[namespace]
		})
		before, _ := json.Marshal(r)
		keep, changeErr := change(&r)
		if n.bugs.dropsPolicy && r.Tenure != nil {
			r.Tenure.Policy.Protected = false
		}
		after, _ := json.Marshal(r)
		if changeErr != nil || keep && string(before) == string(after) || !keep && !present {
			return r, cmp.Or(ctx.Err(), changeErr)
		}
		err = n.call(ctx, "Records."+method, namespace, func() error {
			if won = n.versions[namespace] == version || n.bugs.blindWrites; !won {
				return nil
			}
			n.versions[namespace]++
			if n.records[namespace] = after; !keep {
				delete(n.records, namespace)
			}
			n.changed.Fire()
			return nil
		})
	}
	return r, err
}

func (n guardedNode) Update(ctx context.Context, namespace string, change func(*custody.Record) error) (custody.Record, error) {
	return n.swap(ctx, "Update", namespace, func(r *custody.Record) (bool, error) { return true, change(r) })
}

func (n guardedNode) Delete(ctx context.Context, namespace string, when func(custody.Record) bool) error {
	_, err := n.swap(ctx, "Delete", namespace, func(r *custody.Record) (bool, error) { return !when(*r), nil })
	return err
}

func (n guardedNode) port(method string) func(context.Context) error {
	return func(ctx context.Context) error { return n.call(ctx, method, "", func() error { return nil }) }
}

func (n guardedNode) graces(isLeader func() bool) *grace.Service {
	statuses := n.node("client").service()
	service := grace.New(grace.Ports{
		Cluster: "east", Host: n, Records: n, Refresh: func() {}, Changed: n.changed.Next, IsLeader: isLeader, Logger: quiet(),
		Now: func() (now time.Time) {
			n.locked(func() { now = time.Now().Add(n.ahead[n.name]) })
			return now
		},
		CatchUp: n.port("CatchUp"), Require: n.port("Require"), Everywhere: func() bool { return true },
		Contents: statuses.Contents,
		Removed: func(ctx context.Context, namespace string) (bool, error) {
			found, err := statuses.ListOf(ctx, []string{namespace})
			return len(found) > 0, err
		},
		Enforce: func(context.Context, string) {}, Announce: func(context.Context, string) {},
	})
	// An erasure that is sent again may find its namespace gone. Its first try must have been noted.
	service.EraseDeleted = func(context.Context, string, string) error { return nil }
	return service
}

func (n guardedNode) policies() *schedule.Policies {
	return &schedule.Policies{Update: n.Update, State: func(namespace string) catalog.State { return n.Entry(namespace).State }, Use: n.port("Require")}
}

func (n guardedNode) statuses() *namespacecleanup.Service {
	client := n.node("client")
	sources := namespacecleanup.Sources{Namespaces: client, Schema: client, Users: client, RBAC: client}
	return namespacecleanup.NewService(sources, client.storeWith(n.graces(nil)), client)
}

var counted = deletion.Size{Objects: 1000, Bytes: 1 << 20, Known: true, Exact: true}

// cascade is wired as the plugin does it, but never learns that it has been deposed.
func (n guardedNode) cascade() *namespacecleanup.Coordinator {
	n.leading = true
	plain, graces := n.node(n.name), n.graces(nil)
	store := plain.storeWith(graces)
	if n.bugs.dropsRequest {
		store = plain.store()
	}
	return namespacecleanup.NewCoordinator(plain, plain, plain, plain, plain, func() bool { return true }, quiet(),
		namespacecleanup.WithStore(store),
		namespacecleanup.WithBackoff(backoff),
		namespacecleanup.WithSize(func(_ context.Context, namespace string) (size deletion.Size) {
			plain.look(namespace, func(c *customer) {
				if c.contents() == belongings {
					size = counted
				}
			})
			return size
		}),
		namespacecleanup.WithBeforeCascade(func(ctx context.Context, record deletion.Record) error {
			return n.call(ctx, "BeforeCascade", record.Namespace, func() error {
				p := n.promiseOf(n.lives[record.Mark])
				if p.erasureNoted = p.erasureNoted || record.Request.Erase; p.erasureNoted && !p.erase {
					n.violate("%s is erased, and nobody has asked for that", record.Namespace)
				}
				return nil
			})
		}),
		namespacecleanup.WithBeforeRemoval(graces.Vacate))
}

// checkRemoval comes before each of the cascade's removals.
func (w *guardedWorld) checkRemoval(c call) {
	w.locked(func() {
		if acme := w.customers["acme"]; acme != nil && w.leader == c.node {
			if p := w.promiseOf(acme.life); p.erase && !p.erasureNoted {
				w.violate("%s before the erasure was noted", c)
			}
		}
	})
}
