package gateway

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/usecases/auth/authentication/apikey/keys"

	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/usecases/gate"
	"github.com/droverdb/drover/usecases/locator"
)

// newRequest takes "METHOD target".
func newRequest(t *testing.T, line, token, body string) *http.Request {
	t.Helper()
	method, target, _ := strings.Cut(line, " ")
	r := httptest.NewRequestWithContext(t.Context(), method, target, strings.NewReader(body))
	r.Header.Set("Authorization", bearerPrefix+token)
	r.Header.Set("Content-Type", "application/json")
	if body != "" && !strings.ContainsAny(body[:1], "{[") {
		r.Header.Set("Content-Type", "Application/YAML; charset=utf-8")
	}
	return r
}

// echo is a host that answers with the body that it got.
func echo() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
}

func pass(handler http.Handler, r *http.Request) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, r)
	return answer
}

func TestWhatAnAdministratorsRequestNames(t *testing.T) {
	const everything = "*"
	for _, c := range [][3]string{
		{"GET /v1/schema/acme:Doc", "", "acme"},
		{"get /v1/schema/%61cme%3Adoc/tenants/", "", "acme"},
		{"DELETE //v1/meta/../objects/./acme:Doc/id", "", "acme"},
		{"DELETE /v1/grpc-web/../schema/acme:Doc", "", "acme"},
		{"GET /v1/schema/:/tenants/acme:Doc", "", "acme"},
		{"GET /v1/not/in/the/table/acme:Doc", "", "acme"},
		{"GET /v1/schema/Acme:Doc", "", ""},
		{"GET /v1/objects?class=acme:Doc&class=other:Doc&after=third:x", "", "acme other"},
		{"POST /v1/namespaces/%61cme/suspend", "", "acme"},
		{"POST /v1/authz/groups/org:team/assign", `{"roles":["admin","acme:editor"]}`, "acme"},
		{"POST /v1/authz/roles", `{"name":"global","permissions":[{"data":{"collection":"acme:Doc"}}]}`, ""},
		{"POST /v1/objects", `{"CLASS":"acme\u003aDoc","properties":{"class":"other:Doc"}} trailing`, "acme"},
		{"POST /v1/objects", `{"class":"other:Doc","class":"acme:Doc"}`, "acme"},
		{"POST /v1/objects", "base: &b {class: 'acme:Doc'}\n<<: *b\n", "acme"},
		{"PUT /v1/objects/other:Doc/id", `{"class":"acme:Doc"}`, "acme other"},
		{"POST /v1/batch/objects", `{"objects":[null,{"class":"acme:A"},{"class":"other:B"}]}`, "acme other"},
		{"POST /v1/batch/objects", "objects:\n- class: acme:A\n", "acme"},
		{"DELETE /v1/batch/objects", `{"match":{"class":"acme:A","where":{"valueText":"other:B"}}}`, "acme"},
		{"POST /v1/batch/references", `[{"from":"weaviate://localhost/1acme%3AA/id/next"}]`, "1acme"},
		{"POST /v1/aliases", `{"alias":"acme:A","class":"other:B"}`, "acme other"},
		{"POST /v1/mcp", `{"params":{"arguments":{"Collection_Name":"acme:A","query":"other:B"}}}`, "acme"},
		{"POST /v1/replication/scale", `{"collection":"acme:A"}`, "acme"},
		{"POST /v1/backups/s3", `{"include":["acme:*"],"includeUsers":["other:u"]}`, "acme other"},
		{"POST /v1/backups/s3", `{"include":["ac*"]}`, everything},
		{"POST /v1/backups/s3", `{"exclude":["acme:A"]}`, everything},
		{"POST /v1/backups/s3/b/restore", `{"include":["acme:A"],"config":{"rolesOptions":"all"}}`, "acme " + everything},
		{"POST /v1/export/s3", `{}`, everything},
		{"POST /v1/search/acme:Doc/bm25", `{"query":"other:Doc"}`, "acme"},
		{"POST /v1/aggregate/acme:Doc", `{}`, "acme"},
		{"POST /v1/experimental/import-db-users", `{"namespace":"acme","users":[{"userId":"u","namespace":"other"}]}`, "acme"},
		{"POST /v1/experimental/export-db-users", "", everything},
		{"POST /v1/objects", `{"class":`, ""},
	} {
		s := new(stage)
		answer := pass(s.gateway(t).REST(echo()), newRequest(t, c[0], rootKey, c[1]))
		require.Len(t, s.calls, 1, c[0])
		names := s.calls[0].Namespaces
		if s.calls[0].Sweeping {
			names = append(names, everything)
		}
		assert.Equal(t, c[2], strings.Join(names, " "), "%s %s", c[0], c[1])
		assert.Equal(t, c[1], answer.Body.String(), "the host gets the body as it came")
	}
}

