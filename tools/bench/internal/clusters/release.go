package clusters

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"github.com/droverdb/drover/test/harness"
)

// openReleased starts a second pair of clusters, which run the release. Both pairs
// get the same files, since no two imports leave the same segments. The release
// imports them, because Weaviate does not promise to open a later version's.
func (s *stage) openReleased(ctx context.Context, set setName) (*stage, error) {
	released, err := s.startReleased(ctx, set)
	if err != nil {
		return nil, err
	}
	if err := s.presentLike(ctx, released); err != nil {
		return nil, errors.Join(err, released.fleet.Close())
	}
	return released, nil
}

// presentLike gives the stage the files that another has started with.
func (s *stage) presentLike(ctx context.Context, other *stage) error {
	defer func(own string) { s.cache, s.outgrown = own, true }(s.cache)
	s.cache, s.outgrown = other.cache, true
	return s.present(ctx, other.set.name, wiring{})
}

func (s *stage) startReleased(ctx context.Context, set setName) (*stage, error) {
	o := s.options
	if o.release == "" {
		return nil, errors.New("name its weaviate-drover with -release")
	}
	o.profile, o.cache = false, filepath.Join(cmp.Or(o.cache, s.fleet.Dir), "release")
	server, err := filepath.Abs(o.release)
	if err != nil {
		return nil, err
	}
	released, err := openStage(ctx, o, harness.Binary(server), s.console)
	if err != nil {
		return nil, err
	}
	if err := released.present(ctx, set, wiring{}); err != nil {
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
