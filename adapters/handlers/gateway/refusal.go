package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/weaviate/weaviate/entities/models"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

// These name no cluster and no address, because anybody can provoke them.
var (
	errUnreachable = fault.Unavailable.Errorf("the cluster that serves this request cannot be reached; nothing was applied, so send it again")
	errUnlisted    = fault.Unavailable.Errorf("the cluster that serves this request is missing from DROVER_PEERS here; nothing was applied, and an operator must add it: see drover doctor")
	errBroken      = errors.New("the connection to the cluster that serves this request broke; it may or may not have been applied")
	// The Python client opens a new stream after the words "Connection reset", as it
	// does when a node that it talks to dies. After any others it gives up.
	errStreamBroken = fmt.Errorf("%w (Connection reset)", errBroken)
)

// unreachable says why a request for this place has not left.
func (g *Gateway) unreachable(to fleet.Place) error {
	if g.unlisted(to.Cluster) {
		return errUnlisted
	}
	return errUnreachable
}

// refuse answers with the host's error body.
func refuse(w http.ResponseWriter, err error) {
	code := http.StatusServiceUnavailable
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		code, err = http.StatusRequestEntityTooLarge, fmt.Errorf("the body must be read to route this request, and is larger than %d bytes: split it, or use a key of the namespace in the Authorization header", tooLarge.Limit)
	}
	_, badParameter := errors.AsType[parameterError](err)
	switch kind := fault.KindOf(err); {
	case badParameter:
		code = http.StatusUnprocessableEntity
	case kind == fault.Invalid:
		code = http.StatusBadRequest
	case kind == fault.NotFound:
		code = http.StatusNotFound
	case kind == fault.Conflict:
		code = http.StatusConflict
	case errors.Is(err, errBroken):
		code = http.StatusBadGateway
	case code == http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	// A client that has left cannot be told.
	_ = json.NewEncoder(w).Encode(models.ErrorResponse{Error: []*models.ErrorResponseErrorItems0{{Message: err.Error()}}})
}

// refusal is refuse for gRPC.
func refusal(err error) error {
	switch kind := fault.KindOf(err); {
	case kind == fault.NotFound:
		return status.Error(codes.NotFound, err.Error())
	case kind == fault.Conflict:
		return status.Error(codes.FailedPrecondition, err.Error())
	case kind == "" && (errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)):
		return status.FromContextError(err).Err()
	}
	return status.Error(codes.Unavailable, err.Error())
}
