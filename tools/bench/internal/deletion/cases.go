package deletion

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/tools/bench/internal/stats"
)

const (
	// smallSamples are spread evenly over the stock server's default tick, so
	// that their mean is what a deletion at a random moment waits.
	smallSamples = 6
	defaultTick  = 30 * time.Second
)

// results is what one server took.
type results struct {
	small time.Duration
	// entries is the time in Raft for one small namespace, by the host's metrics.
	// Only the stock server's writes pass through them.
	entries                 time.Duration
	many, wide, behindBig   time.Duration
	fewTenants, manyTenants time.Duration
	// writes are another client's Raft writes, in the cases many, wide and behindBig.
	writes                     stats.Series
	idleSearches, busySearches stats.Series
}

func measure(ctx context.Context, binary harness.Binary, size sizes) (results, error) {
	var r results
	for _, part := range []struct {
		metrics bool
		cases   []func(context.Context, *cluster, sizes) error
	}{
		{true, []func(context.Context, *cluster, sizes) error{r.oneSmall, r.smallBehindBig}},
		{false, []func(context.Context, *cluster, sizes) error{r.manySmall, r.oneWide, r.tenfoldTenants}},
	} {
		spec := harness.ClusterSpec{Name: "bench", Nodes: size.nodes, Binary: binary, Metrics: part.metrics}
		err := withCluster(ctx, spec, func(c *cluster) error {
			for i, run := range part.cases {
				start := time.Now()
				if err := run(ctx, c, size); err != nil {
					return err
				}
				fmt.Fprintf(os.Stderr, "  case %d of %d took %s with its set-up\n", i+1, len(part.cases), time.Since(start).Round(time.Second))
			}
			return nil
		})
		if err != nil {
			return r, err
		}
	}
	return r, nil
}

func (r *results) oneSmall(ctx context.Context, c *cluster, _ sizes) error {
	names := numbered("small", smallSamples)
	if err := c.createAll(ctx, small(), names...); err != nil {
		return err
	}
	before, err := c.timeInRaft(ctx)
	if err != nil {
		return err
	}
	gap := time.Second
	if c.stock {
		gap = defaultTick / smallSamples
	}
	took := make([]time.Duration, len(names))
	group, deleting := errgroup.WithContext(ctx)
	for i, name := range names {
		group.Go(func() (err error) {
			if err := event.Wait(deleting, nil, time.Duration(i+1)*gap); err != nil {
				return err
			}
			took[i], err = c.delete(deleting, name)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	after, err := c.timeInRaft(ctx)
	r.small, r.entries = time.Duration(stats.Of(took, func(d time.Duration) float64 { return float64(d) }).Mean()), (after-before)/smallSamples
	if err == nil && c.stock && r.entries <= 0 {
		return errors.New("the stock server's metrics show no Raft writes")
	}
	return err
}

func (c *cluster) timeInRaft(ctx context.Context) (time.Duration, error) {
	metrics, err := c.leader.Metrics(ctx)
	return time.Duration(metrics.Sum("schema_writes_seconds_sum") * float64(time.Second)), err
}

func (r *results) smallBehindBig(ctx context.Context, c *cluster, size sizes) error {
	err := errors.Join(
		c.tickEverySecond(ctx),
		c.createAll(ctx, shape{users: 1, collections: 1, tenants: size.tenants}, "big"),
		c.createAll(ctx, small(), "little"),
	)
	if err != nil {
		return err
	}
	return r.withWriter(ctx, c, "writer", func() error {
		if err := c.leader.Root().DeleteNamespace(ctx, "big"); err != nil {
			return err
		}
		// Long enough for Drover to be in the middle of the tenants.
		if err := event.Wait(ctx, nil, 200*time.Millisecond); err != nil {
			return err
		}
		if r.behindBig, err = c.delete(ctx, "little"); err != nil {
			return err
		}
		_, err = c.awaitGone(ctx, time.Now(), "big")
		return err
	})
}

func (r *results) manySmall(ctx context.Context, c *cluster, size sizes) error {
	names := numbered("many", size.namespaces)
	search, err := c.neighbour(ctx)
	if err := errors.Join(err, c.tickEverySecond(ctx), c.createAll(ctx, small(), names...)); err != nil {
		return err
	}
	if r.idleSearches, err = during(ctx, search, func() error { return event.Wait(ctx, nil, 3*time.Second) }); err != nil {
		return err
	}
	return r.withWriter(ctx, c, "writer-many", func() error {
		r.busySearches, err = during(ctx, search, func() (err error) {
			r.many, err = c.delete(ctx, names...)
			return err
		})
		return err
	})
}

func (r *results) oneWide(ctx context.Context, c *cluster, size sizes) error {
	if err := c.createAll(ctx, shape{users: size.users, collections: size.collections}, "wide"); err != nil {
		return err
	}
	return r.withWriter(ctx, c, "writer-wide", func() (err error) {
		r.wide, err = c.delete(ctx, "wide")
		return err
	})
}

func (r *results) tenfoldTenants(ctx context.Context, c *cluster, size sizes) error {
	run := func(name string, tenants int) (time.Duration, error) {
		if err := c.createAll(ctx, shape{users: 1, collections: 1, tenants: tenants}, name); err != nil {
			return 0, err
		}
		return c.delete(ctx, name)
	}
	var err error
	if r.fewTenants, err = run("few", size.tenants/10); err != nil {
		return err
	}
	r.manyTenants, err = run("tenfold", size.tenants)
	return err
}

func (r *results) withWriter(ctx context.Context, c *cluster, name string, work func() error) error {
	write, err := c.writer(ctx, name)
	if err != nil {
		return err
	}
	writes, err := during(ctx, write, work)
	r.writes = append(r.writes, writes...)
	return err
}
