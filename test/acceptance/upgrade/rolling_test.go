package upgrade_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-openapi/strfmt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate-go-client/v5/weaviate"
	"github.com/weaviate/weaviate-go-client/v5/weaviate/auth"
	"github.com/weaviate/weaviate-go-client/v5/weaviate/filters"
	"github.com/weaviate/weaviate-go-client/v5/weaviate/grpc"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/test/harness"
)

// busyCustomer works through Weaviate's own Go client, which repeats no request.
type busyCustomer struct {
	name, key string
	// The client's batches use REST unless it has a gRPC address.
	rest, grpc *weaviate.Client

	// written counts the objects that were acknowledged, which are numbered from 0.
	written, requests atomic.Int64
	failures          []error
	longest           time.Duration
}

func newBusyCustomer(t *testing.T, home *harness.Node, proxy *harness.Proxy, name string) *busyCustomer {
	t.Helper()
	key, err := home.Cluster.CreateNamespace(t.Context(), name, home.Name)
	require.NoError(t, err)
	require.NoError(t, home.Client(key).CreateCollection(t.Context(), harness.Collection("Doc")))
	require.NoError(t, home.Cluster.Settle(t.Context()))
	connect := func(config *grpc.Config) *weaviate.Client {
		client, err := weaviate.NewClient(weaviate.Config{
			Host: strings.TrimPrefix(proxy.URL, "http://"), Scheme: "http", AuthConfig: auth.ApiKey{Value: key}, GrpcConfig: config,
		})
		require.NoError(t, err)
		return client
	}
	return &busyCustomer{name: name, key: key, rest: connect(nil), grpc: connect(&grpc.Config{Host: proxy.GRPCAddr})}
}

func (c *busyCustomer) text(n int) string { return fmt.Sprint(c.name, " ", n) }

func (c *busyCustomer) write(ctx context.Context, n int) error {
	object := &models.Object{Class: "Doc", ID: strfmt.UUID(harness.ID(n)), Vector: []float32{1, float32(n % 997)}, Properties: harness.Properties{"text": c.text(n)}}
	if n%3 == 0 {
		_, err := c.rest.Data().Creator().WithClassName("Doc").WithID(harness.ID(n)).WithVector(object.Vector).WithProperties(object.Properties).Do(ctx)
		return err
	}
	results, err := []*weaviate.Client{c.rest, c.grpc}[n%3-1].Batch().ObjectsBatcher().WithObjects(object).Do(ctx)
	for _, result := range results {
		if result.Result != nil && result.Result.Errors != nil {
			err = errors.Join(err, errors.New(result.Result.Errors.Error[0].Message))
		}
	}
	return err
}

// read must find what has just been written, over REST or by a vector search over gRPC.
func (c *busyCustomer) read(ctx context.Context, n int) error {
	var found []string
	if n%2 == 0 {
		objects, err := c.rest.Data().ObjectsGetter().WithClassName("Doc").WithID(harness.ID(n)).Do(ctx)
		if err != nil {
			return err
		}
		for _, object := range objects {
			properties, _ := object.Properties.(harness.Properties)
			found = append(found, fmt.Sprint(properties["text"]))
		}
	} else {
		hits, err := c.grpc.Experimental().Search().WithCollection("Doc").WithProperties("text").
			WithNearVector(c.grpc.GraphQL().NearVectorArgBuilder().WithVector([]float32{1, 0})).
			WithWhere(filters.Where().WithPath([]string{"_id"}).WithOperator(filters.Equal).WithValueText(harness.ID(n))).Do(ctx)
		if err != nil {
			return err
		}
		for _, hit := range hits {
			found = append(found, fmt.Sprint(hit.Properties["text"]))
		}
	}
	if len(found) != 1 || found[0] != c.text(n) {
		return fmt.Errorf("found %q", found)
	}
	return nil
}

