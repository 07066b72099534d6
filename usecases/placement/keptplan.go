package placement

import (
	"slices"
	"time"
)

const (
	// A plan serves for keptFactor times as long as it took to make, so that surveys
	// are a small share of an operation's time however many namespaces there are.
	keptFactor  = 20
	longestKept = time.Minute
	// keptMoves bounds the moves that start from one plan.
	keptMoves = 256
)

// keptPlan is the part of an operation's last plan that has not been started. It
// only ever starts moves: it takes a fresh survey to end an operation.
type keptPlan struct {
	remainingPlan
	until time.Time
}

func keep(rest remainingPlan, now time.Time, took time.Duration) keptPlan {
	return keptPlan{remainingPlan: rest, until: now.Add(min(max(keptFactor*took, replanEvery), longestKept))}
}

// after returns what is left once its first moves have started.
func (k keptPlan) after(started int) keptPlan {
	if started >= k.ready {
		return keptPlan{}
	}
	k.plan.Moves, k.ready = k.plan.Moves[started:], k.ready-started
	return k
}

// serves reports whether a kept plan's next moves are still what a survey would allow.
func (r *Runner) serves(o *Operation, k keptPlan, moves int, now time.Time) bool {
	return r.Home != nil && moves > 0 && moves <= k.ready && now.Before(k.until) &&
		!slices.ContainsFunc(k.plan.Moves[:moves], func(move Move) bool { return r.outdated(o, move) })
}

// outdated asks only what this node knows, so a move from another cluster always is.
func (r *Runner) outdated(o *Operation, move Move) bool {
	home, live := r.Home(move.Namespace)
	record := r.Custody.Get(move.Namespace)
	if move.Origin.Cluster != o.Subject.Cluster || !live || home != move.Origin.Node || record.Moving() {
		return true
	}
	if o.Kind == Return {
		// The name may be another namespace's by now.
		if departed, _ := r.Returns.Departures.Get(move.Namespace); len(departed.Moves) == 0 || departed.Moves[len(departed.Moves)-1].removed() {
			return true
		}
	}
	return move.Destination.Cluster == o.Subject.Cluster && r.Ledger.Drained(move.Destination.Node)
}
