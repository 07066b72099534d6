package rest

import (
	"net/http"
	"path"
	"strings"

	"github.com/sirupsen/logrus"
)

// Namespaces watches the host's own routes on /v1/namespaces/{name}.
type Namespaces struct {
	Access  Access
	Cordons Cordons
	// Candidates returns the nodes that may be a home. Only KeepOffDrained needs it.
	Candidates func() []string
	// Clusters names every cluster, this node's own first.
	Clusters []string
	// ListClusters takes the place of Clusters if it is set, for a list that changes.
	ListClusters func() []string
	Relay        Relay
	Logger       logrus.FieldLogger
}

// Middleware reads bodies, audits deletes, and passes on those for another cluster.
// Whether a request may go ahead is for ownership.Admission to say.
func (n *Namespaces) Middleware(next http.Handler) http.Handler {
	return n.AuditDeletes(n.readBody(next, nil))
}

func (n *Namespaces) clusters() []string {
	if n.ListClusters != nil {
		return n.ListClusters()
	}
	return n.Clusters
}

// namespaceIn reads a path as the host's router does.
func namespaceIn(r *http.Request) (string, bool) {
	name, found := strings.CutPrefix(path.Clean(r.URL.Path), "/v1/namespaces/")
	return name, found && !strings.Contains(name, "/")
}

// authenticate takes the token from where the host does.
func (n *Namespaces) authenticate(r *http.Request) (caller, error) {
	header := r.Header.Get("Authorization")
	if !strings.HasPrefix(header, "Bearer ") {
		header = "Bearer " + r.URL.Query().Get("access_token")
	}
	principal, err := bearer(n.Access)(header)
	return caller{r, principal}, err
}
