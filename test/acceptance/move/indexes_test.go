package move_test

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/test/harness"
)

// indexed is a collection with one kind of vector index, whose settings are JSON.
func indexed(t *testing.T, name, kind, settings string) *models.Class {
	t.Helper()
	class := harness.Collection(name)
	class.VectorIndexType, class.VectorIndexConfig = kind, parse[map[string]any](t, settings)
	return class
}

// probes are vector searches whose ids, order and distances must not change.
func probes(tenant string, collections ...string) searches {
	extra := searches{}
	for _, collection := range collections {
		for i, query := range seeded(300).Queries(10) {
			extra[fmt.Sprint(collection, "/", tenant, " ", i)] = near(collection, tenant, query)
		}
	}
	return extra
}

func (c *customer) awaitIndexed(collection string, compressed bool) {
	c.t.Helper()
	c.await(collection+" to be indexed", func() error {
		for _, shard := range c.shards(collection) {
			if shard.VectorQueueLength > 0 || shard.VectorIndexingStatus != "READY" || compressed && !shard.Compressed {
				return fmt.Errorf("its shard is %+v", *shard)
			}
		}
		return nil
	})
}

// train turns on a quantizer that learns from the data.
func (c *customer) train(collection, quantizer, settings string) {
	c.t.Helper()
	var class models.Class
	c.must(c.owner().Do(c.ctx, http.MethodGet, "/v1/schema/"+collection, nil, &class))
	config, ok := class.VectorIndexConfig.(map[string]any)
	require.True(c.t, ok)
	config[quantizer] = parse[map[string]any](c.t, settings)
	c.do(http.MethodPut, "/v1/schema/"+collection, class)
	c.awaitIndexed(collection, true)
}

func TestIndexesAndQuantizersArriveAsTheyWere(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, east)
	var names []string
	for _, class := range []*models.Class{
		indexed(t, "Graph", "hnsw", `{}`),
		indexed(t, "GraphPQ", "hnsw", `{"ef": 400}`),
		indexed(t, "GraphSQ", "hnsw", `{"ef": 400}`),
		indexed(t, "GraphBQ", "hnsw", `{"ef": 400, "bq": {"enabled": true}}`),
		indexed(t, "GraphRQ", "hnsw", `{"ef": 400, "rq": {"enabled": true, "rescoreLimit": 0}}`),
		indexed(t, "GraphRQ1", "hnsw", `{"ef": 400, "rq": {"enabled": true, "bits": 1}}`),
		indexed(t, "Flat", "flat", `{}`),
		indexed(t, "FlatBQ", "flat", `{"bq": {"enabled": true, "cache": true, "rescoreLimit": 400}}`),
		indexed(t, "FlatRQ", "flat", `{"rq": {"enabled": true, "rescoreLimit": 400}}`),
	} {
		c.create(class)
		c.fill(class.Class, "", 120)
		names = append(names, class.Class)
	}
	c.train("GraphPQ", "pq", `{"enabled": true, "segments": 4, "centroids": 16, "trainingLimit": 100}`)
	// Without rescoring, the distances come from what the quantizer has learnt,
	// so the objects added after it would show in a second training.
	c.train("GraphSQ", "sq", `{"enabled": true, "trainingLimit": 100, "rescoreLimit": 0}`)
	c.fill("GraphSQ", "", 200)
	// So poor a graph gives answers of its own, which a rebuilt one would not repeat.
	c.create(indexed(t, "Sparse", "hnsw", `{"maxConnections": 4, "efConstruction": 4, "ef": 10}`))
	c.fill("Sparse", "", 1000)
	extra := probes("", append(names, "Sparse")...)
	before := c.portrait(extra)

	c.moveTo(west)
	c.assertLooksLike(before, extra)
	for _, name := range []string{"GraphPQ", "GraphSQ"} {
		assert.True(t, c.shards(name)[0].Compressed, name)
	}

	back := c.hold(east)
	for _, name := range names {
		c.put(c.doc(name, "", 250, "replayed"))
		c.must(c.owner().DeleteObject(c.ctx, name, "", harness.ID(7)))
	}
	c.release(back)
	for _, name := range names {
		c.assertFoundByOwnVector(name, "")
	}
}

func TestDynamicAndHFreshIndexesArriveAsTheyWere(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, eager)
	// Not cosine, whose distances change in the last bit when an upgraded index is loaded again.
	dynamic := indexed(t, "Dynamic", "dynamic", `{"distance": "l2-squared", "threshold": 100, "hnsw": {"maxConnections": 4, "efConstruction": 4, "ef": 10}}`)
	dynamic.MultiTenancyConfig = &models.MultiTenancyConfig{Enabled: true}
	c.create(dynamic, "flat", "upgraded")
	c.fill("Dynamic", "flat", 50)
	c.fill("Dynamic", "upgraded", 500)
	c.create(indexed(t, "Fresh", "hfresh", `{}`))
	c.fill("Fresh", "", 100)
	c.await("the dynamic index to become a graph", func() error {
		if logs, err := c.node.FindPaths(c.name + ":dynamic/upgraded/main.hnsw.commitlog.d/"); len(logs) == 0 {
			return errors.Join(errors.New("it has no commit log"), err)
		}
		return nil
	})
	c.awaitIndexed("Dynamic", false)
	c.awaitIndexed("Fresh", false)
	extra := probes("flat", "Dynamic")
	maps.Copy(extra, probes("upgraded", "Dynamic"))
	maps.Copy(extra, probes("", "Fresh"))
	before := c.portrait(extra)

	// lazy would not index these vectors itself, so what it finds came in files.
	c.moveTo(lazy)

	c.assertLooksLike(before, extra)
	c.assertFoundByOwnVector("Dynamic", "flat")
	c.assertFoundByOwnVector("Fresh", "")
}

