package host

import (
	"encoding/json"
	"fmt"

	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/entities/vectorindex/dynamic"
	"github.com/weaviate/weaviate/entities/vectorindex/flat"
	"github.com/weaviate/weaviate/entities/vectorindex/hfresh"
	"github.com/weaviate/weaviate/entities/vectorindex/hnsw"
	"github.com/zeebo/xxh3"

	"github.com/droverdb/drover/entities/catalog"
)

// layoutOf fingerprints the settings that shape each index's files. It clears
// those that are known to shape none, so a setting that is new to it counts.
func layoutOf(class *models.Class) (catalog.Layout, error) {
	settings := map[string]models.Class{"vector": vectorLayout(models.VectorConfig{VectorIndexType: class.VectorIndexType, VectorIndexConfig: class.VectorIndexConfig})}
	for name, vector := range class.VectorConfig {
		settings["vector/"+name] = vectorLayout(vector)
	}
	for _, property := range class.Properties {
		shaping := *property
		shaping.Description, shaping.ModuleConfig, shaping.NestedProperties = "", nil, nil
		settings["property/"+property.Name] = models.Class{Properties: []*models.Property{&shaping}}
	}
	if class.InvertedIndexConfig != nil {
		shaping := *class.InvertedIndexConfig
		shaping.Bm25, shaping.Stopwords, shaping.StopwordPresets, shaping.CleanupIntervalSeconds = nil, nil, nil, 0
		settings["inverted"] = models.Class{InvertedIndexConfig: &shaping}
	}
	layout := make(catalog.Layout, len(settings))
	for index, part := range settings {
		encoded, err := json.Marshal(part)
		if err != nil {
			return nil, err
		}
		layout[index] = fmt.Sprintf("%016x", xxh3.Hash(encoded))
	}
	return layout, nil
}

// vectorLayout clears what steers searches and caches, the settings of a
// quantizer that is off, and those that only say when to train or upgrade.
func vectorLayout(vector models.VectorConfig) models.Class {
	shaping := models.Class{VectorIndexType: vector.VectorIndexType, VectorIndexConfig: vector.VectorIndexConfig}
	switch config := vector.VectorIndexConfig.(type) {
	case hnsw.UserConfig:
		shaping.VectorIndexConfig = hnswLayout(config)
	case flat.UserConfig:
		shaping.VectorIndexConfig = flatLayout(config)
	case dynamic.UserConfig:
		config.Threshold, config.HnswUC, config.FlatUC = 0, hnswLayout(config.HnswUC), flatLayout(config.FlatUC)
		shaping.VectorIndexConfig = config
	case hfresh.UserConfig:
		config.SearchProbe, config.RQ = 0, rqLayout(config.RQ)
		shaping.VectorIndexConfig = config
	}
	return shaping
}

func hnswLayout(c hnsw.UserConfig) hnsw.UserConfig {
	c.EF, c.DynamicEFMin, c.DynamicEFMax, c.DynamicEFFactor, c.FlatSearchCutoff, c.FilterStrategy = 0, 0, 0, 0, 0, ""
	c.VectorCacheMaxObjects, c.CleanupIntervalSeconds, c.SkipDefaultQuantization, c.TrackDefaultQuantization = 0, 0, false, false
	c.PQ.TrainingLimit, c.SQ.TrainingLimit, c.SQ.RescoreLimit, c.RQ, c.Multivector.Aggregation = 0, 0, 0, rqLayout(c.RQ), ""
	if !c.PQ.Enabled {
		c.PQ = hnsw.PQConfig{}
	}
	if !c.Multivector.MuveraConfig.Enabled {
		c.Multivector.MuveraConfig = hnsw.MuveraConfig{}
	}
	return c
}

func rqLayout(c hnsw.RQConfig) hnsw.RQConfig {
	if !c.Enabled {
		return hnsw.RQConfig{}
	}
	c.RescoreLimit, c.TrainingLimit = 0, 0
	return c
}

func flatLayout(c flat.UserConfig) flat.UserConfig {
	c.VectorCacheMaxObjects, c.SkipDefaultQuantization, c.TrackDefaultQuantization = 0, false, false
	for _, quantizer := range []*flat.CompressionUserConfig{&c.PQ, &c.BQ, &c.SQ} {
		quantizer.RescoreLimit, quantizer.Cache = 0, false
	}
	c.RQ.RescoreLimit, c.RQ.Cache = 0, false
	if !c.RQ.Enabled {
		c.RQ = flat.RQUserConfig{}
	}
	return c
}
