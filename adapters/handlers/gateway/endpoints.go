package gateway

import (
	"net/http"
	"path"
	"strings"

	"github.com/droverdb/drover/usecases/gate"
)

// An endpoint is one or more of the host's REST operations. What it says of names and
// rules applies to global principals: a namespace's own user reaches nothing else.
type endpoint struct {
	methods, pattern string
	rule             gate.Rule
	// query is the parameter that names a collection, if any.
	query string
	// body reads the names in the body, if it can have any.
	body   bodyReader
	traits trait
}

type trait uint16

const (
	// public endpoints answer alike whatever the token is.
	public trait = 1 << iota
	// readiness is the endpoint that load balancers ask.
	readiness
	// reads marks a POST that changes nothing.
	reads
	// bare endpoints have a namespace's own name as their second segment.
	bare
	// opaque endpoints have segments in which a colon means nothing.
	opaque
	// pinnable endpoints have a handler on each node that passes them to the cluster named.
	pinnable
	// allUsers endpoints answer with the credentials of every namespace's users.
	allUsers
	// hasDryRun endpoints take the host's own dryRun in their body.
	hasDryRun
	// objects endpoints carry users' objects, and delete none.
	objects
	// revokes marks a POST that takes something away.
	revokes
	// drovers stands for all of Drover's own routes.
	drovers
)

func (e endpoint) is(t trait) bool { return e.traits&t != 0 }

func (e endpoint) writes(method string) bool {
	// To delete what is not there is "not found", as the host has it.
	return method != http.MethodGet && method != http.MethodHead && !e.is(reads) && e.rule != gate.Lifecycle
}

// destroys is false for the deletion of one object or reference, which is an ordinary write.
func (e endpoint) destroys(method string) bool {
	return e.rule == gate.Lifecycle || e.is(revokes) || strings.EqualFold(method, http.MethodDelete) && !strings.HasPrefix(e.pattern, "/objects/")
}

