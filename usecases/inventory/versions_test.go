package inventory

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/droverdb/drover/entities/survey"
)

func TestDoctorSaysWhatIsLeftToUpgrade(t *testing.T) {
	released := survey.Stock{Version: "a", HostVersion: "1.39.9"}
	current := survey.Stock{Version: "b", HostVersion: "1.39.10", Features: []string{"drain_return", "of_a_later_version"}}
	olderHost := survey.Stock{Version: "b", HostVersion: "1.39.9", Features: current.Features}
	messages := func(clusters ...survey.Cluster) (all []string) {
		for _, problem := range checkVersions(clusters).Problems {
			all = append(all, problem.Message)
		}
		return all
	}
	east := survey.Cluster{Name: "east", Nodes: []survey.Node{{Name: "e0", Stock: current}, {Name: "e1", Error: "silent"}}}
	west := survey.Cluster{Name: "west", Nodes: []survey.Node{{Name: "w0", Stock: released}, {Name: "w1", Stock: current}, {Name: "w2", Stock: released}}}
	north := survey.Cluster{Name: "north", Nodes: []survey.Node{{Name: "n0", Stock: olderHost}}}

	assert.Empty(t, messages(east))
	assert.Equal(t, []string{
		"nodes differ: Drover a with Weaviate 1.39.9 on west/w0, west/w2; Drover b with Weaviate 1.39.10 on east/e0, west/w1; Drover b with Weaviate 1.39.9 on north/n0",
		"left to upgrade in west: west/w0, west/w2. Waiting for that: moving namespaces back after a drain; of_a_later_version",
		"left to upgrade in north: north/n0",
	}, messages(east, west, north))
}