// work writes an object and reads it back, again and again. It stops at a write that fails.
func (c *busyCustomer) work(ctx context.Context, stop <-chan struct{}) {
	request := func(what string, n int, send func(context.Context, int) error) bool {
		began := time.Now()
		err := send(ctx, n)
		c.requests.Add(1)
		if c.longest = max(c.longest, time.Since(began)); err != nil {
			c.failures = append(c.failures, fmt.Errorf("%s, %s %d at %s: %w", c.name, what, n, began.Format(time.StampMilli), err))
		}
		return err == nil
	}
	for n := 0; request("write", n, c.write); n++ {
		c.written.Add(1)
		request("read", n, c.read)
		select {
		case <-stop:
			return
		case <-time.After(20 * time.Millisecond): // This leaves two cores time for the moves.
		}
	}
	c.written.Store(-1)
}

// The steps are those of docs/upgrade.md, in the order that leaves no request to chance.
func TestAClusterIsUpgradedByDrainingAndNoRequestFails(t *testing.T) {
	ctx := t.Context()
	fleet := harness.StartFor(t, harness.Spec{Clusters: []harness.ClusterSpec{releasedCluster("east", 3)}, Proxies: 1})
	east, proxy := fleet.Cluster("east"), fleet.Proxies[0]
	var customers []*busyCustomer
	for n := range 5 {
		customers = append(customers, newBusyCustomer(t, east.Nodes[n%3], proxy, fmt.Sprint("customer", n)))
	}
	var working sync.WaitGroup
	stop := make(chan struct{})
	finish := sync.OnceFunc(func() {
		close(stop)
		working.Wait()
		for _, c := range customers {
			assert.NoError(t, errors.Join(c.failures...))
		}
	})
	defer finish()
	for _, c := range customers {
		working.Go(func() { c.work(ctx, stop) })
	}

	allGoOn := func() {
		for _, c := range customers {
			from := c.written.Load()
			require.NoError(t, harness.Await(ctx, c.name+" to use every kind of request", func() error {
				if now := c.written.Load(); now < 0 {
					return harness.GiveUp(errors.New("a write has failed"))
				} else if now < from+6 {
					return fmt.Errorf("%d objects written", now)
				}
				return nil
			}))
		}
	}
	drover := func(args ...string) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, 3*harness.Patience)
		defer cancel()
		command, err := fleet.Command(ctx, proxy.Root(), args...)
		require.NoError(t, err)
		printed, err := command.CombinedOutput()
		t.Logf("%s drover %s\n%s", time.Now().Format(time.StampMilli), strings.Join(args, " "), printed)
		return string(printed), err
	}
	must := func(args ...string) string {
		printed, err := drover(args...)
		require.NoError(t, err)
		return printed
	}
	homes := func() map[string]string {
		namespaces, err := proxy.Root().Namespaces(ctx)
		require.NoError(t, err)
		all := map[string]string{}
		for _, namespace := range namespaces {
			all[namespace.Name] = namespace.HomeNode
		}
		return all
	}
	// A request in flight on a node that stops fails only now and then, so look
	// once that there are none. The host logs each request that it authorizes.
	var lookOnce sync.Once
	requireUnused := func(node *harness.Node) {
		served := func() int { return strings.Count(node.Logs(), `"namespace":"customer`) }
		require.Positive(t, served())
		for range 20 {
			before := served()
			if allGoOn(); served() == before {
				return
			}
		}
		require.FailNow(t, "the proxy goes on sending requests to the drained node")
	}
	drainAndRestart := func(node *harness.Node, flags ...string) {
		must(append([]string{"drain", node.Name}, flags...)...)
		lookOnce.Do(func() { requireUnused(node) })
		require.NoError(t, node.Stop(ctx))
		allGoOn()
		node.Binary = harness.Server
		require.NoError(t, node.Start(ctx))
	}
	leader := func() *harness.Node {
		node, err := east.Leader(ctx)
		require.NoError(t, err)
		return node
	}
	allGoOn()

	last, atFirst := leader(), homes()
	for _, follower := range slices.DeleteFunc(slices.Clone(east.Nodes), func(n *harness.Node) bool { return n == last }) {
		drainAndRestart(follower, "--to", last.Name)
		refusal, err := drover("drain", "--undo", "--return", follower.Name)
		require.Error(t, err)
		require.Contains(t, refusal, "east/"+last.Name)
		require.Regexp(t, follower.Name+` +up,drained`, must("list", "clusters"))
		must("drain", "--undo", follower.Name)
	}

	// The last node is drained although it leads, and would refuse every move to the others.
	require.Equal(t, last, leader())
	before := homes()
	drainAndRestart(last)
	must("drain", "--undo", "--return", last.Name)
	require.NoError(t, east.Settle(ctx))
	require.Equal(t, before, homes())

	// What the release drained can go back too, which spreads the customers again.
	for _, node := range east.Nodes {
		if node != last {
			must("drain", "--undo", "--return", node.Name)
		}
	}
	require.NoError(t, east.Settle(ctx))
	require.Equal(t, atFirst, homes())

	// An upgraded cluster can restart its leader in the same way.
	node := leader()
	drainAndRestart(node)
	require.NotEqual(t, atFirst, homes())
	must("drain", "--undo", "--return", node.Name)
	require.NoError(t, east.Settle(ctx))
	require.Equal(t, atFirst, homes())
	allGoOn()
	must("doctor")

	finish()
	var requests, written int64
	var longest time.Duration
	for _, c := range customers {
		objects, err := proxy.Client(c.key).Objects(ctx, "Doc", "")
		require.NoError(t, err)
		want, got := map[string]string{}, map[string]string{}
		for n := range int(c.written.Load()) {
			want[harness.ID(n)] = c.text(n)
		}
		for _, object := range objects {
			got[object.ID] = fmt.Sprint(object.Properties["text"])
		}
		require.Equal(t, want, got)
		requests, written, longest = requests+c.requests.Load(), written+c.written.Load(), max(longest, c.longest)
	}
	t.Logf("%d requests, of which %d were writes; the longest took %s", requests, written, longest.Round(time.Millisecond))
}

