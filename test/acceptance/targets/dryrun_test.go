package targets_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

func TestDryRunNeverDoesTheRealThing(t *testing.T) {
	t.Parallel()
	const refused = http.StatusUnprocessableEntity
	create(t, east(), "rehearsal")
	everything := `"match":{"class":"Doc","where":{"operator":"Equal","path":["id"],"valueText":"` + harness.ID(0) + `"}}`
	owner := oidcOwner(t, east(), "rehearsal")

	for _, at := range []*harness.Client{east().Root(), proxy().Root()} {
		for _, query := range []string{"dry_run=true", "dryRun=1", "dry-run", "DRY_RUN=All", "dry_run=false&dry_run=true", "x=1;dry_run=true"} {
			assert.Contains(t, send(t, at, http.StatusOK, "POST /v1/drover/migrations?"+query, `{"namespace":"rehearsal","destination":{"cluster":"west"}}`), "estimated_seconds")
			assert.Contains(t, send(t, at, refused, "DELETE /v1/namespaces/rehearsal?"+query, ""), "preview")
			send(t, at, refused, "POST /v1/namespaces/rehearsal/suspend?"+query, "")
			send(t, at, refused, "DELETE /v1/schema/rehearsal:Doc?"+query, "")
			send(t, at.Client(owner), refused, "DELETE /v1/objects/Doc/"+harness.ID(0)+"?"+query, "")
			send(t, at.Client(owner), refused, "DELETE /v1/batch/objects?"+query, "{"+everything+"}")
		}
		for _, body := range []string{`{"dry_run":true}`, `{"dryRun":"true"}`, `{"dry-run":true,"dry-run":false}`, "dry_run=true", "dryRun: true"} {
			send(t, at, refused, "DELETE /v1/namespaces/rehearsal", body)
			send(t, at, refused, "DELETE /v1/namespaces/rehearsal?cluster=east", body)
			send(t, at.Client(owner), refused, "DELETE /v1/schema/Doc", body)
		}
		send(t, at.Client(owner), refused, "DELETE /v1/batch/objects", `{"dry_run":true,`+everything+`}`)
		assert.Contains(t, send(t, at.Client(owner), http.StatusOK, "DELETE /v1/batch/objects", `{"dryRun":true,`+everything+`}`), `"matches":1`)
		assert.Contains(t, send(t, at, http.StatusOK, "POST /v1/drover/rebalances?dry_run=true", `{}`), `"moves"`)
	}
	send(t, west().Root(), refused, "DELETE /v1/namespaces/rehearsal?cluster=east", `{"dry_run":true}`)
	assert.Contains(t, send(t, east().Root(), http.StatusOK, "GET /v1/drover/migrations?namespace=rehearsal", ""), `"migrations":[]`)
	requireServed(t, east(), "rehearsal")

	held := move(t, "rehearsal", west(), true)
	for _, action := range []string{"cutover", "cancel"} {
		send(t, east().Root(), refused, "POST /v1/drover/migrations/"+held.Name+"/"+action+"?dry_run=true", "")
		send(t, east().Root(), refused, "POST /v1/drover/migrations/"+held.Name+"/"+action, `{"dry_run":true}`)
	}
	status := send(t, east().Root(), http.StatusOK, "GET /v1/drover/migrations/"+held.Name, "")
	assert.Contains(t, status, `"hold":true`)
	assert.NotContains(t, status, string(migration.Undoing))
	send(t, east().Root(), http.StatusAccepted, "DELETE /v1/namespaces/rehearsal?dry_run=false", "")
}

func TestDryRunInMetadataOrBesideAnObjectChangesNothing(t *testing.T) {
	t.Parallel()
	create(t, east(), "untouched")
	owner, path := oidcOwner(t, east(), "untouched"), " /v1/objects/Doc/"+harness.ID(0)
	object := `"class":"Doc","id":"` + harness.ID(0) + `","properties":{"text":"changed"}`
	for _, at := range []*harness.Client{east().Client(owner), proxy().Root().Client(owner)} {
		for _, key := range []string{"dry-run", "x-dry-run", "dry_run", "x-drover-dryrun"} {
			assert.Equal(t, codes.InvalidArgument, status.Code(batchDelete(t, at, "Doc", key, "true")), key)
		}
		for line, body := range map[string]string{
			"PUT" + path: `{` + object + `,"dry_run":true}`, "PATCH" + path: `{"dryRun":true,` + object + `}`,
			"POST /v1/batch/objects": `{"objects":[{` + object + `}],"dry_run":true}`,
		} {
			assert.Contains(t, send(t, at, http.StatusUnprocessableEntity, line, body), "no dry run")
		}
	}
	assert.NotContains(t, send(t, east().Client(owner), http.StatusOK, "GET"+path, ""), "changed")
	assert.Contains(t, send(t, east().Client(owner), http.StatusOK, "PUT"+path, `{`+object+`,"dry_run":false}`), "changed")
}
