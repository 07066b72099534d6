// Package lostdisk notices that a node has come back without its data.
//
// The host gives such a node its schema again, and serves its shards empty. So each
// data folder has a random id, which the journal remembers. A node that starts with
// another id records a loss for every namespace that has shards on it, and only then
// its new id. A loss stays until an operator accepts it or the namespace is deleted.
package lostdisk

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/semaphore"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/owner"
)

// firstRetry and longestRetry are the rests after a check that failed, as without a leader.
const firstRetry, longestRetry = 250 * time.Millisecond, 5 * time.Second

// Disk is the journal's record of a node's data folder.
type Disk struct {
	ID string `json:"id"`
	// ReplacedAt is when the node was last found with another folder than it had.
	ReplacedAt time.Time `json:"replaced_at,omitzero"`
}

// Loss is the journal's record of a namespace whose shards were on lost disks.
type Loss struct {
	Namespace string    `json:"namespace"`
	Nodes     []string  `json:"nodes"`
	NoticedAt time.Time `json:"noticed_at"`
}

// Table is one kind of record in this cluster's journal. Update first brings this
// node's view up to date, and writes nothing if nothing changes.
type Table[T any] interface {
	Get(key string) (T, bool)
	List() []T
	Update(ctx context.Context, key string, change func(*T) error) (T, error)
	Delete(ctx context.Context, key string, when func(T) bool) error
}

// Watch is one node's part.
type Watch struct {
	Ports
	checking *semaphore.Weighted
	checked  chan struct{}
}

// Ports are what a Watch works with.
type Ports struct {
	Node string
	// Disks is keyed by node, and Losses by namespace.
	Disks  Table[Disk]
	Losses Table[Loss]
	// Identify returns the data folder's id, and gives it one durably if it has none.
	Identify func() (string, error)
	// Held names the namespaces whose data the schema says is on this node, sorted.
	Held   func() []string
	Owners owner.Finder
	// AskToAccept reaches AcceptHere on a cluster's leader.
	AskToAccept func(ctx context.Context, leader fleet.Place, namespace string) (Loss, error)
	Logger      logrus.FieldLogger
}

// New returns a Watch that has yet to check the disk.
func New(ports Ports) *Watch {
	return &Watch{Ports: ports, checking: semaphore.NewWeighted(1), checked: make(chan struct{})}
}

// Run tries Check until it succeeds.
func (w *Watch) Run(ctx context.Context) error {
	for rest := firstRetry; w.Check(ctx) != nil; rest = min(2*rest, longestRetry) {
		if err := event.Wait(ctx, w.checked, rest); err != nil {
			return err
		}
	}
	return nil
}

// Check returns once the journal has all that this node's disk has lost. After its
// first success it costs nothing.
func (w *Watch) Check(ctx context.Context) error {
	if err := w.checking.Acquire(ctx, 1); err != nil {
		return fault.Unavailable.Errorf("node %s is still checking its disk: %w", w.Node, err)
	}
	defer w.checking.Release(1)
	select {
	case <-w.checked:
		return nil
	default:
	}
	if err := w.compare(ctx); err != nil {
		return fault.Unavailable.Errorf("node %s cannot tell yet whether its disk is the one that it had: %w", w.Node, err)
	}
	close(w.checked)
	return nil
}

func (w *Watch) compare(ctx context.Context) error {
	id, idErr := w.Identify()
	if known, _ := w.Disks.Get(w.Node); idErr == nil && known.ID == id {
		return nil
	}
	known, err := w.Disks.Update(ctx, w.Node, func(*Disk) error { return nil })
	switch {
	case err != nil:
		return err
	case idErr != nil && known.ID == "":
		// There is nothing to compare with, and a full disk must not keep its namespaces from leaving.
		w.Logger.WithError(idErr).Warn("the data folder could not be given an id, so its loss would go unnoticed until the node has started again")
		return nil
	case idErr != nil:
		return idErr
	case known.ID != "" && known.ID != id:
		if err := w.recordLosses(ctx); err != nil {
			return err
		}
	}
	_, err = w.Disks.Update(ctx, w.Node, func(d *Disk) error {
		if d.ID != "" && d.ID != id {
			d.ReplacedAt = time.Now().UTC()
		}
		d.ID = id
		return nil
	})
	return err
}

func (w *Watch) recordLosses(ctx context.Context) error {
	held, now := w.Held(), time.Now().UTC()
	for _, namespace := range held {
		if loss, _ := w.Losses.Get(namespace); slices.Contains(loss.Nodes, w.Node) {
			continue
		}
		if _, err := w.Losses.Update(ctx, namespace, func(l *Loss) error {
			if !slices.Contains(l.Nodes, w.Node) {
				l.Namespace, l.Nodes, l.NoticedAt = namespace, append(l.Nodes, w.Node), now
			}
			return nil
		}); err != nil {
			return fmt.Errorf("record the loss of %s: %w", namespace, err)
		}
	}
	// A deletion that began meanwhile may have looked for its loss too early.
	still := w.Held()
	for _, namespace := range held {
		if _, found := slices.BinarySearch(still, namespace); !found {
			if err := w.Forget(ctx, namespace); err != nil {
				return err
			}
		}
	}
	if len(still) > 0 {
		w.Logger.WithField("namespaces", len(still)).Error("this node has lost its data folder, and serves its shards empty: run drover doctor")
	}
	return nil
}

// Lost reports whether this node has lost shards of a namespace.
func (w *Watch) Lost(ctx context.Context, namespace string) (bool, error) {
	if err := w.Check(ctx); err != nil {
		return false, err
	}
	if loss, _ := w.Losses.Get(namespace); !slices.Contains(loss.Nodes, w.Node) {
		return false, nil
	}
	// An operator may just have accepted it.
	loss, err := w.Losses.Update(ctx, namespace, func(*Loss) error { return nil })
	return slices.Contains(loss.Nodes, w.Node), err
}

// LostSince reports whether this node has come back without its data since a time.
func (w *Watch) LostSince(ctx context.Context, since time.Time) (bool, error) {
	if err := w.Check(ctx); err != nil {
		return false, err
	}
	disk, _ := w.Disks.Get(w.Node)
	return disk.ReplacedAt.After(since), nil
}

// Forget removes a namespace's loss, if this node's view has one.
func (w *Watch) Forget(ctx context.Context, namespace string) error {
	if _, lost := w.Losses.Get(namespace); !lost {
		return nil
	}
	return w.Losses.Delete(ctx, namespace, func(Loss) bool { return true })
}

// Accept takes a namespace as it is now, on whichever cluster has it, and returns what it had lost.
func (w *Watch) Accept(ctx context.Context, namespace, cluster string) (Loss, error) {
	at, err := w.Owners.Find(ctx, namespace, cluster)
	if err != nil {
		return Loss{}, err
	}
	return w.AskToAccept(ctx, at, namespace)
}

// AcceptHere is Accept for a namespace of this cluster. It is safe to repeat.
func (w *Watch) AcceptHere(ctx context.Context, namespace string) (Loss, error) {
	if err := fleet.CheckNamespace(namespace); err != nil {
		return Loss{}, err
	}
	accepted := Loss{Namespace: namespace}
	err := w.Losses.Delete(ctx, namespace, func(l Loss) bool {
		accepted = l
		return true
	})
	return accepted, err
}
