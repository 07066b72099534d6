package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
)

// Properties are an object's values, whose types its collection decides.
type Properties = map[string]any

// Object is a Weaviate object as REST has it.
type Object struct {
	Collection string     `json:"class"`
	Tenant     string     `json:"tenant,omitempty"`
	ID         string     `json:"id"`
	Properties Properties `json:"properties,omitempty"`
	Vector     []float32  `json:"vector,omitempty"`
	// Vectors are the named ones: each a list of numbers, or a list of lists.
	Vectors map[string]json.RawMessage `json:"vectors,omitempty"`
	// Created and Updated are Unix milliseconds, set by the server.
	Created int64 `json:"creationTimeUnix,omitempty"`
	Updated int64 `json:"lastUpdateTimeUnix,omitempty"`
}

// ID returns the nth object id. Ids sort as their numbers do.
func ID(n int) string { return fmt.Sprintf("00000000-0000-4000-8000-%012d", n) }

func objectPath(collection, tenant, id string, query url.Values) string {
	if tenant != "" {
		query.Set("tenant", tenant)
	}
	return "/v1/objects/" + collection + "/" + id + "?" + query.Encode()
}

// CreateObject creates an object and returns it with its times.
func (c *Client) CreateObject(ctx context.Context, object Object) (Object, error) {
	var stored Object
	err := c.Do(ctx, http.MethodPost, "/v1/objects", object, &stored)
	return stored, err
}

// ReplaceObject replaces an object that exists, and returns it with its times.
func (c *Client) ReplaceObject(ctx context.Context, object Object) (Object, error) {
	var stored Object
	err := c.Do(ctx, http.MethodPut, "/v1/objects/"+object.Collection+"/"+object.ID, object, &stored)
	return stored, err
}

// PatchObject merges properties into an object that exists.
func (c *Client) PatchObject(ctx context.Context, object Object) error {
	return c.Do(ctx, http.MethodPatch, "/v1/objects/"+object.Collection+"/"+object.ID, object, nil)
}

// DeleteObject deletes an object. The tenant is "" without multi-tenancy.
func (c *Client) DeleteObject(ctx context.Context, collection, tenant, id string) error {
	return c.Do(ctx, http.MethodDelete, objectPath(collection, tenant, id, url.Values{}), nil, nil)
}

// Object reads one object with its vectors.
func (c *Client) Object(ctx context.Context, collection, tenant, id string) (Object, error) {
	var object Object
	err := c.Do(ctx, http.MethodGet, objectPath(collection, tenant, id, url.Values{"include": {"vector"}}), nil, &object)
	return object, err
}

// Objects reads every object with its vectors, in the order of their ids.
func (c *Client) Objects(ctx context.Context, collection, tenant string) ([]Object, error) {
	query := url.Values{"class": {collection}, "include": {"vector"}, "limit": {"1000"}, "after": {""}}
	if tenant != "" {
		query.Set("tenant", tenant)
	}
	var all []Object
	for {
		var page struct {
			Objects []Object `json:"objects"`
		}
		if err := c.Do(ctx, http.MethodGet, "/v1/objects?"+query.Encode(), nil, &page); err != nil {
			return nil, err
		}
		if len(page.Objects) == 0 {
			return all, nil
		}
		all = append(all, page.Objects...)
		query.Set("after", all[len(all)-1].ID)
	}
}

// BatchREST writes objects in one REST batch. Any object's failure is an error.
func (c *Client) BatchREST(ctx context.Context, objects []Object) error {
	request := struct {
		Objects []Object `json:"objects"`
	}{objects}
	var results []struct {
		ID     string `json:"id"`
		Result struct {
			Errors json.RawMessage `json:"errors"`
		} `json:"result"`
	}
	if err := c.Do(ctx, http.MethodPost, "/v1/batch/objects", request, &results); err != nil {
		return err
	}
	for _, result := range results {
		if len(result.Result.Errors) > 0 {
			return fmt.Errorf("writing object %s in a batch: %s", result.ID, result.Result.Errors)
		}
	}
	return nil
}