func TestVectorsStillQueuedAreIndexedOnTheDestination(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, lazy).withDocs()
	require.Equal(t, int64(200), c.shards("Doc")[0].VectorQueueLength, "the image must be taken with a full queue")
	move := c.hold(eager)
	c.put(c.doc("Doc", "", 200, "replayed"))
	require.Positive(t, c.shards("Doc")[0].VectorQueueLength, "the replayed object must still be queued")
	before := c.portrait(nil)

	c.release(move)

	c.assertLooksLike(before, nil)
	c.awaitIndexed("Doc", false)
	c.assertFoundByOwnVector("Doc", "")
}

// commitLogs lists the logs of a tenant's vector and geo indexes on a node.
func (c *customer) commitLogs(node *harness.Node, collection, tenant string) []string {
	c.t.Helper()
	logs, err := filepath.Glob(filepath.Join(node.DataDir, c.name+":"+strings.ToLower(collection), tenant, "*.hnsw.commitlog.d", "*"))
	c.must(err)
	require.NotEmpty(c.t, logs)
	return logs
}

// setClockAhead names an inactive tenant's commit logs as a node would whose
// clock runs 4 s ahead: the host names them by the Unix second.
func (c *customer) setClockAhead(collection, tenant string) {
	c.t.Helper()
	logs := c.commitLogs(c.node, collection, tenant)
	seconds := make([]int64, len(logs))
	for i, log := range logs {
		digits, _, _ := strings.Cut(filepath.Base(log), ".")
		var err error
		seconds[i], err = strconv.ParseInt(digits, 10, 64)
		c.must(err)
	}
	shift := time.Now().Unix() + 4 - slices.Max(seconds)
	for i, log := range slices.Backward(logs) {
		name := fmt.Sprint(seconds[i]+shift, filepath.Ext(log))
		c.must(os.Rename(log, filepath.Join(filepath.Dir(log), name)))
	}
}

func TestSearchesSurviveAYoungShardAFastClockANewPropertyAndACrash(t *testing.T) {
	c := newCustomer(t, east)
	extra := searches{}
	shards := [][2]string{{"Ahead", "awake"}, {"Ahead", "asleep"}, {"Young", "awake"}}
	write := func(shard [2]string, first, count int, more harness.Properties) {
		var objects []harness.Object
		for n := first; n < first+count; n++ {
			object := c.doc(shard[0], shard[1], n, fmt.Sprint("group", n%3))
			object.Properties["place"] = place(n % 50)
			maps.Copy(object.Properties, more)
			objects = append(objects, object)
		}
		c.must(c.owner().BatchREST(c.ctx, objects))
	}
	create := func(name string, tenants ...string) {
		class := harness.TenantCollection(name)
		class.Properties = append(class.Properties, property("place", "geoCoordinates"))
		c.create(class, tenants...)
		for _, tenant := range tenants {
			write([2]string{name, tenant}, 0, 40, nil)
		}
	}
	ask := func(shard [2]string) {
		name := shard[0] + "/" + shard[1]
		maps.Copy(extra, probes(shard[1], shard[0]))
		extra[name+" keyword"] = keyword(shard[0], shard[1], "group1")
		extra[name+" filter"] = where(shard[0], shard[1], "number", above(20))
		extra[name+" geo"] = where(shard[0], shard[1], "place", nearAmsterdam())
	}

	create("Ahead", "awake", "asleep")
	ask(shards[1])
	asleep, asleepSearches := c.portrait(extra), extra
	c.must(c.owner().SetTenants(c.ctx, "Ahead", inactive, "awake", "asleep"))
	c.setClockAhead("Ahead", "asleep")
	c.setClockAhead("Ahead", "awake")
	c.must(c.owner().SetTenants(c.ctx, "Ahead", active, "awake"))
	// From the start of a second, creation and snapshot have the best chance to share it.
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	create("Young", "awake")

	extra = searches{}
	for _, shard := range [][2]string{shards[0], shards[2]} {
		ask(shard)
		extra[shard[0]+" new filter"] = where(shard[0], shard[1], "colour", equalText("teal"))
		extra[shard[0]+" new keyword"] = keyword(shard[0], shard[1], "teal")
	}
	before := c.movesUnchanged(func() {
		write(shards[0], 40, 10, harness.Properties{"colour": "teal"})
		write(shards[2], 40, 10, harness.Properties{"colour": "teal"})
	}, extra)
	c.must(c.node.Restart(c.ctx))
	c.assertLooksLike(before, extra)

	c.must(c.owner().SetTenants(c.ctx, "Ahead", active, "asleep"))
	for name, request := range asleepSearches {
		assert.Equal(t, asleep["search "+name], c.answer(name, request), name)
	}
	// A log that the destination starts must sort after the ones that it was given.
	for _, shard := range shards {
		c.put(c.doc(shard[0], shard[1], 60, "after the move"))
	}
	c.must(c.node.Restart(c.ctx))
	for _, shard := range shards {
		c.assertFoundByOwnVector(shard[0], shard[1])
	}
}
