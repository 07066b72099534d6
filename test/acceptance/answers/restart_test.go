package answers_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/test/harness"
)

func TestACopyThatLosesItsFilesWhileHeldIsMadeAgain(t *testing.T) {
	harness.Slow(t)
	var customers []*customer
	folders := map[string]string{"Vector": "main.hnsw.commitlog.d", "Keyword": "lsm/property_text_searchable", "Filter": "lsm/property_number", "Asleep": "lsm/property_text"}
	for _, r := range routes(east, west) {
		c := newCustomer(t, r.from)
		for name := range folders {
			c.create(plain(name, "hnsw"), tenant)
			c.write(docs(name, tenant, 20)...)
		}
		c.setTenant("Asleep", inactive)
		move := c.hold(r.to)
		for name, folder := range folders {
			c.empty(r.to, name, folder)
		}

		move = c.release(move)

		assert.EqualValues(t, len(folders), move.Receipt.Mismatches, r.name)
		c.setTenant("Asleep", active)
		customers = append(customers, c)
	}
	restart(t, customers...)
	for _, c := range customers {
		for name := range folders {
			c.assertAnswers(name, 20)
		}
	}
}

// reindex changes a property's index, and waits for the host to finish.
func (c *customer) reindex(method, path string) {
	c.t.Helper()
	c.await("the host to take "+path, func() error {
		return c.owner().Do(c.ctx, method, "/v1/schema/Doc/properties/"+path, struct{}{}, nil)
	})
	c.await("the host to finish "+path, func() error {
		var tasks map[string][]struct{ ID, Status string }
		if err := c.home.Root().Do(c.ctx, http.MethodGet, "/v1/tasks", nil, &tasks); err != nil {
			return err
		}
		for _, task := range tasks["reindex"] {
			if task.Status != "FINISHED" {
				return fmt.Errorf("task %s is %s", task.ID, task.Status)
			}
		}
		return nil
	})
	c.must(c.home.Cluster.Settle(c.ctx))
}

// One round lasts as long as the large collection crawls, so no round sees the
// schema without the index.
func TestAnIndexThatIsDroppedAndBuiltAgainDuringAMoveArrivesWhole(t *testing.T) {
	harness.Slow(t)
	var customers []*customer
	for _, r := range routes(east, west) {
		c := newCustomer(t, r.from)
		c.create(plain("Doc", "hnsw"), tenant)
		c.write(docs("Doc", tenant, 20)...)
		c.create(`{"class": "Large", "vectorizer": "none", "properties": [{"name": "content", "dataType": ["blob"]}]}`)
		c.write(harness.Object{Collection: "Large", ID: harness.ID(0), Properties: harness.Properties{"content": make([]byte, 12<<20)}})
		move := c.start(r.to, harness.MoveRequest{MaxBytesPerSecond: 64 << 10})
		c.until(move, "have the small collection", func(m harness.Migration) bool { return m.Progress.ShardsDone == 1 })

		c.reindex(http.MethodDelete, "number/index/filterable")
		c.reindex(http.MethodPut, "number/index/filterable")
		c.assertAnswers("Doc", 20)
		c.must(c.home.Root().Limit(c.ctx, move.Name, 0))
		c.follow(move)

		c.assertAnswers("Doc", 20)
		customers = append(customers, c)
	}
	restart(t, customers...)
	for _, c := range customers {
		c.assertAnswers("Doc", 20)
	}
}

// A rebuild runs on the owner alone, and leaves the schema as it was.
func TestAShardWhoseIndexIsRebuiltIsCopiedAgain(t *testing.T) {
	for _, r := range routes(east, west) {
		c := newCustomer(t, r.from)
		c.create(plain("Doc", "hnsw"), tenant)
		c.write(docs("Doc", tenant, 20)...)
		move := c.hold(r.to)
		sent := move.FileBytesSent()

		c.reindex(http.MethodPost, "text/index/filterable/rebuild")
		move = c.release(move)

		assert.Greater(t, move.FileBytesSent(), sent, r.name)
		c.assertAnswers("Doc", 20)
	}
}

// compact has the host compact the commit logs of a tenant, and load the result.
// It does that to every log but the newest, and starts one at a load in a new second.
func (c *customer) compact(collection string) {
	c.t.Helper()
	raw := func() (files []string) {
		for _, pattern := range []string{"*/*.hnsw.commitlog.d/*", "*.hnsw.commitlog.d/*"} {
			for _, file := range c.files(c.home, collection, pattern+"[0-9]") {
				if info, err := os.Stat(file); err == nil && info.Size() > 0 {
					files = append(files, file)
				}
			}
		}
		return files
	}
	began := time.Now().Unix()
	c.await("the next second", func() error {
		if time.Now().Unix() <= began {
			return errors.New("not yet")
		}
		return nil
	})
	c.reload(collection)
	c.await("the logs of "+collection+" to be compacted", func() error {
		if files := raw(); len(files) > 0 {
			return fmt.Errorf("there are %v", files)
		}
		return nil
	})
	c.reload(collection)
}

