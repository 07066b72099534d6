package clients

import (
	"context"
	"net/http"
)

// homeNode is the part of Weaviate's namespace that a create sends and reads.
type homeNode struct {
	Name string `json:"home_node,omitempty"`
}

// CreateNamespace calls Weaviate's own route, and returns the home node. Cluster and
// node may each be empty. Ask HeedsCluster before you name a cluster.
func (c *Client) CreateNamespace(ctx context.Context, namespace, cluster, node string) (string, error) {
	var created homeNode
	err := c.submit(ctx, call{
		method: http.MethodPost, path: "/v1/namespaces/{name}",
		inPath:  map[string]string{"name": namespace},
		inQuery: map[string]string{"cluster": cluster},
		body:    homeNode{Name: node},
		answers: answers{http.StatusCreated: &created},
	})
	return created.Name, err
}

// HeedsCluster reports whether the server reads the cluster of a create. The first
// release does not, and would create the namespace wherever it is asked. So this
// names a cluster that cannot exist, in a request that changes nothing.
func (c *Client) HeedsCluster(ctx context.Context, namespace string) (bool, error) {
	err := c.submit(ctx, call{
		method: http.MethodGet, path: "/v1/namespaces/{name}",
		inPath:  map[string]string{"name": namespace},
		inQuery: map[string]string{"cluster": "-"},
		answers: answers{http.StatusOK: nil, http.StatusNotFound: nil},
	})
	if StatusOf(err) == http.StatusUnprocessableEntity {
		return true, nil
	}
	return false, err
}