// hostEndpoints lists every operation under /v1, fixed segments before variable ones.
// A test holds it to the host's OpenAPI file. Unless an endpoint is opaque, any path
// segment of the form "namespace:name" counts as a name.
func hostEndpoints() []endpoint {
	return []endpoint{
		{methods: "GET", pattern: "/", rule: gate.NeverHeld},
		{methods: "GET", pattern: "/.well-known/live", traits: public},
		{methods: "GET", pattern: "/.well-known/ready", traits: public | readiness},
		{methods: "GET", pattern: "/.well-known/openid-configuration", traits: public},
		{methods: "GET", pattern: "/meta", rule: gate.NeverHeld},
		{methods: "GET", pattern: "/cluster/statistics", rule: gate.NeverHeld},
		{methods: "GET", pattern: "/nodes"},
		{methods: "GET", pattern: "/nodes/{className}"},
		{methods: "GET", pattern: "/tasks"},
		{methods: "POST", pattern: "/tokenize", traits: reads},

		{methods: "GET", pattern: "/namespaces"},
		{methods: "GET", pattern: "/namespaces/{namespace_id}", rule: gate.Inquiry, traits: bare},
		{methods: "POST", pattern: "/namespaces/{namespace_id}", rule: gate.Creating, traits: bare},
		{methods: "PUT", pattern: "/namespaces/{namespace_id}", rule: gate.NotWhileMoving, traits: bare},
		{methods: "DELETE", pattern: "/namespaces/{namespace_id}", rule: gate.Lifecycle, traits: bare | pinnable},
		{methods: "POST", pattern: "/namespaces/{namespace_id}/suspend", rule: gate.Lifecycle, traits: bare},
		{methods: "POST", pattern: "/namespaces/{namespace_id}/resume", rule: gate.Lifecycle, traits: bare},

		{methods: "GET", pattern: "/objects", query: "class"},
		{methods: "POST", pattern: "/objects", body: readClass, traits: objects},
		{methods: "POST", pattern: "/objects/validate", body: readClass, traits: reads},
		{methods: "GET HEAD DELETE", pattern: "/objects/{id}"},
		{methods: "PUT PATCH", pattern: "/objects/{id}", body: readClass, traits: objects},
		{methods: "GET HEAD DELETE", pattern: "/objects/{className}/{id}"},
		{methods: "PUT PATCH", pattern: "/objects/{className}/{id}", body: readClass, traits: objects},
		// The host keeps a reference's target in its source's namespace.
		{methods: "POST PUT DELETE", pattern: "/objects/{id}/references/{propertyName}"},
		{methods: "POST PUT DELETE", pattern: "/objects/{className}/{id}/references/{propertyName}"},
		{methods: "POST", pattern: "/batch/objects", body: readBatch, traits: objects},
		{methods: "DELETE", pattern: "/batch/objects", body: readBatchDelete, traits: hasDryRun},
		{methods: "POST", pattern: "/batch/references", body: readBatchReferences, traits: objects},
		{methods: "POST", pattern: "/search/{collection}/near-text", traits: reads},
		{methods: "POST", pattern: "/search/{collection}/near-object", traits: reads},
		{methods: "POST", pattern: "/search/{collection}/bm25", traits: reads},
		{methods: "POST", pattern: "/search/{collection}/hybrid", traits: reads},
		{methods: "POST", pattern: "/aggregate/{collection}", traits: reads},
		{methods: "POST", pattern: "/classifications/", body: readClass},
		{methods: "GET", pattern: "/classifications/{id}"},
		// With namespaces on, the host answers GraphQL with 410.
		{methods: "POST", pattern: "/graphql", traits: reads},
		{methods: "POST", pattern: "/graphql/batch", traits: reads},
		{methods: "POST", pattern: "/mcp", body: readToolCall, traits: objects},
		{methods: "DELETE", pattern: "/mcp"},

		{methods: "GET", pattern: "/schema"},
		{methods: "POST", pattern: "/schema", body: readClass},
		{methods: "GET DELETE", pattern: "/schema/{className}"},
		{methods: "PUT", pattern: "/schema/{className}", body: readClass},
		{methods: "GET", pattern: "/schema/{className}/indexes"},
		{methods: "POST", pattern: "/schema/{className}/properties"},
		{methods: "PUT DELETE", pattern: "/schema/{className}/properties/{propertyName}/index/{indexName}"},
		{methods: "POST", pattern: "/schema/{className}/properties/{propertyName}/index/{indexName}/rebuild"},
		{methods: "POST", pattern: "/schema/{className}/properties/{propertyName}/index/{indexName}/cancel"},
		{methods: "POST", pattern: "/schema/{className}/properties/{propertyName}/tokenize", traits: reads},
		{methods: "DELETE", pattern: "/schema/{className}/vectors/{vectorIndexName}/index"},
		{methods: "GET", pattern: "/schema/{className}/shards"},
		{methods: "PUT", pattern: "/schema/{className}/shards/{shardName}"},
		{methods: "GET POST PUT DELETE", pattern: "/schema/{className}/tenants"},
		{methods: "GET HEAD", pattern: "/schema/{className}/tenants/{tenantName}"},
		{methods: "GET", pattern: "/aliases", query: "class"},
		{methods: "POST", pattern: "/aliases", body: readAlias},
		{methods: "GET DELETE", pattern: "/aliases/{aliasName}"},
		{methods: "PUT", pattern: "/aliases/{aliasName}", body: readClass},

		{methods: "GET", pattern: "/users/own-info"},
		{methods: "GET", pattern: "/users/db"},
		{methods: "GET POST DELETE", pattern: "/users/db/{user_id}"},
		{methods: "POST", pattern: "/users/db/{user_id}/rotate-key", traits: revokes},
		{methods: "POST", pattern: "/users/db/{user_id}/activate"},
		{methods: "POST", pattern: "/users/db/{user_id}/deactivate", traits: revokes},
		{methods: "POST", pattern: "/experimental/export-db-users", rule: gate.Partial, traits: reads | allUsers},
		{methods: "POST", pattern: "/experimental/import-db-users", body: readUserImport},
		// A role belongs to the namespace in its name. A global role stays with its
		// cluster, whatever its permissions mention.
		{methods: "GET", pattern: "/authz/roles"},
		{methods: "POST", pattern: "/authz/roles", body: readRole},
		{methods: "GET DELETE", pattern: "/authz/roles/{id}"},
		{methods: "POST", pattern: "/authz/roles/{id}/add-permissions"},
		{methods: "POST", pattern: "/authz/roles/{id}/remove-permissions", traits: revokes},
		{methods: "POST", pattern: "/authz/roles/{id}/has-permission", traits: reads},
		{methods: "GET", pattern: "/authz/roles/{id}/users"},
		{methods: "GET", pattern: "/authz/roles/{id}/user-assignments"},
		{methods: "GET", pattern: "/authz/roles/{id}/group-assignments"},
		{methods: "GET", pattern: "/authz/users/{id}/roles"},
		{methods: "GET", pattern: "/authz/users/{id}/roles/{userType}"},
		{methods: "POST", pattern: "/authz/users/{id}/assign", body: readRoles},
		{methods: "POST", pattern: "/authz/users/{id}/revoke", body: readRoles, traits: revokes},
		{methods: "GET", pattern: "/authz/groups/{groupType}"},
		{methods: "GET", pattern: "/authz/groups/{id}/roles/{groupType}", traits: opaque},
		{methods: "POST", pattern: "/authz/groups/{id}/assign", body: readRoles, traits: opaque},
		{methods: "POST", pattern: "/authz/groups/{id}/revoke", body: readRoles, traits: opaque | revokes},

		{methods: "GET", pattern: "/backups/{backend}"},
		{methods: "POST", pattern: "/backups/{backend}", rule: gate.Partial, body: readBackup},
		{methods: "GET DELETE", pattern: "/backups/{backend}/{id}"},
		{methods: "POST", pattern: "/backups/{backend}/{id}/restore", rule: gate.Creating, body: readRestore},
		{methods: "GET DELETE", pattern: "/backups/{backend}/{id}/restore"},
		{methods: "POST", pattern: "/export/{backend}", rule: gate.Partial, body: readExport},
		{methods: "GET DELETE", pattern: "/export/{backend}/{id}"},

		{methods: "POST", pattern: "/replication/replicate", rule: gate.NotWhileMoving, body: readCollection},
		{methods: "DELETE", pattern: "/replication/replicate"},
		{methods: "POST", pattern: "/replication/replicate/force-delete", rule: gate.NotWhileMoving, body: readCollection, traits: hasDryRun | revokes},
		{methods: "GET", pattern: "/replication/replicate/list", query: "collection"},
		{methods: "GET DELETE", pattern: "/replication/replicate/{id}"},
		{methods: "POST", pattern: "/replication/replicate/{id}/cancel"},
		{methods: "GET", pattern: "/replication/sharding-state", query: "collection"},
		{methods: "GET", pattern: "/replication/scale", query: "collection"},
		{methods: "POST", pattern: "/replication/scale", rule: gate.NotWhileMoving, body: readCollection},
	}
}

