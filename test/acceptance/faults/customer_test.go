package faults_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/history"
	"github.com/droverdb/drover/test/workload"
)

const (
	collection = "Doc"
	// hotKeys are written, deleted and read again and again. Every other key is
	// written once, so that no later write can hide its loss.
	hotKeys     = 8
	initialKeys = 100
	clients     = 3
	thinkTime   = 100 * time.Millisecond
	// requestLimit outlasts a cutover, and is short enough that a client goes on
	// to other doors while a node is paused.
	requestLimit = 4 * time.Second
	// maxUnsureDeletes keeps the check quick: deletes cannot be told apart.
	maxUnsureDeletes = 3
)

var namespaces atomic.Int64

// customer is a namespace, and the clients that use it through every door.
type customer struct {
	name, key string
	// home is where the last move left it.
	home    *harness.Node
	moves   int
	history history.History

	serial, acknowledged, unsure atomic.Int64
	hot                          [hotKeys]hotKey
}

// hotKey keeps reads from overlapping a write. The host shows a write before it
// has logged it, so with no move at all a kill -9 can take back what was read.
type hotKey struct {
	sync.RWMutex
	unsureDeletes int
}

func newNamespace(t *testing.T, home *harness.Node) (name, key string) {
	name = fmt.Sprintf("customer%03d", namespaces.Add(1))
	key, err := home.Cluster.CreateNamespace(t.Context(), name, home.Name)
	require.NoError(t, err)
	return name, key
}

func newCustomer(t *testing.T, home *harness.Node) *customer {
	c := &customer{home: home}
	c.name, c.key = newNamespace(t, home)
	require.NoError(t, home.Client(c.key).CreateCollection(t.Context(), harness.Collection(collection)))
	require.NoError(t, home.Cluster.Settle(t.Context()))

	var objects []harness.Object
	began := time.Now()
	for key := range initialKeys {
		objects = append(objects, object(key, key+1))
	}
	require.NoError(t, workload.Import(t.Context(), home.Client(c.key), objects))
	for key := range initialKeys {
		c.history.Add(history.Op{Key: key, Write: true, Value: key + 1, Asked: began, Ended: time.Now(), Door: home.Name})
	}
	c.serial.Store(initialKeys)
	return c
}

func object(key, value int) harness.Object {
	return harness.Object{
		Collection: collection, ID: harness.ID(key), Properties: harness.Properties{"number": value},
		Vector: workload.Seeded(uint64(value), 1, 8)[0],
	}
}

// valueOf gives -1, which nobody writes, for an object that is damaged.
func valueOf(got harness.Object) int {
	number, _ := got.Properties["number"].(json.Number)
	value, err := strconv.Atoi(number.String())
	if err != nil || fmt.Sprint(got.Vector) != fmt.Sprint(object(0, value).Vector) {
		return -1
	}
	return value
}

type door struct {
	name string
	*harness.Client
}

// doors are the proxy and every node, whichever cluster owns the namespace.
func (c *customer) doors() []door {
	doors := []door{{fleet.Proxies[0].Name, fleet.Proxies[0].Client(c.key)}}
	for _, node := range allNodes() {
		doors = append(doors, door{node.Name, node.Client(c.key)})
	}
	return doors
}

// work runs the clients until the function that it returns is called.
func (c *customer) work(t *testing.T, seed uint64) (stop func()) {
	running, cancel := context.WithCancel(t.Context())
	var working sync.WaitGroup
	for client := range uint64(clients) {
		random := rand.New(rand.NewPCG(seed, client))
		doors := c.doors()
		if client == 0 {
			doors = doors[:1]
		}
		working.Go(func() {
			for running.Err() == nil {
				c.step(t.Context(), random, doors[random.IntN(len(doors))])
				time.Sleep(time.Duration(random.Int64N(int64(2 * thinkTime))))
			}
		})
	}
	stop = func() { cancel(); working.Wait() }
	t.Cleanup(stop)
	return stop
}

func (c *customer) step(ctx context.Context, random *rand.Rand, via door) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	key, roll, overGRPC := random.IntN(hotKeys), random.IntN(10), random.IntN(2) == 0
	hot := &c.hot[key]
	switch {
	case roll < 4 && hot.TryRLock():
		defer hot.RUnlock()
		c.read(ctx, via, key)
	case roll < 7 && hot.TryLock():
		defer hot.Unlock()
		if roll < 6 || hot.unsureDeletes == maxUnsureDeletes {
			_ = c.put(ctx, via, key, overGRPC) // The history has the outcome.
		} else if c.remove(ctx, via, key) != nil {
			hot.unsureDeletes++
		}
	default:
		_ = c.put(ctx, via, int(c.serial.Add(1)), overGRPC)
	}
}

