package host

import (
	"context"

	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/usecases/auth/authorization"
)

// AuthorizeRead lets through whoever may read the namespace, or has read_cluster.
// The host's audit log gets one line, for the permission that decides.
func (h *Host) AuthorizeRead(ctx context.Context, principal *models.Principal, namespace string) error {
	authorizer, resources := h.state.Authorizer, authorization.Namespaces(namespace)
	if authorizer.AuthorizeSilent(ctx, principal, authorization.READ, resources...) != nil {
		resources = []string{authorization.Cluster()}
	}
	return authorizer.Authorize(ctx, principal, authorization.READ, resources...)
}
