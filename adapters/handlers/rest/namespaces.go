package rest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/entities/fault"
)

// Namespaces watches the host's own routes on /v1/namespaces/{name}.
type Namespaces struct {
	Access  Access
	Cordons Cordons
	// Candidates returns the nodes that may be a home.
	Candidates func() []string
	// Clusters names every cluster, this node's own first.
	Clusters []string
	Relay    Relay
	Logger   logrus.FieldLogger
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

// KeepOffDrained picks the home node of a new namespace while any node is
// drained, and refuses a drained one that is asked for.
func (n *Namespaces) KeepOffDrained(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost || r.Method == http.MethodPut {
			if name, ok := namespaceIn(r); ok && n.Cordons.Cordoned() {
				if err := n.place(w, r, name); err != nil {
					refusal(err).WriteResponse(w, nil)
					return
				}
			}
		}
		next.ServeHTTP(w, r)
	})
}

// place rewrites the request's body. What the host will refuse anyway is left to it.
func (n *Namespaces) place(w http.ResponseWriter, r *http.Request, name string) error {
	verb := verbCreate
	if r.Method == http.MethodPut {
		verb = verbUpdate
	}
	if c, err := n.authenticate(r); err != nil || c.may(n.Access, verb, name) != nil {
		return nil //nolint:nilerr // The host answers, so that strangers learn nothing of drains.
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil {
		return statusError{http.StatusBadRequest, fmt.Errorf("read the body: %w", err)}
	}
	var asked models.NamespaceCreateRequest
	if len(bytes.TrimSpace(body)) > 0 {
		if err := json.NewDecoder(bytes.NewReader(body)).Decode(&asked); err != nil {
			return explain(err)
		}
	}
	if asked.HomeNode != "" || r.Method == http.MethodPost {
		if asked.HomeNode, err = n.Cordons.Home(asked.HomeNode, n.Candidates()); err != nil {
			return err
		}
	}
	if body, err = json.Marshal(asked); err != nil {
		return err
	}
	r.Header.Set("Content-Type", "application/json")
	r.Header.Del("Content-Length")
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	return nil
}

// AuditDeletes logs who deletes a namespace. It also passes a DELETE with the
// parameter cluster on to that cluster, so that any node can delete what its
// preview showed, and nothing else of the same name.
func (n *Namespaces) AuditDeletes(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodDelete {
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
		query.Del("cluster")
		r.URL.RawQuery = query.Encode()
		r.RequestURI = r.URL.RequestURI()

		c, stranger := n.authenticate(r)
		answered := &statusWriter{ResponseWriter: w, status: http.StatusOK}
		if cluster == "" || cluster == n.Clusters[0] {
			next.ServeHTTP(answered, r)
		} else if err := n.relay(answered, c, stranger, cluster, name); err != nil {
			refusal(err).WriteResponse(answered, nil)
		}
		if stranger == nil {
			c.audit(n.Logger, "delete", logrus.Fields{"namespace": name, "cluster": cluster}, answered.status)
		}
	})
}

// relay leaves the last word on the credentials to the other cluster.
func (n *Namespaces) relay(w http.ResponseWriter, c caller, stranger error, cluster, name string) error {
	if stranger != nil {
		return stranger
	}
	if err := c.may(n.Access, verbDelete, name); err != nil {
		return err
	}
	if !slices.Contains(n.Clusters, cluster) {
		return fault.Invalid.Errorf("there is no cluster %.140q: the clusters are %s", cluster, strings.Join(n.Clusters, ", "))
	}
	request := c.Clone(c.Context())
	request.RequestURI, request.Body, request.ContentLength = "", http.NoBody, 0
	response, err := n.Relay(cluster).RoundTrip(request)
	if err != nil {
		return fault.Unavailable.Errorf("delete namespace %s in cluster %s: %w", name, cluster, err)
	}
	defer response.Body.Close()
	w.Header()["Content-Type"] = response.Header["Content-Type"]
	w.WriteHeader(response.StatusCode)
	_, _ = io.Copy(w, io.LimitReader(response.Body, maxBodyBytes)) // The status has been sent.
	return nil
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
