package host

import (
	"context"
	"errors"
	"net/http"

	openapi "github.com/go-openapi/runtime"
	"github.com/go-openapi/runtime/middleware"
	namespaceops "github.com/weaviate/weaviate/adapters/handlers/rest/operations/namespaces"
	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/usecases/auth/authorization"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/usecases/ownership"
)

// UseAdmission puts a check before the host's handlers that create, update, suspend,
// resume and delete a namespace. It stands behind the host's routing and authentication,
// so no spelling of a request gets past it.
func (s *Server) UseAdmission(h *Host, admit func(context.Context, ownership.Request) (ownership.Request, error)) error {
	create, canCreate := namespaceRoute[namespaceops.CreateNamespace](s, http.MethodPost, "")
	update, canUpdate := namespaceRoute[namespaceops.UpdateNamespace](s, http.MethodPut, "")
	remove, canRemove := namespaceRoute[namespaceops.DeleteNamespace](s, http.MethodDelete, "")
	suspend, canSuspend := namespaceRoute[namespaceops.SuspendNamespace](s, http.MethodPost, "/suspend")
	resume, canResume := namespaceRoute[namespaceops.ResumeNamespace](s, http.MethodPost, "/resume")
	if !canCreate || !canUpdate || !canRemove || !canSuspend || !canResume {
		return unsupported(errors.New("the handlers of /v1/namespaces/{name} are not of the known types"))
	}
	// check asks only for callers who have the permission. The host refuses the
	// others in its own words, and writes its own audit log for both.
	check := func(r *http.Request, who *models.Principal, verb string, request ownership.Request) (ownership.Request, error) {
		if h.state.Authorizer.AuthorizeSilent(r.Context(), who, verb, authorization.Namespaces(request.Namespace)...) == nil {
			return admit(r.Context(), request)
		}
		return request, nil
	}
	hostCreate, hostUpdate, hostRemove := create.Handler, update.Handler, remove.Handler
	create.Handler = namespaceops.CreateNamespaceHandlerFunc(func(p namespaceops.CreateNamespaceParams, who *models.Principal) middleware.Responder {
		if p.Body == nil {
			p.Body = &models.NamespaceCreateRequest{}
		}
		admitted, err := check(p.HTTPRequest, who, authorization.CREATE, ownership.Request{Action: ownership.Create, Namespace: p.NamespaceID, Home: p.Body.HomeNode})
		if err != nil {
			return notAdmitted(err)
		}
		p.Body.HomeNode = admitted.Home
		return hostCreate.Handle(p, who)
	})
	update.Handler = namespaceops.UpdateNamespaceHandlerFunc(func(p namespaceops.UpdateNamespaceParams, who *models.Principal) middleware.Responder {
		request := ownership.Request{Action: ownership.ChangeHome, Namespace: p.NamespaceID}
		if p.Body != nil && p.Body.HomeNode != nil {
			request.Home = *p.Body.HomeNode
		}
		if _, err := check(p.HTTPRequest, who, authorization.UPDATE, request); err != nil {
			return notAdmitted(err)
		}
		return hostUpdate.Handle(p, who)
	})
	remove.Handler = namespaceops.DeleteNamespaceHandlerFunc(func(p namespaceops.DeleteNamespaceParams, who *models.Principal) middleware.Responder {
		if _, err := check(p.HTTPRequest, who, authorization.DELETE, ownership.Request{Action: ownership.Delete, Namespace: p.NamespaceID}); err != nil {
			return notAdmitted(err)
		}
		return hostRemove.Handle(p, who)
	})
	hostSuspend, hostResume := suspend.Handler, resume.Handler
	suspend.Handler = namespaceops.SuspendNamespaceHandlerFunc(func(p namespaceops.SuspendNamespaceParams, who *models.Principal) middleware.Responder {
		if _, err := check(p.HTTPRequest, who, authorization.UPDATE, ownership.Request{Action: ownership.ChangeState, Namespace: p.NamespaceID}); err != nil {
			return notAdmitted(err)
		}
		return hostSuspend.Handle(p, who)
	})
	resume.Handler = namespaceops.ResumeNamespaceHandlerFunc(func(p namespaceops.ResumeNamespaceParams, who *models.Principal) middleware.Responder {
		if _, err := check(p.HTTPRequest, who, authorization.UPDATE, ownership.Request{Action: ownership.ChangeState, Namespace: p.NamespaceID}); err != nil {
			return notAdmitted(err)
		}
		return hostResume.Handle(p, who)
	})
	return nil
}

func namespaceRoute[T any](s *Server, method, below string) (*T, bool) {
	handler, _ := s.api.HandlerFor(method, "/namespaces/{namespace_id}"+below)
	route, ok := any(handler).(*T)
	return route, ok
}

// notAdmitted gives 422 for fault.Invalid, 404 for fault.NotFound, 409 for fault.Conflict, and otherwise 503.
func notAdmitted(err error) middleware.Responder {
	return middleware.ResponderFunc(func(w http.ResponseWriter, producer openapi.Producer) {
		switch fault.KindOf(err) {
		case fault.Invalid:
			w.WriteHeader(http.StatusUnprocessableEntity)
			_ = producer.Produce(w, payload.Refusal{Error: []payload.Message{{Message: err.Error()}}, Blockers: []payload.Blocker{}}) // The client has gone.
			return
		case fault.NotFound:
			w.WriteHeader(http.StatusNotFound)
		case fault.Conflict:
			w.WriteHeader(http.StatusConflict)
		default:
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_ = producer.Produce(w, &models.ErrorResponse{Error: []*models.ErrorResponseErrorItems0{{Message: err.Error()}}}) // The client has gone.
	})
}
