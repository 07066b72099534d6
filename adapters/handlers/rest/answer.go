package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	openapi "github.com/go-openapi/errors"
	"github.com/go-openapi/runtime"
	"github.com/go-openapi/runtime/middleware"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
)

func answer[T any](status int, body T) middleware.Responder {
	return middleware.ResponderFunc(func(w http.ResponseWriter, _ runtime.Producer) {
		w.Header().Set("Content-Type", runtime.JSONMime)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if status == http.StatusServiceUnavailable {
			w.Header().Set("Retry-After", "1")
		}
		w.WriteHeader(status)
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(body) // It fails only if the client has gone.
	})
}

// refuse is refusal, and logs what is the server's fault.
func (a *API) refuse(err error) middleware.Responder {
	if statusOf(err) == http.StatusInternalServerError {
		entry := a.Logger.WithError(err)
		if contained, ok := errors.AsType[*fault.Panic](err); ok {
			entry = entry.WithField("stack", contained.Stack)
		}
		entry.Error("a request to Drover failed")
	}
	return refusal(err)
}

// refusal renders an error as the host does, with one entry for each blocker.
func refusal(err error) middleware.Responder {
	body := payload.Refusal{Error: []payload.Message{{Message: err.Error()}}, Blockers: []payload.Blocker{}}
	if blockers, ok := errors.AsType[migration.Blockers](err); ok && len(blockers) > 0 {
		body.Error = each(blockers, func(b migration.Blocker) payload.Message { return payload.Message{Message: b.String()} })
		body.Blockers = each(blockers, blockerPayload)
	}
	return answer(statusOf(err), body)
}

func statusOf(err error) int {
	if known, ok := errors.AsType[statusError](err); ok {
		return known.status
	}
	if _, ok := errors.AsType[migration.Blockers](err); ok {
		return http.StatusUnprocessableEntity
	}
	switch fault.KindOf(err) {
	case fault.Invalid, fault.Permanent:
		return http.StatusUnprocessableEntity
	case fault.NotFound:
		return http.StatusNotFound
	case fault.Conflict:
		return http.StatusConflict
	case fault.NotLeader, fault.Unavailable:
		return http.StatusServiceUnavailable
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

// serveRouterError puts the router's own errors into the host's error body.
func serveRouterError(w http.ResponseWriter, _ *http.Request, err error) {
	for {
		composite, ok := errors.AsType[*openapi.CompositeError](err)
		if !ok || len(composite.Errors) == 0 {
			break
		}
		err = composite.Errors[0]
	}
	if parse, ok := errors.AsType[*openapi.ParseError](err); ok && parse.In == "body" {
		err = parse.Reason
	}
	if wrong, ok := errors.AsType[*openapi.MethodNotAllowedError](err); ok {
		w.Header().Set("Allow", strings.Join(wrong.Allowed, ", "))
	}
	if routed, ok := errors.AsType[openapi.Error](err); ok {
		status, hint := int(routed.Code()), ""
		switch {
		case status == http.StatusUnauthorized:
			hint = ": send the header Authorization: Bearer <API key>"
		case status == http.StatusUnsupportedMediaType:
			hint = ": send the header Content-Type: application/json"
		case status >= openapi.InvalidTypeCode:
			status = http.StatusUnprocessableEntity
		}
		err = statusError{status, fmt.Errorf("%.300s%s", routed.Error(), hint)}
	}
	refusal(err).WriteResponse(w, nil)
}
