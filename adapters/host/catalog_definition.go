package host

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/entities/vectorindex"
	"github.com/weaviate/weaviate/entities/vectorindex/dynamic"
	"github.com/weaviate/weaviate/entities/vectorindex/hfresh"
	"github.com/weaviate/weaviate/entities/vectorindex/hnsw"
	"github.com/weaviate/weaviate/usecases/schema"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/fault"
)

// definitionOf writes a class so that equal bytes mean equal collections on every
// Weaviate that a namespace may move between.
//
// It writes what the oldest of them writes: a setting that came later is left out
// while it has the value that this host gives a class without it. Any other value
// stays, and is a difference. The bytes matter, because a node on that oldest
// Weaviate compares digests of them.
func definitionOf(class models.Class) (_ json.RawMessage, err error) {
	if class.VectorIndexConfig != nil {
		if class.VectorIndexConfig, err = indexDefinition(models.VectorConfig{VectorIndexConfig: class.VectorIndexConfig}); err != nil {
			return nil, err
		}
	}
	class.VectorConfig = maps.Clone(class.VectorConfig)
	for name, vector := range class.VectorConfig {
		if vector.VectorIndexConfig == nil {
			continue
		}
		if vector.VectorIndexConfig, err = indexDefinition(vector); err != nil {
			return nil, err
		}
		class.VectorConfig[name] = vector
	}
	definition, err := json.Marshal(class)
	if err != nil || class.InvertedIndexConfig == nil || class.InvertedIndexConfig.Bm25 == nil {
		return definition, err
	}
	return withoutZeroBM25(definition, *class.InvertedIndexConfig.Bm25)
}

// indexDefinition leaves out rq.centering and rq.trainingLimit, which Weaviate 1.39.0 lacks.
func indexDefinition(vector models.VectorConfig) (json.RawMessage, error) {
	encoded, err := json.Marshal(vector.VectorIndexConfig)
	var defaults hnsw.RQConfig
	switch vector.VectorIndexConfig.(type) {
	case hnsw.UserConfig, dynamic.UserConfig:
		defaults = hnsw.NewDefaultUserConfig().RQ
	case hfresh.UserConfig:
		defaults = hfresh.NewDefaultUserConfig().RQ
	default:
		return encoded, err
	}
	added := fmt.Appendf(nil, `,"centering":%t,"trainingLimit":%d}`, defaults.Centering, defaults.TrainingLimit)
	return bytes.Replace(encoded, added, []byte("}"), 1), err
}

// withoutZeroBM25 leaves out a parameter that is 0, as Weaviate 1.39.0 does. Only
// text comes before the class's own "bm25", so that is the first.
func withoutZeroBM25(definition json.RawMessage, bm25 models.BM25Config) (json.RawMessage, error) {
	full, err := json.Marshal(bm25)
	if err != nil {
		return nil, err
	}
	short, err := json.Marshal(struct {
		B  float32 `json:"b,omitempty"`
		K1 float32 `json:"k1,omitempty"`
	}{bm25.B, bm25.K1})
	const key = `"bm25":`
	return bytes.Replace(definition, []byte(key+string(full)), []byte(key+string(short)), 1), err
}

// keepsFiles reports whether the files of a collection here are right for the
// wanted definition. An origin on another release takes other fingerprints, so
// if its own do not say so, they are taken again from the definition.
func (c Catalogs) keepsFiles(have, want catalog.Collection) bool {
	if want.Layout.Extends(have.Layout) {
		return true
	}
	st := c.host.state
	settings := &st.ServerConfig.Config
	parser := schema.NewParser(st.Cluster, vectorindex.ParseAndValidateConfig, c.host.migrator, st.Modules, settings.DefaultQuantization, settings.DefaultShardingCount)
	var class models.Class
	if json.Unmarshal(want.Definition, &class) != nil || fault.Contain(func() error { return parser.ParseClass(&class) }) != nil {
		return false
	}
	layout, err := layoutOf(&class)
	return err == nil && layout.Extends(have.Layout)
}
