package host

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/entities/vectorindex/dynamic"
	"github.com/weaviate/weaviate/entities/vectorindex/flat"
	"github.com/weaviate/weaviate/entities/vectorindex/hfresh"
	"github.com/weaviate/weaviate/entities/vectorindex/hnsw"
)

// eachSetting visits every field of an index's config, by its dotted JSON name.
func eachSetting(value reflect.Value, path string, visit func(string, reflect.Value)) {
	if value.Kind() != reflect.Struct {
		visit(strings.TrimPrefix(path, "."), value)
		return
	}
	for i := range value.NumField() {
		name, _, _ := strings.Cut(value.Type().Field(i).Tag.Get("json"), ",")
		eachSetting(value.Field(i), path+"."+name, visit)
	}
}

func alter(setting reflect.Value) {
	switch {
	case setting.CanInt():
		setting.SetInt(setting.Int() + 1)
	case setting.CanUint():
		setting.SetUint(setting.Uint() + 1)
	case setting.Kind() == reflect.Bool:
		setting.SetBool(!setting.Bool())
	default:
		setting.SetString(setting.String() + "x")
	}
}

// shapingSettings returns those whose change alters the layout, of a legacy and
// of a named vector alike, with every switch on or with every one off.
func shapingSettings[C any](t *testing.T, on bool) (shaping []string) {
	var config C
	root := reflect.ValueOf(&config).Elem()
	eachSetting(root, "", func(_ string, setting reflect.Value) {
		if setting.Kind() == reflect.Bool {
			setting.SetBool(on)
		}
	})
	layout := func() string {
		l, err := layoutOf(&models.Class{VectorIndexConfig: config, VectorConfig: map[string]models.VectorConfig{"named": {VectorIndexConfig: config}}})
		require.NoError(t, err)
		require.Equal(t, l["vector"], l["vector/named"])
		return l["vector"]
	}
	original, before := config, layout()
	eachSetting(root, "", func(name string, setting reflect.Value) {
		if alter(setting); layout() != before {
			shaping = append(shaping, name)
		}
		config = original
	})
	return shaping
}

func TestOnlySettingsThatShapeFilesChangeTheLayout(t *testing.T) {
	graphOff := strings.Fields("skip maxConnections efConstruction distance pq.enabled bq.enabled sq.enabled rq.enabled multivector.enabled multivector.muvera.enabled")
	graphOn := slices.Concat(graphOff, strings.Fields(`pq.bitCompression pq.segments pq.centroids pq.encoder.type pq.encoder.distribution
		rq.bits rq.centering multivector.muvera.ksim multivector.muvera.dprojections multivector.muvera.repetitions`))
	flatOff := strings.Fields("distance pq.enabled bq.enabled sq.enabled rq.enabled")
	flatOn := slices.Concat(flatOff, []string{"rq.bits"})
	both := func(graph, list []string) []string {
		return strings.Fields("distance hnsw." + strings.Join(graph, " hnsw.") + " flat." + strings.Join(list, " flat."))
	}

	assert.ElementsMatch(t, graphOff, shapingSettings[hnsw.UserConfig](t, false))
	assert.ElementsMatch(t, graphOn, shapingSettings[hnsw.UserConfig](t, true))
	assert.ElementsMatch(t, flatOff, shapingSettings[flat.UserConfig](t, false))
	assert.ElementsMatch(t, flatOn, shapingSettings[flat.UserConfig](t, true))
	assert.ElementsMatch(t, both(graphOff, flatOff), shapingSettings[dynamic.UserConfig](t, false))
	assert.ElementsMatch(t, both(graphOn, flatOn), shapingSettings[dynamic.UserConfig](t, true))
	assert.ElementsMatch(t, strings.Fields("maxPostingSizeKB replicas distance rq.enabled rq.bits rq.centering"), shapingSettings[hfresh.UserConfig](t, true))
}
