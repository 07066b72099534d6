package harness

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// S3 is an object store in this program's memory. It checks no credentials, and
// can outlive a fleet.
type S3 struct {
	backend *s3mem.Backend
	server  http.Handler

	mu sync.Mutex
	// resumed is nil unless it is paused.
	resumed chan struct{}
}

// NewS3 returns a store with these empty buckets.
func NewS3(buckets ...string) (*S3, error) {
	s := &S3{backend: s3mem.New()}
	s.server = gofakes3.New(s.backend).Server()
	for _, bucket := range buckets {
		if err := s.backend.CreateBucket(bucket); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// ServeTo serves until the fleet closes. Call it in Spec.Prepare, and return the
// settings: they point Drover's stores and the host's S3 modules here.
func (s *S3) ServeTo(ctx context.Context, f *Fleet) (Env, error) {
	url, err := f.Serve(ctx, http.HandlerFunc(s.serve))
	return Env{
		"AWS_ENDPOINT_URL_S3": url, "OFFLOAD_S3_ENDPOINT": url,
		"BACKUP_S3_ENDPOINT": strings.TrimPrefix(url, "http://"), "BACKUP_S3_USE_SSL": "false",
		"AWS_REGION": "us-east-1", "AWS_ACCESS_KEY_ID": "mock", "AWS_SECRET_ACCESS_KEY": "mock", "AWS_EC2_METADATA_DISABLED": "true",
	}, err
}

func (s *S3) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	resumed := s.resumed
	s.mu.Unlock()
	if resumed == nil {
		s.server.ServeHTTP(w, r)
		return
	}
	// Only once the body is read does the server notice a client that has gone.
	_, _ = io.Copy(io.Discard, r.Body)
	select {
	case <-resumed:
		w.WriteHeader(http.StatusServiceUnavailable)
	case <-r.Context().Done():
	}
}

// Pause leaves new requests without an answer. Resume ends those with a 503.
func (s *S3) Pause() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.resumed == nil {
		s.resumed = make(chan struct{})
	}
}

// Resume ends a pause.
func (s *S3) Resume() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.resumed != nil {
		close(s.resumed)
		s.resumed = nil
	}
}

// Keys lists the objects of a bucket whose keys start with a prefix.
func (s *S3) Keys(bucket, prefix string) (keys []string, _ error) {
	list, err := s.backend.ListBucket(bucket, &gofakes3.Prefix{HasPrefix: prefix != "", Prefix: prefix}, gofakes3.ListBucketPage{})
	if err != nil {
		return nil, err
	}
	for _, object := range list.Contents {
		keys = append(keys, object.Key)
	}
	return keys, nil
}
