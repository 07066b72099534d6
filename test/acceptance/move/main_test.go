// Package move_test moves namespaces between real clusters.
//
// All tests share one fleet, with a namespace each. Those that kill a node,
// disturb a link or look at a whole cluster do not call t.Parallel, so they have
// the fleet to themselves.
package move_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync/atomic"
	"testing"

	"github.com/droverdb/drover/test/harness"
)

// The clusters.
const (
	// east has three nodes, and west one.
	east = "east"
	west = "west"
	// narrow runs one migration at a time, and lets a cutover take long.
	narrow = "narrow"
	// eager and lazy index asynchronously and have no vectorizer. eager can
	// offload tenants; lazy leaves small writes in its queue.
	eager = "eager"
	lazy  = "lazy"
)

var (
	fleet      *harness.Fleet
	issuer     *harness.Issuer
	vectorizer mockVectorizer
)

func TestMain(m *testing.M) {
	os.Exit(harness.Main(m, harness.Spec{
		Links: true,
		Env: harness.Env{
			"ENABLE_MODULES":              "text2vec-ollama",
			"DROVER_MAX_MIGRATIONS":       "16",
			"OBJECTS_TTL_DELETE_SCHEDULE": "@every 1s",
		},
		Clusters: []harness.ClusterSpec{
			{Name: east, Nodes: 3},
			{Name: west, Nodes: 1, NodeNames: []string{"solo"}},
			{Name: narrow, Nodes: 1, Env: harness.Env{"DROVER_MAX_MIGRATIONS": "1", "DROVER_PAUSE_BUDGET": "1m", "DROVER_HOLD_TIMEOUT": "2m"}},
			{Name: eager, Nodes: 1, Env: harness.Env{"ASYNC_INDEXING": "true", "ENABLE_MODULES": "offload-s3"}},
			{Name: lazy, Nodes: 1, Env: harness.Env{"ASYNC_INDEXING": "true", "ENABLE_MODULES": "", "ASYNC_INDEXING_STALE_TIMEOUT": "1h"}},
		},
		Prepare: startMocks,
	}, &fleet))
}

func startMocks(f *harness.Fleet) (env harness.Env, err error) {
	ctx := context.Background()
	if issuer, err = f.StartIssuer(ctx); err != nil {
		return nil, err
	}
	if vectorizer.url, err = f.Serve(ctx, &vectorizer); err != nil {
		return nil, err
	}
	store, err := f.Serve(ctx, http.HandlerFunc(forgetfulObjectStore))
	return issuer.Env().With(harness.Env{
		"OFFLOAD_S3_ENDPOINT":       store,
		"AWS_REGION":                "us-east-1",
		"AWS_ACCESS_KEY_ID":         "mock",
		"AWS_SECRET_ACCESS_KEY":     "mock",
		"AWS_EC2_METADATA_DISABLED": "true",
	}), err
}

// mockVectorizer answers as Ollama does, and never gives the same vector twice.
type mockVectorizer struct {
	url   string
	calls atomic.Int64
}

func (v *mockVectorizer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct{ Input []string }
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var embeddings [][]float32
	for range request.Input {
		embeddings = append(embeddings, []float32{float32(v.calls.Add(1)), 1, 2})
	}
	_ = json.NewEncoder(w).Encode(map[string][][]float32{"embeddings": embeddings})
}

// forgetfulObjectStore is enough of S3 to offload a tenant: it takes every upload.
func forgetfulObjectStore(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	if r.Method == http.MethodGet {
		fmt.Fprint(w, "<ListBucketResult></ListBucketResult>")
	}
}
