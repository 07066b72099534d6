package clusters

import (
	"context"
	"errors"
	"math"
)

// restSeconds is how long a node is watched for its level at rest.
const restSeconds = 2

func (s *stage) moverMemory(ctx context.Context) (sample, error) {
	return s.memoryDuring(ctx, s.namespace, func(m *sample) error { return s.move(ctx, m, 0) })
}

// memoryDuring finds how far each node's anonymous memory rises while work copies
// the data set to the other node, as a namespace of the given name. The
// nodes have just started, because a Go process keeps what an earlier move
// took, and would seem to need nothing for the next.
func (s *stage) memoryDuring(ctx context.Context, namespace string, work func(*sample) error) (m sample, err error) {
	if !s.fresh {
		if err := s.restart(ctx, s.wiring); err != nil {
			return m, err
		}
	}
	origin, destination := s.owner, s.other
	if err := s.set.checkLoaded(ctx, origin.Root(), s.namespace+":"+collection); err != nil {
		return m, err
	}
	if err := s.settle(ctx); err != nil {
		return m, err
	}
	watch := func(note func(atOrigin, atDestination float64), work func() error) error {
		return watching(ctx, func() error {
			atOrigin, originErr := anonymousMB(origin.PID())
			atDestination, destinationErr := anonymousMB(destination.PID())
			note(atOrigin, atDestination)
			return errors.Join(originErr, destinationErr)
		}, work)
	}

	loaded, bare := math.Inf(1), math.Inf(1)
	err = watch(func(atOrigin, atDestination float64) {
		loaded, bare = min(loaded, atOrigin), min(bare, atDestination)
	}, func() error { return rest(ctx, max(restSeconds*s.scale, 0.1)) })
	if err != nil {
		return m, err
	}
	err = watch(func(atOrigin, atDestination float64) {
		level := bare
		if hasSegments(destination, namespace) {
			level = max(loaded, bare)
		}
		m.OriginMB, m.DestinationMB = max(m.OriginMB, atOrigin-loaded), max(m.DestinationMB, atDestination-level)
	}, func() error {
		return m.measure(ctx, s.nodes(), func() error { return work(&m) })
	})
	return m, err
}
