package gateway

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/droverdb/drover/adapters/handlers/internal/params"
	"github.com/droverdb/drover/entities/fleet"
)

// parameterError is a dry_run or a cluster that cannot be honoured.
type parameterError struct{ error }

func refuseParameter(reason string) error {
	return parameterError{errors.New(reason + "; nothing was changed")}
}

var errOutsideMessage = refuseParameter("a gRPC method takes neither dry_run nor cluster outside its message")

var errOptionOutsideQuery = refuseParameter("grace and erase are read only from the query, as ?grace=72h or ?erase=true")

func (x *exchange) deletesNamespace() bool {
	return x.endpoint.is(bare) && strings.EqualFold(x.r.Method, http.MethodDelete)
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
	if found := params.InURL(r); found.DryRun || len(found.Clusters) > 0 || found.CheckSpelling("") != nil {
		return errOutsideMessage
	}
	return nil
}

// checkMetadata does the same for a gRPC call that changes something.
func (c rpc) checkMetadata(ctx context.Context) error {
	if !c.changes() || !c.mayBeValid {
		return nil
	}
	md, _ := metadata.FromIncomingContext(ctx)
	if found := params.InHeaders(md); found.DryRun || c.call.Global() && found.CheckSpelling("") != nil {
		return status.Error(codes.InvalidArgument, errOutsideMessage.Error())
	}
	return nil
}

// checkSpelling passes over a customer's reads and headers: the credential says what is meant.
func (x *exchange) checkSpelling(inURL params.Found, cluster string) (err error) {
	if x.call.Global() || x.changes() {
		err = inURL.CheckSpelling(cluster)
	}
	if err == nil && x.call.Global() && x.changes() {
		err = params.InHeaders(x.r.Header).CheckSpelling(cluster)
	}
	return err
}

// readTarget heeds the parameters dry_run and cluster. It is false if the request
// goes where one of no namespace goes, whatever is known of its names.
func (x *exchange) readTarget() (scoped bool, err error) {
	found := params.InURL(x.r)
	cluster, err := found.Cluster()
	listed := len(found.Clusters) > 0 && slices.Contains(x.clusters(), cluster)
	switch misspelled := x.checkSpelling(found, cluster); {
	case x.endpoint.is(drovers):
		// These judge their own parameters, and any cluster answers. One that is named is the likeliest to be up.
		if x.host == nil && listed {
			x.call.Cluster = cluster
		}
		return true, nil
	case found.DryRun && x.changes():
		return false, x.noDryRun()
	case x.deletesNamespace() && params.OptionInHeaders(x.r.Header):
		return false, errOptionOutsideQuery
	case misspelled != nil:
		return false, parameterError{misspelled}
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
	return false, parameterError{fleet.CheckCluster(cluster, x.clusters())}
}

// checkBody refuses a dry_run or a cluster in the body that the host would ignore.
// Bodies that carry objects are many and large, and are left to serveObjects.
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
	return x.checkContent(content)
}

func (x *exchange) checkContent(content body) error {
	found := params.InBody(content.bytes)
	if found.DryRun && (!x.endpoint.is(hasDryRun) || !decode[struct{ DryRun bool }](content).DryRun) {
		return x.noDryRun()
	}
	if found.DeletionOption && x.deletesNamespace() {
		return errOptionOutsideQuery
	}
	if !x.endpoint.is(bare) && !strings.EqualFold(x.r.Method, http.MethodDelete) {
		return nil
	}
	inURL := params.InURL(x.r)
	cluster, _ := inURL.Cluster() // readTarget has refused a bad one.
	if len(found.Clusters) > 0 && !slices.Equal(found.Clusters, inURL.Clusters) || found.CheckSpelling(cluster) != nil {
		return refuseParameter("cluster is not read from the body: put it in the query, as ?cluster=NAME")
	}
	return nil
}

// serveObjects looks for dry_run while the host reads the body, and so keeps none of it.
func (x *exchange) serveObjects() error {
	answer := &watchedAnswer{ResponseWriter: x.w, body: params.WatchedBody{ReadCloser: x.r.Body}}
	x.r.Body = &answer.body
	x.host.ServeHTTP(answer, x.r)
	if answer.body.DryRun() {
		return x.noDryRun()
	}
	return nil
}

// watchedAnswer drops the host's complaint about a body that was cut off for its dry_run.
type watchedAnswer struct {
	http.ResponseWriter
	body params.WatchedBody
}

func (a *watchedAnswer) WriteHeader(code int) {
	if !a.body.DryRun() {
		a.ResponseWriter.WriteHeader(code)
	}
}

func (a *watchedAnswer) Write(p []byte) (int, error) {
	if a.body.DryRun() {
		return len(p), nil
	}
	return a.ResponseWriter.Write(p)
}

func (a *watchedAnswer) Unwrap() http.ResponseWriter { return a.ResponseWriter }
