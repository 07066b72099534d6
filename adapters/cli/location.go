package cli

import (
	"cmp"
	"fmt"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/migration"
)

// The states of a location.
const (
	statePresent = "present"
	stateDeleted = "deleted"
	stateUnknown = "unknown"
)

func homeOf(l *payload.Location) payload.Place {
	return payload.Place{Cluster: l.Cluster, Node: l.Node}
}

// whereNow is a clause on where a namespace is. It is empty if the server did not say.
func whereNow(namespace string, l *payload.Location) string {
	switch {
	case l == nil:
		return ""
	case l.State == statePresent:
		return fmt.Sprintf("%s is on %s now", namespace, place(homeOf(l)))
	case l.State == stateDeleted:
		return namespace + " has been deleted" + when(l.Cluster != "", ", and another namespace of that name is on "+l.Cluster)
	}
	return "it is not known where " + namespace + " is now"
}

// isAt reports whether a namespace is in a cluster, on a node, or both.
func isAt(l *payload.Location, p payload.Place) bool {
	return l.State == statePresent && within(homeOf(l), p)
}

// within reports whether a node is at a place, of which either part may be left out.
func within(node, p payload.Place) bool {
	return cmp.Or(p.Cluster, node.Cluster) == node.Cluster && cmp.Or(p.Node, node.Node) == node.Node
}

// movedSince reports whether an ended migration's namespace may no longer be where it left it.
func movedSince(m *payload.Migration) bool {
	if phaseOf(m) == migration.Completed {
		return m.Location != nil && !isAt(m.Location, m.Destination)
	}
	return m.Location != nil && !isAt(m.Location, m.Origin)
}

// missedGoal returns the exit code for a migration that has completed. late says
// that it had before the command began: only then must the namespace be at the goal still.
func missedGoal(m *payload.Migration, goal payload.Place, late bool) int {
	goal.Cluster = cmp.Or(goal.Cluster, m.Destination.Cluster)
	switch l := m.Location; {
	case !late || phaseOf(m) != migration.Completed || l == nil || isAt(l, goal):
		return exitOK
	case l.State == statePresent || l.State == stateDeleted:
		return exitRefused
	}
	return exitUnreachable
}
