package rest

import (
	"cmp"
	"io"
	"net/http"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/droverdb/drover/adapters/handlers/internal/params"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

// AuditDeletes logs who deletes a namespace. It also passes a DELETE with the
// parameter cluster on to that cluster, so that any node can delete what its
// preview showed, and nothing else of the same name.
func (n *Namespaces) AuditDeletes(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if methodOf(r) != http.MethodDelete {
			next.ServeHTTP(w, r)
			return
		}
		name, ok := namespaceIn(r)
		if !ok {
			next.ServeHTTP(w, r)
			return
		}
		query := r.URL.Query()
		cluster := query.Get("cluster")
		c, authErr := n.authenticate(r)
		answered := &statusWriter{ResponseWriter: w, status: http.StatusOK}
		if cluster == "" || cluster == n.clusters()[0] {
			next.ServeHTTP(answered, r)
		} else if err := n.relay(answered, c, authErr, cluster, name); err != nil {
			refusal(err).WriteResponse(answered, nil)
		}
		if authErr == nil {
			c.audit(n.Logger, "delete", logrus.Fields{"namespace": name, "grace": query.Get("grace"), "erase": query.Get("erase"), "cluster": cmp.Or(cluster, n.clusters()[0])}, answered.status)
		}
	})
}

// relay leaves the last word on the credentials to the other cluster.
func (n *Namespaces) relay(w http.ResponseWriter, c caller, authErr error, cluster, name string) error {
	if authErr != nil {
		return authErr
	}
	if err := c.may(n.Access, verbDelete, name); err != nil {
		return err
	}
	if err := fleet.CheckCluster(cluster, n.clusters()); err != nil {
		return err
	}
	request := c.Clone(c.Context())
	request.RequestURI, request.Body, request.ContentLength = "", http.NoBody, 0
	response, err := params.GuardDeletion(n.Relay(cluster)).RoundTrip(request)
	if err != nil {
		return fault.Unavailable.Errorf("delete namespace %s in cluster %s: %w", name, cluster, err)
	}
	defer response.Body.Close()
	w.Header()["Content-Type"] = response.Header["Content-Type"]
	w.WriteHeader(response.StatusCode)
	_, _ = io.Copy(w, io.LimitReader(response.Body, maxBodyBytes)) // The status has been sent.
	return nil
}

// methodOf reads the method as the host's router does.
func methodOf(r *http.Request) string { return strings.ToUpper(r.Method) }

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
