package harness

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/weaviate/weaviate/entities/models"
)

// CreateNamespace creates a namespace with one administrator, "owner", and
// returns that user's key once every live node knows it. An empty homeNode
// leaves the choice to the host.
func (c *Cluster) CreateNamespace(ctx context.Context, name, homeNode string) (string, error) {
	leader, err := c.Leader(ctx)
	if err != nil {
		return "", err
	}
	root := leader.Root()
	if err := root.Do(ctx, http.MethodPost, "/v1/namespaces/"+name, models.Namespace{HomeNode: homeNode}, nil); err != nil {
		return "", err
	}
	key, err := root.CreateUser(ctx, name+":owner")
	if err != nil {
		return "", err
	}
	if err := root.AssignRoles(ctx, name+":owner", "admin"); err != nil {
		return "", err
	}
	return key, c.Settle(ctx)
}

// Namespace returns the host's entry for a namespace.
func (c *Client) Namespace(ctx context.Context, name string) (models.Namespace, error) {
	var namespace models.Namespace
	err := c.Do(ctx, http.MethodGet, "/v1/namespaces/"+name, nil, &namespace)
	return namespace, err
}

// Namespaces lists the host's entries in the cluster that is asked.
func (c *Client) Namespaces(ctx context.Context) ([]models.Namespace, error) {
	var namespaces []models.Namespace
	err := c.Do(ctx, http.MethodGet, "/v1/namespaces", nil, &namespaces)
	return namespaces, err
}

// DeleteNamespace marks a namespace for deletion.
func (c *Client) DeleteNamespace(ctx context.Context, name string) error {
	return c.Do(ctx, http.MethodDelete, "/v1/namespaces/"+name, nil, nil)
}

// WaitUntilGone waits until asking for the namespace gives 404.
func (c *Client) WaitUntilGone(ctx context.Context, name string) error {
	return Await(ctx, "namespace "+name+" to be gone", func() error {
		namespace, err := c.Namespace(ctx, name)
		switch {
		case StatusOf(err) == http.StatusNotFound:
			return nil
		case err != nil:
			return err
		}
		return fmt.Errorf("it is %s", namespace.State)
	})
}

// CreateUser creates a DB user and returns its key. Root gives a qualified name.
func (c *Client) CreateUser(ctx context.Context, user string) (string, error) {
	return c.issueKey(ctx, "/v1/users/db/"+url.PathEscape(user))
}

// RotateKey replaces a DB user's key and returns the new one.
func (c *Client) RotateKey(ctx context.Context, user string) (string, error) {
	return c.issueKey(ctx, "/v1/users/db/"+url.PathEscape(user)+"/rotate-key")
}

func (c *Client) issueKey(ctx context.Context, path string) (string, error) {
	var issued struct {
		Key string `json:"apikey"`
	}
	err := c.Do(ctx, http.MethodPost, path, struct{}{}, &issued)
	return issued.Key, err
}

// Assignment is the body that assigns or revokes roles.
type Assignment struct {
	Roles []string `json:"roles"`
	// UserType is "db" or "oidc".
	UserType string `json:"userType"`
}

// AssignRoles gives roles to a DB user.
func (c *Client) AssignRoles(ctx context.Context, user string, roles ...string) error {
	return c.Do(ctx, http.MethodPost, "/v1/authz/users/"+url.PathEscape(user)+"/assign", Assignment{Roles: roles, UserType: "db"}, nil)
}
