package rest

import (
	"net/http"

	"github.com/weaviate/weaviate/entities/models"
)

// Deprecated: Use ownership.Admission.
func (n *Namespaces) KeepOffDrained(next http.Handler) http.Handler {
	return n.readBody(next, func(r *http.Request, asked *models.NamespaceCreateRequest) (err error) {
		if asked.HomeNode != "" || methodOf(r) == http.MethodPost {
			asked.HomeNode, err = n.Cordons.Home(asked.HomeNode, n.Candidates())
		}
		return err
	})
}
