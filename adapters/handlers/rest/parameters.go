package rest

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/droverdb/drover/adapters/handlers/internal/params"
	"github.com/droverdb/drover/entities/fault"
)

// checkParameters refuses a dry_run or a cluster that the route would not heed.
func checkParameters(r *http.Request) error {
	inURL := params.InURL(r)
	cluster, err := inURL.Cluster()
	if method := methodOf(r); method == http.MethodGet || method == http.MethodHead {
		if err == nil && cluster != r.URL.Query().Get("cluster") {
			return fault.Invalid.Errorf("the parameter cluster is not well formed: write ?cluster=NAME")
		}
		return cmp.Or(err, inURL.CheckSpelling(cluster))
	}
	content, err := readBody(r.Body)
	if err != nil {
		return err
	}
	r.Body = io.NopCloser(bytes.NewReader(content))

	route := strings.TrimPrefix(path.Clean(r.URL.Path), basePath)
	plans, inBody := slices.Contains([]string{"/migrations", "/drains", "/drains/return", "/rebalances"}, route), params.InBody(content)
	switch {
	case len(inURL.Clusters) > 0, inURL.CheckSpelling("") != nil, params.InHeaders(r.Header).CheckSpelling("") != nil:
		return fault.Invalid.Errorf("this route does not read cluster from the query or a header, and nothing was changed: a move takes origin_cluster in its body, and a drain or a rebalance takes cluster")
	case !plans && route != "/drains/undo" && (len(inBody.Clusters) > 0 || inBody.CheckSpelling("") != nil):
		return fault.Invalid.Errorf("this route takes no cluster, and nothing was changed: the name in its path says what is meant")
	case !inURL.DryRun && !inBody.DryRun:
		return nil
	case !plans:
		return fault.Invalid.Errorf("this route has no dry run; nothing was changed")
	}
	// The body's decoder lets a repeated key take a dry run back, so the query carries it.
	r.URL.RawQuery += "&dry_run=true"
	return nil
}

// dryRun reports whether the caller asked for one, in whatever place.
func (c caller) dryRun(inBody bool) bool { return inBody || params.InURL(c.Request).DryRun }
