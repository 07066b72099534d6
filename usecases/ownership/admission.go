package ownership

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

// Action is what a request does to a namespace as a whole.
type Action uint8

// The actions.
const (
	Create Action = iota + 1
	ChangeHome
	Delete
	// ChangeState suspends or resumes.
	ChangeState
)

// Request asks to create, change or delete a namespace in this cluster.
type Request struct {
	Action    Action
	Namespace string
	// Home is the home node. A Create may leave it to be chosen.
	Home string
}

// Deletions is this node's view of its cluster's deletions.
type Deletions interface {
	// CatchUp returns once the view is current, or fails with fault.Unavailable.
	CatchUp(ctx context.Context) error
	// Lookup reports whether the host has the name, and whether it is being deleted.
	Lookup(namespace string) (present, deleting bool)
	// Owing names the nodes that may still hold files of an earlier namespace of the name.
	Owing(namespace string) []string
	// Changed returns a channel that is closed once Owing may answer otherwise.
	Changed() <-chan struct{}
}

// Drains knows which nodes take no namespace.
type Drains interface {
	// Cordoned reports whether anything is drained.
	Cordoned() bool
	// Home accepts the wanted node, or picks a candidate if none is wanted. It
	// fails with fault.Invalid.
	Home(wanted string, candidates []string) (string, error)
}

// Admission is the check that every create, change of home or state, and delete passes.
type Admission struct {
	Cluster   string
	Registry  *Registry
	Deletions Deletions
	// SweepWait is how long a Create waits for nodes to sweep an earlier namespace's files.
	SweepWait time.Duration
	// Drains may be nil. Candidates returns the nodes that may be a home.
	Drains     Drains
	Candidates func() []string
}

// Admit returns the request as the host is to carry it out, or refuses it with
// fault.Conflict, fault.Invalid or fault.Unavailable. What the host refuses by
// itself, such as a name that is taken, is left to it.
//
// The caller has checked the permission, because a refusal tells of drains and
// deletions. It holds the gate's permit until the host has finished.
func (a *Admission) Admit(ctx context.Context, request Request) (Request, error) {
	var err error
	switch request.Action {
	case Create:
		if request.Home, err = a.home(request); err == nil {
			err = cmp.Or(a.awaitFreeName(ctx, request.Namespace), a.checkOpen(request.Namespace))
		}
	case ChangeHome:
		if err = a.checkOpen(request.Namespace); err == nil && request.Home != "" {
			request.Home, err = a.home(request)
		}
	case ChangeState:
		err = a.checkOpen(request.Namespace)
	case Delete:
		if a.Registry.Get(request.Namespace).Role() != custody.RoleServing {
			err = NotServed(a.Cluster, request.Namespace)
		}
	default:
		err = fault.Invalid.Errorf("admit a request for namespace %q: there is no action %d", request.Namespace, request.Action)
	}
	return request, err
}

// checkOpen refuses a namespace that was deleted with a grace period.
func (a *Admission) checkOpen(namespace string) error {
	if a.Registry == nil {
		return nil
	}
	return a.Registry.Get(namespace).CheckOpen()
}

// home keeps namespaces off drained nodes. While none is, the host chooses.
func (a *Admission) home(request Request) (string, error) {
	if a.Drains == nil || !a.Drains.Cordoned() || fleet.CheckNamespace(request.Namespace) != nil {
		return request.Home, nil
	}
	return a.Drains.Home(request.Home, a.Candidates())
}

// awaitFreeName keeps a new namespace from meeting the files of a deleted one.
func (a *Admission) awaitFreeName(ctx context.Context, namespace string) error {
	if err := a.Deletions.CatchUp(ctx); err != nil {
		return err
	}
	limit := time.NewTimer(a.SweepWait)
	defer limit.Stop()
	for {
		changed := a.Deletions.Changed()
		present, deleting := a.Deletions.Lookup(namespace)
		if deleting {
			return fault.Conflict.Errorf("namespace %q is being deleted; retry after cleanup completes", namespace)
		}
		owing := a.Deletions.Owing(namespace)
		if present || len(owing) == 0 {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fault.Unavailable.Errorf("wait for the name %q: %w", namespace, ctx.Err())
		case <-limit.C:
			return fault.Conflict.Errorf("the name %q is held until files of the deleted namespace are swept from %s: "+
				"start each such node or remove it from the cluster, and see GET /v1/drover/deletions/%s",
				namespace, strings.Join(owing, ", "), namespace)
		}
	}
}

// CheckNotMoving refuses a create or a change of home while the name moves from
// or to this cluster. The gate asks it as it issues the permit, so a destination
// that has recorded a move and drained the gate knows that no create can follow.
func CheckNotMoving(namespace string, record custody.Record) error {
	if r := record.Restoring; r != nil {
		return fault.Conflict.Errorf("namespace %s is being restored: try again when restore %s has ended, or cancel it", namespace, r.Name)
	}
	if record.Moving() {
		return fault.Conflict.Errorf("namespace %s is being moved: try again when the migration has ended, or cancel it", namespace)
	}
	return nil
}

// NotServed is the refusal of a change to a copy that is incoming or superseded.
func NotServed(cluster, namespace string) error {
	return fault.Conflict.Errorf("cluster %s does not serve namespace %s, and nothing was changed: what it has is a copy that a move removes by itself; see `drover status %[2]s`",
		cluster, namespace)
}
