package inventory

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/droverdb/drover/entities/survey"
)

// twinsShown bounds the names that a diagnosis lists.
const twinsShown = 25

// checkTwins finds the names that unrelated namespaces of several clusters share.
func checkTwins(clusters []survey.Cluster) survey.Check {
	holders, heading := map[string][]string{}, map[string][]string{}
	for _, cluster := range clusters {
		for _, namespace := range cluster.Namespaces {
			if namespace.Shadow || namespace.Deleting() {
				continue
			}
			holders[namespace.Name] = append(holders[namespace.Name], cluster.Name)
			if to := namespace.Heading.Cluster; to != cluster.Name {
				heading[namespace.Name] = append(heading[namespace.Name], to)
			}
		}
	}
	check := survey.Check{Name: "twins", Summary: fmt.Sprintf("%d names of namespaces", len(holders))}
	twins := 0
	for _, name := range slices.Sorted(maps.Keys(holders)) {
		// One that commits between two clusters' answers is seen in both.
		if len(without(holders[name], heading[name])) < 2 {
			continue
		}
		if twins++; twins <= twinsShown {
			check.Problems = append(check.Problems, survey.Problem{
				Message: fmt.Sprintf("clusters %s each have a namespace named %s", strings.Join(holders[name], " and "), name),
				Remedy:  "name the cluster in every command, or remove one with `drover delete " + name + " --cluster NAME`; a proxy cannot route their OIDC tokens",
			})
		}
	}
	if twins > twinsShown {
		check.Summary += fmt.Sprintf("; %d are shared, and the first %d are shown", twins, twinsShown)
	}
	return check
}
