package host

import (
	"github.com/weaviate/weaviate/cluster/proto/api"

	"github.com/droverdb/drover/entities/survey"
)

// Namespaces returns each namespace's name, home and state, as this node has applied them.
func (h *Host) Namespaces() []survey.Namespace {
	var namespaces []survey.Namespace
	for _, ns := range h.state.NamespacesController.List() {
		namespaces = append(namespaces, surveyed(ns))
	}
	return namespaces
}

// Namespace returns one of Namespaces.
func (h *Host) Namespace(name string) (survey.Namespace, bool) {
	ns, present := h.state.NamespacesController.GetNamespace(name)
	return surveyed(ns), present
}

func surveyed(ns api.Namespace) survey.Namespace {
	return survey.Namespace{Name: ns.Name, Home: ns.Primary(), State: string(ns.State)}
}

// HomeCandidates returns the nodes that the host accepts as a namespace's home.
func (h *Host) HomeCandidates() []string { return h.state.ClusterService.StorageCandidates() }
