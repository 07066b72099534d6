package host

import (
	"context"
	"errors"
	"net/http"

	"github.com/go-openapi/runtime/middleware"
	resterrors "github.com/weaviate/weaviate/adapters/handlers/rest/errors"
	namespaceops "github.com/weaviate/weaviate/adapters/handlers/rest/operations/namespaces"
	"github.com/weaviate/weaviate/cluster/proto/api"
	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/usecases/auth/authorization"
	"github.com/weaviate/weaviate/usecases/namespaces"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/grace"
)

// UseDeletion has remove answer DELETE /v1/namespaces/{name} in the host's place.
// The host still refuses a bad name or a caller without the permission, in its own
// words. Call it before UseAdmission.
func (s *Server) UseDeletion(h *Host, remove func(context.Context, grace.Request) error) error {
	route, ok := namespaceRoute[namespaceops.DeleteNamespace](s, http.MethodDelete, "")
	if !ok {
		return unsupported(errors.New("the handler of DELETE /v1/namespaces/{name} is not of the known type"))
	}
	hostRemove := route.Handler
	route.Handler = namespaceops.DeleteNamespaceHandlerFunc(func(p namespaceops.DeleteNamespaceParams, who *models.Principal) middleware.Responder {
		ctx, resources := p.HTTPRequest.Context(), authorization.Namespaces(p.NamespaceID)
		if namespaces.ValidateName(p.NamespaceID) != nil {
			return hostRemove.Handle(p, who)
		}
		// The host's handler would ask again, and delete at once if the permission had just been granted.
		if err := h.state.Authorizer.Authorize(ctx, who, authorization.DELETE, resources...); err != nil {
			return namespaceops.NewDeleteNamespaceForbidden().WithPayload(resterrors.ErrPayloadFromSingleErr(who, err))
		}
		request := grace.Request{Namespace: p.NamespaceID}
		if who != nil {
			request.By = who.Username
		}
		var err error
		if request.Options, err = grace.ParseOptions(p.HTTPRequest.URL.RawQuery); err == nil {
			err = remove(ctx, request)
		}
		if err != nil {
			return notAdmitted(err)
		}
		return namespaceops.NewDeleteNamespaceAccepted()
	})
	return nil
}

// States returns the namespaces' states, for the requests that delete them.
func (h *Host) States() grace.Host { return states{h} }

type states struct{ host *Host }

func (s states) Entry(namespace string) grace.Entry {
	entry, present := s.host.state.NamespacesController.GetNamespace(namespace)
	return grace.Entry{State: namespaceState(entry, present), Index: entry.StateChangeIndex}
}

func (s states) SetState(ctx context.Context, namespace string, state catalog.State, index uint64) error {
	request, err := command(api.ApplyRequest_TYPE_CHANGE_NAMESPACE_STATE, "", &api.ChangeNamespaceStateRequest{
		Name: namespace, TargetState: api.NamespaceState(state), ExpectedStateChangeIndex: index, Version: api.NamespaceLatestCommandPolicyVersion,
	})
	if err == nil {
		err = s.host.applyAnywhere(ctx, request)
	}
	if errors.Is(err, namespaces.ErrStateChangedConcurrently) || errors.Is(err, namespaces.ErrInvalidStateTransition) || errors.Is(err, namespaces.ErrNotFound) {
		return fault.Conflict.Errorf("%w", err)
	}
	return err
}
