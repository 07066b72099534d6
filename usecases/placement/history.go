package placement

import (
	"slices"

	"github.com/droverdb/drover/entities/fleet"
)

// maxDrainsRemembered bounds the drains of one node that a return undoes.
const maxDrainsRemembered = 64

// drainHistory has the tags of the drains since a node's cordon was last set.
type drainHistory struct {
	// Node is empty for the whole cluster.
	Node   string   `json:"node" journal:"id"`
	Drains []string `json:"drains"`
}

func (s *State) history(node string) *drainHistory {
	if i := slices.IndexFunc(s.Histories, func(h drainHistory) bool { return h.Node == node }); i >= 0 {
		return &s.Histories[i]
	}
	return nil
}

func (s *State) setDrains(node string, drains []string) {
	drains = drains[max(0, len(drains)-maxDrainsRemembered):]
	if h := s.history(node); h != nil {
		h.Drains = drains
		return
	}
	s.Histories = append(s.Histories, drainHistory{Node: node, Drains: drains})
}

func (s *State) cordoned(node string) bool {
	return node == "" && s.ClusterDrained || slices.Contains(s.DrainedNodes, node)
}

// noteDrain comes before the drain's cordon is set.
func (s *State) noteDrain(o Operation) {
	var earlier []string
	if s.cordoned(o.Subject.Node) {
		earlier = slices.DeleteFunc(s.drainsOf(o.Subject.Node), func(tag string) bool {
			return slices.ContainsFunc(s.Operations, func(other Operation) bool { return other.Tag == tag && other.Launched == 0 })
		})
	}
	s.setDrains(o.Subject.Node, append(earlier, o.Tag))
}

// drainsOf returns the tags of a node's latest drain, and of those before it
// under the same cordon. An earlier release keeps no history, so its operations
// must tell: a drain that completed left the node empty, and if a later one had
// something to move, the node had been opened in between.
func (s *State) drainsOf(node string) (drains []string) {
	if h := s.history(node); h != nil {
		return slices.Clone(h.Drains)
	}
	refilled := false
	for _, o := range slices.Backward(s.Operations) {
		if o.Kind != Drain || o.Subject.Node != node {
			continue
		}
		if refilled && o.Phase == Completed {
			break
		}
		drains, refilled = append(drains, o.Tag), refilled || o.Launched > 0
	}
	slices.Reverse(drains)
	return drains
}

// drainsToReturn is drainsOf for a node. For the cluster it has those of every
// cordon that the undo lifts, or with no cordon those of the cluster's last return or drain.
func (s *State) drainsToReturn(node string) (drains []string) {
	if node != "" {
		return s.drainsOf(node)
	}
	for _, subject := range s.drainedOnce() {
		if s.cordoned(subject) {
			drains = append(drains, s.drainsOf(subject)...)
		}
	}
	if s.ClusterDrained || len(s.DrainedNodes) > 0 {
		return drains
	}
	for _, o := range slices.Backward(s.Operations) {
		if o.Subject.Node == "" && o.Kind == Return {
			return slices.Clone(o.Drains)
		} else if o.Subject.Node == "" && o.Kind == Drain {
			break
		}
	}
	return s.drainsOf("")
}

// forgottenDrains names what a cluster's return would open without knowing what had left it.
func (s *State) forgottenDrains(subject fleet.Place) (places []string) {
	if subject.Node != "" {
		return nil
	}
	for _, node := range append([]string{""}, s.DrainedNodes...) {
		if s.cordoned(node) && len(s.drainsOf(node)) == 0 {
			places = append(places, fleet.Place{Cluster: subject.Cluster, Node: node}.String())
		}
	}
	return places
}

// drainedOnce names the nodes of which a drain is known, and "" for the cluster.
func (s *State) drainedOnce() (nodes []string) {
	for _, h := range s.Histories {
		nodes = append(nodes, h.Node)
	}
	for _, o := range s.Operations {
		if o.Kind == Drain && !slices.Contains(nodes, o.Subject.Node) {
			nodes = append(nodes, o.Subject.Node)
		}
	}
	return nodes
}

// returnableDrains has the tags of all drains that a return undoes, or could be asked to.
func (s *State) returnableDrains() (drains []string) {
	for _, node := range s.drainedOnce() {
		drains = append(drains, s.drainsOf(node)...)
	}
	for _, o := range s.Operations {
		drains = append(drains, o.Drains...)
	}
	return drains
}

// dropHistories keeps a node's while it is drained, or has an operation.
func (s *State) dropHistories() {
	s.Histories = slices.DeleteFunc(s.Histories, func(h drainHistory) bool {
		return !s.cordoned(h.Node) && !slices.ContainsFunc(s.Operations, func(o Operation) bool { return o.Kind != Rebalance && o.Subject.Node == h.Node })
	})
}
