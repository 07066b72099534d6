package placement

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/survey"
)

func TestANodeNameThatSeveralClustersHaveIsNotDrainedOnAGuess(t *testing.T) {
	all := []survey.Cluster{{Name: "east", Nodes: make([]survey.Node, 2)}, {Name: "west", Nodes: make([]survey.Node, 1)}}
	all[0].Nodes[0].Name, all[0].Nodes[1].Name, all[1].Nodes[0].Name = "weaviate-0", "weaviate-1", "weaviate-0"

	_, err := locateSubject(all, fleet.Place{Node: "weaviate-0"}, "east")
	require.ErrorContains(t, err, "clusters east and west each have a node weaviate-0")

	for asked, want := range map[fleet.Place]fleet.Place{
		{Node: "weaviate-1"}:                  {Cluster: "east", Node: "weaviate-1"},
		{Cluster: "west", Node: "weaviate-0"}: {Cluster: "west", Node: "weaviate-0"},
	} {
		got, err := locateSubject(all, asked, "east")
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}
