package history

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/weaviate/weaviate/entities/models"
	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

const (
	// movesAtOnce is how many of the moves that make the history run together.
	movesAtOnce = 32
	// stepLimit ends a wait that would otherwise never end.
	stepLimit = 5 * time.Minute
	// resident is the namespace that stays on east, for the host's own work.
	resident = "resident"
)

// fleet is two clusters of one node, or a stock server, which has only east.
type fleet struct {
	*harness.Fleet
	east, west *harness.Node
	// owner is the resident's administrator.
	owner *harness.Client
	moved int
	names int
}

func twoClusters() []harness.ClusterSpec {
	return []harness.ClusterSpec{{Name: "east", Nodes: 1}, {Name: "west", Nodes: 1}}
}

func start(ctx context.Context, o options, clusters ...harness.ClusterSpec) (*fleet, error) {
	started, err := harness.Start(ctx, harness.Spec{
		Clusters: clusters, Driver: harness.Processes, Output: io.Discard,
		Prepare: func(f *harness.Fleet) (harness.Env, error) {
			return harness.Env{
				"DROVER_MAX_MIGRATIONS": strconv.Itoa(movesAtOnce),
				"ENABLE_MODULES":        "backup-filesystem", "BACKUP_FILESYSTEM_PATH": filepath.Join(f.Dir, "backups"),
				// Raft's snapshot of the moves before a point is taken before that point's figures.
				"RAFT_SNAPSHOT_INTERVAL": "5",
				// Drover turns this on. Without it, the host's backup looks at no task.
				"RUNTIME_REINDEX_ENABLED":                                     "true",
				"ENABLE_EXPERIMENTAL_ALTER_SCHEMA_DROP_VECTOR_INDEX_ENDPOINT": "true",
			}, nil
		},
	})
	if err != nil {
		return nil, err
	}
	f := &fleet{Fleet: started, east: started.Clusters[0].Nodes[0], west: started.Clusters[len(clusters)-1].Nodes[0]}
	if err := f.addResident(ctx, o.scaled(4000, 10)); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *fleet) addResident(ctx context.Context, tenants int) error {
	key, err := f.east.Cluster.CreateNamespace(ctx, resident, "")
	if err != nil {
		return err
	}
	f.owner = f.east.Client(key)
	if err := f.owner.CreateCollection(ctx, harness.TenantCollection("Tenants")); err != nil {
		return err
	}
	inactive := make([]models.Tenant, tenants)
	for i := range inactive {
		inactive[i] = models.Tenant{Name: fmt.Sprint("tenant", i), ActivityStatus: models.TenantActivityStatusINACTIVE}
	}
	for some := range slices.Chunk(inactive, 100) {
		if err := f.owner.Do(ctx, http.MethodPost, "/v1/schema/Tenants/tenants", some, nil); err != nil {
			return err
		}
	}
	return nil
}

func (f *fleet) newName(prefix string) string {
	f.names++
	return fmt.Sprint(prefix, f.names)
}

// age moves empty namespaces from east to west, where they stay, until so many have.
func (f *fleet) age(ctx context.Context, moves int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(movesAtOnce)
	for ; f.moved < moves && ctx.Err() == nil; f.moved++ {
		name := f.newName("past")
		group.Go(func() error {
			if err := f.east.Root().Do(ctx, http.MethodPost, "/v1/namespaces/"+name, models.Namespace{}, nil); err != nil {
				return err
			}
			_, err := f.move(ctx, name, 200*time.Millisecond)
			return err
		})
	}
	return group.Wait()
}

// move asks for the status at a fixed pace, since asking costs the fleet too.
func (f *fleet) move(ctx context.Context, namespace string, pace time.Duration) (harness.Migration, error) {
	m, err := f.east.Root().Move(ctx, harness.MoveRequest{Namespace: namespace, Destination: harness.Place{Cluster: "west"}})
	if err != nil {
		return m, err
	}
	err = poll(ctx, pace, func(ctx context.Context) (done bool, err error) {
		m, err = f.east.Root().Migration(ctx, m.Name)
		return m.Phase.Ended(), err
	})
	if err == nil && m.Phase != migration.Completed {
		err = fmt.Errorf("%s", m)
	}
	return m, err
}

// addSmall creates a namespace with one user, one collection and 100 objects.
func addSmall(ctx context.Context, home *harness.Node, name string) error {
	key, err := home.Cluster.CreateNamespace(ctx, name, "")
	if err != nil {
		return err
	}
	owner := home.Client(key)
	if err := owner.CreateCollection(ctx, harness.Collection("Doc")); err != nil {
		return err
	}
	objects := make([]harness.Object, 100)
	for i := range objects {
		objects[i] = harness.Object{Collection: "Doc", ID: harness.ID(i), Vector: []float32{float32(i), float32(i % 7), 1}}
	}
	return owner.Batch(ctx, objects)
}

func poll(ctx context.Context, pace time.Duration, look func(context.Context) (done bool, err error)) error {
	ctx, cancel := context.WithTimeout(ctx, stepLimit)
	defer cancel()
	for {
		if err := event.Wait(ctx, nil, pace); err != nil {
			return err
		}
		if done, err := look(ctx); done || err != nil {
			return err
		}
	}
}
