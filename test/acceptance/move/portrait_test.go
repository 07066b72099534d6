package move_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"
	protocol "github.com/weaviate/weaviate/grpc/generated/protocol/v1"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/droverdb/drover/test/harness"
)

// portrait is all that REST and gRPC say about a namespace, by question.
type portrait map[string]string

// searches are further questions, by name. Each must find something.
type searches map[string]*protocol.SearchRequest

func (c *customer) portrait(extra searches) portrait {
	c.t.Helper()
	p := portrait{}
	collections, err := c.owner().Collections(c.ctx)
	c.must(err)
	for _, class := range collections {
		p["collection "+class.Class] = c.encode(class)
		if class.MultiTenancyConfig == nil || !class.MultiTenancyConfig.Enabled {
			c.drawObjects(p, class, "")
			continue
		}
		tenants, err := c.owner().Tenants(c.ctx, class.Class)
		c.must(err)
		for tenant, status := range tenants {
			p["tenant "+class.Class+"/"+tenant] = status
			if status == models.TenantActivityStatusHOT {
				c.drawObjects(p, class, tenant)
			}
		}
	}
	var aliases models.AliasResponse
	c.must(c.owner().Do(c.ctx, http.MethodGet, "/v1/aliases", nil, &aliases))
	for _, alias := range aliases.Aliases {
		p["alias "+alias.Alias] = alias.Class
	}
	c.drawAccess(p)
	for name, request := range extra {
		p["search "+name] = c.answer(name, request)
	}
	return p
}

func (c *customer) drawObjects(p portrait, class *models.Class, tenant string) {
	c.t.Helper()
	where := class.Class + "/" + tenant + "/"
	objects := c.objects(class.Class, tenant)
	for _, object := range objects {
		p["REST "+where+object.ID] = c.encode(object)
	}
	results, err := c.owner().Search(c.ctx, &protocol.SearchRequest{
		Collection: class.Class, Tenant: tenant, Limit: 10000,
		Properties: &protocol.PropertiesRequest{ReturnAllNonrefProperties: true},
		Metadata: &protocol.MetadataRequest{
			Uuid: true, CreationTimeUnix: true, LastUpdateTimeUnix: true,
			Vector: len(class.VectorConfig) == 0, Vectors: slices.Sorted(maps.Keys(class.VectorConfig)),
		},
	})
	c.must(err)
	require.Len(c.t, results, len(objects), "REST and gRPC disagree about %s", where)
	for _, result := range results {
		slices.SortFunc(result.GetMetadata().GetVectors(), func(a, b *protocol.Vectors) int { return strings.Compare(a.GetName(), b.GetName()) })
		p["gRPC "+where+result.GetMetadata().GetId()] = protojson.MarshalOptions{}.Format(result)
	}
}

// drawAccess asks as root, who also sees keys' first letters.
func (c *customer) drawAccess(p portrait) {
	c.t.Helper()
	var users []models.DBUserInfo
	c.must(c.root().Do(c.ctx, http.MethodGet, "/v1/users/db", nil, &users))
	for _, user := range users {
		if name, ours := strings.CutPrefix(*user.UserID, c.name+":"); ours {
			slices.Sort(user.Roles)
			p["user "+name] = c.encode(user)
		}
	}
	var roles []models.Role
	c.must(c.root().Do(c.ctx, http.MethodGet, "/v1/authz/roles", nil, &roles))
	for _, role := range roles {
		if name, ours := strings.CutPrefix(*role.Name, c.name+":"); ours {
			var permissions []string
			for _, permission := range role.Permissions {
				permissions = append(permissions, c.encode(permission))
			}
			slices.Sort(permissions)
			p["role "+name] = strings.Join(permissions, "\n")
		}
	}
}

