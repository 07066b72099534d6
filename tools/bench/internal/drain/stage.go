package drain

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/weaviate/weaviate/entities/models"
	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
	"github.com/droverdb/drover/tools/bench/internal/stats"
	"github.com/droverdb/drover/tools/bench/internal/usage"
)

const (
	collection, role    = "Doc", "writer"
	objects, dimensions = 20, 32
	lookEvery           = 250 * time.Millisecond
)

// stage is a cluster of two nodes, whose leader is home to every namespace.
type stage struct {
	*harness.Cluster
	// close ends the fleet, and is safe to repeat.
	close  func() error
	leader *harness.Node
	// issuer spares the set-up two runs of argon2id for each namespace's key.
	issuer     *harness.Issuer
	namespaces int64
}

func start(ctx context.Context, o options, binary harness.Binary, name string) (*stage, error) {
	s := &stage{namespaces: max(int64(1000*o.scale), 2)}
	spec := harness.ClusterSpec{Name: name, Nodes: 2, Binary: binary}
	if err := o.profiler.Prepare(ctx, &spec); err != nil {
		return nil, err
	}
	fleet, err := harness.Start(ctx, harness.Spec{Clusters: []harness.ClusterSpec{spec}, Prepare: func(f *harness.Fleet) (_ harness.Env, err error) {
		if s.issuer, err = f.StartIssuer(ctx); err != nil {
			return nil, err
		}
		return s.issuer.Env(), nil
	}})
	if err != nil {
		return nil, err
	}
	s.Cluster, s.close = fleet.Clusters[0], sync.OnceValue(fleet.Close)
	return s, nil
}

func (s *stage) fill(ctx context.Context) (err error) {
	if s.leader, err = s.Leader(ctx); err != nil {
		return err
	}
	if err := s.createRole(ctx); err != nil {
		return err
	}
	return errors.Join(s.forEach(ctx, s.create), s.Settle(ctx))
}

// measure stops the drain at the deadline, and then ends the fleet.
func (s *stage) measure(ctx context.Context, o options, deadline time.Time) (r result, err error) {
	err = o.profiler.During(ctx, "drain-"+s.Name, s.Nodes, func() (err error) {
		r, err = s.drain(ctx, o.concurrency, max(time.Until(deadline), shortestDrain))
		return err
	})
	if err != nil {
		return r, err
	}
	fmt.Fprintf(os.Stderr, "  %s: %s\n", s.Name, r)
	if err = s.printPhases(ctx); err == nil && r.ended {
		err = s.forEach(ctx, s.check)
	}
	return r, errors.Join(err, s.close())
}

// printPhases says where the latest moves spent their time.
func (s *stage) printPhases(ctx context.Context) error {
	var page struct{ Migrations []harness.Migration }
	if err := s.leader.Root().Do(ctx, http.MethodGet, "/v1/drover/migrations", nil, &page); err != nil {
		return err
	}
	moves := slices.DeleteFunc(page.Migrations, func(m harness.Migration) bool { return m.Phase != migration.Completed })
	phases := []migration.Phase{migration.Preparing, migration.Migrating, migration.Cutover, migration.DestinationFinalize, migration.OriginCleanup, migration.Completed}
	for i, phase := range phases[:len(phases)-1] {
		took := stats.Of(moves, func(m harness.Migration) float64 { return stats.Millis(m.Entered(phases[i+1]).Sub(m.Entered(phase))) })
		fmt.Fprintf(os.Stderr, "    %s: %s ms, mean %s\n", phase, took, stats.Number(took.Mean()))
	}
	return nil
}

func (s *stage) forEach(ctx context.Context, do func(ctx context.Context, namespace string, owner *harness.Client) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for n := range s.namespaces {
		group.Go(func() error {
			namespace := fmt.Sprint("small", n)
			token, err := s.issuer.Token(namespace, "owner")
			if err != nil {
				return err
			}
			return do(ctx, namespace, s.leader.Client(token))
		})
	}
	return group.Wait()
}

// createRole makes the owners' role. Assigning admin would take the host longer than all the rest.
func (s *stage) createRole(ctx context.Context) error {
	writer := models.Role{Name: new(role)}
	for _, action := range []string{"create_collections", "read_collections"} {
		writer.Permissions = append(writer.Permissions, &models.Permission{Action: &action, Collections: &models.PermissionCollections{Collection: new("*")}})
	}
	for _, action := range []string{"create_data", "update_data", "read_data"} {
		writer.Permissions = append(writer.Permissions, &models.Permission{Action: &action, Data: &models.PermissionData{Collection: new("*")}})
	}
	return s.leader.Root().Do(ctx, http.MethodPost, "/v1/authz/roles", writer, nil)
}

func (s *stage) create(ctx context.Context, namespace string, owner *harness.Client) error {
	root := s.leader.Root()
	if err := root.Do(ctx, http.MethodPost, "/v1/namespaces/"+namespace, models.Namespace{HomeNode: s.leader.Name}, nil); err != nil {
		return err
	}
	assignment := harness.Assignment{Roles: []string{role}, UserType: "oidc"}
	if err := root.Do(ctx, http.MethodPost, "/v1/authz/users/"+url.PathEscape(namespace+":owner")+"/assign", assignment, nil); err != nil {
		return err
	}
	if err := owner.CreateCollection(ctx, harness.Collection(collection)); err != nil {
		return err
	}
	return workload.Import(ctx, owner, workload.Seeded(1, objects, dimensions).Objects(collection, "", "bench"))
}

// check makes sure that a namespace has left, and is whole.
func (s *stage) check(ctx context.Context, namespace string, owner *harness.Client) error {
	entry, err := s.leader.Root().Namespace(ctx, namespace)
	if err != nil {
		return err
	}
	count, err := owner.Count(ctx, collection, "")
	if err == nil && (entry.HomeNode == s.leader.Name || count != objects) {
		return fmt.Errorf("after the drain, %s is on %s with %d of %d objects", namespace, entry.HomeNode, count, objects)
	}
	return err
}

func (s *stage) drain(ctx context.Context, concurrency int64, limit time.Duration) (result, error) {
	r := result{namespaces: s.namespaces}
	before, err := usage.CPU(s.Nodes...)
	if err != nil {
		return r, err
	}
	var o payload.Operation
	root, began := s.leader.Root(), time.Now()
	if err := root.Do(ctx, http.MethodPost, "/v1/drover/drains", payload.DrainRequest{Node: s.leader.Name, Concurrency: concurrency}, &o); err != nil {
		return r, err
	}
	for o.Phase == "Running" && r.took < limit {
		if err := event.Wait(ctx, nil, lookEvery); err != nil {
			return r, err
		}
		// The time is taken first, so a drain that is still running has taken at least that long.
		r.took = time.Since(began)
		if err := root.Do(ctx, http.MethodGet, "/v1/drover/operations/"+o.Name, nil, &o); err != nil {
			return r, err
		}
	}
	if r.moved, r.ended = o.Moved, o.Phase != "Running"; r.ended {
		if o.Phase != "Completed" || o.Moved != s.namespaces {
			return r, fmt.Errorf("the drain ended as %s with %d of %d moved: %s", o.Phase, o.Moved, s.namespaces, o.Error)
		}
		r.took = time.Time(*o.EndedAt).Sub(began)
	}
	after, err := usage.CPU(s.Nodes...)
	r.cpu = after - before
	return r, err
}
