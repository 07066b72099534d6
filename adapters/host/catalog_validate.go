package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/weaviate/weaviate/adapters/repos/db/inverted"
	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/entities/modelsext"
	"github.com/weaviate/weaviate/entities/vectorindex"
	"github.com/weaviate/weaviate/usecases/auth/authorization"
	"github.com/weaviate/weaviate/usecases/config"
	"github.com/weaviate/weaviate/usecases/config/runtime"
	"github.com/weaviate/weaviate/usecases/modulecomponents"
	"github.com/weaviate/weaviate/usecases/restrictions"
	"github.com/weaviate/weaviate/usecases/schema"
	"github.com/weaviate/weaviate/usecases/sharding"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/namespacemigration"
)

var _ namespacemigration.Validator = (*Storage)(nil)

// Validate judges a catalog by this node's settings: as the node that would hold
// its shards, and as any member of that cluster, which authenticates and
// vectorizes the requests that reach it.
func (s *Storage) Validate(ctx context.Context, want catalog.Catalog) (asHolder, asMember migration.Blockers) {
	c := s.host.Catalogs()
	var holder, member blockers
	c.checkModules(&member, want)
	c.checkLimits(&holder, want)
	if mode := s.host.state.ServerConfig.Config.OperationalMode.Get(); mode != "" && mode != config.READ_WRITE {
		holder.add("operational_mode", "set it to ReadWrite there, or choose another node", "OPERATIONAL_MODE is %s", mode)
	}
	route := createRoute{host: s.host, answers: map[string]error{}}
	for _, collection := range want.Collections {
		var class models.Class
		if err := json.Unmarshal(collection.Definition, &class); err != nil {
			holder.add("schema_refused", "run the same Drover on both clusters", "the definition of %s cannot be read: %v", collection.Name, err)
			continue
		}
		route.check(ctx, &holder, withExpiry(class, collection.Expiring))
		c.checkEndpoints(ctx, &member, collection, &class)
	}
	holder.list = append(holder.list, member.list...)
	c.checkAccess(&member, want)
	return holder.list, member.list
}

// checkEndpoints has the modules check their addresses, on a node that limits
// them. The contextionary has no address, and its check would call it.
func (c Catalogs) checkEndpoints(ctx context.Context, b *blockers, collection catalog.Collection, class *models.Class) {
	if !modulecomponents.BaseURLValidationEnabled() || slices.Contains(collection.Modules, "text2vec-contextionary") {
		return
	}
	maps.DeleteFunc(class.VectorConfig, func(_ string, vector models.VectorConfig) bool { return modelsext.IsVectorIndexDropped(vector) })
	err := fault.Contain(func() error { return c.host.state.Modules.ValidateClass(ctx, class) })
	if err == nil || !strings.Contains(err.Error(), "baseURL") {
		return
	}
	b.add("module_address", "give both the same MODULES_VALIDATE_BASE_URL", "MODULES_VALIDATE_BASE_URL refuses an address in %s: %v", collection.Name, err)
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		b.list[len(b.list)-1].Passing = lookup.Temporary()
	}
}

// createRoute is the host's own handler of POST /v1/schema, with this node's
// settings and nothing behind it.
//
// It is given one feature of a collection at a time, in a class that has nothing
// else. So every refusal is found, not only the first, and none is for a state
// that only later changes can make, such as a dropped index or a dangling
// reference, or for a name that an earlier host allowed.
type createRoute struct {
	host *Host
	// answers has the answer for each class asked so far, by its JSON.
	answers map[string]error
}

func (r createRoute) check(ctx context.Context, b *blockers, class *models.Class) {
	tenants := class.MultiTenancyConfig != nil && class.MultiTenancyConfig.Enabled
	if err := r.try(ctx, func(sample *models.Class) {
		if !tenants {
			sample.MultiTenancyConfig, sample.ShardingConfig = nil, class.ShardingConfig
		}
		if class.ReplicationConfig != nil {
			sample.ReplicationConfig = &models.ReplicationConfig{Factor: class.ReplicationConfig.Factor}
		}
	}); err != nil {
		b.add("schema_refused", "give both the same MAXIMUM_ALLOWED_SHARDS_PER_COLLECTION, REPLICATION_MINIMUM_FACTOR and REPLICATION_MAXIMUM_FACTOR",
			"the shards or replicas of %s are refused: %v", class.Class, err)
		return
	}
	r.checkTokenizers(ctx, b, class)
	if modelsext.ClassHasLegacyVectorIndex(class) {
		r.checkVector(ctx, b, class.Class, models.VectorConfig{VectorIndexType: class.VectorIndexType, VectorIndexConfig: class.VectorIndexConfig})
	}
	for _, name := range slices.Sorted(maps.Keys(class.VectorConfig)) {
		if vector := class.VectorConfig[name]; !modelsext.IsVectorIndexDropped(vector) {
			r.checkVector(ctx, b, fmt.Sprintf("vector %s of %s", name, class.Class), vector)
		}
	}
	if ttl := class.ObjectTTLConfig; ttl != nil && ttl.Enabled {
		if err := r.try(ctx, func(sample *models.Class) {
			sample.ObjectTTLConfig = new(*ttl)
			if slices.ContainsFunc(class.Properties, func(p *models.Property) bool { return p.Name == ttl.DeleteOn }) {
				sample.ObjectTTLConfig.DeleteOn, sample.Properties = "due", []*models.Property{{Name: "due", DataType: []string{"date"}}}
			}
		}); err != nil {
			b.add("ttl_refused", "give both the same OBJECTS_TTL_DELETE_SCHEDULE and OBJECTS_TTL_MINIMUM_DEFAULT_TTL", "the TTL of %s is refused: %v", class.Class, err)
		}
	}
}

