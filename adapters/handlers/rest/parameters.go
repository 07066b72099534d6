package rest

import (
	"bytes"
	"io"
	"net/http"

	"github.com/droverdb/drover/adapters/handlers/internal/params"
)

// checkParameters refuses a dry_run or a cluster that the route would not heed.
func checkParameters(r *http.Request) error {
	if method := methodOf(r); method == http.MethodGet || method == http.MethodHead {
		return params.CheckRead(r)
	}
	content, err := readBody(r.Body)
	if err != nil {
		return err
	}
	r.Body = io.NopCloser(bytes.NewReader(content))
	r.GetBody = func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(bytes.TrimPrefix(content, []byte("\uFEFF")))), nil
	}
	dryRun, err := params.CheckChange(r, content)
	if dryRun {
		// The body's decoder lets a repeated key take a dry run back, so the query carries it.
		r.URL.RawQuery += "&dry_run=true"
	}
	return err
}

// dryRun reports whether the caller asked for one, in whatever place.
func (c caller) dryRun(inBody bool) bool { return inBody || params.InURL(c.Request).DryRun }
