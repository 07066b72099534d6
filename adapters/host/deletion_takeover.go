package host

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	openapi "github.com/go-openapi/runtime"
	"github.com/go-openapi/runtime/middleware"
	namespaceops "github.com/weaviate/weaviate/adapters/handlers/rest/operations/namespaces"
	"github.com/weaviate/weaviate/adapters/handlers/rest/state"
	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/usecases/auth/authorization"
	"github.com/weaviate/weaviate/usecases/config"
	"github.com/weaviate/weaviate/usecases/config/runtime"

	"github.com/droverdb/drover/entities/fault"
)

const (
	cleanupIntervalSetting = "NAMESPACE_CLEANUP_INTERVAL"
	// never is an interval that no process outlives. The host takes 0 for its default.
	never = 100 * 365 * 24 * time.Hour
)

// hostCleanup switches the host's own sweep off, and keeps its interval for ours.
type hostCleanup struct {
	configured time.Duration
	// override is still set by the host's runtime-overrides file.
	override *runtime.DynamicValue[time.Duration]
}

// beforeStart has the host start with its sweep off. A bad value is left for
// the host to refuse.
func (c *hostCleanup) beforeStart() error {
	c.configured = config.DefaultNamespaceCleanupInterval
	if text := os.Getenv(cleanupIntervalSetting); text != "" {
		interval, err := time.ParseDuration(text)
		if err != nil {
			return nil
		}
		c.configured = max(interval, 0)
	}
	return os.Setenv(cleanupIntervalSetting, never.String())
}

// afterStart keeps it off: the overrides file writes to the value that the host
// registered at its start, and the sweep now reads another.
func (c *hostCleanup) afterStart(st *state.State) error {
	namespaces := &st.ServerConfig.Config.Namespaces
	c.override, namespaces.CleanupInterval = namespaces.CleanupInterval, runtime.NewDynamicValue(never)
	reread, ok := st.Crons.RuntimeConfigHooks()["NamespaceCleanup"]
	if !ok {
		return errors.New("the host's namespace cleanup has no hook by which to stop it")
	}
	return reread()
}

// CleanupInterval is what the operator has set for the host's namespace cleanup,
// in the environment or the runtime overrides.
func (s *Server) CleanupInterval() time.Duration {
	if interval := s.cleanup.override.Get(); interval > 0 && interval != never {
		return interval
	}
	return s.cleanup.configured
}

// AdmitNamespaces puts a check before the creation of every namespace through
// REST. It stands behind the host's routing and authentication, and is asked
// only for callers who may create the name. fault.Conflict gives 409, and any
// other error 503.
func (s *Server) AdmitNamespaces(h *Host, admit func(ctx context.Context, namespace string) error) error {
	handler, _ := s.api.HandlerFor(http.MethodPost, "/namespaces/{namespace_id}")
	route, ok := handler.(*namespaceops.CreateNamespace)
	if !ok {
		return unsupported(fmt.Errorf("the handler of POST /v1/namespaces/{name} is a %T", handler))
	}
	create := route.Handler
	route.Handler = namespaceops.CreateNamespaceHandlerFunc(func(params namespaceops.CreateNamespaceParams, principal *models.Principal) middleware.Responder {
		ctx := params.HTTPRequest.Context()
		if h.AuthorizeNamespace(ctx, principal, authorization.CREATE, params.NamespaceID) != nil {
			return create.Handle(params, principal) // The host words its own refusal.
		}
		err := admit(ctx, params.NamespaceID)
		if err == nil {
			return create.Handle(params, principal)
		}
		body := &models.ErrorResponse{Error: []*models.ErrorResponseErrorItems0{{Message: err.Error()}}}
		if fault.KindOf(err) == fault.Conflict {
			return namespaceops.NewCreateNamespaceConflict().WithPayload(body)
		}
		return middleware.ResponderFunc(func(w http.ResponseWriter, producer openapi.Producer) {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusServiceUnavailable)
			_ = producer.Produce(w, body) // The client has gone.
		})
	})
	return nil
}
