package clusters

import (
	"context"
	"errors"
	"fmt"

	protocol "github.com/weaviate/weaviate/grpc/generated/protocol/v1"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/droverdb/drover/test/harness"
)

const (
	cursorPage = 500
	importers  = 4
)

// cursorScript copies the collection into a new namespace on the other cluster.
func (s *stage) cursorScript(ctx context.Context) (m sample, err error) {
	namespace := s.newName("copy-")
	key, err := s.other.Cluster.CreateNamespace(ctx, namespace, "")
	if err != nil {
		return m, err
	}
	from, to := s.owner.Client(s.key), s.other.Client(key)
	// The key's first use is slow, and no part of the script.
	if _, err := to.Collections(ctx); err != nil {
		return m, err
	}
	err = s.measureLive(ctx, &m, s.other, key, func() error {
		if err := s.set.createCollection(ctx, to); err != nil {
			return err
		}
		exported, err := exportAndImport(ctx, from, to)
		if err != nil {
			return err
		}
		imported, err := to.Count(ctx, collection, "")
		if err == nil && (imported != int64(exported) || exported < s.set.objects) {
			return fmt.Errorf("the script exported %d objects and imported %d, of at least %d", exported, imported, s.set.objects)
		}
		return err
	})
	if err != nil {
		return m, err
	}
	return m, deleteNamespace(ctx, s.other, namespace)
}

// exportAndImport reads pages while earlier ones are imported. Vectors stay
// bytes all the way.
func exportAndImport(ctx context.Context, from, to *harness.Client) (exported int, err error) {
	batches, ctx := errgroup.WithContext(ctx)
	batches.SetLimit(importers)
	for after := ""; ; {
		page, err := from.Search(ctx, &protocol.SearchRequest{
			Collection: collection, After: after, Limit: cursorPage,
			Metadata:   &protocol.MetadataRequest{Uuid: true, Vector: true},
			Properties: &protocol.PropertiesRequest{ReturnAllNonrefProperties: true},
		})
		if err != nil || len(page) == 0 {
			return exported, errors.Join(err, batches.Wait())
		}
		exported, after = exported+len(page), page[len(page)-1].GetMetadata().GetId()
		batches.Go(func() error { return importPage(ctx, to, page) })
	}
}

func importPage(ctx context.Context, to *harness.Client, page []*protocol.SearchResult) error {
	batch := &protocol.BatchObjectsRequest{}
	for _, result := range page {
		metadata, fields := result.GetMetadata(), result.GetProperties().GetNonRefProps().GetFields()
		vector := metadata.GetVectorBytes() // The host returns an unnamed vector only here.
		if len(vector) == 0 || fields["text"].GetTextValue() == "" {
			return fmt.Errorf("object %s was exported without its vector or its text", metadata.GetId())
		}
		batch.Objects = append(batch.Objects, &protocol.BatchObject{
			Uuid: metadata.GetId(), Collection: collection, VectorBytes: vector,
			Properties: &protocol.BatchObject_Properties{NonRefProperties: &structpb.Struct{Fields: map[string]*structpb.Value{
				"text":   structpb.NewStringValue(fields["text"].GetTextValue()),
				"number": structpb.NewNumberValue(float64(fields["number"].GetIntValue())),
			}}},
		})
	}
	ctx, api := to.GRPC(ctx)
	reply, err := api.BatchObjects(ctx, batch)
	if failures := reply.GetErrors(); len(failures) > 0 {
		return fmt.Errorf("importing a page: %s", failures[0].GetError())
	}
	return err
}
