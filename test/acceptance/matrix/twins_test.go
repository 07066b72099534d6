package matrix_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/test/harness"
)

const (
	// subject is the tenant that has the case's state. While it is not active, the
	// writes go to busy.
	subject, busy = "subject", "busy"
	// The writer rests a little longer after each write, so that a move that is
	// slow for lack of CPU is not slowed further.
	firstRest = 100 * time.Millisecond
)

// site is a fleet with a group's settings.
type site struct {
	*harness.Fleet
	group  group
	issuer *harness.Issuer
}

func startSite(t *testing.T, g group, clusters ...harness.ClusterSpec) *site {
	s := &site{group: g}
	env := g.env.With(harness.Env{
		"DROVER_MAX_MIGRATIONS": "32", "DROVER_PAUSE_BUDGET": "1m", "DROVER_HOLD_TIMEOUT": "2m",
		"ASYNC_INDEXING_STALE_TIMEOUT": "200ms", "QUEUE_SCHEDULER_INTERVAL": "200ms", "RAFT_TIMEOUTS_MULTIPLIER": "3",
		"GOGC": "200", // Each collection of garbage walks the dictionaries.
	})
	for _, tokenizer := range dictionaries {
		if g.uses(tokenizer) {
			env["ENABLE_TOKENIZER_"+strings.ToUpper(tokenizer)] = "true"
		}
	}
	// The gse tokenizers read their dictionaries from the module cache, which a container lacks.
	s.Fleet = harness.StartFor(t, harness.Spec{Driver: harness.Processes, Clusters: clusters, Env: env, Prepare: func(f *harness.Fleet) (_ harness.Env, err error) {
		if s.issuer, err = f.StartIssuer(t.Context()); err != nil {
			return nil, err
		}
		folder := filepath.Join(f.Dir, vault)
		return s.issuer.Env().With(harness.Env{"DROVER_STORES": vault + "=file://" + folder}), os.Mkdir(folder, 0o750)
	}})
	return s
}

// namespace is one of two twins. Its owner signs in by OIDC, which spares the
// CPU that hashing an API key costs.
type namespace struct {
	name, token string
	// node holds its shards.
	node *harness.Node
}

func (n *namespace) owner() *harness.Client { return n.node.Client(n.token) }

func (n *namespace) folder(tenant string) string {
	return filepath.Join(n.node.DataDir, n.name+":"+strings.ToLower(collection), tenant)
}

func (s *site) createNamespace(ctx context.Context, name string, node *harness.Node) (_ *namespace, err error) {
	n := &namespace{name: name, node: node}
	if n.token, err = s.issuer.Token(name, "owner"); err != nil {
		return nil, err
	}
	if err := node.Root().Do(ctx, http.MethodPost, "/v1/namespaces/"+name, models.Namespace{HomeNode: node.Name}, nil); err != nil {
		return nil, err
	}
	return n, node.Root().Do(ctx, http.MethodPost, "/v1/authz/users/"+name+":owner/assign", harness.Assignment{Roles: []string{"admin"}, UserType: "oidc"}, nil)
}

// twins are two namespaces with one case's collection, which get the same
// requests. Something is done to tried, and nothing to control.
type twins struct {
	testCase
	site           *site
	tried, control *namespace
	// recopied counts the copies that the last step had to make twice.
	recopied int64

	mu sync.Mutex
	// written has what each tenant should hold, by the objects' numbers.
	written map[string]map[int]content
	asleep  bool
	writes  int
	random  *rand.Rand
}

func (w *twins) both(do func(*namespace) error) error {
	for _, n := range []*namespace{w.tried, w.control} {
		if err := do(n); err != nil {
			return fmt.Errorf("namespace %s: %w", n.name, err)
		}
	}
	return nil
}

func (c testCase) tenants() []string {
	switch c.tenancy {
	case noTenants:
		return []string{""}
	case active:
		return []string{subject}
	}
	return []string{subject, busy}
}

func (w *twins) activeTenants() []string {
	if w.asleep {
		return []string{busy}
	}
	return w.tenants()
}

