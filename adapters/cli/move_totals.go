package cli

import (
	"fmt"
	"maps"
	"slices"

	"github.com/droverdb/drover/adapters/generated/payload"
)

// listTotals finds what the rows of a list cannot have together, though each
// passes its own dry run.
type listTotals struct {
	hold bool
	// origins is by cluster, and disks by node.
	origins map[string]heldMoves
	disks   map[string]diskUse
}

type heldMoves struct{ wanted, free, limit int64 }

type diskUse struct{ arriving, leaving, free int64 }

func newListTotals(hold bool) listTotals {
	return listTotals{hold: hold, origins: map[string]heldMoves{}, disks: map[string]diskUse{}}
}

// add counts a row. fixed says that no other node than the plan's could take it.
func (t listTotals) add(plan *payload.MigrationPlan, fixed bool) {
	origin, from, to := plan.Origin.Cluster, place(plan.Origin), place(plan.Destination)
	if t.hold {
		t.origins[origin] = heldMoves{wanted: t.origins[origin].wanted + 1, free: plan.HeldFree, limit: plan.HeldLimit}
	} else {
		// Only a move that ends makes room for another.
		disk := t.disks[from]
		disk.leaving += plan.Bytes
		t.disks[from] = disk
	}
	if fixed {
		disk := t.disks[to]
		disk.arriving, disk.free = disk.arriving+plan.Bytes, plan.FreeDiskBytes
		t.disks[to] = disk
	}
}

func (t listTotals) problems() (problems []string) {
	for _, cluster := range slices.Sorted(maps.Keys(t.origins)) {
		if held := t.origins[cluster]; held.limit > 0 && held.wanted > held.free {
			problems = append(problems, fmt.Sprintf("it holds %s from cluster %s, which admits %d more of at most %d: split the list, or raise DROVER_MAX_HELD_MIGRATIONS",
				count(held.wanted, "move"), cluster, held.free, held.limit))
		}
	}
	for _, node := range slices.Sorted(maps.Keys(t.disks)) {
		if disk := t.disks[node]; disk.arriving > disk.free+disk.leaving {
			problems = append(problems, fmt.Sprintf("it sends %s to %s, which has %s of disk free: send some rows elsewhere", size(disk.arriving), node, size(disk.free)))
		}
	}
	return problems
}
