package gateway

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/droverdb/drover/adapters/handlers/internal/params"
)

// checkBeforeForwarding judges dry_run and cluster as the owner should, because a
// node of the first release ignores them and carries the request out. The body of a
// request that writes objects is watched on its way, by the reader that is returned.
func (x *exchange) checkBeforeForwarding() (*params.WatchedBody, error) {
	isRead := slices.Contains([]string{http.MethodGet, http.MethodHead}, strings.ToUpper(x.r.Method))
	switch {
	case x.token == "" || isGRPCWeb(x.r):
		return nil, nil //nolint:nilnil // Nothing is watched.
	case x.endpoint.is(drovers) && isRead:
		return nil, asParameterError(params.CheckRead(x.r))
	case !x.changes() || x.endpoint.pattern == "/mcp", x.r.ContentLength == 0 && !x.endpoint.is(drovers):
		return nil, nil //nolint:nilnil // Nothing is watched.
	case x.endpoint.is(objects):
		watched := &params.WatchedBody{ReadCloser: x.r.Body}
		x.r.Body = watched
		return watched, nil
	}
	return nil, x.checkForwardedBody()
}

func (x *exchange) checkForwardedBody() error {
	// A large body is not kept for a caller who may be anybody, and a node cannot
	// check the key of a namespace that has left.
	if size := x.r.ContentLength; x.host != nil && !x.call.Global() && (size < 0 || size > smallBody) {
		return nil
	}
	if worthIt, err := x.mayBuffer(); err != nil || !worthIt {
		return err
	}
	content, err := x.readBody(MaxBody)
	if err != nil {
		return err
	}
	if !x.endpoint.is(drovers) {
		return x.checkContent(content)
	}
	dryRun, err := params.CheckChange(x.r, content.bytes)
	if err != nil || !dryRun {
		return asParameterError(err)
	}
	// Every release reads a dry run from the body, and takes the last of a repeated key.
	object := bytes.TrimSpace(bytes.TrimPrefix(content.bytes, []byte("\uFEFF")))
	if !json.Valid(object) || object[0] != '{' {
		return refuseParameter("the body of a dry run must be a JSON object")
	}
	members := bytes.TrimSpace(object[1 : len(object)-1])
	if len(members) > 0 {
		members = slices.Concat(members, []byte(","))
	}
	x.replaceBody(slices.Concat([]byte("{"), members, []byte(`"dry_run":true}`)))
	return nil
}

func asParameterError(err error) error {
	if err == nil {
		return nil
	}
	return parameterError{err}
}
