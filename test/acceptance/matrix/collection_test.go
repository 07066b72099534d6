package matrix_test

import (
	"encoding/json"
	"math"
	"strings"

	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
)

const (
	collection = "Doc"
	width      = 32
	// A shard starts with firstObjects, and the writes keep to mostObjects ids.
	firstObjects, mostObjects = 50, 70
	// reachedLimit and distantLimit are for training a quantizer and upgrading an index.
	reachedLimit, distantLimit = 40, 100_000
	// everything is more than a shard holds. As a graph's ef it makes searches
	// exact, so that two graphs of the same vectors must answer alike.
	everything = 500
)

type quantizerConfig struct {
	Enabled       bool `json:"enabled"`
	Bits          int  `json:"bits,omitempty"`
	Centering     bool `json:"centering,omitempty"`
	Segments      int  `json:"segments,omitempty"`
	Centroids     int  `json:"centroids,omitempty"`
	TrainingLimit int  `json:"trainingLimit,omitempty"`
	RescoreLimit  int  `json:"rescoreLimit,omitempty"`
}

type muveraConfig struct {
	Enabled     bool `json:"enabled"`
	KSim        int  `json:"ksim"`
	Projections int  `json:"dprojections"`
	Repetitions int  `json:"repetitions"`
}

type multiConfig struct {
	Enabled bool          `json:"enabled"`
	Muvera  *muveraConfig `json:"muvera,omitempty"`
}

type indexConfig struct {
	Distance  string           `json:"distance,omitempty"`
	EF        int              `json:"ef,omitempty"`
	PQ        *quantizerConfig `json:"pq,omitempty"`
	BQ        *quantizerConfig `json:"bq,omitempty"`
	SQ        *quantizerConfig `json:"sq,omitempty"`
	RQ        *quantizerConfig `json:"rq,omitempty"`
	Multi     *multiConfig     `json:"multivector,omitempty"`
	Threshold int              `json:"threshold,omitempty"`
	Graph     *indexConfig     `json:"hnsw,omitempty"`
	Flat      *indexConfig     `json:"flat,omitempty"`
}

// quantized rescores only a few candidates, so that a search for an object's own
// vector fails if the stored codes are wrong.
func (c testCase) quantized() indexConfig {
	config := indexConfig{Distance: "l2-squared"}
	q := &quantizerConfig{Enabled: true, RescoreLimit: 15}
	if c.encoding != single {
		config.Distance, q.RescoreLimit = "cosine", everything
	}
	if c.index == hfresh {
		q.RescoreLimit = everything // It also limits the hits.
	}
	method, trained := c.training()
	if trained {
		q.TrainingLimit = reachedLimit
	} else if method != "" {
		q.TrainingLimit = distantLimit
	}
	switch {
	case c.quantizer == bq:
		config.BQ = q
	case c.quantizer == rq1:
		config.RQ, q.Bits = q, 1
	case c.quantizer == rq8:
		config.RQ, q.Bits = q, 8
	case method == "rq4":
		config.RQ, q.Bits, q.Centering = q, 4, true
	case method == "sq":
		config.SQ = q
	case method == "pq":
		// Coarser codes give a graph so thin that a load, which drops the nodes of
		// deleted multi-vectors, cuts some objects off at random.
		config.PQ, q.Segments, q.Centroids = q, width, 16
	}
	return config
}

func (c testCase) indexConfig() indexConfig {
	config := c.quantized()
	if c.encoding != single {
		config.Multi = &multiConfig{Enabled: true}
	}
	if c.encoding == muvera {
		config.Multi.Muvera = &muveraConfig{Enabled: true, KSim: 2, Projections: 8, Repetitions: 4}
	}
	if c.index == flat || c.index == hfresh {
		return config
	}
	graph := config
	graph.EF = everything
	if c.index == hnsw {
		return graph
	}
	dynamic := indexConfig{Distance: config.Distance, Threshold: distantLimit, Graph: &graph}
	if method, _ := c.training(); method == "" {
		dynamic.Flat = &config
	}
	if c.index == dynamicUpgraded {
		dynamic.Threshold = reachedLimit
	}
	return dynamic
}

