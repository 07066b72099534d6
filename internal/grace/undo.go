package grace

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

// findLimit is how long a cluster has to say whether it has a deletion to undo.
const findLimit = 5 * time.Second

var errNothingToUndo = errors.New("there is no deletion to undo")

// Undo asks a cluster to take a deletion back.
type Undo struct {
	Namespace string `json:"namespace"`
	// DryRun only asks whether it can.
	DryRun bool `json:"dry_run,omitempty"`
}

// Undone says where a namespace is back, and in which state.
type Undone struct {
	Cluster string        `json:"cluster"`
	State   catalog.State `json:"state"`
}

// Undo returns once a namespace of this cluster is as it was before its deletion.
// It fails with fault.Conflict if that is final, and with fault.NotFound if there is none.
func (s *Service) Undo(ctx context.Context, u Undo) (Undone, error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	if err := fleet.CheckNamespace(u.Namespace); err != nil {
		return Undone{}, err
	}
	if err := s.CatchUp(ctx); err != nil {
		return Undone{}, err
	}
	undone := Undone{Cluster: s.Cluster}
	_, err := s.Records.Update(ctx, u.Namespace, func(r *custody.Record) error {
		switch p, state := r.Deletion, s.Host.Entry(u.Namespace).State; {
		case r.Role() == custody.RoleServing && (state == catalog.Deleting || p.IsFinal()):
			return final(u.Namespace)
		case p == nil || state == catalog.Absent:
			return errNothingToUndo
		case p.Suspended:
			undone.State = catalog.Suspended
		default:
			undone.State = catalog.Active
		}
		if !u.DryRun {
			r.Deletion.Outcome = deletion.Undone
		}
		return nil
	})
	if errors.Is(err, errNothingToUndo) {
		return Undone{}, s.nothingToUndo(ctx, u.Namespace)
	} else if err != nil || u.DryRun {
		return undone, unknownUnlessRefused(err, "undo the deletion of "+u.Namespace)
	}
	if err := s.align(ctx, u.Namespace, ""); err != nil {
		return Undone{}, fault.Unavailable.Errorf("the deletion of %s is undone, and the leader will open it, since this node could not: %w", u.Namespace, err)
	}
	s.Announce(ctx, u.Namespace)
	return undone, nil
}

func final(namespace string) error {
	return fault.Conflict.Errorf("it is too late to undo the deletion of %s: its grace period is over, or it had none. If a store has a snapshot of it, see `drover restore`", namespace)
}

func (s *Service) nothingToUndo(ctx context.Context, namespace string) error {
	if s.Host.Entry(namespace).State.Live() {
		return fault.NotFound.Errorf("namespace %s is not deleted, so there is nothing to undo", namespace)
	}
	if removed, err := s.Removed(ctx, namespace); err != nil {
		return err
	} else if removed {
		return final(namespace)
	}
	return fault.NotFound.Errorf("there is no deletion of %s to undo", namespace)
}

// Fleet undoes a deletion on whichever cluster has it.
type Fleet struct {
	// Clusters names them all, this node's own first.
	Clusters func() []string
	// Ask reaches Service.Undo on a node of a cluster. One that is too old gives errors.ErrUnsupported.
	Ask func(ctx context.Context, cluster string, u Undo) (Undone, error)
}

// Undo asks no other cluster if one is named.
func (f Fleet) Undo(ctx context.Context, namespace, cluster string) (undone Undone, err error) {
	if cluster == "" {
		cluster, err = f.find(ctx, namespace)
	} else {
		err = fleet.CheckCluster(cluster, f.Clusters())
	}
	if err != nil {
		return Undone{}, err
	}
	undone, err = f.Ask(ctx, cluster, Undo{Namespace: namespace})
	if errors.Is(err, errors.ErrUnsupported) {
		return Undone{}, fault.Conflict.Errorf("cluster %s runs an older Drover, which has no grace periods", cluster)
	}
	return undone, unknownUnlessRefused(err, "undo the deletion of "+namespace)
}

func (f Fleet) find(ctx context.Context, namespace string) (string, error) {
	clusters := f.Clusters()
	if len(clusters) == 1 {
		return clusters[0], nil
	}
	var able, silent []string
	var tooLate error
	for _, r := range fanout.Ask(ctx, clusters, findLimit, func(ctx context.Context, cluster string) (Undone, error) {
		return f.Ask(ctx, cluster, Undo{Namespace: namespace, DryRun: true})
	}) {
		switch kind := fault.KindOf(r.Err); {
		case r.Err == nil:
			able = append(able, r.From)
		case kind == fault.NotFound || errors.Is(r.Err, errors.ErrUnsupported):
		case kind == fault.Conflict:
			// Another cluster may serve a namespace of that name.
			tooLate = fault.Conflict.Errorf("on cluster %s, %w", r.From, r.Err)
		default:
			silent = append(silent, r.From)
		}
	}
	switch {
	case len(able) == 1:
		// A cluster that is silent must not make this one's deadline pass. The answer names the cluster.
		return able[0], nil
	case len(able) > 1:
		return "", fault.Conflict.Errorf("clusters %s each have a deleted namespace named %s: say which with cluster", strings.Join(able, " and "), namespace)
	case len(silent) > 0:
		return "", fault.Unavailable.Errorf("no deletion of %s can be undone on the clusters that answer, and these do not: %s", namespace, strings.Join(silent, ", "))
	}
	return "", cmp.Or(tooLate, fault.NotFound.Errorf("no cluster has a deletion of %s to undo", namespace))
}
