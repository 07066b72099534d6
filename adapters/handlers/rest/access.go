package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

// The host's verbs.
const (
	verbCreate = "C"
	verbRead   = "R"
	verbUpdate = "U"
	verbDelete = "D"
)

// allNamespaces is what a route that concerns no one namespace is checked against.
const allNamespaces = ""

// statusError is an error that no fault kind stands for.
type statusError struct {
	status int
	error
}

func bearer(access Access) func(header string) (*models.Principal, error) {
	return func(header string) (*models.Principal, error) {
		token, found := strings.CutPrefix(header, "Bearer ")
		if !found || token == "" {
			return nil, statusError{http.StatusUnauthorized, errors.New("send an API key or an OIDC token in the header Authorization: Bearer <token>")}
		}
		principal, err := access.Authenticate(token)
		if err != nil {
			return nil, statusError{http.StatusUnauthorized, err}
		}
		return principal, nil
	}
}

// caller is an authenticated request.
type caller struct {
	*http.Request
	principal *models.Principal
}

// isOperator refuses a namespace's own users, whatever their roles say.
func (c caller) isOperator() error {
	if c.principal.Namespace != "" {
		return statusError{http.StatusForbidden, errors.New("a namespace's own users cannot use Drover: it is for operators with the permission manage_namespaces")}
	}
	return nil
}

// readAccess is an Access that also knows the permission read_cluster.
type readAccess interface {
	// AuthorizeRead takes the empty namespace for all of them.
	AuthorizeRead(ctx context.Context, principal *models.Principal, namespace string) error
}

// may checks that the caller manages the namespace. For a GET, read_cluster will do
// too. The name is checked first, because the host reads it as a pattern.
func (c caller) may(access Access, verb, namespace string) error {
	if err := c.isOperator(); err != nil {
		return err
	}
	if namespace != allNamespaces {
		if err := fleet.CheckNamespace(namespace); err != nil {
			return err
		}
	}
	if reader, ok := access.(readAccess); ok && verb == verbRead && methodOf(c.Request) == http.MethodGet {
		if err := reader.AuthorizeRead(c.Context(), c.principal, namespace); err != nil {
			return statusError{http.StatusForbidden, fmt.Errorf("this needs the permission manage_namespaces or read_cluster: %w", err)}
		}
		return nil
	}
	if err := access.AuthorizeNamespace(c.Context(), c.principal, verb, namespace); err != nil {
		return statusError{http.StatusForbidden, fmt.Errorf("this needs the permission manage_namespaces: %w", err)}
	}
	return nil
}

// mayNamed is may for a route that must have a namespace.
func (c caller) mayNamed(access Access, verb, namespace string) error {
	if namespace == "" && c.isOperator() == nil {
		return fault.Invalid.Errorf("namespace is required")
	}
	return c.may(access, verb, namespace)
}
