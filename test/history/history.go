// Package history records what clients asked and were answered, and checks with
// porcupine that one copy of the data could have given those answers.
//
// Each key is a register. Every put writes a value of its own, so a read names
// the write that it saw.
package history

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
)

// Absent is the value of a key that was never written, or was deleted.
const Absent = 0

const checkLimit = time.Minute

// Op is one request and its answer.
type Op struct {
	Key int
	// Write says that Value was written, and otherwise it was read.
	Write bool
	Value int
	// Unsure marks a write that failed or got no answer. It may take effect at
	// any later time, or never. A read that failed is not recorded.
	Unsure bool
	// Unlogged marks an unsure write that a full disk refused. With no move at
	// all, the host can show it from memory, and take it back when it restarts.
	Unlogged     bool
	Asked, Ended time.Time
	// Door says where the request went, for the report.
	Door string
}

// History is safe for concurrent use. The zero History is empty.
type History struct {
	mu    sync.Mutex
	byKey map[int][]Op
}

// Add records an op.
func (h *History) Add(op Op) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byKey == nil {
		h.byKey = map[int][]Op{}
	}
	h.byKey[op.Key] = append(h.byKey[op.Key], op)
}

// AddScan records a read of everything. Keys that it lacks were read as Absent.
func (h *History) AddScan(values map[int]int, asked, ended time.Time, door string) {
	h.mu.Lock()
	keys := slices.AppendSeq(slices.Collect(maps.Keys(h.byKey)), maps.Keys(values))
	h.mu.Unlock()
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		h.Add(Op{Key: key, Value: values[key], Asked: asked, Ended: ended, Door: door})
	}
}

// Check returns an error unless the history is linearizable. A check that
// does not finish is an error too.
func (h *History) Check() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(h.byKey)) {
		ops := slices.SortedFunc(slices.Values(h.byKey[key]), func(a, b Op) int { return a.Ended.Compare(b.Ended) })
		ops = withoutUnlogged(ops)
		if result := check(ops); result != porcupine.Ok {
			return fmt.Errorf("the history of key %d is not linearizable (porcupine says %s); it goes wrong at the last of these:\n%s", key, result, describe(ops))
		}
	}
	return nil
}

// withoutUnlogged leaves out the reads of an unlogged write's value, until the
// next acknowledged write of another. A delete that follows an unlogged one is
// acknowledged without being logged, so it becomes unsure.
func withoutUnlogged(ops []Op) (kept []Op) {
	shows := func(op, refused Op) bool {
		return refused.Unlogged && op.Value == refused.Value && op.Ended.After(refused.Asked) &&
			!slices.ContainsFunc(ops, func(w Op) bool {
				return w.Write && !w.Unsure && w.Value != refused.Value && w.Asked.After(refused.Ended) && w.Ended.Before(op.Asked)
			})
	}
	for _, op := range ops {
		if slices.ContainsFunc(ops, func(refused Op) bool { return shows(op, refused) }) {
			if !op.Write {
				continue
			}
			op.Unsure = true
		}
		kept = append(kept, op)
	}
	return kept
}

func check(ops []Op) porcupine.CheckResult {
	seen := map[int]bool{}
	for _, op := range ops {
		seen[op.Value] = seen[op.Value] || !op.Write
	}
	var operations []porcupine.Operation
	for _, op := range ops {
		operation := porcupine.Operation{Input: op, Call: int64(op.Asked.Sub(ops[0].Asked)), Return: int64(op.Ended.Sub(ops[0].Asked))}
		if op.Unsure {
			operation.Return = math.MaxInt64
		}
		// An unsure write that nobody saw can always come last. Leaving it out
		// changes no verdict, and each one left in doubles the search.
		if !op.Unsure || seen[op.Value] {
			operations = append(operations, operation)
		}
	}
	return porcupine.CheckOperationsTimeout(porcupine.Model{
		Init: func() any { return Absent },
		Step: func(state, input, _ any) (bool, any) {
			op, _ := input.(Op)
			return op.Write || state == op.Value, op.Value
		},
	}, operations, checkLimit)
}

// describe shows what led up to the first read that cannot be explained.
func describe(ops []Op) string {
	const shown = 12
	last, _ := slices.BinarySearchFunc(ops, 0, func(op Op, _ int) int {
		known := slices.DeleteFunc(slices.Clone(ops), func(other Op) bool { return !other.Write && other.Ended.After(op.Ended) })
		if check(known) == porcupine.Ok {
			return -1
		}
		return 1
	})
	last = min(last, len(ops)-1)
	var lines []string
	for _, op := range ops[max(0, last+1-shown) : last+1] {
		lines = append(lines, "  "+op.String())
	}
	return strings.Join(lines, "\n")
}

func (op Op) String() string {
	const clock = "15:04:05.000"
	verb := "read"
	if op.Unsure {
		verb = "may have written"
	} else if op.Write {
		verb = "wrote"
	}
	return fmt.Sprintf("%s to %s %s %d at %s", op.Asked.UTC().Format(clock), op.Ended.UTC().Format(clock), verb, op.Value, cmp.Or(op.Door, "?"))
}
