package inventory

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/survey"
)

// sweepLimit is how long a node may owe a disk sweep before that is a problem.
const sweepLimit = 30 * time.Second

// Doctor looks for what would stop a move or a deletion.
type Doctor struct {
	Inventory *Inventory
	// Migrations and Operations are nil on a node that only deletes.
	Migrations Migrations
	Operations Operations
}

// linkFrom is one link as one node finds it.
type linkFrom struct {
	from fleet.Place
	survey.Link
}

// Diagnose has every node that it can reach try every listener, so each link is
// checked in both directions.
func (d *Doctor) Diagnose(ctx context.Context) []survey.Check {
	clusters := d.Inventory.SurveyAll(ctx)
	if d.Migrations == nil {
		return []survey.Check{d.checkWork(ctx)}
	}
	var nodes []fleet.Place
	for _, cluster := range clusters {
		for _, node := range cluster.Nodes {
			if node.Error == "" {
				nodes = append(nodes, fleet.Place{Cluster: cluster.Name, Node: node.Name})
			}
		}
	}
	var links []linkFrom
	reach := survey.Check{Name: "reachability"}
	for _, reply := range fanout.Ask(ctx, nodes, lookLimit, func(ctx context.Context, node fleet.Place) ([]survey.Link, error) {
		return d.Inventory.fleet.At(node).Links(ctx)
	}) {
		if reply.Err != nil {
			reach.Problems = append(reach.Problems, survey.Problem{Message: fmt.Sprintf("%s did not try its links: %v", reply.From, reply.Err), Remedy: "run the check again"})
		}
		for _, link := range reply.Value {
			links = append(links, linkFrom{from: reply.From, Link: link})
		}
	}
	reach.Summary = fmt.Sprintf("%d links from %d nodes", len(links), len(nodes))
	reach.Problems = slices.Concat(reach.Problems, badPeersFiles(clusters), absent(clusters), unlisted(clusters, links), unlistedClusters(clusters, links),
		defective(links, survey.Unreachable, "start that node, or check its DROVER_PEER_LISTEN, the address in DROVER_PEERS, TLS and the firewall; if it has been removed, take it out of the list of peers instead"))
	return []survey.Check{
		reach,
		{Name: "secrets", Summary: "the secret of each link", Problems: defective(links, survey.WrongSecret, "give every node the same DROVER_PEER_SECRET")},
		checkVersions(clusters),
		{Name: "cluster names", Summary: strings.Join(d.Inventory.Clusters(), ", "), Problems: append(
			defective(links, survey.WrongCluster, "make DROVER_CLUSTER on that node agree with its name in DROVER_PEERS"), nameClashes(clusters, links)...)},
		checkTwins(clusters),
		d.checkWork(ctx),
	}
}

func absent(clusters []survey.Cluster) (problems []survey.Problem) {
	for _, cluster := range clusters {
		if cluster.Error != "" {
			problems = append(problems, survey.Problem{Message: cluster.Error, Remedy: "start it, or correct DROVER_PEERS"})
		} else if cluster.Leader == "" {
			problems = append(problems, survey.Problem{Message: "cluster " + cluster.Name + " has no leader", Remedy: "bring back a majority of its nodes"})
		}
		for _, node := range cluster.Nodes {
			if node.Error != "" {
				problems = append(problems, survey.Problem{
					Message: fmt.Sprintf("member %s/%s does not answer: %s", cluster.Name, node.Name, node.Error),
					Remedy:  "start it with Drover on and list it in DROVER_PEERS, or remove it from the cluster: cutovers wait for it",
				})
			}
		}
	}
	return problems
}

// unlisted finds the nodes whose settings leave out a member that others reach.
func unlisted(clusters []survey.Cluster, links []linkFrom) (problems []survey.Problem) {
	seen, inDoubt := map[[2]fleet.Place]bool{}, map[[2]fleet.Place]bool{}
	var viewers []fleet.Place
	for _, l := range links {
		viewers = append(viewers, l.from)
		seen[[2]fleet.Place{l.from, {Cluster: l.Cluster, Node: l.Node}}] = true
		if l.Defect != "" {
			inDoubt[[2]fleet.Place{l.from, {Cluster: l.Cluster}}] = true
		}
	}
	viewers = slices.Compact(viewers)
	for _, cluster := range clusters {
		for _, node := range cluster.Nodes {
			place := fleet.Place{Cluster: cluster.Name, Node: node.Name}
			blind := slices.DeleteFunc(slices.Clone(viewers), func(from fleet.Place) bool {
				return seen[[2]fleet.Place{from, place}] || inDoubt[[2]fleet.Place{from, {Cluster: cluster.Name}}]
			})
			if len(blind) > 0 && node.Error == "" {
				problems = append(problems, survey.Problem{Message: fmt.Sprintf("%s is not in DROVER_PEERS on %s", place, join(blind)), Remedy: "give every node the same list"})
			}
		}
	}
	return problems
}

