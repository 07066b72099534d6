package inventory

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/internal/features"
)

const upgradeRemedy = "drain each, restart it with the new program, and undo the drain: see docs/upgrade.md"

// checkVersions says which nodes are left to upgrade, and what waits for them.
func checkVersions(clusters []survey.Cluster) survey.Check {
	running, newest := map[string][]fleet.Place{}, survey.Stock{}
	for _, cluster := range clusters {
		for _, node := range answering(cluster) {
			running[buildOf(node.Stock)] = append(running[buildOf(node.Stock)], fleet.Place{Cluster: cluster.Name, Node: node.Name})
			if semver.Compare("v"+node.HostVersion, "v"+newest.HostVersion) > 0 {
				newest.HostVersion = node.HostVersion
			}
			newest.Features = append(newest.Features, node.Features...)
		}
	}
	newest.Features = slices.Compact(slices.Sorted(slices.Values(newest.Features)))

	builds := slices.Sorted(maps.Keys(running))
	check := survey.Check{Name: "versions", Summary: strings.Join(builds, "; ")}
	if len(builds) > 1 {
		for i, build := range builds {
			builds[i] = build + " on " + join(running[build])
		}
		check.Problems = []survey.Problem{{Message: "nodes differ: " + strings.Join(builds, "; "), Remedy: "finish the upgrade"}}
	}
	for _, cluster := range clusters {
		check.Problems = append(check.Problems, leftToUpgrade(cluster, newest)...)
	}
	return check
}

// leftToUpgrade finds the nodes that have an older Weaviate than the newest in the fleet, or lack a feature.
func leftToUpgrade(cluster survey.Cluster, newest survey.Stock) (problems []survey.Problem) {
	var left []fleet.Place
	var waiting []string
	for _, node := range answering(cluster) {
		lacks := slices.DeleteFunc(slices.Clone(newest.Features), func(f string) bool { return slices.Contains(node.Features, f) })
		if len(lacks) > 0 || semver.Compare("v"+node.HostVersion, "v"+newest.HostVersion) < 0 {
			left = append(left, fleet.Place{Cluster: cluster.Name, Node: node.Name})
		}
		for _, feature := range lacks {
			waiting = append(waiting, features.Feature(feature).Description())
		}
	}
	if len(left) == 0 {
		return nil
	}
	message := fmt.Sprintf("left to upgrade in %s: %s", cluster.Name, join(left))
	if len(waiting) > 0 {
		message += ". Waiting for that: " + strings.Join(slices.Compact(slices.Sorted(slices.Values(waiting))), "; ")
	}
	return []survey.Problem{{Message: message, Remedy: upgradeRemedy}}
}

func answering(cluster survey.Cluster) []survey.Node {
	return slices.DeleteFunc(slices.Clone(cluster.Nodes), func(n survey.Node) bool { return n.Error != "" })
}

func buildOf(node survey.Stock) string {
	return fmt.Sprintf("Drover %s with Weaviate %s", node.Version, node.HostVersion)
}