// endpoints finds a request's endpoint.
type endpoints map[endpointKey][]parsedEndpoint

type endpointKey struct {
	method, first string
	segments      int
}

type parsedEndpoint struct {
	endpoint
	segments []string
}

func newEndpoints() endpoints {
	all := endpoints{}
	for _, e := range hostEndpoints() {
		segments := strings.Split(strings.Trim(e.pattern, "/"), "/")
		for method := range strings.FieldsSeq(e.methods) {
			key := endpointKey{method, segments[0], len(segments)}
			all[key] = append(all[key], parsedEndpoint{e, segments})
		}
	}
	return all
}

// find returns the endpoint, and the path's segments after /v1, still escaped. Like
// the host's router it ignores the method's case, and cleans the escaped path.
// What the table lacks is an ordinary endpoint.
func (all endpoints) find(r *http.Request) (endpoint, []string) {
	rest, ok := strings.CutPrefix(path.Clean(r.URL.EscapedPath()), "/v1")
	if !ok || rest != "" && rest[0] != '/' {
		return endpoint{rule: gate.NeverHeld}, nil
	}
	segments := strings.Split(strings.TrimPrefix(rest, "/"), "/")
	if segments[0] == "drover" {
		return endpoint{rule: gate.NeverHeld, traits: opaque | drovers}, segments
	}
	for _, candidate := range all[endpointKey{strings.ToUpper(r.Method), segments[0], len(segments)}] {
		if candidate.matches(segments) {
			return candidate.endpoint, segments
		}
	}
	return endpoint{}, segments
}

func (e parsedEndpoint) matches(segments []string) bool {
	for i, want := range e.segments {
		if want != segments[i] && !strings.HasPrefix(want, "{") {
			return false
		}
	}
	return true
}
