// Package migration describes one move of a namespace: what was asked, its
// phases and their legal order, and what an operator is told about it.
package migration

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

// MinBytesPerSecond is the lowest limit on a copy's rate, apart from 0 (none).
const MinBytesPerSecond = 1 << 10

// KeepNothing is a Request's KeepOrigin that overrides the origin's default with 0.
const KeepNothing time.Duration = -1

// Request is what an operator asks for.
type Request struct {
	// By is the user who asks. The same request from another is still the same.
	By string `json:"by,omitempty"`
	// Name makes the request repeatable. Empty means a generated name.
	Name              string      `json:"name,omitempty"`
	Namespace         string      `json:"namespace"`
	Destination       fleet.Place `json:"destination"`
	Hold              bool        `json:"hold,omitempty"`
	MaxBytesPerSecond int64       `json:"max_bytes_per_second,omitempty"`
	// OriginCluster says whose namespace is meant. Empty means whichever has it.
	OriginCluster string `json:"origin_cluster,omitempty"`
	// KeepOrigin is how long the origin's copy stays as a local snapshot. 0 means the origin's default.
	KeepOrigin time.Duration `json:"keep_origin,omitempty"`
	// CutoverAt, in UTC, holds the move until then.
	CutoverAt time.Time `json:"cutover_at,omitzero"`
}

// Check reports the first thing in the request that can never be right.
func (r Request) Check() error {
	if err := fleet.CheckNamespace(r.Namespace); err != nil {
		return err
	}
	if r.Destination == (fleet.Place{}) {
		return fault.Invalid.Errorf("destination needs a cluster, a node or both")
	}
	for _, field := range [][2]string{{"name", r.Name}, {"destination cluster", r.Destination.Cluster}, {"destination node", r.Destination.Node}} {
		if field[1] == "" {
			continue
		}
		if err := fleet.CheckName(field[0], field[1]); err != nil {
			return err
		}
	}
	if r.KeepOrigin < KeepNothing {
		return fault.Invalid.Errorf("keep_origin is %s: use 0 to keep nothing", r.KeepOrigin)
	}
	return checkRate(r.MaxBytesPerSecond)
}

func checkRate(bytesPerSecond int64) error {
	if bytesPerSecond != 0 && bytesPerSecond < MinBytesPerSecond {
		return fault.Invalid.Errorf("max_bytes_per_second is %d: use 0 for no limit, or %d or more", bytesPerSecond, MinBytesPerSecond)
	}
	return nil
}

