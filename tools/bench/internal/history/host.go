package history

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/test/harness"
)

const backupsPath = "/v1/backups/filesystem"

// measureHost times the host's own users of tasks, on east.
func (p pair) measureHost(ctx context.Context, samples int) error {
	if err := p.inTurn(samples, func(s *side, _ int) error { return s.backUp(ctx) }); err != nil {
		return err
	}
	// These take a few syncs, whose time varies much.
	if err := p.inTurn(3*samples, func(s *side, _ int) error { return s.changeIndexes(ctx) }); err != nil {
		return err
	}
	return p.inTurn(1, func(s *side, _ int) error {
		return s.time(taskList, func() error { return s.east.Root().Do(ctx, http.MethodGet, "/v1/tasks", nil, nil) })
	})
}

func (s *side) backUp(ctx context.Context) error {
	root, request := s.east.Root(), models.BackupCreateRequest{ID: s.newName("backup"), Include: []string{resident + ":Tenants"}}
	return s.time(backupWhole, func() error {
		if err := s.time(backupStart, func() error { return root.Do(ctx, http.MethodPost, backupsPath, request, nil) }); err != nil {
			return err
		}
		return poll(ctx, 10*time.Millisecond, func(ctx context.Context) (bool, error) {
			var backup struct{ Status, Error string }
			err := root.Do(ctx, http.MethodGet, backupsPath+"/"+request.ID, nil, &backup)
			if backup.Status == "FAILED" {
				err = errors.New(backup.Error)
			}
			return backup.Status == "SUCCESS", err
		})
	})
}

// changeIndexes has the host's scheduler run two tasks on a new collection.
func (s *side) changeIndexes(ctx context.Context) error {
	name := s.newName("Indexed")
	class, path := harness.Collection(name), "/v1/schema/"+name
	vector := models.VectorConfig{Vectorizer: map[string]struct{}{"none": {}}, VectorIndexType: "hnsw"}
	class.Vectorizer, class.VectorIndexType, class.VectorIndexConfig = "", "", nil
	class.VectorConfig = map[string]models.VectorConfig{"kept": vector, "dropped": vector}
	class.Properties[1].IndexFilterable = new(false)
	if err := s.owner.CreateCollection(ctx, class); err != nil {
		return err
	}
	change := func(route, whole row, method, what string, done func(*models.Class) bool) error {
		return s.time(whole, func() error {
			if err := s.time(route, func() error { return s.owner.Do(ctx, method, path+what, struct{}{}, nil) }); err != nil {
				return err
			}
			return poll(ctx, 5*time.Millisecond, func(ctx context.Context) (bool, error) {
				var now models.Class
				err := s.owner.Do(ctx, http.MethodGet, path, nil, &now)
				return err == nil && done(&now), err
			})
		})
	}
	if err := change(vectorDropRoute, vectorDropTask, http.MethodDelete, "/vectors/dropped/index", func(c *models.Class) bool { return len(c.VectorConfig) == 1 }); err != nil {
		return err
	}
	if err := change(indexRoute, indexTask, http.MethodPut, "/properties/number/index/filterable", func(c *models.Class) bool { return *c.Properties[1].IndexFilterable }); err != nil {
		return err
	}
	for range 10 {
		if err := s.time(indexStatus, func() error { return s.owner.Do(ctx, http.MethodGet, path+"/indexes", nil, nil) }); err != nil {
			return err
		}
	}
	// The host refuses this until it has finished with the task.
	return harness.Await(ctx, fmt.Sprint("the deletion of ", name), func() error { return s.owner.DeleteCollection(ctx, name) })
}
