package gateway

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/go-openapi/runtime"
	"github.com/go-openapi/runtime/yamlpc"

	"github.com/droverdb/drover/entities/fault"
)

// MaxBody bounds a global principal's body that is read to find its namespaces.
const MaxBody = 256 << 20

// maxForm bounds a form that is read for its access_token. The host has no
// operation that takes one.
const maxForm = 64 << 10

// smallBody is what a proxy reads before it knows that the token is good.
const smallBody = 256 << 10

// body is a request's body that has been read whole.
type body struct {
	bytes []byte
	yaml  bool
}

// decode returns as much as could be decoded.
func decode[T any](b body) T {
	consumer := runtime.JSONConsumer()
	if b.yaml {
		consumer = yamlpc.YAMLConsumer()
	}
	var value T
	_ = consumer.Consume(bytes.NewReader(b.bytes), &value)
	return value
}

// budgetedReader counts what it reads against all the bodies in memory.
type budgetedReader struct {
	io.Reader
	x *exchange
}

func (r budgetedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.x.buffered += int64(n)
	if r.x.bodies.Add(int64(n)) > r.x.options.MaxBodies {
		return n, fault.Unavailable.Errorf("too many large requests are being read; nothing was applied, so send the request again")
	}
	return n, err
}

// mayBuffer is false for a large body whose token the host will refuse.
func (x *exchange) mayBuffer() (bool, error) {
	if size := x.r.ContentLength; size >= 0 && size <= smallBody {
		return true, nil
	}
	return x.options.Credentials.Confirm(x.r.Context(), x.token)
}

// readBody reads the body, and leaves it to be read again.
func (x *exchange) readBody(limit int64) (body, error) {
	if x.r.ContentLength > limit {
		return body{}, &http.MaxBytesError{Limit: limit}
	}
	content, err := io.ReadAll(budgetedReader{http.MaxBytesReader(x.w, x.r.Body, limit), x})
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); err != nil && !tooLarge && fault.KindOf(err) == "" {
		return body{}, fault.Invalid.Errorf("read the request's body: %w", err)
	} else if err != nil {
		return body{}, err
	}
	x.r.Body = io.NopCloser(bytes.NewReader(content))
	return body{bytes: content, yaml: mediaType(x.r) == "application/yaml"}, nil
}

func (x *exchange) replaceBody(content []byte) {
	x.r.Body, x.r.ContentLength, x.r.TransferEncoding = io.NopCloser(bytes.NewReader(content)), int64(len(content)), nil
	x.r.Header.Del("Content-Length")
	x.r.Header.Set("Content-Type", runtime.JSONMime)
}

// bearer finds the token where the host looks for it, in the same order.
func (x *exchange) bearer() (string, error) {
	if token, ok := strings.CutPrefix(x.r.Header.Get("Authorization"), bearerPrefix); ok && token != "" {
		return token, nil
	}
	if token := x.r.URL.Query().Get("access_token"); token != "" {
		return token, nil
	}
	if kind := mediaType(x.r); kind != runtime.URLencodedFormMime && kind != runtime.MultipartFormMime {
		return "", nil
	}
	form, err := x.readBody(maxForm)
	if err != nil {
		return "", err
	}
	probe := x.r.Clone(x.r.Context())
	probe.Body = io.NopCloser(bytes.NewReader(form.bytes))
	return probe.FormValue("access_token"), nil
}

func mediaType(r *http.Request) string {
	kind, _, _ := runtime.ContentType(r.Header)
	return kind
}
