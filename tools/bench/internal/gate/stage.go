package gate

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
)

const (
	collection = "Doc"
	dimensions = 128
	queryCount = 256
)

// way is one of the paths by which the same request is sent.
type way int

const (
	stock way = iota
	// control is a second stock server. It shows how far equal servers differ.
	control
	drover
	// The two proxies lead to Drover's node.
	viaBare
	viaProxy
	wayCount
)

// stage is three lone nodes with the same data, and the proxies.
type stage struct {
	ways    [wayCount]*harness.Client
	objects int
	queries workload.Dataset
	closers []func() error
}

func (s *stage) start(ctx context.Context, objects int) error {
	data := workload.Seeded(1, objects, dimensions)
	s.objects, s.queries = objects, data.Queries(queryCount)
	fleet, err := harness.Start(ctx, harness.Spec{
		Clusters: []harness.ClusterSpec{
			stock:   {Name: "stock", Nodes: 1, Binary: harness.Stock},
			control: {Name: "control", Nodes: 1, Binary: harness.Stock},
			drover:  {Name: "drover", Nodes: 1},
		},
		Proxies: 1,
		Prepare: func(f *harness.Fleet) (harness.Env, error) {
			url, err := f.Serve(ctx, http.HandlerFunc(s.vectorize))
			return harness.Env{"EXPERIMENTAL_REST_SEARCH_ENABLED": "true", "ENABLE_MODULES": vectorizer, "TRANSFORMERS_INFERENCE_API": url}, err
		},
	})
	if err != nil {
		return err
	}
	s.closers = append(s.closers, fleet.Close)

	filling, fillingCtx := errgroup.WithContext(ctx)
	for i, cluster := range fleet.Clusters {
		filling.Go(func() (err error) {
			s.ways[i], err = fill(fillingCtx, cluster, data)
			return err
		})
	}
	if err := filling.Wait(); err != nil {
		return err
	}
	s.ways[viaProxy] = fleet.Proxies[0].Client(s.ways[drover].Key)
	s.ways[viaBare], err = s.behindBare(ctx, s.ways[drover])
	return err
}

func fill(ctx context.Context, cluster *harness.Cluster, data workload.Dataset) (*harness.Client, error) {
	key, err := cluster.CreateNamespace(ctx, "acme", "")
	if err != nil {
		return nil, err
	}
	owner, class := cluster.Client(key), harness.Collection(collection)
	class.Vectorizer = vectorizer
	if err := owner.CreateCollection(ctx, class); err != nil {
		return nil, err
	}
	return owner, workload.Import(ctx, owner, data.Objects(collection, "", "bench"))
}

// behindBare returns a client that reaches the same node through bare proxies.
func (s *stage) behindBare(ctx context.Context, node *harness.Client) (*harness.Client, error) {
	var addresses []string
	for _, target := range []string{strings.TrimPrefix(node.URL, "http://"), node.GRPCAddr} {
		proxy, err := startBare(ctx, target)
		if err != nil {
			return nil, err
		}
		s.closers, addresses = append(s.closers, proxy.close), append(addresses, proxy.address)
	}
	client, hangUp, err := harness.Connect("http://"+addresses[0], addresses[1], node.Key)
	if err == nil {
		s.closers = append(s.closers, hangUp)
	}
	return client, err
}

// vectorizer is needed because the host's only search over REST is by text.
const vectorizer = "text2vec-transformers"

// vectorize stands in for a model that takes no time: a text is a query's number.
func (s *stage) vectorize(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		_, _ = io.WriteString(w, "{}") // The module asks whether it is ready.
		return
	}
	var message struct {
		Text   string    `json:"text"`
		Vector []float32 `json:"vector"`
	}
	err := json.NewDecoder(r.Body).Decode(&message)
	n, notNumber := strconv.ParseUint(message.Text, 10, 31)
	if err := errors.Join(err, notNumber); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	message.Vector = s.queries[n%queryCount]
	_ = json.NewEncoder(w).Encode(message) // The search fails if this does.
}

func (s *stage) close() (err error) {
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	return err
}
