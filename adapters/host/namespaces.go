package host

import "github.com/droverdb/drover/entities/survey"

// Namespaces returns each namespace's name, home and state, as this node has applied them.
func (h *Host) Namespaces() []survey.Namespace {
	var namespaces []survey.Namespace
	for _, ns := range h.state.NamespacesController.List() {
		namespaces = append(namespaces, survey.Namespace{Name: ns.Name, Home: ns.Primary(), State: string(ns.State)})
	}
	return namespaces
}

// HomeCandidates returns the nodes that the host accepts as a namespace's home.
func (h *Host) HomeCandidates() []string { return h.state.ClusterService.StorageCandidates() }
