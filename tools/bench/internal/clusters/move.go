package clusters

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

const roundTrip = 50 * time.Millisecond

// pollGap keeps a poll late by about a hundredth of the time that has passed.
func pollGap(since time.Time) time.Duration {
	return min(max(time.Since(since)/100, 5*time.Millisecond), 100*time.Millisecond)
}

// move takes the namespace to the other cluster, which is then the owner.
func (s *stage) move(ctx context.Context, m *sample, bytesPerSecond int64) error {
	s.fresh = false
	began, root := time.Now(), s.owner.Root()
	status, err := root.Move(ctx, harness.MoveRequest{
		Name: s.newName("move-"), Namespace: s.namespace, Destination: s.other.Place(), MaxBytesPerSecond: bytesPerSecond,
	})
	var sent, synced, verified time.Time
	note := func(at *time.Time, reached bool) {
		if reached && at.IsZero() {
			*at = time.Now()
		}
	}
	for err == nil {
		p := status.Progress
		note(&sent, p.BytesTotal > 0 && p.BytesDone >= p.BytesTotal)
		note(&synced, synced.IsZero() && s.set.tenants == 0 && hasSegments(s.other, s.namespace))
		note(&verified, p.ShardsTotal > 0 && p.ShardsDone >= p.ShardsTotal)
		if status.Phase.Ended() {
			break
		}
		if err = event.Wait(ctx, nil, pollGap(began)); err == nil {
			status, err = root.Migration(ctx, status.Name)
		}
	}
	if err != nil {
		return fmt.Errorf("moving %s: %w", s.namespace, err)
	}
	if status.Phase != migration.Completed {
		return errors.New(status.String())
	}
	s.owner, s.other = s.other, s.owner

	// Each mark is past by the cutover, even if no poll saw it.
	sinceStart := func(at time.Time) float64 {
		if at.IsZero() {
			return status.CopyTime().Seconds()
		}
		return min(at.Sub(status.Entered(migration.Migrating)), status.CopyTime()).Seconds()
	}
	m.Sent, m.Synced, m.Verified = sinceStart(sent), sinceStart(synced), sinceStart(verified)
	m.PauseMs, m.Attempts, m.Timeline = status.PauseMillis, status.Attempts, status.Timeline
	m.DataMB, m.SentMB = float64(status.Progress.BytesTotal)/megabyte, float64(status.Progress.BytesSent)/megabyte
	return nil
}

// hasSegments reports whether a shard's objects lie in their place on a node.
// A destination renames them there once all its files are synced.
func hasSegments(node *harness.Node, namespace string) bool {
	found, _ := filepath.Glob(filepath.Join(folderOf(node, namespace), "*", "lsm", "objects", "segment-*.db"))
	return len(found) > 0
}

func (s *stage) idleMove(ctx context.Context) (m sample, err error) {
	if err = m.measure(ctx, s.nodes(), func() error { return s.move(ctx, &m, 0) }); err != nil {
		return m, err
	}
	if s.set.flat {
		m.Floor, err = s.floor(ctx)
	}
	return m, err
}

func (s *stage) moveUnderWriter(ctx context.Context) (m sample, err error) {
	err = s.measureLive(ctx, &m, s.other, s.key, func() error { return s.move(ctx, &m, 0) })
	return m, err
}

// liveMove is a move under the writer, and then as long a stretch with no move.
func (s *stage) liveMove(ctx context.Context) (sample, error) {
	m, err := s.moveUnderWriter(ctx)
	if err != nil {
		return m, err
	}
	var quiet sample
	_, err = s.writeDuring(ctx, &quiet, func() error { return rest(ctx, m.Seconds) })
	if quiet.Failed > 0 {
		err = errors.Join(err, fmt.Errorf("%d writes failed after the move, the first with: %s", quiet.Failed, quiet.FirstFailure))
	}
	m.QuietWaitMs = quiet.WaitMs
	return m, err
}

func rest(ctx context.Context, seconds float64) error {
	return event.Wait(ctx, nil, time.Duration(seconds*float64(time.Second)))
}

func (s *stage) moveBesideFloor(ctx context.Context) (sample, error) {
	m, err := s.moveUnderWriter(ctx)
	if err == nil {
		m.Floor, err = s.floor(ctx)
	}
	return m, err
}

// farMove is a move through the relays as they are, and one back with a delay.
func (s *stage) farMove(ctx context.Context) (sample, error) {
	near, err := s.moveUnderWriter(ctx)
	if err != nil {
		return near, err
	}
	for _, link := range []*harness.Link{s.fleet.Link("east", "west"), s.fleet.Link("west", "east")} {
		link.Delay(roundTrip / 2)
		defer link.Heal()
	}
	far, err := s.moveUnderWriter(ctx)
	if err != nil {
		return far, err
	}
	files, err := listFiles(s.collectionDir(s.owner))
	far.Near, far.Files = &near, len(files)
	return far, err
}