func (r createRoute) checkTokenizers(ctx context.Context, b *blockers, class *models.Class) {
	// users has a property for each tokenizer.
	users := map[string]string{}
	var walk func(path string, nested []*models.NestedProperty)
	walk = func(path string, nested []*models.NestedProperty) {
		for _, property := range nested {
			users[property.Tokenization] = path + "." + property.Name
			walk(path+"."+property.Name, property.NestedProperties)
		}
	}
	for _, property := range class.Properties {
		users[property.Tokenization] = property.Name
		walk(property.Name, property.NestedProperties)
	}
	delete(users, "")
	for _, tokenizer := range slices.Sorted(maps.Keys(users)) {
		if err := r.try(ctx, func(sample *models.Class) {
			sample.Properties = []*models.Property{{Name: "text", DataType: []string{"text"}, Tokenization: tokenizer}}
		}); err != nil {
			b.add("tokenizer_off", "turn it on there, or choose another node", "property %s of %s uses the tokenizer %s: %v", users[tokenizer], class.Class, tokenizer, err)
		}
	}
	if class.InvertedIndexConfig != nil && len(class.InvertedIndexConfig.TokenizerUserDict) > 0 {
		if err := r.try(ctx, func(sample *models.Class) {
			sample.InvertedIndexConfig = &models.InvertedIndexConfig{TokenizerUserDict: class.InvertedIndexConfig.TokenizerUserDict}
		}); err != nil {
			b.add("schema_refused", "correct it in the collection", "the tokenizerUserDict of %s is refused: %v", class.Class, err)
		}
	}
}

func (r createRoute) checkVector(ctx context.Context, b *blockers, what string, vector models.VectorConfig) {
	err := r.try(ctx, func(sample *models.Class) {
		vector.Vectorizer = map[string]struct{}{config.VectorizerModuleNone: {}}
		sample.Vectorizer, sample.VectorIndexType, sample.VectorConfig = "", "", map[string]models.VectorConfig{"vector": vector}
	})
	violation, restricted := restrictions.AsViolation(err)
	switch {
	case restricted && violation.Restriction == restrictions.RestrictionCompression:
		b.add("index_not_allowed", "add it there, or choose another node", "%s uses the compression %s, which ALLOWED_COMPRESSION_TYPES lacks", what, violation.Value)
	case restricted && violation.Restriction == restrictions.RestrictionVectorIndexType:
		b.add("index_not_allowed", "add it there, or choose another node", "%s uses the index type %s, which ALLOWED_VECTOR_INDEX_TYPES lacks", what, violation.Value)
	case err != nil && vector.VectorIndexType == vectorindex.VectorIndexTypeDYNAMIC && !r.host.state.ServerConfig.Config.AsyncIndexingEnabled:
		b.add("index_not_allowed", "turn it on there, or choose another node", "%s has a dynamic index, which needs ASYNC_INDEXING", what)
	case err != nil:
		b.add("schema_refused", "give both the same settings", "the index of %s is refused: %v", what, err)
	}
}

// try asks the route to create a class that is empty but for what fill adds.
func (r createRoute) try(ctx context.Context, fill func(sample *models.Class)) error {
	sample := models.Class{
		Class: "Sample", Vectorizer: config.VectorizerModuleNone, VectorIndexType: vectorindex.VectorIndexTypeFLAT,
		MultiTenancyConfig: &models.MultiTenancyConfig{Enabled: true},
	}
	fill(&sample)
	body, err := json.Marshal(sample)
	if err != nil {
		return err
	}
	err, asked := r.answers[string(body)]
	if !asked {
		err = fault.Contain(func() error { return r.post(ctx, body) })
		r.answers[string(body)] = err
	}
	return err
}

func (r createRoute) post(ctx context.Context, body []byte) error {
	var class models.Class
	if err := json.Unmarshal(body, &class); err != nil {
		return err
	}
	st := r.host.state
	settings := st.ServerConfig.Config
	settings.Namespaces.Enabled = false // The namespace is not here yet.
	if len(class.VectorConfig) == 0 {
		settings.Restrictions = config.RestrictionsConfig{} // Its index is the sample's, not the collection's.
	}
	uncounted := &config.SchemaHandlerConfig{MaximumAllowedCollectionsCount: runtime.NewDynamicValue(config.DefaultMaximumAllowedCollectionsCount)}
	parser := schema.NewParser(st.Cluster, vectorindex.ParseAndValidateConfig, r.host.migrator, st.Modules, settings.DefaultQuantization, settings.DefaultShardingCount)
	handler, err := schema.NewHandler(st.ClusterService.SchemaReader(), noSchema{node: r.host.Node()}, r.host.migrator, st.Logger, &authorization.DummyAuthorizer{},
		uncounted, settings, vectorindex.ParseAndValidateConfig, st.Modules, inverted.ValidateConfig, st.Modules, st.Cluster, nil, *parser, nil, st.NamespacesController, nil)
	if err == nil {
		_, _, err = handler.AddClass(ctx, nil, &class)
	}
	return err
}

// noSchema takes a class and stores nothing. The route calls no other method.
type noSchema struct {
	schema.SchemaManager
	node string
}

func (n noSchema) StorageCandidates() []string { return []string{n.node} }

func (noSchema) AddClass(context.Context, *models.Class, *sharding.State) (uint64, error) {
	return 0, nil
}