// Migration is the journalled state of one move. It holds no secret.
type Migration struct {
	// UID is never used twice. Name is the operator's handle.
	UID       string `json:"uid" journal:"uid"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// Request is kept as it came, to recognise it when it is sent again.
	Request Request `json:"request"`
	// Origin.Node is the home node. Shards may lie on other nodes too.
	Origin      fleet.Place `json:"origin"`
	Destination fleet.Place `json:"destination"`
	// Incarnation and Epoch are what the destination cluster will own.
	Incarnation string `json:"incarnation,omitempty"`
	Epoch       uint64 `json:"epoch,omitempty"`

	Phase    Phase  `json:"phase"`
	Timeline []Step `json:"timeline"`
	// Run counts the controllers that have driven this migration. Nodes refuse
	// calls from an earlier one.
	Run uint64 `json:"run,omitempty"`
	// Attempts counts cutovers begun.
	Attempts int `json:"attempts,omitempty"`

	Hold              bool  `json:"hold,omitempty"`
	MaxBytesPerSecond int64 `json:"max_bytes_per_second,omitempty"`
	// KeepOrigin is how long the origin's copy is to stay, and KeptSnapshot its name once it is a snapshot.
	KeepOrigin   time.Duration `json:"keep_origin,omitempty"`
	KeptSnapshot string        `json:"kept_snapshot,omitempty"`
	// Schedule and Policy are the namespace's own, on their way to another cluster.
	Schedule fleet.Schedule `json:"schedule,omitzero"`
	Policy   fleet.Policy   `json:"policy,omitzero"`
	// History is the one that the namespace will have there.
	History fleet.History `json:"history,omitzero"`
	// CancelledBy and SettledBy are the users whose cancel or settle took effect.
	CancelledBy string `json:"cancelled_by,omitempty"`
	SettledBy   string `json:"settled_by,omitempty"`
	// DownNodes are origin nodes that an operator has declared down.
	DownNodes []string `json:"down_nodes,omitempty"`
	// Settled is the side that an operator chose when the other was lost.
	Settled Side `json:"settled,omitempty"`
	// Undo is set while the move is being taken back.
	Undo *Undo `json:"undo,omitempty"`

	// Handover, Receipt and Progress are written with the commit.
	Handover Handover `json:"handover,omitzero"`
	Receipt  Receipt  `json:"receipt,omitzero"`
	Progress Progress `json:"progress,omitzero"`
	// PauseMillis is how long the committed cutover held requests.
	PauseMillis float64 `json:"pause_ms,omitempty"`
	// Error is why the migration failed or was cancelled.
	Error string `json:"error,omitempty"`
}

// Step is the time at which a phase was last entered.
type Step struct {
	Phase Phase     `json:"phase" journal:"id"`
	At    time.Time `json:"at"`
}

// Undo says how a move that is being taken back will end.
type Undo struct {
	Outcome Phase `json:"outcome"`
}

// Handover is what the commit leaves for the steps after it.
type Handover struct {
	// Suspended is applied last, because a suspended namespace takes no import.
	Suspended bool `json:"suspended,omitempty"`
	// Expiring names the collections whose TTL is off on the copy until it owns.
	Expiring []string `json:"expiring,omitempty"`
	// Sources are the origin nodes that hold shards.
	Sources []string `json:"sources,omitempty"`
	// Before is where the shards lay, so that a move between nodes can be
	// switched back, and its old copy kept.
	Before Placement `json:"before,omitzero"`
	// Diverged says that an operator opened the destination while the origin was
	// thought lost, so the origin may have writes that the destination lacks.
	Diverged bool `json:"diverged,omitempty"`
	// Strayed names shards of the origin that took writes after the fence.
	Strayed string `json:"strayed,omitempty"`
}

// Placement says on which node each shard of a namespace lies.
type Placement struct {
	Home string `json:"home"`
	// Usual is the node of every shard that Others does not name.
	Usual string `json:"usual"`
	// Others is keyed by "collection/shard".
	Others map[string]string `json:"others,omitempty"`
}

// Node returns the node of one shard.
func (p Placement) Node(collection, shard string) string {
	return cmp.Or(p.Others[collection+"/"+shard], p.Usual)
}

// BetweenNodes reports whether the move stays inside one cluster.
func (m *Migration) BetweenNodes() bool { return m.Origin.Cluster == m.Destination.Cluster }

// List returns the name of the list that m belongs to, or "". A list's migrations
// are named LIST-NAMESPACE.
func (m *Migration) List() string {
	if list, ok := strings.CutSuffix(m.Name, "-"+m.Namespace); ok {
		return list
	}
	return ""
}

// Active reports whether m is a migration that has not ended. m may be nil.
func (m *Migration) Active() bool { return m != nil && !m.Phase.Ended() }

// Copying reports whether shards may still be copied for m. m may be nil.
func (m *Migration) Copying() bool {
	return m.Active() && m.Undo == nil && !m.Phase.Committed()
}

// Fenced reports whether the origin must hold the namespace's requests. Between
// nodes the fence stands until the shards have been switched. m may be nil.
func (m *Migration) Fenced() bool {
	return m != nil && (m.Phase == Cutover || m.Phase == DestinationFinalize && m.BetweenNodes())
}

// CreatedAt is when the request was accepted.
func (m *Migration) CreatedAt() time.Time { return m.Entered(Pending) }

// EndedAt is when the migration ended, or zero.
func (m *Migration) EndedAt() time.Time {
	if m.Active() {
		return time.Time{}
	}
	return m.Entered(m.Phase)
}

// Entered is when the phase was last entered, or zero.
func (m *Migration) Entered(phase Phase) time.Time {
	if i := slices.IndexFunc(m.Timeline, func(s Step) bool { return s.Phase == phase }); i >= 0 {
		return m.Timeline[i].At
	}
	return time.Time{}
}

// Enter moves on to the next phase, if that is legal. Slices are replaced and
// not changed, so a copy of m made before stays as it was.
func (m *Migration) Enter(next Phase, now time.Time) error {
	if !m.Phase.CanBecome(next) {
		return fault.Conflict.Errorf("migration %s is %s and cannot become %s", m.Name, m.Phase, next)
	}
	m.Phase = next
	// An aborted cutover comes back to Migrating; the copy's start is what counts.
	if next == Migrating && !m.Entered(next).IsZero() {
		return nil
	}
	m.Timeline = slices.DeleteFunc(slices.Clone(m.Timeline), func(s Step) bool { return s.Phase == next })
	m.Timeline = append(m.Timeline, Step{Phase: next, At: now})
	return nil
}

// TakeBack starts to undo a move that has not committed, and lifts its fence.
// The first reason given is the one that stays.
func (m *Migration) TakeBack(outcome Phase, reason string, now time.Time) error {
	switch {
	case m.Phase.Committed():
		return fault.Conflict.Errorf("migration %s has committed, so %s belongs to %s now: to undo it, move it back with: drover move %s --to %s",
			m.Name, m.Namespace, m.Destination, m.Namespace, m.Origin)
	case m.Phase.Ended() || m.Undo != nil:
		return nil
	}
	m.Undo, m.Error = &Undo{Outcome: outcome}, reason
	if m.Phase == Cutover {
		return m.Enter(Migrating, now)
	}
	return nil
}

func (m *Migration) String() string {
	return fmt.Sprintf("%s (%s from %s to %s)", m.Name, m.Namespace, m.Origin, m.Destination)
}
