package gateway

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/droverdb/drover/adapters/handlers/internal/params"
	"github.com/droverdb/drover/entities/fleet"
)

// parameterError is a dry_run or a cluster that cannot be honoured.
type parameterError struct{ error }

func refuseParameter(reason string) error {
	return parameterError{errors.New(reason + "; nothing was changed")}
}

func (x *exchange) changes() bool {
	method := strings.ToUpper(x.r.Method)
	return method != http.MethodGet && method != http.MethodHead && method != http.MethodOptions && !x.endpoint.is(reads)
}

func (x *exchange) noDryRun() error {
	switch {
	case x.endpoint.is(hasDryRun):
		return refuseParameter(`this route takes a dry run only as "dryRun": true at the top of a JSON body`)
	case x.endpoint.is(pinnable):
		return refuseParameter("this route has no dry run: GET /v1/drover/deletions/{namespace}/preview shows what it would remove")
	}
	return refuseParameter("this route has no dry run")
}

// checkGRPCWeb refuses what a gRPC method would never see.
func checkGRPCWeb(r *http.Request) error {
	if found := params.InURL(r); found.DryRun || len(found.Clusters) > 0 {
		return refuseParameter("a gRPC method takes neither dry_run nor cluster outside its message")
	}
	return nil
}

// readTarget heeds the parameters dry_run and cluster. It is false if the request
// goes where one of no namespace goes, whatever is known of its names.
func (x *exchange) readTarget() (scoped bool, err error) {
	found := params.InURL(x.r)
	cluster, err := found.Cluster()
	listed := slices.Contains(x.options.Clusters, cluster)
	switch {
	case x.endpoint.is(drovers):
		// These judge their own parameters, and any cluster answers. One that is named is the likeliest to be up.
		if x.host == nil && listed {
			x.call.Cluster = cluster
		}
		return true, nil
	case found.DryRun && x.changes():
		return false, x.noDryRun()
	case len(found.Clusters) == 0, !x.call.Global() && !x.changes():
		return true, nil
	case !x.call.Global():
		return false, refuseParameter("the parameter cluster is for operators: this credential already says which namespace is meant")
	case err != nil:
		return false, parameterError{err}
	}
	if x.r.URL.Query().Get("cluster") != cluster {
		x.r.URL.RawQuery = "cluster=" + url.QueryEscape(cluster) + "&" + x.r.URL.RawQuery
		x.r.RequestURI = x.r.URL.RequestURI()
	}
	switch {
	case x.endpoint.is(pinnable) && cluster != x.options.Cluster && (x.host != nil || !listed):
		// A node's own handler checks the permission, writes the audit log and passes it on.
		return false, nil
	case listed:
		x.call.Cluster = cluster
		return true, nil
	}
	// Only a caller whose token is good learns the clusters' names.
	if good, err := x.options.Credentials.Confirm(x.r.Context(), x.token); err != nil || !good {
		return false, err
	}
	return false, parameterError{fleet.CheckCluster(cluster, x.options.Clusters)}
}

// checkBody refuses a dry_run or a cluster in the body that the host would ignore.
// It runs where the request is served, because only there can its token be checked.
// Bodies that carry objects are passed over: they are many, large and the user's own.
func (x *exchange) checkBody() error {
	if !x.changes() || x.r.ContentLength == 0 || x.endpoint.is(drovers) || x.endpoint.is(objects) {
		return nil
	}
	if _, good := x.options.Credentials.Screen(x.token); !good {
		return nil
	}
	content, err := x.readBody(MaxBody)
	if err != nil {
		return err
	}
	found := params.InBody(content.bytes)
	if found.DryRun && (!x.endpoint.is(hasDryRun) || !decode[struct{ DryRun bool }](content).DryRun) {
		return x.noDryRun()
	}
	if len(found.Clusters) > 0 && (x.endpoint.is(bare) || strings.EqualFold(x.r.Method, http.MethodDelete)) &&
		!slices.Equal(found.Clusters, params.InURL(x.r).Clusters) {
		return refuseParameter("cluster is not read from the body: put it in the query, as ?cluster=NAME")
	}
	return nil
}
