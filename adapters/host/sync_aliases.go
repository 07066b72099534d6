package host

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weaviate/weaviate/cluster/proto/api"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/entities/catalog"
)

// deleteAliases deletes those of a namespace that unwanted selects.
func (c Catalogs) deleteAliases(ctx context.Context, namespace string, unwanted func(alias, collection string) bool) error {
	for alias, collection := range c.aliases(namespace) {
		if !unwanted(alias, collection) {
			continue
		}
		if err := applyProto(ctx, c.host, api.ApplyRequest_TYPE_DELETE_ALIAS, "", &api.DeleteAliasRequest{Alias: alias}); err != nil {
			return fmt.Errorf("delete alias %s: %w", alias, err)
		}
	}
	return nil
}

// createAliases adds the missing aliases of the collections that exist.
func (c Catalogs) createAliases(ctx context.Context, want catalog.Catalog) error {
	have := c.aliases(want.Namespace)
	for _, alias := range slices.Sorted(maps.Keys(want.Aliases)) {
		if _, exists := want.Collection(want.Aliases[alias]); !exists || have[alias] != "" {
			continue
		}
		if err := c.createAlias(ctx, alias, want.Aliases[alias]); err != nil {
			return fmt.Errorf("copy alias %s: %w", alias, err)
		}
	}
	return nil
}

func (c Catalogs) createAlias(ctx context.Context, alias, collection string) error {
	return applyProto(ctx, c.host, api.ApplyRequest_TYPE_CREATE_ALIAS, "", &api.CreateAliasRequest{Alias: alias, Collection: collection})
}

// createDanglingAliases adds the missing aliases whose collection was dropped.
// The host keeps those and cannot create them, so an empty collection stands in
// briefly. Whatever has taken its name since, in any spelling, must come after.
func (c Catalogs) createDanglingAliases(ctx context.Context, want catalog.Catalog) error {
	for _, alias := range danglingOrder(want, c.aliases(want.Namespace)) {
		if err := c.createDanglingAlias(ctx, want.Namespace, alias, want.Aliases[alias]); err != nil {
			return fmt.Errorf("copy alias %s: %w", alias, err)
		}
	}
	return nil
}

// danglingOrder lists the dangling aliases to create. Each comes before the alias
// that has its collection's name, which is then made again even if it exists.
func danglingOrder(want catalog.Catalog, have map[string]string) []string {
	dangling := map[string]string{}
	for alias, collection := range want.Aliases {
		if _, exists := want.Collection(collection); !exists {
			dangling[strings.ToLower(alias)] = alias
		}
	}
	var order []string
	var visit func(alias string)
	visit = func(alias string) {
		delete(dangling, strings.ToLower(alias))
		if next, ok := dangling[strings.ToLower(want.Aliases[alias])]; ok {
			visit(next)
		}
		order = append(order, alias)
	}
	for _, key := range slices.Sorted(maps.Keys(dangling)) {
		if alias, ok := dangling[key]; ok && have[alias] == "" {
			visit(alias)
		}
	}
	slices.Reverse(order)
	return order
}

func (c Catalogs) createDanglingAlias(ctx context.Context, namespace, alias, target string) error {
	// Two spellings of a name share one folder, so they must never exist together.
	for _, name := range c.host.classesOf(namespace) {
		if !strings.EqualFold(name, target) {
			continue
		}
		taken, _, err := c.collection(name)
		if err == nil {
			err = c.dropCollection(ctx, taken)
		}
		if err != nil {
			return err
		}
	}
	// An alias that leads back to this one stays, or the two would undo each other.
	aliases := c.aliases(namespace)
	if err := c.deleteAliases(ctx, namespace, func(name, _ string) bool {
		return name == alias || strings.EqualFold(name, target) && !leadsTo(aliases, name, alias)
	}); err != nil {
		return err
	}
	placeholder := &models.Class{
		Class: target, Vectorizer: "none", VectorIndexType: "flat", InvertedIndexConfig: &models.InvertedIndexConfig{CleanupIntervalSeconds: 60},
		MultiTenancyConfig: &models.MultiTenancyConfig{Enabled: true}, ReplicationConfig: &models.ReplicationConfig{Factor: 1},
	}
	if err := c.createCollection(ctx, placeholder, nil, ""); err != nil {
		return err
	}
	if err := c.createAlias(ctx, alias, target); err != nil {
		return err
	}
	return c.deleteClass(ctx, target)
}

// leadsTo reports whether a chain of aliases goes from one name to the other,
// in any spelling.
func leadsTo(aliases map[string]string, from, to string) bool {
	next := make(map[string]string, len(aliases))
	for alias, collection := range aliases {
		next[strings.ToLower(alias)] = collection
	}
	for range aliases {
		if from = next[strings.ToLower(from)]; strings.EqualFold(from, to) {
			return true
		}
	}
	return false
}