func TestTokenIsFoundWhereTheHostLooks(t *testing.T) {
	oidc, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"tenant_of": "acme"}).SignedString([]byte("unverified"))
	require.NoError(t, err)
	escaped, byKey, byName := url.QueryEscape(userKey()), locator.Subject{Key: keyID}, locator.Subject{Namespace: "acme"}
	for _, c := range []struct {
		header, query, form string
		want                locator.Subject
	}{
		{header: "Bearer " + userKey(), query: rootKey, want: byKey},
		{header: "bearer " + rootKey, query: escaped, want: byKey},
		{header: "Bearer ", query: escaped, form: rootKey, want: byKey},
		{form: escaped, want: byKey},
		{header: "Bearer " + oidc, want: byName},
		{header: "Bearer only the host can read this", want: byName},
	} {
		s, form := new(stage), "access_token="+c.form
		r := newRequest(t, "POST /v1/users/db/me/rotate-key?access_token="+c.query, "", form)
		r.Header.Set("Authorization", c.header)
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		if c.query == "" {
			r.URL.RawQuery = ""
		}
		answer := pass(s.gateway(t).REST(echo()), r)
		assert.Equal(t, c.want, s.calls[0].Caller, "%+v", c)
		assert.Equal(t, form, answer.Body.String())
	}
}

func TestOnlyAGoodAdministratorsBodyIsReadAndOnlyWithinBounds(t *testing.T) {
	g := new(stage).gateway(t)
	front := g.REST(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for token, want := range map[string]int{userKey(): http.StatusOK, "wrong": http.StatusOK, rootKey: http.StatusBadRequest} {
		r := newRequest(t, "POST /v1/objects", token, "")
		r.Body = io.NopCloser(iotest.ErrReader(errors.New("the body was read")))
		assert.Equal(t, want, pass(front, r).Code, token)
	}
	huge := newRequest(t, "POST /v1/objects", rootKey, "")
	huge.ContentLength = MaxBody + 1
	assert.Equal(t, http.StatusRequestEntityTooLarge, pass(front, huge).Code)
	assert.Equal(t, http.StatusServiceUnavailable, pass(front, newRequest(t, "POST /v1/objects", rootKey, strings.Repeat("{", 1<<20+1))).Code)
	assert.Zero(t, g.bodies.Load())
}

func TestALargeBodyIsNotReadForATokenThatTheClustersRefuse(t *testing.T) {
	front := (&stage{refusing: true}).gateway(t).REST(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for size, want := range map[int64]int{-1: http.StatusOK, smallBody + 1: http.StatusOK, smallBody: http.StatusBadRequest} {
		r := newRequest(t, "POST /v1/objects", rootKey, "")
		r.Body, r.ContentLength = io.NopCloser(iotest.ErrReader(errors.New("the body was read"))), size
		assert.Equal(t, want, pass(front, r).Code, size)
	}
}

func TestGRPCWebAndReadinessAreNotRouted(t *testing.T) {
	s := new(stage)
	front := s.gateway(t).REST(echo())
	assert.Equal(t, http.StatusOK, pass(front, newRequest(t, "POST /v1/grpc-web"+service+"Search", userKey(), "")).Code)
	assert.Equal(t, http.StatusServiceUnavailable, pass(front, newRequest(t, "GET /v1/.well-known/ready", "", "")).Code)
	assert.Empty(t, s.calls)
}

func TestClaimsCountOnlyFromPeersAndNeverReachTheHost(t *testing.T) {
	s := &stage{route: always(gate.Decision{Action: gate.RejectKey})}
	front := s.gateway(t).REST(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header[claimHeader])
		_, identifier, err := keys.DecodeApiKey(strings.TrimPrefix(r.Header.Get("Authorization"), bearerPrefix))
		assert.NoError(t, err)
		assert.NotEqual(t, keyID, identifier)
	}))
	for i, handler := range []http.Handler{front, Relayed(front)} {
		r := newRequest(t, "GET /v1/schema", userKey(), "")
		r.Header.Set(claimHeader, "acme/2/x")
		assert.Equal(t, i == 1, pass(handler, r).Header().Get(misdirectedHeader) != "")
	}
	assert.Nil(t, s.calls[0].Claims)
	assert.EqualValues(t, 2, s.calls[1].Claims["acme"].Epoch)
}

