package deletion

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/test/harness"
)

// longestDeletion ends a run that would otherwise never end.
const longestDeletion = 15 * time.Minute

// cluster is one server under test. All requests go to its leader, which is
// also every namespace's home.
type cluster struct {
	*harness.Cluster
	leader    *harness.Node
	stock     bool
	overrides string
}

// withCluster runs cases on a fresh cluster whose cleanup tick is the default.
func withCluster(ctx context.Context, spec harness.ClusterSpec, cases func(*cluster) error) (err error) {
	c := &cluster{stock: spec.Binary == harness.Stock}
	fleet, err := harness.Start(ctx, harness.Spec{
		Clusters: []harness.ClusterSpec{spec},
		Prepare: func(f *harness.Fleet) (harness.Env, error) {
			c.overrides = filepath.Join(f.Dir, "overrides.yaml")
			return harness.Env{
				"RUNTIME_OVERRIDES_ENABLED": "true", "RUNTIME_OVERRIDES_PATH": c.overrides, "RUNTIME_OVERRIDES_LOAD_INTERVAL": "1s",
			}, os.WriteFile(c.overrides, []byte("autoschema_enabled: true\n"), 0o600)
		},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, fleet.Close()) }()
	c.Cluster = fleet.Clusters[0]
	if c.leader, err = c.Leader(ctx); err != nil {
		return err
	}
	if err := cases(c); err != nil {
		return err
	}
	if leader, err := c.Leader(ctx); err != nil || leader != c.leader {
		return errors.Join(err, errors.New("the leader changed, which spoils the timings: run again on an idle machine"))
	}
	return nil
}

// tickEverySecond gives the stock server its fastest cleanup tick.
func (c *cluster) tickEverySecond(ctx context.Context) error {
	if !c.stock {
		return nil
	}
	if err := os.WriteFile(c.overrides, []byte("namespace_cleanup_interval: 1s\n"), 0o600); err != nil {
		return err
	}
	return harness.Await(ctx, "the 1-second tick", func() error {
		if !strings.Contains(c.leader.Logs(), "@every 1s") {
			return errors.New("the leader has not logged it")
		}
		return nil
	})
}

// shape is what a namespace has. Every user has a role, and the first
// collection has one object, or else the tenants.
type shape struct{ users, collections, tenants int }

func small() shape { return shape{users: 1, collections: 1} }

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("%s%d", prefix, i)
	}
	return names
}

func forEach(ctx context.Context, names []string, do func(context.Context, string) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for _, name := range names {
		group.Go(func() error { return do(ctx, name) })
	}
	return group.Wait()
}

func (c *cluster) createAll(ctx context.Context, has shape, names ...string) error {
	return forEach(ctx, names, func(ctx context.Context, name string) error {
		_, err := c.create(ctx, name, has)
		return err
	})
}

func (c *cluster) create(ctx context.Context, name string, has shape) (*harness.Client, error) {
	key, err := c.CreateNamespace(ctx, name, c.leader.Name)
	if err != nil {
		return nil, err
	}
	root, owner := c.leader.Root(), c.leader.Client(key)
	err = forEach(ctx, numbered(name+":user", has.users-1), func(ctx context.Context, user string) error {
		if _, err := root.CreateUser(ctx, user); err != nil {
			return err
		}
		return root.AssignRoles(ctx, user, "admin")
	})
	if err != nil {
		return nil, err
	}
	for i, collection := range numbered("Doc", has.collections) {
		class := harness.Collection(collection)
		if i == 0 && has.tenants > 0 {
			class = harness.TenantCollection(collection)
		}
		if err := owner.CreateCollection(ctx, class); err != nil {
			return nil, err
		}
	}
	for tenants := range slices.Chunk(numbered("t", has.tenants), 50) {
		if err := owner.AddTenants(ctx, "Doc0", tenants...); err != nil {
			return nil, err
		}
	}
	if has.tenants == 0 {
		err = owner.Batch(ctx, []harness.Object{{Collection: "Doc0", ID: harness.ID(0), Vector: vector(0)}})
	}
	return owner, errors.Join(err, c.Settle(ctx))
}

// delete returns the time from the first DELETE until all answer 404.
func (c *cluster) delete(ctx context.Context, names ...string) (time.Duration, error) {
	start := time.Now()
	if err := forEach(ctx, names, c.leader.Root().DeleteNamespace); err != nil {
		return 0, err
	}
	return c.awaitGone(ctx, start, names...)
}

// awaitGone is late by at most 2 ms or a fiftieth of the time.
func (c *cluster) awaitGone(ctx context.Context, start time.Time, names ...string) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, longestDeletion)
	defer cancel()
	for len(names) > 0 {
		_, err := c.leader.Root().Namespace(ctx, names[0])
		if harness.StatusOf(err) == http.StatusNotFound {
			names = names[1:]
			continue
		}
		if err := errors.Join(err, event.Wait(ctx, nil, max(2*time.Millisecond, time.Since(start)/50))); err != nil {
			return 0, fmt.Errorf("wait for namespace %s to go: %w", names[0], err)
		}
	}
	return time.Since(start), nil
}