// newTwins returns once both are filled and in the state that the case names.
func (s *site) newTwins(ctx context.Context, name string, c testCase, node *harness.Node) (_ *twins, err error) {
	w := &twins{testCase: c, site: s, written: map[string]map[int]content{}, random: rand.New(rand.NewPCG(1, 0))}
	if w.tried, err = s.createNamespace(ctx, name, node); err != nil {
		return nil, err
	}
	if w.control, err = s.createNamespace(ctx, name+"-twin", node); err != nil {
		return nil, err
	}
	var objects []harness.Object
	for i, tenant := range c.tenants() {
		w.written[tenant] = map[int]content{}
		for id := range firstObjects {
			w.written[tenant][id] = content{number: id, seed: i*firstObjects + id}
			objects = append(objects, c.object(tenant, id, w.written[tenant][id]))
		}
	}
	if err := node.Cluster.Settle(ctx); err != nil {
		return nil, err
	}
	if err := w.both(func(n *namespace) error { return w.fill(ctx, n, objects) }); err != nil {
		return nil, err
	}
	return w, w.both(func(n *namespace) error {
		return harness.Await(ctx, "the case's state", func() error { return w.inState(ctx, n) })
	})
}

func (w *twins) fill(ctx context.Context, n *namespace, objects []harness.Object) error {
	if err := n.owner().CreateCollection(ctx, w.class()); err != nil {
		return err
	}
	if w.tenancy != noTenants {
		if err := n.owner().AddTenants(ctx, collection, w.tenants()...); err != nil {
			return err
		}
	}
	if err := n.node.Cluster.Settle(ctx); err != nil {
		return err
	}
	if err := n.owner().BatchREST(ctx, objects); err != nil {
		return err
	}
	if _, trained := w.training(); !trained || w.site.group.async() {
		return nil
	}
	// With synchronous indexing only an update of the collection starts the training.
	var class models.Class
	if err := n.owner().Do(ctx, http.MethodGet, "/v1/schema/"+collection, nil, &class); err != nil {
		return err
	}
	return n.owner().Do(ctx, http.MethodPut, "/v1/schema/"+collection, class, nil)
}

// idleShards returns the status of the active shards, or an error while one is at work.
func (n *namespace) idleShards(ctx context.Context) (shards []*models.NodeShardStatus, err error) {
	var status models.NodesStatusResponse
	if err := n.node.Root().Do(ctx, http.MethodGet, "/v1/nodes/"+n.name+":"+collection+"?output=verbose", nil, &status); err != nil {
		return nil, err
	}
	for _, node := range status.Nodes {
		for _, shard := range node.Shards {
			if node.Name != n.node.Name || shard.VectorQueueLength > 0 || shard.VectorIndexingStatus != "READY" {
				return nil, fmt.Errorf("node %s has shard %+v", node.Name, *shard)
			}
			shards = append(shards, shard)
		}
	}
	return shards, nil
}

// inState checks that the shards are trained and upgraded as the case says, and no more.
func (w *twins) inState(ctx context.Context, n *namespace) error {
	shards, err := n.idleShards(ctx)
	if err != nil {
		return err
	}
	if len(shards) != len(w.tenants()) {
		return fmt.Errorf("it has %d shards", len(shards))
	}
	for _, shard := range shards {
		if method, trained := w.training(); method != "" && shard.Compressed != trained {
			if !trained {
				return harness.GiveUp(fmt.Errorf("shard %s has been trained", shard.Name))
			}
			return fmt.Errorf("shard %s is not trained", shard.Name)
		}
		for _, target := range w.targets() {
			graph := "vectors_" + target
			if target == "" {
				graph = "main"
			}
			// No route says whether a dynamic index has become a graph.
			_, err := os.Stat(filepath.Join(n.folder(shard.Name), graph+".hnsw.commitlog.d"))
			if w.dynamic() && (err == nil) != (w.index == dynamicUpgraded) {
				return fmt.Errorf("shard %s has upgraded=%t", shard.Name, err == nil)
			}
		}
	}
	return nil
}

