package custody

import "github.com/droverdb/drover/entities/migration"

// Role says what the host's namespace of a name is to this cluster.
type Role int

// The roles.
const (
	// RoleServing is this cluster's own namespace, or a name that is free.
	RoleServing Role = iota
	// RoleIncoming is a copy that a move is making, or is removing again.
	RoleIncoming
	// RoleSuperseded is the old copy of a namespace that has left.
	RoleSuperseded
	// RoleRestoring is what a restore is making, or is removing again.
	RoleRestoring
)

// Role returns the role of the local copy.
func (r Record) Role() Role {
	if r.Incoming != nil && r.Incoming.Claimed {
		return RoleIncoming
	}
	if r.Restoring != nil && r.Restoring.Claimed {
		return RoleRestoring
	}
	if _, moved := r.Superseded(); moved {
		return RoleSuperseded
	}
	return RoleServing
}

// CopyOf reports whether the local copy is the incoming one of that migration.
func (r Record) CopyOf(uid string) bool {
	return r.Role() == RoleIncoming && r.Incoming.Migration.UID == uid
}

// Superseded returns the owner, if what the host has under this name is an old
// copy that waits for its purge.
func (r Record) Superseded() (Claim, bool) {
	if m := r.Migration; m.Active() && m.Phase.Committed() && !m.BetweenNodes() {
		return r.Pointer(m.Incarnation)
	}
	return Claim{}, false
}

// Contested returns the migration through which this cluster serves a namespace
// that an operator could have given to the other side, or nil.
func (r Record) Contested() *migration.Migration {
	if r.Tenure != nil && r.Tenure.Unconfirmed != nil {
		return r.Tenure.Unconfirmed
	}
	if m := r.Migration; m.Active() && !m.BetweenNodes() && !m.Phase.Committed() && !m.Entered(migration.Migrating).IsZero() {
		return m
	}
	return nil
}
