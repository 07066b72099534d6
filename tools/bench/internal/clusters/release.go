package clusters

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/droverdb/drover/test/harness"
)

// openReleased starts a second pair of clusters, which run the release and hold
// the same data set.
func (s *stage) openReleased(ctx context.Context) (*stage, error) {
	o := s.options
	if o.release == "" {
		return nil, errors.New("name its weaviate-drover with -release")
	}
	if o.profile = false; o.cache != "" {
		o.cache = filepath.Join(o.cache, "release") // Weaviate does not promise to open a later version's files.
	}
	server, err := filepath.Abs(o.release)
	if err != nil {
		return nil, err
	}
	released, err := openStage(ctx, o, harness.Binary(server), s.console)
	if err != nil {
		return nil, err
	}
	if err := released.present(ctx, s.set.name, wiring{}); err != nil {
		return nil, errors.Join(err, released.fleet.Close())
	}
	return released, nil
}

// moveBeside is a move under the writer, and then the same move by the release.
// Each starts once the other's nodes have come to rest.
func (s *stage) moveBeside(ctx context.Context, released *stage) (sample, error) {
	var both [2]sample
	for i, mover := range []*stage{s, released} {
		var err error
		if both[i], err = mover.moveUnderWriter(ctx); err == nil {
			err = mover.settle(ctx)
		}
		if err != nil {
			return sample{}, err
		}
	}
	both[0].Release = &both[1]
	return both[0], nil
}
