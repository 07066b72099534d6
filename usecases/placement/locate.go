package placement

import (
	"slices"
	"strings"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/survey"
)

// locate checks a place against the fleet and fills in its cluster. With no
// cluster, the preferred one is meant, unless only another has such a node.
func locate(all []survey.Cluster, place fleet.Place, preferred string) (fleet.Place, error) {
	var clusters, nodes, having []string
	for _, cluster := range all {
		clusters = append(clusters, cluster.Name)
		if place.Cluster != "" && place.Cluster != cluster.Name {
			continue
		}
		for _, node := range cluster.Nodes {
			nodes = append(nodes, cluster.Name+"/"+node.Name)
			if node.Name == place.Node {
				having = append(having, cluster.Name)
			}
		}
	}
	switch {
	case place.Cluster != "":
	case len(having) == 0 || slices.Contains(having, preferred) || named(all, preferred).Error != "":
		place.Cluster = preferred
	case len(having) == 1:
		place.Cluster = having[0]
	default:
		return place, ambiguousNode(having, place.Node)
	}
	if err := fleet.CheckCluster(place.Cluster, clusters); err != nil {
		return place, err
	}
	switch cluster := named(all, place.Cluster); {
	case cluster.Error != "":
		return place, fault.Unavailable.Errorf("%s", cluster.Error)
	case place.Node != "" && len(having) == 0:
		return place, fault.Invalid.Errorf("there is no node %.140q: the nodes are %s", place.Node, strings.Join(nodes, ", "))
	}
	return place, nil
}

// locateSubject is locate for what an operation acts on. A node's name alone must
// be unique, because the cluster that answers may only be a proxy's default.
func locateSubject(all []survey.Cluster, place fleet.Place, own string) (fleet.Place, error) {
	var having []string
	for _, cluster := range all {
		if slices.ContainsFunc(cluster.Nodes, func(n survey.Node) bool { return n.Name == place.Node }) {
			having = append(having, cluster.Name)
		}
	}
	if place.Cluster == "" && len(having) > 1 {
		return place, ambiguousNode(having, place.Node)
	}
	return locate(all, place, own)
}

func ambiguousNode(clusters []string, node string) error {
	return fault.Invalid.Errorf("clusters %s each have a node %s: name the cluster", strings.Join(clusters, " and "), node)
}

func named(all []survey.Cluster, name string) survey.Cluster {
	if i := slices.IndexFunc(all, func(c survey.Cluster) bool { return c.Name == name }); i >= 0 {
		return all[i]
	}
	return survey.Cluster{}
}