func TestBackupsAndExportsLeaveOutWhatIsNotServed(t *testing.T) {
	front := (&stage{route: always(gate.Decision{Missing: []string{"acme"}})}).gateway(t).REST(echo())
	for _, c := range [][3]string{
		{"POST /v1/backups/s3", `{"id":"b","exclude":["x:Y"]}`, `"exclude":["x:Y","acme:*"]`},
		{"POST /v1/backups/s3", "id: b\n", `"exclude":["acme:*"]`},
		{"POST /v1/backups/s3", `{"include":["*:A"]}`, `"include":["acme2:A"]`},
		{"POST /v1/backups/s3", `{"include":["*:B"]}`, `matches no collection`},
		{"POST /v1/backups/s3", `{"include":["acme:A"]}`, `acme is not served`},
		{"POST /v1/export/s3", `{"id":"e"}`, `"exclude":["acme:A","acme:B"]`},
	} {
		assert.Contains(t, pass(front, newRequest(t, c[0], rootKey, c[1])).Body.String(), c[2])
	}
}

func TestRequestIsSentAgainOnlyIfItNeverLeft(t *testing.T) {
	for name, c := range map[string]struct {
		failure error
		reroute *gate.Decision
		want    int
		tried   string
	}{
		"a later owner is found": {peer.ErrNotSent, new(forwardTo("north")), http.StatusCreated, "westnorth"},
		"there is no other":      {peer.ErrNotSent, nil, http.StatusServiceUnavailable, "west"},
		"the connection broke":   {errors.New("west: 10.0.0.1 hung up"), new(forwardTo("north")), http.StatusBadGateway, "west"},
	} {
		t.Run(name, func(t *testing.T) {
			tried := ""
			s := &stage{route: always(forwardTo("west")), reroute: c.reroute}
			s.carry = func(to fleet.Place, r *http.Request) (*http.Response, error) {
				if tried += to.Cluster; to.Cluster == "west" {
					return nil, c.failure
				}
				assert.Equal(t, []string{"acme/2/x"}, r.Header[claimHeader])
				assert.Equal(t, "/v1/objects/a%2Fb?x=1;y", r.URL.RequestURI())
				return &http.Response{StatusCode: http.StatusCreated, Header: http.Header{misdirectedHeader: {"true"}}, Body: r.Body}, nil
			}
			r := newRequest(t, "POST /v1/objects/a%2Fb?x=1;y", userKey(), `{"whole":true}`)
			r.Header.Set(claimHeader, "acme/9/forged")
			answer := pass(s.gateway(t).REST(nil), r)

			require.Equal(t, c.want, answer.Code)
			assert.Equal(t, c.tried, tried)
			assert.Equal(t, c.want == http.StatusServiceUnavailable, answer.Header().Get("Retry-After") != "")
			assert.NotContains(t, answer.Body.String(), "west")
			if c.want == http.StatusCreated {
				assert.JSONEq(t, `{"whole":true}`, answer.Body.String())
				assert.Empty(t, answer.Header().Get(misdirectedHeader))
				assert.Equal(t, 1, s.forgotten)
			}
		})
	}
}

func TestExportOfUsersLeavesOutWhatIsNotServed(t *testing.T) {
	front := (&stage{route: always(gate.Decision{Missing: []string{"acme"}})}).gateway(t).REST(echo())
	all := `{"users":[{"userId":"arriving","namespace":"acme"},{"userId":"resident","namespace":"acme2"}]}`
	answer := pass(front, newRequest(t, "POST /v1/experimental/export-db-users", rootKey, all))
	assert.Equal(t, http.StatusOK, answer.Code)
	assert.Contains(t, answer.Body.String(), "resident")
	assert.NotContains(t, answer.Body.String(), "arriving")
}
