package rest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/weaviate/weaviate/entities/models"
)

// readBody applies while anything is drained. It reads the body of a create or an
// update as JSON, whatever its content type, and says what is wrong with it.
// edit may be nil.
func (n *Namespaces) readBody(next http.Handler, edit func(*http.Request, *models.NamespaceCreateRequest) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n.mayPlace(r) {
			if err := rewriteBody(w, r, edit); err != nil {
				refusal(err).WriteResponse(w, nil)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

// mayPlace is false for a caller whom the host will refuse, who so learns nothing of drains.
func (n *Namespaces) mayPlace(r *http.Request) bool {
	verb := verbCreate
	if method := methodOf(r); method == http.MethodPut {
		verb = verbUpdate
	} else if method != http.MethodPost {
		return false
	}
	name, ok := namespaceIn(r)
	if !ok || !n.Cordons.Cordoned() {
		return false
	}
	c, err := n.authenticate(r)
	return err == nil && c.may(n.Access, verb, name) == nil
}

func rewriteBody(w http.ResponseWriter, r *http.Request, edit func(*http.Request, *models.NamespaceCreateRequest) error) error {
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
	if edit != nil {
		if err := edit(r, &asked); err != nil {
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
