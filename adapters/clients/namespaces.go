package clients

import (
	"context"
	"net/http"
)

// DeleteOptions are the parameters of a deletion. A cluster that has a node of the
// first release would ignore Grace and Erase: send only what its preview accepts.
type DeleteOptions struct {
	Cluster string
	// Grace is a duration. Empty leaves it to the server.
	Grace string
	Erase bool
}

// DeleteNamespaceWith is DeleteNamespace with options.
func (c *Client) DeleteNamespaceWith(ctx context.Context, namespace string, options DeleteOptions) error {
	query := map[string]string{"cluster": options.Cluster, "grace": options.Grace}
	if options.Erase {
		query["erase"] = "true"
	}
	return c.changeNamespace(ctx, http.MethodDelete, "", namespace, query)
}

// SuspendNamespace calls Weaviate's own route.
func (c *Client) SuspendNamespace(ctx context.Context, namespace, cluster string) error {
	return c.changeNamespace(ctx, http.MethodPost, "/suspend", namespace, map[string]string{"cluster": cluster})
}

// ResumeNamespace calls Weaviate's own route.
func (c *Client) ResumeNamespace(ctx context.Context, namespace, cluster string) error {
	return c.changeNamespace(ctx, http.MethodPost, "/resume", namespace, map[string]string{"cluster": cluster})
}

func (c *Client) changeNamespace(ctx context.Context, method, action, namespace string, query map[string]string) error {
	return c.submit(ctx, call{
		method: method, path: "/v1/namespaces/{name}" + action,
		inPath: map[string]string{"name": namespace}, inQuery: query, answers: answers{http.StatusAccepted: nil},
	})
}