func (c *customer) reload(collection string) {
	c.t.Helper()
	c.setTenant(collection, inactive)
	c.setTenant(collection, active)
	c.hits(keyword(collection, "common"))
}

func (c *customer) withSmallHFresh() {
	c.t.Helper()
	c.create(plain("Doc", "hfresh"), tenant)
	c.write(docs("Doc", tenant, 20)...)
	c.awaitIndexed("Doc")
}

// The host drops a graph's only node when it compacts the graph's log, and a
// small HFresh index has one centroid.
func TestASmallHFreshIndexOutlivesMovesAndCompaction(t *testing.T) {
	onBothRoutes(t, queued, patient, func(_ *testing.T, c *customer, to *harness.Node) {
		c.withSmallHFresh()
		home := c.home

		c.moveTo(to)
		c.compact("Doc")
		c.assertAnswers("Doc", 20)

		c.moveTo(home)
		c.compact("Doc")
		c.assertAnswers("Doc", 20)
	})
}

func TestAGraphOfOneObjectOutlivesAMoveAndCompaction(t *testing.T) {
	onBothRoutes(t, east, west, func(_ *testing.T, c *customer, to *harness.Node) {
		c.create(plain("Doc", "hnsw"), tenant)
		c.write(docs("Doc", tenant, 1)...)

		c.moveTo(to)
		c.compact("Doc")

		c.assertAnswers("Doc", 1)
		c.write(docs("Doc", tenant, 100)[1:]...)
		c.assertAnswers("Doc", 100)
	})
}

func TestACancelledMoveLeavesAnHFreshIndexAsItWas(t *testing.T) {
	onBothRoutes(t, queued, patient, func(t *testing.T, c *customer, to *harness.Node) {
		c.withSmallHFresh()
		logs := func() []string {
			return append(c.files(c.home, "Doc", "*.hnsw.commitlog.d/*"), c.files(c.home, "Doc", "*/*.hnsw.commitlog.d/*")...)
		}
		before := logs()
		require.NotEmpty(t, before)

		c.cancel(c.hold(to))

		assert.Equal(t, before, logs(), "a new commit log would have the last one compacted")
		c.assertAnswers("Doc", 20)
		c.moveTo(to)
		c.assertAnswers("Doc", 20)
	})
}

// It runs alone: another test's tenant of this name could stop the tasks that the
// host has left for the tenant's next load.
func TestAnInactiveHFreshTenantArrivesAsItsFiles(t *testing.T) {
	for _, r := range routes(queued, patient) {
		c, to := newCustomer(t, r.from), r.to
		c.withSmallHFresh()
		c.setTenant("Doc", inactive)
		logs := func() map[string][]byte {
			content := map[string][]byte{}
			for _, file := range append(c.files(c.home, "Doc", "*.hnsw.commitlog.d/*"), c.files(c.home, "Doc", "*/*.hnsw.commitlog.d/*")...) {
				var err error
				content[file[len(c.home.DataDir):]], err = os.ReadFile(file)
				c.must(err)
			}
			return content
		}
		before := logs()
		require.NotEmpty(t, before)

		move := c.moveTo(to)

		assert.Zero(t, move.Receipt.Questions)
		assert.Equal(t, before, logs())
		c.setTenant("Doc", active)
		c.awaitIndexed("Doc")
		c.assertAnswers("Doc", 20)
	}
}

func TestSmallHFreshIndexesAndSuspendedNamespacesMoveAroundARestart(t *testing.T) {
	harness.Slow(t)
	var fresh, suspended []*customer
	state := func(c *customer, verb string) {
		c.must(c.home.Root().Do(c.ctx, http.MethodPost, "/v1/namespaces/"+c.name+"/"+verb, nil, nil))
		c.must(c.home.Cluster.Settle(c.ctx))
	}
	both := routes(queued, patient)
	for _, r := range both {
		moved, waiting := newCustomer(t, r.from), newCustomer(t, r.to)
		// The host runs the tasks of only one HFresh index for each name of a tenant.
		moved.create(plain("Twin", "hfresh"), tenant)
		moved.withSmallHFresh()
		moved.write(docs("Twin", tenant, 20)...)
		moved.awaitIndexed("Twin")
		moved.moveTo(r.to)
		waiting.create(plain("Doc", "hnsw"), tenant)
		waiting.write(docs("Doc", tenant, 20)...)
		state(waiting, "suspend")
		fresh, suspended = append(fresh, moved), append(suspended, waiting)
	}

	restart(t, fresh...)

	for n, r := range both {
		fresh[n].assertAnswers("Doc", 20)
		fresh[n].assertAnswers("Twin", 20)
		c := suspended[n]
		assert.Positive(t, c.moveTo(r.from).Receipt.Questions, r.name)
		state(c, "resume")
		c.await("the namespace to serve", func() error {
			_, err := c.owner().Count(c.ctx, "Doc", tenant)
			return err
		})
		c.assertAnswers("Doc", 20)
	}
}
