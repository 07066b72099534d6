package stores

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/stores/location"
)

// s3Tries bounds the requests of one call. Whoever called tries again later.
const s3Tries = 3

// s3 is a bucket under a prefix of an S3 bucket.
type s3 struct {
	client         minio.Core
	bucket, prefix string
	patience       patience
}

func newS3(l location.S3) (*s3, error) {
	address := cmp.Or(l.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "s3.amazonaws.com")
	host, secure, err := location.Endpoint(address, l.PlainHTTP)
	if err != nil {
		return nil, err
	}
	options := minio.Options{
		Secure: secure, Region: cmp.Or(l.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")), MaxRetries: s3Tries,
		Creds: credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.EnvMinio{}, &credentials.FileAWSCredentials{}}),
	}
	if l.Role {
		options.Creds = credentials.New(&credentials.IAM{Client: &http.Client{Timeout: answerWithin / s3Tries}})
	}
	if l.PathStyle != nil {
		if options.BucketLookup = minio.BucketLookupDNS; *l.PathStyle {
			options.BucketLookup = minio.BucketLookupPath
		}
	}
	client, err := minio.NewCore(host, &options)
	if err != nil {
		return nil, err
	}
	return &s3{client: *client, bucket: l.Bucket, prefix: strings.TrimPrefix(l.Prefix+"/", "/"), patience: patience(answerWithin)}, nil
}

// explain gives the client's error its kind.
func (s *s3) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	answer, answered := errors.AsType[minio.ErrorResponse](err)
	if !answered {
		return fault.Unavailable.Errorf("it cannot be reached: %w", err)
	}
	switch code, status := answer.Code, answer.StatusCode; {
	case code == minio.NoSuchKey:
		return fault.NotFound.Errorf("there is no %.400s", answer.Key)
	case code == minio.NoSuchBucket:
		return fault.Permanent.Errorf("there is no bucket %s", s.bucket)
	case status == http.StatusInsufficientStorage, strings.Contains(code, "QuotaExceeded"), strings.Contains(code, "StorageFull"):
		return fault.Permanent.Errorf("it is full: %.80s: %.300s", code, answer.Message)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return fault.Permanent.Errorf("it refuses this node's credentials: %.80s: %.300s", code, answer.Message)
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout, status == http.StatusConflict, status == http.StatusTooManyRequests,
		code == "RequestTimeout", code == "ExpiredToken", code == "BadDigest", code == "IncompleteBody":
		return fault.Unavailable.Errorf("it answers %d %.80s: %.300s", status, code, answer.Message)
	}
	return fault.Permanent.Errorf("it answers %d %.80s: %.300s", answer.StatusCode, answer.Code, answer.Message)
}

func (s *s3) put(ctx context.Context, key string, content []byte, existing onExisting) error {
	ctx, cancel := s.patience.limit(ctx, int64(len(content)))
	defer cancel()
	// With Content-MD5 the server refuses what was damaged on the way.
	sum := md5.Sum(content)
	options := minio.PutObjectOptions{DisableContentSha256: true}
	if existing == keep {
		options.SetMatchETagExcept("*")
	}
	_, err := s.client.PutObject(ctx, s.bucket, s.prefix+key, bytes.NewReader(content), int64(len(content)), base64.StdEncoding.EncodeToString(sum[:]), "", options)
	switch status := minio.ToErrorResponse(err).StatusCode; {
	case existing == keep && status == http.StatusPreconditionFailed:
		return nil
	case existing == keep && (status == http.StatusNotImplemented || status == http.StatusBadRequest):
		return s.put(ctx, key, content, replace)
	}
	return s.explain(ctx, err)
}

func (s *s3) get(ctx context.Context, key string, limit int64, into *bytes.Buffer) error {
	asking, advanced, stop := s.patience.watch(ctx)
	defer stop()
	ctx, cancel := s.patience.limit(asking, limit)
	defer cancel()
	content, stat, _, err := s.client.GetObject(ctx, s.bucket, s.prefix+key, minio.GetObjectOptions{})
	if err != nil {
		return s.explain(ctx, err)
	}
	defer content.Close()
	into.Reset()
	into.Grow(int(min(max(stat.Size, 0), limit)) + bytes.MinRead)
	_, err = into.ReadFrom(io.LimitReader(watchedReader{content, advanced}, limit+1))
	return s.explain(ctx, err)
}

type watchedReader struct {
	io.Reader
	advanced func()
}

func (r watchedReader) Read(into []byte) (int, error) {
	defer r.advanced()
	return r.Reader.Read(into)
}

func (s *s3) list(ctx context.Context, prefix string) (found []object, _ error) {
	ctx, advanced, stop := s.patience.watch(ctx)
	defer stop()
	for listed := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: s.prefix + prefix, Recursive: true}) {
		if listed.Err != nil {
			return nil, s.explain(ctx, listed.Err)
		}
		if len(found) == maxListed {
			return nil, tooMany(prefix)
		}
		found = append(found, object{key: strings.TrimPrefix(listed.Key, s.prefix), size: listed.Size, written: listed.LastModified})
		advanced()
	}
	// The client ends a listing without an error when its context ends.
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return found, nil
}

func (s *s3) remove(ctx context.Context, key string) error {
	ctx, cancel := s.patience.limit(ctx, 0)
	defer cancel()
	err := s.explain(ctx, s.client.RemoveObject(ctx, s.bucket, s.prefix+key, minio.RemoveObjectOptions{}))
	if fault.KindOf(err) == fault.NotFound {
		return nil
	}
	return err
}
