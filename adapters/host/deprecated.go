package host

import (
	"context"

	"github.com/droverdb/drover/usecases/ownership"
)

// Deprecated: Use UseAdmission.
func (s *Server) AdmitNamespaces(h *Host, admit func(ctx context.Context, namespace string) error) error {
	return s.UseAdmission(h, func(ctx context.Context, request ownership.Request) (ownership.Request, error) {
		if request.Action != ownership.Create {
			return request, nil
		}
		return request, admit(ctx, request.Namespace)
	})
}