// The release's survey does not say which namespace a name means, so the return has to ask.
func TestAnUpgradedClusterTakesItsNamespacesBackFromAReleasedOne(t *testing.T) {
	ctx := t.Context()
	fleet := harness.StartFor(t, harness.Spec{Clusters: []harness.ClusterSpec{releasedCluster("east", 1), releasedCluster("west", 1)}})
	east, west := fleet.Cluster("east"), fleet.Cluster("west")
	drover := func(args ...string) string {
		ctx, cancel := context.WithTimeout(ctx, harness.Patience)
		defer cancel()
		command, err := fleet.Command(ctx, east.Root(), args...)
		require.NoError(t, err)
		printed, err := command.CombinedOutput()
		require.NoError(t, err, "%s", printed)
		return string(printed)
	}
	key, err := east.CreateNamespace(ctx, "acme", "")
	require.NoError(t, err)
	require.NoError(t, east.Client(key).CreateCollection(ctx, harness.Collection("Doc")))
	require.NoError(t, east.Root().Do(ctx, http.MethodPost, "/v1/namespaces/reused", nil, nil))

	drover("drain", "--cluster", "east", "--to", "west")
	drover("delete", "reused", "--cluster", "west", "--yes")
	require.NoError(t, west.Root().Do(ctx, http.MethodPost, "/v1/namespaces/reused", nil, nil))
	_, err = west.Client(key).CreateObject(ctx, harness.Object{Collection: "Doc", ID: harness.ID(1), Properties: harness.Properties{"text": "written away"}})
	require.NoError(t, err)
	upgradeNodes(t, east.Nodes...)

	require.Regexp(t, `(?s)moved 1 namespace.*reused: .*another of its name`, drover("drain", "--undo", "--return", "--cluster", "east"))
	namespaces, err := east.Root().Namespaces(ctx)
	require.NoError(t, err)
	require.Len(t, namespaces, 1)
	require.Equal(t, "acme", namespaces[0].Name)
	object, err := east.Client(key).Object(ctx, "Doc", "", harness.ID(1))
	require.NoError(t, err)
	require.Equal(t, "written away", object.Properties["text"])
}
