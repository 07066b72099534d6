package params

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/droverdb/drover/entities/fault"
)

// CheckRead refuses a cluster that a GET of Drover's own routes would not heed.
func CheckRead(r *http.Request) error {
	inURL := InURL(r)
	cluster, err := inURL.Cluster()
	if err == nil && cluster != r.URL.Query().Get("cluster") {
		return fault.Invalid.Errorf("the parameter cluster is not well formed: write ?cluster=NAME")
	}
	return cmp.Or(err, inURL.CheckSpelling(cluster))
}

// CheckChange refuses a dry_run or a cluster that any other request to Drover's own
// routes would not heed. It reports whether a dry run is asked for, in whatever place.
func CheckChange(r *http.Request, body []byte) (dryRun bool, err error) {
	inURL, inBody := InURL(r), InBody(body)
	route := strings.TrimPrefix(path.Clean(r.URL.Path), "/v1/drover")
	plans := slices.Contains([]string{"/migrations", "/drains", "/drains/return", "/rebalances", "/nodes/remove", "/snapshots", "/restores"}, route)
	dryRun = inURL.DryRun || inBody.DryRun
	switch {
	case len(inURL.Clusters) > 0, inURL.CheckSpelling("") != nil, InHeaders(r.Header).CheckSpelling("") != nil:
		return false, fault.Invalid.Errorf("this route does not read cluster from the query or a header, and nothing was changed: a move takes origin_cluster in its body, a drain, a rebalance, the removal of a node, a snapshot, a policy, an undo or an accepted loss takes cluster, and a restore takes destination")
	case !plans && route != "/drains/undo" && !strings.HasPrefix(route, "/namespaces/") && !strings.HasPrefix(route, "/deletions/") && (len(inBody.Clusters) > 0 || inBody.CheckSpelling("") != nil):
		return false, fault.Invalid.Errorf("this route takes no cluster, and nothing was changed: the name in its path says what is meant")
	case dryRun && !plans:
		return false, fault.Invalid.Errorf("this route has no dry run; nothing was changed")
	}
	return dryRun, nil
}
