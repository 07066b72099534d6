package host

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/entities/vectorindex"
)

// readAsHost returns a class as the host holds it once it has read a definition.
func readAsHost(t *testing.T, definition []byte) models.Class {
	t.Helper()
	var class models.Class
	require.NoError(t, json.Unmarshal(definition, &class))
	var err error
	if class.VectorIndexType != "" {
		class.VectorIndexConfig, err = vectorindex.ParseAndValidateConfig(class.VectorIndexConfig, class.VectorIndexType, false)
		require.NoError(t, err)
	}
	for name, vector := range class.VectorConfig {
		vector.VectorIndexConfig, err = vectorindex.ParseAndValidateConfig(vector.VectorIndexConfig, vector.VectorIndexType, false)
		require.NoError(t, err)
		class.VectorConfig[name] = vector
	}
	return class
}

func TestADefinitionLeavesOutOnlyWhatTheHostPutsBack(t *testing.T) {
	index := func(kind, settings string) string {
		config := `"vectorIndexType":"` + kind + `","vectorIndexConfig":` + settings
		return `{` + config + `,"vectorConfig":{"named":{` + config + `}}}`
	}
	for _, c := range []struct{ given, has, lacks string }{
		{given: index("hnsw", `{}`), has: `"rescoreLimit":20}`, lacks: "centering"},
		{given: index("hnsw", `{"rq":{"enabled":true,"centering":false,"trainingLimit":10000}}`), has: `"rq":{"enabled":true,"bits":8,"rescoreLimit":20}`, lacks: "centering"},
		{given: index("dynamic", `{}`), has: `"rescoreLimit":20}`, lacks: "centering"},
		{given: index("hfresh", `{}`), has: `"rq":{"enabled":true,"bits":1`, lacks: "centering"},
		{given: index("flat", `{}`), has: `"rq"`, lacks: "centering"},
		{given: index("hnsw", `{"rq":{"enabled":true,"bits":4,"centering":true}}`), has: `"centering":true`, lacks: `"centering":false`},
		{given: index("hnsw", `{"rq":{"trainingLimit":0}}`), has: `"trainingLimit":0}`, lacks: `"trainingLimit":10000}`},
		{given: index("dynamic", `{"hnsw":{"rq":{"trainingLimit":7}}}`), has: `"trainingLimit":7}`, lacks: `"trainingLimit":10000}`},
		{given: `{"invertedIndexConfig":{"bm25":{"b":0,"k1":1.2}}}`, has: `"bm25":{"k1":1.2}`, lacks: `"b":`},
		{given: `{"invertedIndexConfig":{"bm25":{"b":0.75,"k1":0}}}`, has: `"bm25":{"b":0.75}`, lacks: `"k1"`},
		// A user's own text and settings stay as they are.
		{
			given: `{"description":"\"bm25\":{\"b\":0,\"k1\":0}","invertedIndexConfig":{"bm25":{}},"moduleConfig":{"bm25":{"b":0,"k1":0},"rq":{"a":1,"centering":false,"trainingLimit":10000}}}`,
			has:   `"moduleConfig":{"bm25":{"b":0,"k1":0},"rq":{"a":1,"centering":false,"trainingLimit":10000}}`, lacks: `"invertedIndexConfig":{"bm25":{"b"`,
		},
	} {
		class := readAsHost(t, []byte(c.given))
		definition, err := definitionOf(class)
		require.NoError(t, err)

		assert.Contains(t, string(definition), c.has, c.given)
		assert.NotContains(t, string(definition), c.lacks, c.given)
		assert.Equal(t, class, readAsHost(t, definition), c.given)
	}
}
