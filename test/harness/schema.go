package harness

import (
	"context"
	"net/http"

	"github.com/weaviate/weaviate/entities/models"
)

// Collection describes a collection with an HNSW index, no vectorizer, and the
// properties "text" and "number". Change it before creating it, as needed.
func Collection(name string) *models.Class {
	return &models.Class{
		Class:             name,
		Vectorizer:        "none",
		VectorIndexType:   "hnsw",
		VectorIndexConfig: map[string]any{"distance": "l2-squared"},
		Properties: []*models.Property{
			{Name: "text", DataType: []string{"text"}},
			{Name: "number", DataType: []string{"int"}},
		},
	}
}

// TenantCollection is Collection with multi-tenancy on.
func TenantCollection(name string) *models.Class {
	class := Collection(name)
	class.MultiTenancyConfig = &models.MultiTenancyConfig{Enabled: true}
	return class
}

// CreateCollection creates a collection. Cluster.Settle waits for other nodes to know it.
func (c *Client) CreateCollection(ctx context.Context, class *models.Class) error {
	return c.Do(ctx, http.MethodPost, "/v1/schema", class, nil)
}

// DeleteCollection drops a collection.
func (c *Client) DeleteCollection(ctx context.Context, name string) error {
	return c.Do(ctx, http.MethodDelete, "/v1/schema/"+name, nil, nil)
}

// Collections lists the collections that the user can see.
func (c *Client) Collections(ctx context.Context) ([]*models.Class, error) {
	var schema models.Schema
	err := c.Do(ctx, http.MethodGet, "/v1/schema", nil, &schema)
	return schema.Classes, err
}

// AddTenants creates active tenants.
func (c *Client) AddTenants(ctx context.Context, collection string, names ...string) error {
	return c.Do(ctx, http.MethodPost, "/v1/schema/"+collection+"/tenants", tenants(models.TenantActivityStatusACTIVE, names), nil)
}

// SetTenants changes tenants' status, such as to models.TenantActivityStatusINACTIVE.
func (c *Client) SetTenants(ctx context.Context, collection, status string, names ...string) error {
	return c.Do(ctx, http.MethodPut, "/v1/schema/"+collection+"/tenants", tenants(status, names), nil)
}

// DeleteTenants drops tenants.
func (c *Client) DeleteTenants(ctx context.Context, collection string, names ...string) error {
	return c.Do(ctx, http.MethodDelete, "/v1/schema/"+collection+"/tenants", names, nil)
}

// Tenants returns each tenant's status by name: HOT or COLD, as the host has it.
func (c *Client) Tenants(ctx context.Context, collection string) (map[string]string, error) {
	var listed []models.Tenant
	if err := c.Do(ctx, http.MethodGet, "/v1/schema/"+collection+"/tenants", nil, &listed); err != nil {
		return nil, err
	}
	statuses := map[string]string{}
	for _, tenant := range listed {
		statuses[tenant.Name] = tenant.ActivityStatus
	}
	return statuses, nil
}

func tenants(status string, names []string) []models.Tenant {
	list := make([]models.Tenant, len(names))
	for i, name := range names {
		list[i] = models.Tenant{Name: name, ActivityStatus: status}
	}
	return list
}

// CreateAlias points a new alias at a collection.
func (c *Client) CreateAlias(ctx context.Context, alias, collection string) error {
	return c.Do(ctx, http.MethodPost, "/v1/aliases", models.Alias{Alias: alias, Class: collection}, nil)
}
