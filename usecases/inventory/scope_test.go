package inventory_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/usecases/inventory"
)

// crowded is a fleet of one node that can answer by name, and counts the namespaces that it reads.
type crowded struct {
	*node
	read int
}

func (c *crowded) Clusters() []string { return []string{c.name} }

func (c *crowded) At(fleet.Place) inventory.Node {
	return &inventory.LocalNode{Deletions: c.deletions, Host: c, Custody: c, Cordons: c, Barrier: func(context.Context) error { return nil }}
}

func (c *crowded) Namespaces() []survey.Namespace {
	c.read += len(c.namespaces)
	return c.node.Namespaces()
}

func (c *crowded) Holdings() ([]fleet.Holding, error) {
	c.read += len(c.namespaces)
	return c.node.Holdings()
}

func (c *crowded) Namespace(name string) (survey.Namespace, bool) {
	c.read++
	return survey.Namespace{Name: name, Home: "east1"}, slices.Contains(c.namespaces, name)
}

func (c *crowded) Holding(name string) (fleet.Holding, error) {
	c.read++
	return fleet.Holding{Namespace: name, Node: "east1", Shards: 1, Bytes: 10}, nil
}

func TestAQuestionAboutSomeNamespacesReadsNoOthers(t *testing.T) {
	arriving := custody.Record{Incoming: &custody.Incoming{Migration: migration.Migration{Name: "m"}}}
	east := &crowded{node: &node{name: "east", records: map[string]custody.Record{"arriving": arriving}}}
	for i := range 10_000 {
		east.namespaces = append(east.namespaces, fmt.Sprint("customer", i))
	}
	all := inventory.New(east)

	locations := all.Locate(t.Context(), []inventory.LastSeen{{Namespace: "customer7", Cluster: "east"}, {Namespace: "gone", Cluster: "east"}, {Namespace: "arriving", Cluster: "east"}})
	require.Equal(t, []inventory.Location{{Home: fleet.Place{Cluster: "east", Node: "east1"}}, {Deleted: true}, {}}, locations)
	require.Equal(t, 3, east.read)

	one := all.Within(inventory.Scope{Namespaces: []string{"customer7"}}).SurveyAll(t.Context())[0].Namespaces
	require.Equal(t, 5, east.read)
	require.Len(t, one, 1)
	require.Contains(t, all.SurveyAll(t.Context())[0].Namespaces, one[0])
}
