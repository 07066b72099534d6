package migration

import (
	"slices"
	"time"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

// Side is one end of a migration.
type Side string

// The two ends.
const (
	OriginSide      Side = "origin"
	DestinationSide Side = "destination"
)

// Action is something that an operator does to a running migration.
type Action string

// The actions.
const (
	// Release lets a held migration go on to its cutover.
	Release Action = "cutover"
	// Cancel undoes a migration that has not committed.
	Cancel Action = "cancel"
	// Limit changes the rate of the copy.
	Limit Action = "limit"
	// DeclareDown vouches that an origin node is stopped, so the cutover need
	// not wait for it.
	DeclareDown Action = "declare-down"
	// Settle keeps one side when the other is gone for good.
	Settle Action = "settle"
)

// Amendment is an action with the one argument that it takes.
type Amendment struct {
	Action            Action `json:"action"`
	MaxBytesPerSecond int64  `json:"max_bytes_per_second,omitempty"`
	Node              string `json:"node,omitempty"`
	Keep              Side   `json:"keep,omitempty"`
	// By is the user who asks.
	By string `json:"by,omitempty"`
}

// Check reports what in the amendment can never be right.
func (a Amendment) Check() error {
	switch a.Action {
	case Release, Cancel:
		return nil
	case Limit:
		return checkRate(a.MaxBytesPerSecond)
	case DeclareDown:
		return fleet.CheckName("node", a.Node)
	case Settle:
		if a.Keep != OriginSide && a.Keep != DestinationSide {
			return fault.Invalid.Errorf("keep is %.40q: use %q or %q", a.Keep, OriginSide, DestinationSide)
		}
		return nil
	}
	return fault.Invalid.Errorf("unknown action %.40q", a.Action)
}

// Amend applies an operator's action. Each is safe to send again.
func (m *Migration) Amend(a Amendment, now time.Time) error {
	if a.Action == Cancel {
		if m.Copying() {
			m.CancelledBy = a.By
		}
		return m.TakeBack(Cancelled, "cancelled by an operator", now)
	}
	if a.Action == Release && m.Phase.Committed() {
		return nil
	}
	if m.Phase.Ended() {
		return fault.Conflict.Errorf("migration %s has ended as %s", m.Name, m.Phase)
	}
	switch a.Action {
	case Release:
		if m.Undo != nil {
			return fault.Conflict.Errorf("migration %s is being undone: %s", m.Name, m.Error)
		}
		m.Hold = false
	case Limit:
		m.MaxBytesPerSecond = a.MaxBytesPerSecond
	case DeclareDown:
		if !slices.Contains(m.DownNodes, a.Node) {
			m.DownNodes = append(slices.Clone(m.DownNodes), a.Node)
		}
	case Settle:
		before := m.Settled
		err := m.settle(a.Keep, now)
		if m.Settled != before {
			m.SettledBy = a.By
		}
		return err
	case Cancel:
	}
	return nil
}

func (m *Migration) settle(keep Side, now time.Time) error {
	if keep == DestinationSide {
		if m.Phase != OriginCleanup {
			return fault.Conflict.Errorf("migration %s is %s and its origin answers, so the origin still decides: wait, cancel, or keep the origin", m.Name, m.Phase)
		}
		m.Settled = keep
		return nil
	}
	if m.Phase == OriginCleanup {
		return fault.Conflict.Errorf("migration %s is %s: the destination has opened for good, and the origin's copy is superseded", m.Name, m.Phase)
	}
	m.Settled = keep
	if m.Phase == DestinationFinalize {
		// The controller reopens the origin, after it has tried to close the destination.
		return nil
	}
	return m.TakeBack(Failed, DestinationLost, now)
}

// DestinationLost is the error of a migration that was settled for the origin.
const DestinationLost = "an operator declared the destination lost and kept the origin"