// answer ignores the order of results. A vector search's distances tell it,
// filters have none, and keyword scores shift a little when writes are replayed.
func (c *customer) answer(name string, request *protocol.SearchRequest) string {
	c.t.Helper()
	results, err := c.owner().Search(c.ctx, request)
	require.NoError(c.t, err, "search %s", name)
	require.NotEmpty(c.t, results, "search %s on %s finds nothing", name, c.node.Name)
	lines := make([]string, len(results))
	for i, result := range results {
		lines[i] = fmt.Sprint(result.GetMetadata().GetId(), " ", result.GetMetadata().GetDistance())
		if len(result.GetProperties().GetRefProps()) > 0 {
			lines[i] += protojson.MarshalOptions{}.Format(result.GetProperties())
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, ", ")
}

func (c *customer) encode(value any) string {
	c.t.Helper()
	encoded, err := json.Marshal(value)
	c.must(err)
	return string(encoded)
}

// assertLooksLike compares the namespace with an earlier portrait.
func (c *customer) assertLooksLike(want portrait, extra searches) {
	c.t.Helper()
	got := c.portrait(extra)
	questions := maps.Clone(want)
	maps.Copy(questions, got)
	var differences []string
	for _, question := range slices.Sorted(maps.Keys(questions)) {
		if want[question] != got[question] {
			differences = append(differences, fmt.Sprintf("%s\n  was: %.700s\n  is:  %.700s", question, want[question], got[question]))
		}
	}
	if len(differences) > 0 {
		assert.Fail(c.t, fmt.Sprintf("%d of %d answers differ on %s", len(differences), len(questions), c.node.Name),
			strings.Join(differences[:min(3, len(differences))], "\n"))
	}
}

// movesUnchanged holds a move to west, makes changes that must be replayed, and
// compares what the two sides answer. It returns the portrait.
func (c *customer) movesUnchanged(changes func(), extra searches) portrait {
	c.t.Helper()
	move := c.hold(west)
	changes()
	before := c.portrait(extra)
	c.release(move)
	c.assertLooksLike(before, extra)
	return before
}

// find is a search for ids alone.
func find(collection, tenant string) *protocol.SearchRequest {
	return &protocol.SearchRequest{Collection: collection, Tenant: tenant, Limit: 10000, Properties: &protocol.PropertiesRequest{}}
}

func where(collection, tenant, property string, filter *protocol.Filters) *protocol.SearchRequest {
	request := find(collection, tenant)
	filter.Target = &protocol.FilterTarget{Target: &protocol.FilterTarget_Property{Property: property}}
	request.Filters = filter
	return request
}

func equalText(text string) *protocol.Filters {
	return &protocol.Filters{Operator: protocol.Filters_OPERATOR_EQUAL, TestValue: &protocol.Filters_ValueText{ValueText: text}}
}

func above(n int64) *protocol.Filters {
	return &protocol.Filters{Operator: protocol.Filters_OPERATOR_GREATER_THAN, TestValue: &protocol.Filters_ValueInt{ValueInt: n}}
}

func isNull(null bool) *protocol.Filters {
	return &protocol.Filters{Operator: protocol.Filters_OPERATOR_IS_NULL, TestValue: &protocol.Filters_ValueBoolean{ValueBoolean: null}}
}

func nearAmsterdam() *protocol.Filters {
	return &protocol.Filters{Operator: protocol.Filters_OPERATOR_WITHIN_GEO_RANGE, TestValue: &protocol.Filters_ValueGeo{
		ValueGeo: &protocol.GeoCoordinatesFilter{Latitude: 52.37, Longitude: 4.9, Distance: 50_000},
	}}
}

// place lies further from Amsterdam as n grows, by about 2 km a step.
func place(n int) map[string]float64 {
	return map[string]float64{"latitude": 52.37 + 0.02*float64(n), "longitude": 4.9}
}

func keyword(collection, tenant, query string) *protocol.SearchRequest {
	request := find(collection, tenant)
	request.Bm25Search = &protocol.BM25{Query: query}
	return request
}

func near(collection, tenant string, vector []float32) *protocol.SearchRequest {
	request := find(collection, tenant)
	request.Limit = 10
	request.Metadata = &protocol.MetadataRequest{Uuid: true, Distance: true}
	request.NearVector = &protocol.NearVector{Vectors: []*protocol.Vectors{{
		VectorBytes: harness.VectorBytes(vector), Type: protocol.Vectors_VECTOR_TYPE_SINGLE_FP32,
	}}}
	return request
}

// assertFoundByOwnVector searches for each object of a shard.
func (c *customer) assertFoundByOwnVector(collection, tenant string) {
	c.t.Helper()
	objects := c.objects(collection, tenant)
	require.NotEmpty(c.t, objects)
	var lost []string
	for _, object := range objects {
		ids, err := c.owner().Nearest(c.ctx, collection, tenant, object.Vector, 10)
		c.must(err)
		if !slices.Contains(ids, object.ID) {
			lost = append(lost, object.ID)
		}
	}
	assert.Empty(c.t, lost[:min(5, len(lost))], "%d of %d objects in %s/%s are not found by their own vector on %s", len(lost), len(objects), collection, tenant, c.node.Name)
}
