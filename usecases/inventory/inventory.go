package inventory

import (
	"context"
	"time"

	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/survey"
)

const (
	// askLimit is how long a cluster has to answer from memory.
	askLimit = 5 * time.Second
	// lookLimit is how long a node has to measure its disk or list its backups.
	lookLimit = 15 * time.Second
)

// Inventory answers for every cluster.
type Inventory struct{ fleet Fleet }

// New returns the inventory of a fleet.
func New(f Fleet) *Inventory { return &Inventory{fleet: f} }

// Clusters names every cluster, this node's own first.
func (i *Inventory) Clusters() []string { return i.fleet.Clusters() }

// SurveyAll surveys every cluster, in the order of Clusters.
func (i *Inventory) SurveyAll(ctx context.Context) []survey.Cluster {
	var clusters []survey.Cluster
	for _, reply := range fanout.Ask(ctx, i.Clusters(), askLimit+lookLimit, i.Survey) {
		if reply.Err != nil {
			reply.Value = survey.Cluster{Name: reply.From, Error: reply.Err.Error()}
		}
		clusters = append(clusters, reply.Value)
	}
	return clusters
}

// Survey fails only if no node of the cluster answers.
func (i *Inventory) Survey(ctx context.Context, name string) (survey.Cluster, error) {
	cluster, err := i.census(ctx, name)
	if err != nil {
		return cluster, err
	}
	holdings := map[string][]fleet.Holding{}
	stats := fanout.Ask(ctx, cluster.Nodes, lookLimit, func(ctx context.Context, node survey.Node) (survey.Stock, error) {
		return i.fleet.At(fleet.Place{Cluster: name, Node: node.Name}).Stock(ctx)
	})
	for n, reply := range stats {
		if reply.Err != nil {
			cluster.Nodes[n].Error = reply.Err.Error()
			continue
		}
		cluster.Nodes[n].Stock = reply.Value
		for _, holding := range reply.Value.Holdings {
			holdings[holding.Namespace] = append(holdings[holding.Namespace], holding)
		}
	}
	for n := range cluster.Namespaces {
		cluster.Namespaces[n].Holdings = holdings[cluster.Namespaces[n].Name]
	}
	return cluster, nil
}

// Announce returns once each node of the cluster that answers has applied all
// that the cluster has committed. The others learn it when they return.
func (i *Inventory) Announce(ctx context.Context, name string) {
	cluster, err := i.census(ctx, name)
	if err != nil {
		return
	}
	fanout.Ask(ctx, cluster.Nodes, catchUpLimit, func(ctx context.Context, node survey.Node) (struct{}, error) {
		return struct{}{}, i.fleet.At(fleet.Place{Cluster: name, Node: node.Name}).CatchUp(ctx)
	})
}

func (i *Inventory) census(ctx context.Context, name string) (survey.Cluster, error) {
	if err := fleet.CheckCluster(name, i.Clusters()); err != nil {
		return survey.Cluster{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	cluster, err := i.fleet.At(fleet.Place{Cluster: name}).Census(ctx)
	if err != nil {
		return cluster, fault.Unavailable.Errorf("cluster %s does not answer: %w", name, err)
	}
	cluster.Name = name
	return cluster, nil
}