// setAsleep deactivates or activates the subject in both twins.
func (w *twins) setAsleep(ctx context.Context, asleep bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.asleep == asleep {
		return nil
	}
	w.asleep = asleep
	status := models.TenantActivityStatusACTIVE
	if asleep {
		status = models.TenantActivityStatusINACTIVE
	}
	return w.both(func(n *namespace) error {
		return errors.Join(n.owner().SetTenants(ctx, collection, status, subject), n.node.Cluster.Settle(ctx))
	})
}

// before and midway give the subject the state that it has in each half of what is done.
func (w *twins) before(ctx context.Context) error {
	return w.setAsleep(ctx, w.tenancy == inactive || w.tenancy == activated)
}

func (w *twins) midway(ctx context.Context) error {
	return w.setAsleep(ctx, w.tenancy == inactive || w.tenancy == deactivated)
}

// write creates, replaces, patches or deletes an object in both twins.
func (w *twins) write(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writes++
	tenant := w.activeTenants()[0]
	id, next := w.random.IntN(mostObjects), content{number: w.random.IntN(firstObjects), seed: 1000 + w.writes}
	old, exists := w.written[tenant][id]
	object := w.object(tenant, id, next)
	w.written[tenant][id] = next
	var send func(*harness.Client) error
	switch turn := w.writes % 4; {
	case turn == 0:
		send = func(c *harness.Client) error { return c.BatchREST(ctx, []harness.Object{object}) }
	case !exists:
		send = func(c *harness.Client) error { _, err := c.CreateObject(ctx, object); return err }
	case turn == 1:
		send = func(c *harness.Client) error { _, err := c.ReplaceObject(ctx, object); return err }
	case turn == 2:
		w.written[tenant][id] = content{number: next.number, seed: old.seed}
		send = func(c *harness.Client) error { return c.PatchObject(ctx, w.patch(tenant, id, next)) }
	default:
		delete(w.written[tenant], id)
		send = func(c *harness.Client) error { return c.DeleteObject(ctx, collection, tenant, object.ID) }
	}
	return w.both(func(n *namespace) error { return send(n.owner()) })
}

// writeSome makes writes of every kind.
func (w *twins) writeSome(ctx context.Context) error {
	for range 8 {
		if err := w.write(ctx); err != nil {
			return err
		}
	}
	return nil
}

// underWrites writes for as long as work runs. A write that is refused is an error.
func (w *twins) underWrites(ctx context.Context, work func() error) error {
	done, failed := make(chan struct{}), make(chan error, 1)
	go func() {
		for rest := firstRest; ; rest += rest / 8 {
			if err := w.write(ctx); err != nil {
				failed <- fmt.Errorf("a write failed: %w", err)
				return
			}
			select {
			case <-done:
				failed <- nil
				return
			case <-time.After(rest):
			}
		}
	}()
	err := work()
	close(done)
	if err := errors.Join(err, <-failed); err != nil {
		return err
	}
	return w.flushIndexes(ctx)
}

// flushIndexes deletes an object of each active tenant. That is the one write after
// which the host flushes every index's log, and without it a kill would take a
// different tail from each twin.
func (w *twins) flushIndexes(ctx context.Context) error {
	for _, tenant := range w.activeTenants() {
		id := slices.Max(slices.Collect(maps.Keys(w.written[tenant])))
		delete(w.written[tenant], id)
		if err := w.both(func(n *namespace) error { return n.owner().DeleteObject(ctx, collection, tenant, harness.ID(id)) }); err != nil {
			return err
		}
	}
	return nil
}

// flushStore patches an object of each active tenant, which changes no vector
// and flushes every bucket's log. HFresh rewrites its postings in the background,
// and loses them all at a kill unless a write has followed.
func (w *twins) flushStore(ctx context.Context) error {
	for _, tenant := range w.activeTenants() {
		id := slices.Min(slices.Collect(maps.Keys(w.written[tenant])))
		next := w.written[tenant][id]
		next.number++
		w.written[tenant][id] = next
		if err := w.both(func(n *namespace) error { return n.owner().PatchObject(ctx, w.patch(tenant, id, next)) }); err != nil {
			return err
		}
	}
	return nil
}