// targets names the vectors. The legacy one is "".
func (c testCase) targets() []string {
	return map[string][]string{legacy: {""}, oneNamed: {"first"}, severalNamed: {"first", "second"}}[c.vectors]
}

func (c testCase) class() *models.Class {
	yes := true
	class := &models.Class{
		Class:              collection,
		MultiTenancyConfig: &models.MultiTenancyConfig{Enabled: c.tenancy != noTenants},
		Properties: []*models.Property{
			{Name: "text", DataType: []string{"text"}, Tokenization: c.tokenizer},
			{Name: "number", DataType: []string{"int"}, IndexRangeFilters: &yes},
			{Name: "place", DataType: []string{"geoCoordinates"}},
			{Name: "detail", DataType: []string{"object"}, NestedProperties: []*models.NestedProperty{{Name: "size", DataType: []string{"int"}}}},
		},
	}
	kind, _, _ := strings.Cut(c.index, "-")
	if c.vectors == legacy {
		class.Vectorizer, class.VectorIndexType, class.VectorIndexConfig = none, kind, c.indexConfig()
		return class
	}
	class.VectorConfig = map[string]models.VectorConfig{}
	for _, target := range c.targets() {
		class.VectorConfig[target] = models.VectorConfig{Vectorizer: map[string]struct{}{none: {}}, VectorIndexType: kind, VectorIndexConfig: c.indexConfig()}
	}
	return class
}

// phrase is a text, and a query that finds it and none of its fellows.
type phrase struct{ text, query string }

func (c testCase) phrases() []phrase {
	switch c.tokenizer {
	case "field":
		return []phrase{{"Wide river", "Wide river"}, {"Grey stone", "Grey stone"}, {"High cloud", "High cloud"}}
	case "gse", "kagome_ja":
		return []phrase{{"東京の天気", "天気"}, {"大阪の料理", "料理"}, {"奈良の寺院", "寺院"}}
	case "gse_ch":
		return []phrase{{"北京的天气", "天气"}, {"上海的美食", "美食"}, {"西安的历史", "历史"}}
	case "kagome_kr":
		return []phrase{{"서울의 날씨", "날씨"}, {"부산의 음식", "음식"}, {"제주의 바다", "바다"}}
	}
	return []phrase{{"Wide river", "river"}, {"Grey stone", "stone"}, {"High cloud", "cloud"}}
}

// content is all that an object holds, as the numbers from which it is made.
type content struct {
	// number gives the text too.
	number int
	// seed gives the vectors, the place and the detail.
	seed int
}

// steps is how far north the object lies, in steps of about 2 km.
func (o content) steps() int { return o.seed % 41 }
func (o content) size() int  { return o.seed % 4 }

// vector has one row, or several for a multi-vector. Each has length 1, because
// the host's cosine distance of other multi-vectors changes when it loads a shard.
func (c testCase) vector(o content, target string) workload.Dataset {
	rows := 1
	if c.encoding != single {
		rows = 2 + o.seed%2
	}
	vector := workload.Seeded(uint64(o.seed*10+len(target)), rows, width)
	for _, row := range vector {
		var squares float64
		for _, x := range row {
			squares += float64(x * x)
		}
		for i := range row {
			row[i] /= float32(math.Sqrt(squares))
		}
	}
	return vector
}

func (c testCase) patch(tenant string, id int, o content) harness.Object {
	return harness.Object{Collection: collection, Tenant: tenant, ID: harness.ID(id), Properties: harness.Properties{
		"number": o.number, "text": c.phrases()[o.number%3].text,
	}}
}

func (c testCase) object(tenant string, id int, o content) harness.Object {
	object := c.patch(tenant, id, o)
	object.Properties["place"] = map[string]float64{"latitude": 52 + 0.02*float64(o.steps()), "longitude": 5}
	object.Properties["detail"] = map[string]int{"size": o.size()}
	if c.vectors == legacy {
		object.Vector = c.vector(o, "")[0]
		return object
	}
	object.Vectors = map[string]json.RawMessage{}
	for _, target := range c.targets() {
		// Numbers always encode.
		if rows := c.vector(o, target); c.encoding == single {
			object.Vectors[target], _ = json.Marshal(rows[0])
		} else {
			object.Vectors[target], _ = json.Marshal(rows)
		}
	}
	return object
}
