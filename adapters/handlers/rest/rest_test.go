package rest_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-openapi/loads"
	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/adapters/handlers/rest"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
	spec "github.com/droverdb/drover/openapi-specs"
)

// access knows the keys root, acme-operator (who manages acme alone) and
// customer (a namespace's user, whom the authorizer would let through).
type access struct{}

func (access) Authenticate(token string) (*models.Principal, error) {
	switch token {
	case "root", "acme-operator":
		return &models.Principal{Username: token}, nil
	case "customer":
		return &models.Principal{Username: token, Namespace: "acme"}, nil
	}
	return nil, errors.New("invalid api key")
}

func (access) AuthorizeNamespace(_ context.Context, who *models.Principal, _, namespace string) error {
	if who.Username == "acme-operator" && namespace != "acme" {
		return errors.New("forbidden")
	}
	return nil
}

// service answers with err if it is set, and records what reaches it.
type service struct {
	statuses []migration.Status
	err      error
	got      []any
}

func (d *service) Create(_ context.Context, r migration.Request) (migration.Status, error) {
	d.got = append(d.got, r)
	return migration.Status{Migration: migration.Migration{Name: "m1", Namespace: r.Namespace}}, d.err
}

func (d *service) Plan(_ context.Context, r migration.Request) (migration.Plan, error) {
	return migration.Plan{Namespace: r.Namespace}, d.err
}

func (d *service) Get(_ context.Context, name string) (migration.Status, error) {
	for _, s := range d.statuses {
		if s.Name == name {
			return s, nil
		}
	}
	return migration.Status{}, fault.NotFound.Errorf("no migration %s", name)
}

func (d *service) List(context.Context) ([]migration.Status, []string, error) {
	return d.statuses, []string{"north"}, d.err
}

func (d *service) Amend(ctx context.Context, name string, a migration.Amendment) (migration.Status, error) {
	d.got = append(d.got, a)
	return d.Get(ctx, name)
}

func (d *service) add(name, namespace string) {
	created := []migration.Step{{Phase: migration.Pending, At: time.Unix(int64(len(d.statuses)), 0)}}
	d.statuses = append(d.statuses, migration.Status{Migration: migration.Migration{Name: name, UID: name, Namespace: namespace, Phase: migration.Pending, Timeline: created}})
}

type server struct {
	t *testing.T
	http.Handler
	service *service
	api     *rest.API
	log     *test.Hook
}

// newServer has ports that panic if they are reached, apart from its service.
func newServer(t *testing.T) *server {
	logger, log := test.NewNullLogger()
	s := &server{t: t, service: new(service), log: log}
	s.api = &rest.API{Access: access{}, Migrations: s.service, Operations: struct{ rest.Operations }{}, Logger: logger}
	wrap, err := s.api.Middleware()
	require.NoError(t, err)
	s.Handler = wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }))
	return s
}

