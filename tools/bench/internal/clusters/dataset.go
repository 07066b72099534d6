package clusters

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
)

const (
	collection = "Doc"
	// flatDimensions is half of the images', because a flat index stores each
	// vector a second time. So the flat twin's files are about as large as theirs.
	flatDimensions = 392
	importChunk    = 5000
)

type setName string

const (
	empty          setName = "empty"
	images         setName = "images"
	flat           setName = "flat"
	flatTenfold    setName = "flat10"
	tenants        setName = "tenants"
	tenantsTenfold setName = "tenants10"
)

// dataset is the content of one namespace. With tenants, objects is each one's.
type dataset struct {
	name                         setName
	objects, dimensions, tenants int
	flat                         bool
	// file holds the vectors. They are seeded if it is empty.
	file string
}

func (o options) dataset(name setName) dataset {
	objects, few := int(60_000*o.scale), max(int(100*o.scale), 1)
	d := map[setName]dataset{
		images:         {objects: objects, dimensions: 784, file: o.images},
		flat:           {objects: objects, dimensions: flatDimensions, flat: true},
		flatTenfold:    {objects: 10 * objects, dimensions: flatDimensions, flat: true},
		tenants:        {objects: 20, dimensions: 32, tenants: few},
		tenantsTenfold: {objects: 20, dimensions: 32, tenants: 10 * few},
	}[name]
	d.name = name
	return d
}

func (d dataset) String() string {
	source, index := "seeded vectors", "HNSW"
	if d.file != "" {
		source = "images"
	}
	if d.flat {
		index = "flat"
	}
	each := fmt.Sprintf("%d %s of %d dimensions, %s", d.objects, source, d.dimensions, index)
	switch {
	case d.objects == 0:
		return "one user, no collection"
	case d.tenants > 0:
		return fmt.Sprintf("%d active tenants, each with %s", d.tenants, each)
	}
	return each
}

// tenantNames has one name for each shard: "" without multi-tenancy.
func (d dataset) tenantNames() []string {
	if d.objects == 0 {
		return nil
	}
	names := make([]string, max(d.tenants, 1))
	for i := range d.tenants {
		names[i] = "t" + strconv.Itoa(i)
	}
	return names
}

// source returns a function that gives count vectors, from the nth on.
func (d dataset) source() (func(n, count int) workload.Dataset, error) {
	if d.file == "" {
		return func(n, count int) workload.Dataset { return workload.Seeded(uint64(n), count, d.dimensions) }, nil
	}
	all, err := workload.LoadIDX(d.file)
	if err != nil {
		return nil, fmt.Errorf("reading Fashion-MNIST (name its training images with -dataset): %w", err)
	}
	if len(all) < d.objects || len(all[0]) != d.dimensions {
		return nil, fmt.Errorf("%s must hold %d or more images of %d pixels", d.file, d.objects, d.dimensions)
	}
	return func(n, count int) workload.Dataset { return all[n : n+count] }, nil
}

// examples returns copies of a few of the vectors, for a writer to imitate.
func (d dataset) examples() (workload.Dataset, error) {
	vectors, err := d.source()
	if err != nil {
		return nil, err
	}
	var examples workload.Dataset
	for _, vector := range vectors(0, min(d.objects, 2000)) {
		examples = append(examples, slices.Clone(vector))
	}
	return examples, nil
}

// objectID spreads ids evenly, as users' are: a cursor's losses depend on it.
func objectID(n int) string { return uuid.NewSHA1(uuid.Nil, []byte(strconv.Itoa(n))).String() }

func newObject(tenant string, n int, vector []float32) harness.Object {
	return harness.Object{
		Collection: collection, Tenant: tenant, ID: objectID(n), Vector: vector,
		Properties: harness.Properties{"text": "item" + strconv.Itoa(n), "number": n},
	}
}

func (d dataset) createCollection(ctx context.Context, owner *harness.Client) error {
	class := harness.Collection(collection)
	if d.tenants > 0 {
		class = harness.TenantCollection(collection)
	}
	if d.flat {
		class.VectorIndexType = "flat"
	}
	if err := owner.CreateCollection(ctx, class); err != nil {
		return err
	}
	for names := range slices.Chunk(d.tenantNames()[:d.tenants], 50) {
		if err := owner.AddTenants(ctx, collection, names...); err != nil {
			return err
		}
	}
	return nil
}

// importInto makes a namespace of the data set, and returns its owner's key.
func (d dataset) importInto(ctx context.Context, node *harness.Node, namespace string) (string, error) {
	key, err := node.Cluster.CreateNamespace(ctx, namespace, "")
	if err != nil || d.objects == 0 {
		return key, err
	}
	vectors, err := d.source()
	if err != nil {
		return "", err
	}
	owner := node.Client(key)
	if err := d.createCollection(ctx, owner); err != nil {
		return "", err
	}
	return key, d.eachShard(ctx, func(ctx context.Context, tenant string) error {
		for first := 0; first < d.objects; first += importChunk {
			var objects []harness.Object
			for i, vector := range vectors(first, min(importChunk, d.objects-first)) {
				objects = append(objects, newObject(tenant, first+i, vector))
			}
			if err := workload.Import(ctx, owner, objects); err != nil {
				return err
			}
		}
		return nil
	})
}

// checkLoaded counts every shard, which also makes the host load it.
func (d dataset) checkLoaded(ctx context.Context, client *harness.Client, collection string) error {
	return d.eachShard(ctx, func(ctx context.Context, tenant string) error {
		return harness.Await(ctx, "the objects of "+string(d.name), func() error {
			count, err := client.Count(ctx, collection, tenant)
			if err == nil && count < int64(d.objects) {
				return harness.GiveUp(fmt.Errorf("shard %q has %d of %d", tenant, count, d.objects))
			}
			return err
		})
	})
}

func (d dataset) eachShard(ctx context.Context, do func(ctx context.Context, tenant string) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for _, tenant := range d.tenantNames() {
		group.Go(func() error { return do(ctx, tenant) })
	}
	return group.Wait()
}
