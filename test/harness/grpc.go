package harness

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	protocol "github.com/weaviate/weaviate/grpc/generated/protocol/v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/structpb"
)

// GRPC returns the generated client, and a context that carries the key.
func (c *Client) GRPC(ctx context.Context) (context.Context, protocol.WeaviateClient) {
	if c.Key != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+c.Key)
	}
	return ctx, protocol.NewWeaviateClient(c.conn)
}

// VectorBytes encodes a vector as the gRPC API wants it.
func VectorBytes(vector []float32) []byte {
	encoded := make([]byte, 0, 4*len(vector))
	for _, value := range vector {
		encoded = binary.LittleEndian.AppendUint32(encoded, math.Float32bits(value))
	}
	return encoded
}

// Proto converts an object with scalar properties and no named vectors.
func (o Object) Proto() (*protocol.BatchObject, error) {
	if len(o.Vectors) > 0 {
		return nil, fmt.Errorf("object %s has named vectors: write it with BatchREST", o.ID)
	}
	properties, err := structpb.NewStruct(o.Properties)
	if err != nil {
		return nil, fmt.Errorf("encoding object %s: %w", o.ID, err)
	}
	return &protocol.BatchObject{
		Uuid: o.ID, Collection: o.Collection, Tenant: o.Tenant, VectorBytes: VectorBytes(o.Vector),
		Properties: &protocol.BatchObject_Properties{NonRefProperties: properties},
	}, nil
}

// Batch writes objects over gRPC, 500 to a call. Any object's failure is an error.
func (c *Client) Batch(ctx context.Context, objects []Object) error {
	ctx, api := c.GRPC(ctx)
	for chunk := range slices.Chunk(objects, 500) {
		request := &protocol.BatchObjectsRequest{}
		for _, object := range chunk {
			converted, err := object.Proto()
			if err != nil {
				return err
			}
			request.Objects = append(request.Objects, converted)
		}
		reply, err := api.BatchObjects(ctx, request)
		if err != nil {
			return fmt.Errorf("writing a batch to %s: %w", c.GRPCAddr, err)
		}
		if failures := reply.GetErrors(); len(failures) > 0 {
			return fmt.Errorf("writing a batch to %s: %d objects failed, the first with: %s", c.GRPCAddr, len(failures), failures[0].GetError())
		}
	}
	return nil
}

// Search runs a search in the current form of the API. It asks for ids if the
// request asks for no metadata, and sets both in the request.
func (c *Client) Search(ctx context.Context, request *protocol.SearchRequest) ([]*protocol.SearchResult, error) {
	request.Uses_127Api = true
	if request.GetMetadata() == nil {
		request.Metadata = &protocol.MetadataRequest{Uuid: true}
	}
	ctx, api := c.GRPC(ctx)
	reply, err := api.Search(ctx, request)
	if err != nil {
		return nil, fmt.Errorf("searching %s at %s: %w", request.GetCollection(), c.GRPCAddr, err)
	}
	return reply.GetResults(), nil
}

// SearchIDs is Search for the ids alone, in the order of the answer.
func (c *Client) SearchIDs(ctx context.Context, request *protocol.SearchRequest) ([]string, error) {
	results, err := c.Search(ctx, request)
	ids := make([]string, len(results))
	for i, result := range results {
		ids[i] = result.GetMetadata().GetId()
	}
	return ids, err
}

// Nearest returns the ids of the objects nearest to a vector, nearest first.
func (c *Client) Nearest(ctx context.Context, collection, tenant string, vector []float32, limit uint32) ([]string, error) {
	return c.SearchIDs(ctx, &protocol.SearchRequest{
		Collection: collection, Tenant: tenant, Limit: limit,
		NearVector: &protocol.NearVector{Vectors: []*protocol.Vectors{{
			VectorBytes: VectorBytes(vector), Type: protocol.Vectors_VECTOR_TYPE_SINGLE_FP32,
		}}},
	})
}

// Count returns the exact number of objects.
func (c *Client) Count(ctx context.Context, collection, tenant string) (int64, error) {
	ctx, api := c.GRPC(ctx)
	reply, err := api.Aggregate(ctx, &protocol.AggregateRequest{Collection: collection, Tenant: tenant, ObjectsCount: true})
	if err != nil {
		return 0, fmt.Errorf("counting %s at %s: %w", collection, c.GRPCAddr, err)
	}
	return reply.GetSingleResult().GetObjectsCount(), nil
}