func (s *server) send(key, method, path, body string) (int, string) {
	request := httptest.NewRequestWithContext(s.t.Context(), method, path, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	recorder := httptest.NewRecorder()
	s.ServeHTTP(recorder, request)
	return recorder.Code, recorder.Body.String()
}

func decode[T any](t *testing.T, body string) (value T) {
	require.NoError(t, json.Unmarshal([]byte(body), &value), body)
	return value
}

const (
	migrations = "/v1/drover/migrations"
	moveAcme   = `{"namespace":"acme","destination":{"cluster":"west"}}`
)

// routes returns each route of the OpenAPI file as "METHOD path".
func routes(t *testing.T) (all []string) {
	document, err := loads.Analyzed(spec.Document(), "")
	require.NoError(t, err)
	for method, paths := range document.Analyzer.Operations() {
		for path := range paths {
			all = append(all, method+" "+document.BasePath()+path)
		}
	}
	require.Len(t, all, 42)
	return all
}

func TestEveryRouteRefusesUnknownKeysAndCustomers(t *testing.T) {
	s := newServer(t)
	s.service.add("acme", "acme")
	for _, route := range routes(t) {
		method, path, _ := strings.Cut(regexp.MustCompile(`\{\w+\}`).ReplaceAllString(route, "acme"), " ")
		body := map[string]string{http.MethodPost: "{}", http.MethodPatch: `{"max_bytes_per_second":0}`}[method]
		if method == http.MethodPatch && strings.HasSuffix(path, "/policy") {
			body = "{}"
		}
		for key, want := range map[string]int{"": 401, "wrong": 401, "customer": 403} {
			status, answer := s.send(key, method, path, body)
			require.Equal(t, want, status, "%s with key %q: %s", route, key, answer)
			require.Len(t, decode[payload.Refusal](t, answer).Error, 1)
		}
	}
	require.Empty(t, s.service.got)
}

func TestTheReferenceListsEveryRouteAndNoOther(t *testing.T) {
	page, err := os.ReadFile("../../../docs/routes.md")
	require.NoError(t, err)
	var listed []string
	for _, match := range regexp.MustCompile("(?m)^\\| `([A-Z]+ /v1/drover[^`]*)`").FindAllStringSubmatch(string(page), -1) {
		listed = append(listed, match[1])
	}
	require.ElementsMatch(t, routes(t), listed)

	document, err := loads.Analyzed(spec.Document(), "")
	require.NoError(t, err)
	for name, definition := range document.Spec().Definitions {
		if strings.HasSuffix(name, "Request") || name == "Migration" || name == "Deletion" || name == "Operation" {
			for field := range definition.Properties {
				require.Contains(t, string(page), "`"+field+"`", "a field of %s", name)
			}
		}
	}
}

func TestAnOperatorOfOneNamespaceReachesThatOneOnly(t *testing.T) {
	s := newServer(t)
	s.service.add("mine", "acme")
	s.service.add("theirs", "globex")
	for _, c := range []struct {
		method, path, body string
		want               int
	}{
		{"POST", "", moveAcme, 202},
		{"POST", "", `{"namespace":"globex","destination":{"cluster":"west"}}`, 403},
		{"GET", "/mine", "", 200},
		{"GET", "/theirs", "", 403},
		{"GET", "/nobodys", "", 403},
		{"POST", "/mine/cancel", "", 202},
		{"POST", "/theirs/cancel", "", 403},
		{"GET", "?namespace=acme", "", 200},
		{"GET", "", "", 403},
	} {
		status, answer := s.send("acme-operator", c.method, migrations+c.path, c.body)
		require.Equal(t, c.want, status, "%v: %s", c, answer)
		require.NotContains(t, answer, "globex")
	}
	require.Len(t, s.service.got, 2)
}

func TestABadRequestNamesItsCauseAndReachesNothing(t *testing.T) {
	s := newServer(t)
	for _, c := range []struct {
		method, path, body string
		status             int
		want               string
	}{
		{"POST", "", `{"namespace":"acme","destination":{"cluster":"west"},"dryrun":true}`, 422, `unknown field "dryrun"`},
		{"POST", "", `{"namespace":"acme","destination":"west"}`, 422, "destination must be an object"},
		{"POST", "", `{"namespace":"acme","destination":{"node":"n"},"max_bytes_per_second":1.5}`, 422, "max_bytes_per_second must be a whole number"},
		{"POST", "", `{"namespace":"acme","destination":{"node":"n"},"max_bytes_per_second":-1}`, 422, "max_bytes_per_second is -1"},
		{"POST", "", `{"namespace":"acme"}`, 422, "destination needs"},
		{"POST", "", `{"destination":{"cluster":"west"}}`, 422, "namespace is required"},
		{"POST", "", `{"namespace":"*","destination":{"cluster":"west"}}`, 422, "is not valid"},
		{"POST", "", `{"namespace":`, 400, "not valid JSON"},
		{"POST", "", moveAcme + moveAcme, 400, "goes on after"},
		{"POST", "", strings.Repeat(" ", 1<<17) + moveAcme, 413, "larger than"},
		{"POST", "", "", 422, "body is required"},
		{"PATCH", "/m", `{}`, 422, "max_bytes_per_second is required"},
		{"POST", "/m/settle", `{"keep":"both"}`, 422, `use "origin" or "destination"`},
		{"POST", "/m/declare-down", `{}`, 422, "node"},
		{"GET", "/a%0Ab", "", 422, `"a\nb" is not valid`},
		{"GET", "?limit=1001", "", 422, "limit"},
		{"GET", "?cursor=abcd", "", 422, "cursor is not valid"},
		{"DELETE", "/m", "", 405, "not allowed"},
	} {
		status, answer := s.send("root", c.method, migrations+c.path, c.body)
		require.Equal(t, c.status, status, answer)
		require.Contains(t, decode[payload.Refusal](t, answer).Error[0].Message, c.want)
	}
	require.Empty(t, s.service.got)
}

func TestAWrongKeyIsNamedBeforeABadBody(t *testing.T) {
	s := newServer(t)
	for _, body := range []string{strings.Repeat(" ", 1<<17) + moveAcme, `{"dryrun":true}`} {
		status, answer := s.send("wrong", "POST", migrations, body)
		require.Equal(t, http.StatusUnauthorized, status, answer)
	}
}

func TestFaultsBecomeStatuses(t *testing.T) {
	s := newServer(t)
	for kind, want := range map[fault.Kind]int{fault.Invalid: 422, fault.NotFound: 404, fault.Conflict: 409, fault.NotLeader: 503, fault.Unavailable: 503, "": 500} {
		s.service.err = kind.Errorf("because")
		status, answer := s.send("root", "POST", migrations, moveAcme)
		require.Equal(t, want, status)
		require.JSONEq(t, `{"error":[{"message":"because"}],"blockers":[]}`, answer)
	}

	s.service.err = fmt.Errorf("preflight: %w", migration.Blockers{{Code: "a", Message: "one", Remedy: "fix"}, {Code: "b", Message: "two", Remedy: "wait", Passing: true}})
	status, answer := s.send("root", "POST", migrations, moveAcme)
	require.Equal(t, 422, status)
	require.JSONEq(t, `{"error":[{"message":"one: fix"},{"message":"two: wait"}],"blockers":[
		{"code":"a","message":"one","remedy":"fix","passing":false},{"code":"b","message":"two","remedy":"wait","passing":true}]}`, answer)

	status, _ = s.send("root", "GET", "/v1/drover/operations", "")
	require.Equal(t, 500, status, "a panic")
}

func TestAMigrationHasEveryFieldEvenWhenItIsZero(t *testing.T) {
	s := newServer(t)
	s.service.add("m1", "acme")
	_, answer := s.send("root", "GET", migrations+"/m1", "")
	require.JSONEq(t, `{"name":"m1","uid":"m1","namespace":"acme","origin":{"cluster":"","node":""},"destination":{"cluster":"","node":""},
		"phase":"Pending","pause_ms":0,"error":"","conditions":[],"hold":false,"max_bytes_per_second":0,"keep_origin":"","kept_snapshot":"","attempts":0,"down_nodes":[],"receipt":null,
		"progress":{"bytes_done":0,"bytes_total":0,"bytes_sent":0,"bytes_replayed":0,"shards_done":0,"shards_total":0,"objects_done":0,"objects_total":0,"backlog":0},
		"timeline":[{"phase":"Pending","at":"1970-01-01T00:00:00.000Z"}],"created_at":"1970-01-01T00:00:00.000Z","ended_at":null,"location":null,
		"cutover_at":null,"requested_by":"","cancelled_by":"","settled_by":""}`, answer)
}

func TestPagesShowEachMigrationOnceWhileNewOnesArrive(t *testing.T) {
	s := newServer(t)
	for n := range 5 {
		s.service.add(fmt.Sprint("m", n), "acme")
	}
	var seen []string
	for cursor := ""; ; {
		_, answer := s.send("root", "GET", migrations+"?limit=2&cursor="+cursor, "")
		page := decode[payload.MigrationPage](t, answer)
		require.Equal(t, []string{"north"}, page.UnreachableClusters)
		for _, m := range page.Migrations {
			seen = append(seen, m.Name)
		}
		if cursor = page.NextCursor; cursor == "" {
			break
		}
		s.service.add("new"+cursor, "acme")
	}
	require.Equal(t, []string{"m4", "m3", "m2", "m1", "m0"}, seen)
}

func TestEachActionReachesTheServiceAndTheAuditLog(t *testing.T) {
	s := newServer(t)
	s.service.add("m1", "acme")
	for _, c := range []struct {
		method, path, body string
		want               migration.Amendment
	}{
		{"POST", "/cutover", "", migration.Amendment{Action: migration.Release}},
		{"POST", "/cancel", "", migration.Amendment{Action: migration.Cancel}},
		{"PATCH", "", `{"max_bytes_per_second":2048}`, migration.Amendment{Action: migration.Limit, MaxBytesPerSecond: 2048}},
		{"POST", "/declare-down", `{"node":"e2"}`, migration.Amendment{Action: migration.DeclareDown, Node: "e2"}},
		{"POST", "/settle", `{"keep":"origin"}`, migration.Amendment{Action: migration.Settle, Keep: migration.OriginSide}},
	} {
		s.send("root", c.method, migrations+"/m1"+c.path, c.body)
		c.want.By = "root"
		require.Equal(t, c.want, s.service.got[len(s.service.got)-1])
		require.Subset(t, s.log.LastEntry().Data, map[string]any{"event": string(c.want.Action), "user": "root", "migration": "m1", "namespace": "acme", "outcome": "accepted"})
	}

	s.log.Reset()
	status, _ := s.send("root", "POST", migrations, `{"namespace":"acme","destination":{"cluster":"west"},"dry_run":true}`)
	require.Equal(t, 200, status)
	require.Len(t, s.service.got, 5)
	require.Empty(t, s.log.AllEntries(), "a dry run changes nothing")
	s.send("customer", "POST", migrations, moveAcme)
	require.Subset(t, s.log.LastEntry().Data, map[string]any{"event": "move", "user": "customer", "outcome": "refused"})
}

func TestANodeThatOnlyDeletesNamesTheSettingsItLacks(t *testing.T) {
	s := newServer(t)
	s.api.Migrations, s.api.Operations, s.api.Unset = nil, nil, []string{"DROVER_PEER_LISTEN"}
	for path, body := range map[string]string{migrations: moveAcme, "/v1/drover/drains": "{}", migrations + "/m/cancel": ""} {
		status, answer := s.send("root", "POST", path, body)
		require.Equal(t, 422, status)
		require.Contains(t, answer, "DROVER_PEER_LISTEN")
	}
}

func TestOtherPathsReachTheHost(t *testing.T) {
	for _, path := range []string{"/v1/schema", "/v1/drovers", "/swagger.json", "/docs"} {
		status, _ := newServer(t).send("", "GET", path, "")
		require.Equal(t, http.StatusTeapot, status, path)
	}
}

// cordons has e1 drained.
type cordons struct{}

func (cordons) Cordoned() bool { return true }

func (cordons) Home(wanted string, _ []string) (string, error) {
	switch wanted {
	case "e1":
		return "", fault.Invalid.Errorf("e1 is drained")
	case "":
		return "e2", nil
	}
	return wanted, nil
}

func TestTheHostSeesOnlyHomesThatAreNotDrained(t *testing.T) {
	watch := &rest.Namespaces{Access: access{}, Cordons: cordons{}, Candidates: func() []string { return nil }}
	s := &server{t: t, Handler: watch.KeepOffDrained(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))}
	for _, c := range []struct {
		key, method, path, body string
		status                  int
		want                    string
	}{
		{"root", "POST", "acme", "", 200, `"home_node":"e2"`},
		{"root", "POST", "acme/", "{}", 200, `"home_node":"e2"`},
		{"root", "POST", "acme", `{"home_node":"e3"}`, 200, `"home_node":"e3"`},
		{"root", "POST", "acme", `{"home_node":"e1"}`, 422, "e1 is drained"},
		{"root", "PUT", "acme", `{"HOME_NODE":"e1"}`, 422, "e1 is drained"},
		{"", "POST", "acme?access_token=root", `{"home_node":"e1"}`, 422, "e1 is drained"},
		{"root", "PUT", "acme", `{}`, 200, "{}"},
		{"root", "POST", "acme/suspend", "untouched", 200, "untouched"},
		{"customer", "POST", "acme", `{"home_node":"e1"}`, 200, `"home_node":"e1"`},
	} {
		status, answer := s.send(c.key, c.method, "/v1/namespaces/"+c.path, c.body)
		require.Equal(t, c.status, status, "%v", c)
		require.Contains(t, answer, c.want)
	}
}
