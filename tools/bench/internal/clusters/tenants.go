package clusters

import (
	"context"
	"errors"
	"fmt"

	"github.com/droverdb/drover/tools/bench/internal/stats"
)

// firstMoves is one move by the release, and then one of the same files by this
// version. Only one pair of clusters holds the tenants at a time, since they cost
// CPU at rest. There is no second move, whose files would have holes already.
func (s *stage) firstMoves(ctx context.Context, t trial) (_ []sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, sampleLimit)
	defer cancel()
	s.set = dataset{}
	if err := s.wipe(ctx); err != nil {
		return nil, err
	}
	released, err := s.startReleased(ctx, t.set)
	if err != nil {
		return nil, fmt.Errorf("setting up the release: %w", err)
	}
	theirs, err := released.idleMove(ctx)
	if err := errors.Join(err, released.fleet.Close()); err != nil {
		return nil, fmt.Errorf("the release: %w", err)
	}
	fmt.Fprintf(s.console, "  %s, the release: %s\n", t, theirs)

	if err := s.presentLike(ctx, released); err != nil {
		return nil, fmt.Errorf("setting up: %w", err)
	}
	if s.profile {
		stop := s.startProfiles(ctx, t)
		defer func() { err = errors.Join(err, stop()) }()
	}
	ours, err := s.idleMove(ctx)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(s.console, "  %s: %s\n", t, ours)
	ours.Release = &theirs
	return []sample{ours}, nil
}

func judgeTenantsTime(of []samples) (string, bool) {
	ours, released := of[0], of[0].companions()
	cpu := func(s sample) float64 { return s.CPUSeconds }
	ratio := released.seconds().Median() / ours.seconds().Median()
	return fmt.Sprintf("%s times as fast: %s s against %s s, with %s s of CPU against %s s",
		stats.Number(ratio), ours.seconds(), released.seconds(), ours.of(cpu), released.of(cpu)), ratio >= 3
}

func judgeTenantsBytes(of []samples) (string, bool) {
	sent := func(s sample) float64 { return s.SentMB }
	ours, released := of[0].of(sent), of[0].companions().of(sent)
	share := ours.Median() / released.Median()
	return fmt.Sprintf("%s%%: %s MB against %s MB", stats.Number(100*share), ours, released), share <= 0.1
}
