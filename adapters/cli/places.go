package cli

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/droverdb/drover/adapters/clients"
	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/hostversion"
)

// topology is the clusters and nodes that a name can stand for. It is empty for an
// operator who may not list them; the server then judges the name.
type topology []payload.Cluster

func (s *session) topology(ctx context.Context) (topology, error) {
	page, err := s.clusters(ctx)
	if clients.StatusOf(err) == http.StatusForbidden {
		return nil, nil
	}
	// A cluster with no name only deletes, and the server says so better.
	s.known = slices.DeleteFunc(page.Clusters, func(c payload.Cluster) bool { return c.Name == "" })
	return s.known, err
}

// resolve reads CLUSTER, CLUSTER/NODE or NODE. A cluster's name wins over a node's.
func (a topology) resolve(text string) (payload.Place, error) {
	first, node, both := strings.Cut(text, "/")
	if first == "" || both && (node == "" || strings.Contains(node, "/")) {
		return payload.Place{}, fmt.Errorf("%.140q is no place: write CLUSTER, CLUSTER/NODE or NODE", text)
	}
	i := slices.IndexFunc(a, func(c payload.Cluster) bool { return c.Name == first })
	switch {
	case len(a) == 0 || i >= 0 && (!both || !a[i].Reachable || hasNode(a[i], node)):
		return payload.Place{Cluster: first, Node: node}, nil
	case i >= 0:
		return payload.Place{}, fmt.Errorf("cluster %s has no node %.140q: its nodes are %s", first, node, strings.Join(topology{a[i]}.nodes(), ", "))
	case both:
		return payload.Place{}, fleet.CheckCluster(first, a.clusters())
	case slices.ContainsFunc(a, func(c payload.Cluster) bool { return hasNode(c, first) }):
		return payload.Place{Node: first}, nil
	}
	return payload.Place{}, fmt.Errorf("there is no cluster or node %.140q: the clusters are %s, and the nodes %s", first, strings.Join(a.clusters(), ", "), strings.Join(a.nodes(), ", "))
}

// missingNode is how nodes of every release, and resolve, say that a cluster lacks a node.
var missingNode = regexp.MustCompile(`cluster (\S+) has no node "?([\w.-]+)`)

// suggestNode says how to name the node that a refusal misses, if another cluster has it.
func (a topology) suggestNode(refusal string) string {
	missed := missingNode.FindStringSubmatch(refusal)
	if missed == nil {
		return ""
	}
	cluster, node := missed[1], missed[2]
	var choices []string
	for _, c := range a {
		if c.Name != cluster && hasNode(c, node) {
			choices = append(choices, c.Name+"/"+node)
		}
	}
	return when(len(choices) > 0, "Did you mean "+strings.Join(choices, " or ")+"? A node of another cluster is written CLUSTER/NODE.")
}

func (a topology) hasOneNode(cluster string) bool {
	return slices.ContainsFunc(a, func(c payload.Cluster) bool { return c.Name == cluster && len(c.Nodes) == 1 })
}

func hasNode(c payload.Cluster, name string) bool {
	return slices.ContainsFunc(c.Nodes, func(n payload.Node) bool { return n.Name == name })
}

func (a topology) clusters() (names []string) {
	for _, c := range a {
		names = append(names, c.Name)
	}
	return names
}

func (a topology) nodes() (names []string) {
	for _, c := range a {
		for _, n := range c.Nodes {
			names = append(names, c.Name+"/"+n.Name)
		}
	}
	return names
}

// destination resolves one name against the fleet.
func (s *session) destination(ctx context.Context, text string) (payload.Place, error) {
	known, err := s.topology(ctx)
	if err != nil {
		return payload.Place{}, err
	}
	return known.destination(text)
}

func (a topology) destination(text string) (payload.Place, error) {
	resolved, err := a.resolve(text)
	if err != nil {
		return resolved, exitf(exitRefused, "%v", err)
	}
	return resolved, nil
}

// versionWarnings says if a move between two nodes has no way back.
func (a topology) versionWarnings(from, to payload.Place) []string {
	if warning := hostversion.Warning(a.weaviateOn(from), a.weaviateOn(to)); warning != "" {
		return []string{warning}
	}
	return nil
}

func (a topology) weaviateOn(node payload.Place) string {
	for _, c := range a {
		for _, n := range c.Nodes {
			if c.Name == node.Cluster && n.Name == node.Node {
				return n.WeaviateVersion
			}
		}
	}
	return ""
}

// addWarnings completes the plan of a node whose release gives none.
func (a topology) addWarnings(plan *payload.MigrationPlan) {
	if plan.Warnings == nil && plan.Shards > 0 {
		plan.Warnings = append([]string{}, a.versionWarnings(plan.Origin, plan.Destination)...)
	}
}
