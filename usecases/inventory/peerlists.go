package inventory

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/survey"
)

const sameList = "give every node and proxy the same DROVER_PEERS"

// unlistedClusters finds the whole clusters that some node or proxy leaves out.
// A node that lacks a cluster of the survey is found by unlisted.
func unlistedClusters(clusters []survey.Cluster, links []linkFrom) (problems []survey.Problem) {
	listedOn, pointedFrom, proxies := map[string][]fleet.Place{}, map[string][]fleet.Place{}, map[string][]string{}
	var viewers []fleet.Place
	for _, l := range links {
		viewers = append(viewers, l.from)
		if l.Defect == survey.Unlisted {
			pointedFrom[l.Cluster] = append(pointedFrom[l.Cluster], l.from)
		} else {
			listedOn[l.Cluster] = append(listedOn[l.Cluster], l.from)
		}
	}
	known := slices.Collect(maps.Keys(listedOn))
	for _, cluster := range clusters {
		delete(listedOn, cluster.Name)
		for _, node := range cluster.Nodes {
			for _, proxy := range node.Proxies {
				proxies[proxy.Name] = proxy.Clusters
			}
		}
	}
	report := func(remedy, format string, args ...any) {
		problems = append(problems, survey.Problem{Message: fmt.Sprintf(format, args...), Remedy: remedy})
	}
	for _, name := range slices.Sorted(maps.Keys(pointedFrom)) {
		report("add it there; if it is gone for good, see \"Lists that differ\" in docs/routing.md",
			"namespaces have moved to cluster %s, which is not in DROVER_PEERS on %s", name, join(pointedFrom[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(listedOn)) {
		if lacking := without(slices.Compact(slices.Clone(viewers)), slices.Concat(listedOn[name], pointedFrom[name])); len(lacking) > 0 {
			report(sameList, "cluster %s is not in DROVER_PEERS on %s", name, join(lacking))
		}
	}
	slices.Sort(known)
	for _, name := range slices.Sorted(maps.Keys(proxies)) {
		if lacked := without(known, proxies[name]); len(lacked) > 0 {
			report(sameList, "DROVER_PEERS on the proxy at %s lacks %s", name, strings.Join(lacked, ", "))
		}
		if extra := without(proxies[name], known); len(extra) > 0 {
			report(sameList, "DROVER_PEERS on the proxy at %s has %s, which no node that answered lists", name, strings.Join(extra, ", "))
		}
	}
	return problems
}

// badPeersFiles gives one problem for each cause, naming all who keep an older list for it.
func badPeersFiles(clusters []survey.Cluster) (problems []survey.Problem) {
	byCause := map[string][]string{}
	for _, cluster := range clusters {
		for _, node := range cluster.Nodes {
			byCause[node.PeersFileProblem] = append(byCause[node.PeersFileProblem], cluster.Name+"/"+node.Name)
			for _, proxy := range node.Proxies {
				byCause[proxy.PeersFileProblem] = append(byCause[proxy.PeersFileProblem], "the proxy at "+proxy.Name)
			}
		}
	}
	delete(byCause, "")
	for _, cause := range slices.Sorted(maps.Keys(byCause)) {
		who := slices.Compact(slices.Sorted(slices.Values(byCause[cause])))
		problems = append(problems, survey.Problem{
			Message: fmt.Sprintf("the last good list of peers is kept on %s: %s", strings.Join(who, ", "), cause),
			Remedy:  "correct the file: it is read again by itself, and a process cannot start with it",
		})
	}
	return problems
}

func without[T comparable](all, some []T) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return slices.Contains(some, item) })
}
