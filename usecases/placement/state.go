package placement

import (
	"fmt"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/fault"
)

const (
	// maxRunning bounds the operations that one cluster runs at once.
	maxRunning = 8
	// maxEnded bounds those that it remembers, whatever their age.
	maxEnded = 20
)

// State is all that one cluster has journalled about placement.
type State struct {
	ClusterDrained bool     `json:"cluster_drained,omitempty"`
	DrainedNodes   []string `json:"drained_nodes,omitempty"`
	// Operations are oldest first.
	Operations []Operation `json:"operations,omitempty"`
	// Histories say what a return undoes. An earlier release drops them when it writes.
	Histories []drainHistory `json:"histories,omitempty"`
}

func (s *State) operation(name string) *Operation {
	if i := slices.IndexFunc(s.Operations, func(o Operation) bool { return o.Name == name }); i >= 0 {
		return &s.Operations[i]
	}
	return nil
}

// start adds an operation with its cordon, unless it is there already.
func (s *State) start(o Operation) error {
	if known := s.operation(o.Name); known != nil {
		if o.By = known.By; known.Request != o.Request {
			return fault.Conflict.Errorf("the name %s belongs to another %s: choose a new name", o.Name, known.Kind)
		}
		return nil
	}
	running := 0
	for _, other := range s.Operations {
		if other.Phase.Ended() {
			continue
		}
		if slices.Contains(o.Drains, other.Tag) {
			continue // The return cancels it, and waits for that.
		}
		running++
		if covers(other.Subject, o.Subject) || covers(o.Subject, other.Subject) {
			return fault.Conflict.Errorf("%s %s of %s is under way: follow it with `drover status %[2]s --watch`, or stop it with `drover cancel %[2]s`", other.Kind, other.Name, other.Subject)
		}
	}
	if running >= maxRunning {
		return fault.Conflict.Errorf("cluster %s runs %d drains, which is the limit: wait for one to end", o.Subject.Cluster, running)
	}
	if o.Kind == Drain {
		s.noteDrain(o)
	}
	switch {
	case o.Kind != Drain:
	case o.Subject.Node == "":
		s.ClusterDrained = true
	case !slices.Contains(s.DrainedNodes, o.Subject.Node):
		s.DrainedNodes = append(s.DrainedNodes, o.Subject.Node)
	}
	s.Operations = append(s.Operations, o)
	return nil
}

func (s *State) cancel(name string) error {
	o := s.operation(name)
	switch {
	case o == nil:
		return fault.NotFound.Errorf("there is no drain or rebalance %s", name)
	case o.Phase == Running:
		o.Phase = Cancelling
	case o.Phase == Completed || o.Phase == Failed:
		return fault.Conflict.Errorf("%s %s has ended as %s", o.Kind, name, o.Phase)
	}
	return nil
}

func (s *State) undo(node string) error {
	switch {
	case node == "":
		s.ClusterDrained, s.DrainedNodes = false, nil
	case s.ClusterDrained:
		return fault.Conflict.Errorf("the whole cluster of node %s is drained: undo that with `drover drain --undo --cluster NAME`", node)
	default:
		s.DrainedNodes = slices.DeleteFunc(s.DrainedNodes, func(n string) bool { return n == node })
	}
	for i := range s.Operations {
		if o := &s.Operations[i]; o.Kind == Drain && o.Phase == Running && (node == "" || o.Subject.Node == node) {
			o.Phase = Cancelling
		}
	}
	return nil
}

// expired names the ended operations that are no longer kept.
func (s *State) expired(endedBefore time.Time) (names []string) {
	kept := 0
	for _, o := range slices.Backward(s.Operations) {
		if !o.Phase.Ended() {
			continue
		}
		if kept++; kept > maxEnded || o.EndedAt.Before(endedBefore) {
			names = append(names, o.Name)
		}
	}
	return names
}

func generatedName(r Request, tag string) string {
	subject := r.Subject.Node
	if subject == "" {
		subject = r.Subject.Cluster
	}
	return fmt.Sprintf("%s-%.100s-%s", r.Kind, subject, tag)
}