// defective gives one problem for each listener, naming all who cannot use it.
func defective(links []linkFrom, defect survey.Defect, remedy string) (problems []survey.Problem) {
	byAddress := map[string][]linkFrom{}
	for _, l := range links {
		if l.Defect == defect {
			byAddress[l.Address] = append(byAddress[l.Address], l)
		}
	}
	for _, address := range slices.Sorted(maps.Keys(byAddress)) {
		var from []fleet.Place
		for _, l := range byAddress[address] {
			from = append(from, l.from)
		}
		first := byAddress[address][0]
		problems = append(problems, survey.Problem{Remedy: remedy, Message: fmt.Sprintf("%s cannot use %s at %s: %s",
			join(from), fleet.Place{Cluster: first.Cluster, Node: first.Node}, address, first.Error)})
	}
	return problems
}

// nameClashes finds two clusters under one name: a listener that is no member, or
// one node name at two addresses.
func nameClashes(clusters []survey.Cluster, links []linkFrom) (problems []survey.Problem) {
	addresses := map[[2]fleet.Place]string{}
	report := func(format string, args ...any) {
		problem := survey.Problem{Message: fmt.Sprintf(format, args...), Remedy: "give each cluster its own DROVER_CLUSTER, and list each node once in DROVER_PEERS"}
		if !slices.Contains(problems, problem) {
			problems = append(problems, problem)
		}
	}
	for _, l := range links {
		i := slices.IndexFunc(clusters, func(c survey.Cluster) bool { return c.Name == l.Cluster && c.Error == "" })
		if l.Defect != "" || i < 0 {
			continue
		}
		place := fleet.Place{Cluster: l.Cluster, Node: l.Node}
		if !slices.ContainsFunc(clusters[i].Nodes, func(n survey.Node) bool { return n.Name == l.Node }) {
			report("%s at %s is no member of cluster %s", place, l.Address, l.Cluster)
		}
		if other, twice := addresses[[2]fleet.Place{l.from, place}]; twice {
			report("both %s and %s say that they are %s", other, l.Address, place)
		}
		addresses[[2]fleet.Place{l.from, place}] = l.Address
	}
	return problems
}

func (d *Doctor) checkWork(ctx context.Context) survey.Check {
	check := survey.Check{Name: "stuck work", Summary: "deletions"}
	report := func(name, format string, args ...any) {
		check.Problems = append(check.Problems, survey.Problem{Message: fmt.Sprintf(format, args...), Remedy: "see `drover status " + name + "`"})
	}
	deletions, _ := d.Inventory.Deletions(ctx) // A silent cluster is reported under reachability.
	for _, found := range deletions {
		switch s := found.Value; {
		case s.Setback != nil:
			report(s.Namespace, "the deletion of %s has failed %d times in step %s: %s", s.Namespace, s.Setback.Attempts, s.Setback.Step, s.Setback.Error)
		case s.Step == deletion.Sweep && s.Receipt != nil && time.Since(s.Receipt.FinishedAt) > sweepLimit:
			report(s.Namespace, "the deletion of %s waits for the disks of %s", s.Namespace, strings.Join(s.Owing, ", "))
		}
	}
	if d.Migrations == nil {
		check.Summary += "; moves are not set up"
		return check
	}
	check.Summary = "deletions, migrations, drains and rebalances"
	statuses, _, err := d.Migrations.List(ctx)
	if err != nil {
		check.Problems = append(check.Problems, survey.Problem{Message: "migrations cannot be listed: " + err.Error(), Remedy: "run the check again"})
	}
	troubles := []migration.ConditionType{migration.Waiting, migration.Retrying, migration.OriginKept, migration.OriginUnreachable}
	for _, s := range statuses {
		for _, condition := range s.Conditions {
			if s.Active() && slices.Contains(troubles, condition.Type) {
				report(s.Name, "migration %s of %s is %s: %s", s.Name, s.Namespace, s.Phase, condition.Message)
			}
		}
	}
	check.Problems = append(check.Problems, d.Operations.Problems(ctx)...)
	return check
}

func join(places []fleet.Place) string {
	names := make([]string, len(places))
	for i, place := range places {
		names[i] = place.String()
	}
	return strings.Join(names, ", ")
}
