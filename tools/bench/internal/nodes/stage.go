package nodes

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
)

const (
	namespace  = "acme"
	collection = "Doc"
	tenant     = "only"
)

// stage is two nodes, one of which holds the shard.
type stage struct {
	fleet   *harness.Fleet
	cluster *harness.Cluster
	owner   *harness.Client
	objects int
	bytes   int64
	// holder is the index of the node that has the shard.
	holder int
}

func newStage(ctx context.Context, file string, objects int) (s *stage, err error) {
	vectors := workload.Seeded(1, objects, 256)
	if file != "" {
		if vectors, err = workload.LoadIDX(file); err != nil {
			return nil, err
		}
		vectors = vectors[:min(objects, len(vectors))]
	}
	fleet, err := harness.Start(ctx, harness.Spec{
		Clusters: []harness.ClusterSpec{{Name: "east", Nodes: 2}}, Env: harness.Env{"REPLICA_MOVEMENT_ENABLED": "true"},
	})
	if err != nil {
		return nil, err
	}
	s = &stage{fleet: fleet, cluster: fleet.Cluster("east"), objects: len(vectors)}
	if err := s.fill(ctx, vectors); err != nil {
		return nil, errors.Join(err, fleet.Close())
	}
	return s, nil
}

func (s *stage) fill(ctx context.Context, vectors workload.Dataset) error {
	key, err := s.cluster.CreateNamespace(ctx, namespace, s.cluster.Nodes[0].Name)
	if err != nil {
		return err
	}
	s.owner = s.cluster.Client(key)
	// A tenant gives the shard a name that is known beforehand.
	if err := s.owner.CreateCollection(ctx, harness.TenantCollection(collection)); err != nil {
		return err
	}
	if err := errors.Join(s.owner.AddTenants(ctx, collection, tenant), s.cluster.Settle(ctx)); err != nil {
		return err
	}
	return workload.Import(ctx, s.owner, vectors.Objects(collection, tenant, "bench"))
}

// time moves the shard to the other node, and then checks that it is there whole.
func (s *stage) time(ctx context.Context, move func(ctx context.Context, from, to string) error) (time.Duration, error) {
	from, to := s.cluster.Nodes[s.holder].Name, s.cluster.Nodes[1-s.holder].Name
	start := time.Now()
	if err := move(ctx, from, to); err != nil {
		return 0, err
	}
	took := time.Since(start)
	s.holder = 1 - s.holder

	// The host's move leaves the home behind.
	root := s.cluster.Root()
	var page payload.NamespacePage
	err := errors.Join(root.Do(ctx, http.MethodPut, "/v1/namespaces/"+namespace, models.Namespace{HomeNode: to}, nil),
		// Its record of a finished move would refuse the next one to that node.
		root.Do(ctx, http.MethodPost, "/v1/replication/replicate/force-delete", models.ReplicationReplicateForceDeleteRequest{}, nil),
		s.cluster.Settle(ctx), root.Do(ctx, http.MethodGet, "/v1/drover/namespaces", nil, &page))
	if err != nil {
		return 0, err
	}
	if len(page.Namespaces) != 1 || len(page.Namespaces[0].Nodes) != 1 || page.Namespaces[0].Nodes[0].Node != to {
		return 0, fmt.Errorf("the shard should be on %s alone: %+v", to, page.Namespaces)
	}
	s.bytes = page.Namespaces[0].Bytes
	if count, err := s.owner.Count(ctx, collection, tenant); err != nil || count != int64(s.objects) {
		return 0, errors.Join(err, fmt.Errorf("%d of %d objects arrived", count, s.objects))
	}
	return took, nil
}

func (s *stage) byDrover(ctx context.Context, _, to string) error {
	_, err := s.cluster.Root().MoveAndWait(ctx, harness.MoveRequest{Namespace: namespace, Destination: harness.Place{Node: to}})
	return err
}

func (s *stage) byHost(ctx context.Context, from, to string) error {
	const path = "/v1/replication/replicate"
	root := s.cluster.Root()
	var started models.ReplicationReplicateReplicaResponse
	if err := root.Do(ctx, http.MethodPost, path, models.ReplicationReplicateReplicaRequest{
		Collection: new(namespace + ":" + collection), Shard: new(tenant), SourceNode: &from, TargetNode: &to, Type: new("MOVE"),
	}, &started); err != nil {
		return err
	}
	return harness.Await(ctx, "the replica MOVE", func() error {
		var details models.ReplicationReplicateDetailsReplicaResponse
		if err := root.Do(ctx, http.MethodGet, path+"/"+started.ID.String(), nil, &details); err != nil {
			return err
		}
		if details.Status == nil || details.Status.State != "READY" {
			return fmt.Errorf("it is %+v", details.Status)
		}
		return nil
	})
}
