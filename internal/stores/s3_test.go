package stores

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/stores/location"
)

// serveS3 returns a bucket on loopback. A request that intercept answers does not reach it.
func serveS3(t *testing.T, intercept func(http.ResponseWriter, *http.Request) (answered bool)) *s3 {
	t.Setenv("AWS_ACCESS_KEY_ID", "dummy")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "dummy")
	backend := s3mem.New()
	require.NoError(t, backend.CreateBucket("bucket"))
	fake := gofakes3.New(backend).Server()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept == nil || !intercept(w, r) {
			fake.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	b, err := newS3(location.S3{Bucket: "bucket", Prefix: "some/prefix", Endpoint: server.URL, Region: "test"})
	require.NoError(t, err)
	return b
}

func TestWhatS3AnswersGetsItsKind(t *testing.T) {
	s := newSource(t, "a", noise(1, 1000))
	for _, c := range []struct {
		status     int
		code, want string
		kind       fault.Kind
	}{
		{http.StatusInsufficientStorage, "XMinioStorageFull", "it is full", fault.Permanent},
		{http.StatusForbidden, "QuotaExceeded", "it is full", fault.Permanent},
		{http.StatusForbidden, "InvalidAccessKeyId", "refuses this node's credentials", fault.Permanent},
		{http.StatusNotFound, "NoSuchBucket", "there is no bucket bucket", fault.Permanent},
		{http.StatusServiceUnavailable, "SlowDown", "503 SlowDown", fault.Unavailable},
	} {
		store := newRemote("main", serveS3(t, func(w http.ResponseWriter, _ *http.Request) bool {
			w.WriteHeader(c.status)
			fmt.Fprintf(w, "<Error><Code>%s</Code><Message>no</Message></Error>", c.code)
			return true
		}), nil)
		_, err := store.Put(t.Context(), s.Manifest, s, &meter{})
		assert.ErrorContains(t, err, "store main: ")
		assert.ErrorContains(t, err, c.want)
		assert.Equal(t, c.kind, fault.KindOf(err), c.code)
		if c.kind == fault.Permanent {
			assert.ErrorContains(t, store.bucket.remove(t.Context(), "key"), c.want)
			assert.ErrorContains(t, store.Sweep(t.Context()), c.want)
		}
	}
}

func TestASilentS3IsGivenUp(t *testing.T) {
	b := serveS3(t, func(_ http.ResponseWriter, r *http.Request) bool {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
		return true
	})
	b.patience = patience(50 * time.Millisecond)
	store, s := newRemote("main", b, nil), newSource(t, "a", noise(1, 1000))
	_, putErr := store.Put(t.Context(), s.Manifest, s, &meter{})
	_, listErr := store.List(t.Context(), "")
	for _, err := range []error{putErr, listErr, store.Remove(t.Context(), s.Info), b.remove(t.Context(), "key"), verify(t.Context(), store, s.Info)} {
		assert.ErrorContains(t, err, "gave no answer")
		assert.Equal(t, fault.Unavailable, fault.KindOf(err))
	}
}

// A sweep would take the chunks of every manifest that a short listing left out.
func TestAListingThatIsCutShortIsAnError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := serveS3(t, nil).list(ctx, workPrefix)
	assert.ErrorIs(t, err, context.Canceled)
}
