package clients

import (
	"context"
	"net/http"

	"github.com/droverdb/drover/adapters/generated/payload"
)

// Restrictions is the part of a policy that is not its schedule. A nil field stays as it is.
type Restrictions struct {
	Cluster         string    `json:"cluster,omitempty"`
	Protected       *bool     `json:"protected,omitempty"`
	AllowedClusters *[]string `json:"allowed_clusters,omitempty"`
}

// ChangeRestrictions leaves the schedule alone. ChangePolicy cannot: it sends null
// for no schedule, and that removes the namespace's own.
func (c *Client) ChangeRestrictions(ctx context.Context, namespace string, change Restrictions) (policy *payload.Policy, err error) {
	err = c.submit(ctx, call{
		method: http.MethodPatch, path: "/v1/drover/namespaces/{name}/policy",
		inPath: map[string]string{"name": namespace}, body: change, answers: answers{http.StatusOK: &policy},
	})
	return policy, err
}
