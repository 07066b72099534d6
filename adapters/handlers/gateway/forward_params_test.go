package gateway

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/droverdb/drover/entities/fleet"
)

func TestADryRunIsNotLeftToAnOwnerThatMayIgnoreIt(t *testing.T) {
	const refused = ""
	for _, c := range []struct{ line, token, body, arrives string }{
		{"POST /v1/drover/migrations?dry_run=true", rootKey, ` {"namespace":"acme"} `, `{"namespace":"acme","dry_run":true}`},
		{"POST /v1/drover/rebalances?dryRun", rootKey, `{ }`, `{"dry_run":true}`},
		{"POST /v1/drover/drains", rootKey, `{"dry_run":true,"dry_run":false}`, `{"dry_run":true,"dry_run":false,"dry_run":true}`},
		{"POST /v1/drover/migrations", rootKey, `{"namespace":"acme"}`, `{"namespace":"acme"}`},
		{"POST /v1/drover/rebalances?dry_run=true", rootKey, ``, refused},
		{"POST /v1/drover/migrations?cluster=west", rootKey, `{"namespace":"acme"}`, refused},
		{"POST /v1/drover/migrations/m1/cancel?dry_run=true", rootKey, ``, refused},
		{"GET /v1/drover/deletions/acme?origin_cluster=west", rootKey, ``, refused},
		{"DELETE /v1/namespaces/acme", rootKey, `{"dry_run":true}`, refused},
		{"DELETE /v1/namespaces/acme", rootKey, `{"cluster":"west"}`, refused},
		{"DELETE /v1/batch/objects", userKey(), `{"dry_run":true}`, refused},
		{"DELETE /v1/batch/objects", userKey(), `{"dryRun":true}`, `{"dryRun":true}`},
		{"POST /v1/objects", userKey(), `{"class":"Doc","dry_run":true}`, refused},
		{"POST /v1/objects", userKey(), `{"properties":{"dry_run":true}}`, `{"properties":{"dry_run":true}}`},
	} {
		for role, host := range map[string]http.Handler{"a proxy": nil, "a node": echo()} {
			arrived := false
			s := &stage{route: always(forwardTo("west")), carry: func(_ fleet.Place, r *http.Request) (*http.Response, error) {
				var body []byte
				if r.Body != nil {
					var err error
					if body, err = io.ReadAll(r.Body); err != nil {
						return nil, err
					}
				}
				arrived = true
				assert.Equal(t, c.arrives, string(body), "%s: %v", role, c)
				return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
			}}
			answer := pass(s.gateway(t).REST(host), newRequest(t, c.line, c.token, c.body))
			assert.Equal(t, c.arrives != refused, arrived, "%s: %v", role, c)
			assert.Equal(t, c.arrives == refused, answer.Code == http.StatusUnprocessableEntity, "%s: %v got %s", role, c, answer.Body)
		}
	}
}