func (c *customer) read(ctx context.Context, via door, key int) {
	op := history.Op{Key: key, Asked: time.Now(), Door: via.name}
	got, err := via.Object(ctx, collection, "", harness.ID(key))
	if op.Ended = time.Now(); err == nil {
		op.Value = valueOf(got)
	}
	if err == nil || harness.StatusOf(err) == http.StatusNotFound {
		c.history.Add(op)
	}
}

func (c *customer) put(ctx context.Context, via door, key int, overGRPC bool) error {
	op := history.Op{Key: key, Write: true, Value: int(c.serial.Add(1)), Asked: time.Now(), Door: via.name}
	write := via.BatchREST
	if overGRPC {
		write, op.Door = via.Batch, via.name+" over gRPC"
	}
	return c.recordWrite(op, write(ctx, []harness.Object{object(key, op.Value)}))
}

func (c *customer) remove(ctx context.Context, via door, key int) error {
	op := history.Op{Key: key, Write: true, Value: history.Absent, Asked: time.Now(), Door: via.name}
	err := via.DeleteObject(ctx, collection, "", harness.ID(key))
	if harness.StatusOf(err) == http.StatusNotFound {
		op.Write, op.Ended = false, time.Now()
		c.history.Add(op)
		return nil
	}
	return c.recordWrite(op, err)
}

func (c *customer) recordWrite(op history.Op, err error) error {
	op.Ended, op.Unsure = time.Now(), err != nil
	op.Unlogged = err != nil && strings.Contains(err.Error(), syscall.ENOSPC.Error())
	c.history.Add(op)
	if err != nil {
		c.unsure.Add(1)
	} else {
		c.acknowledged.Add(1)
	}
	return err
}

// write makes one new object through a node.
func (c *customer) write(ctx context.Context, via *harness.Node) error {
	return c.put(ctx, door{via.Name, via.Client(c.key)}, int(c.serial.Add(1)), false)
}

// awaitWrites waits until the clients have had more writes acknowledged.
func (c *customer) awaitWrites(t *testing.T, more int64) {
	t.Helper()
	wanted := c.acknowledged.Load() + more
	require.NoError(t, harness.Await(t.Context(), "writes to "+c.name, func() error {
		if missing := wanted - c.acknowledged.Load(); missing > 0 {
			return fmt.Errorf("%d more must be acknowledged", missing)
		}
		return nil
	}))
}

// verify reads everything through the proxy and at home, checks the whole
// history, and checks that only the home node has the data. Vector search is
// not compared: the host itself can lose index entries to a kill -9.
func (c *customer) verify(t *testing.T) {
	t.Helper()
	for _, via := range []door{c.doors()[0], {c.home.Name, c.home.Client(c.key)}} {
		require.NoError(t, harness.Await(t.Context(), c.name+" to be served by "+via.name, func() error { return c.scan(t.Context(), via) }))
	}
	require.NoError(t, c.history.Check(), c.name)
	awaitOnlyCopy(t, c.name, c.home)
}

func (c *customer) scan(ctx context.Context, via door) error {
	began := time.Now()
	values, err := valuesIn(ctx, via.Client, collection)
	if err == nil {
		c.history.AddScan(values, began, time.Now(), via.name+" in a scan")
	}
	return err
}

// valuesIn reads every key of a collection.
func valuesIn(ctx context.Context, client *harness.Client, name string) (map[int]int, error) {
	objects, err := client.Objects(ctx, name, "")
	if err != nil {
		return nil, err
	}
	values := map[int]int{}
	for _, got := range objects {
		key, err := strconv.Atoi(got.ID[strings.LastIndex(got.ID, "-")+1:])
		if err != nil {
			return nil, harness.GiveUp(err)
		}
		values[key] = valueOf(got)
	}
	return values, nil
}

// awaitOnlyCopy waits until home is the one node with shard files of the namespace.
func awaitOnlyCopy(t *testing.T, namespace string, home *harness.Node) {
	t.Helper()
	require.NoError(t, harness.Await(t.Context(), namespace+" to be on "+home.Name+" alone", func() error {
		for _, node := range allNodes() {
			paths, err := node.FindPaths(namespace)
			if err != nil {
				return err
			}
			hasShard := strings.Contains(strings.Join(paths, " "), "/lsm")
			if node == home && !hasShard {
				return errors.New("it has no shard there")
			}
			// Every node of a cluster has a folder for each collection.
			if node != home && (hasShard || node.Cluster != home.Cluster && len(paths) > 0) {
				return fmt.Errorf("%s has %.300v", node.Name, strings.Join(paths, " "))
			}
		}
		return nil
	}))
}
