package rest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/weaviate/weaviate/entities/models"
)

// KeepOffDrained picks the home node of a new namespace while any node is
// drained, and refuses a drained one that is asked for.
func (n *Namespaces) KeepOffDrained(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if methodOf(r) == http.MethodPost || methodOf(r) == http.MethodPut {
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
	if methodOf(r) == http.MethodPut {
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
	if asked.HomeNode != "" || methodOf(r) == http.MethodPost {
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
