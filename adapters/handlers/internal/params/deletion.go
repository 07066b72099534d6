package params

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"strings"

	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/internal/grace"
)

// methodWithOptions stands, between Drover's processes, for a DELETE of a namespace
// with a grace period or an erasure. A node of the first release would ignore those
// and delete at once. This it refuses, whichever node of a cluster it reaches.
const methodWithOptions = "DELETE-WITH-OPTIONS"

// GuardDeletion returns a transport to a peer that no DELETE leaves in a form which the peer could misread.
func GuardDeletion(peer http.RoundTripper) http.RoundTripper { return guard{peer} }

type guard struct{ peer http.RoundTripper }

func (g guard) RoundTrip(r *http.Request) (*http.Response, error) {
	if !strings.EqualFold(r.Method, http.MethodDelete) || !strings.HasPrefix(path.Clean(r.URL.Path), "/v1/namespaces/") {
		return g.peer.RoundTrip(r)
	}
	if options, err := grace.ParseOptions(r.URL.RawQuery); err == nil && options.Plain() {
		return g.peer.RoundTrip(r)
	}
	guarded := r.Clone(r.Context())
	guarded.Method = methodWithOptions
	response, err := g.peer.RoundTrip(guarded)
	if err != nil || response.StatusCode != http.StatusMethodNotAllowed {
		return response, err
	}
	_ = response.Body.Close() // It is replaced.
	body, err := json.Marshal(models.ErrorResponse{Error: []*models.ErrorResponseErrorItems0{{
		Message: "deleting with a grace period or with erasure needs a newer Drover on the namespace's cluster, and nothing was changed: see `drover doctor`",
	}}})
	if err != nil {
		return nil, err
	}
	response.StatusCode, response.Header = http.StatusConflict, http.Header{"Content-Type": {"application/json"}}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return response, nil
}

// UnguardDeletion turns what GuardDeletion has sent back into the client's request.
func UnguardDeletion(r *http.Request) {
	if r.Method == methodWithOptions {
		r.Method = http.MethodDelete
	}
}

// OptionInHeaders reports whether a header looks meant as a DELETE's grace or erase.
func OptionInHeaders(headers http.Header) bool {
	for name := range headers {
		if grace.NamesOption(name) {
			return true
		}
	}
	return false
}
