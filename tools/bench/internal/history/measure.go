package history

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sys/unix"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/tools/bench/internal/stats"
)

const (
	// compactionTime is how long after a write the journal has removed what it replaced.
	compactionTime = 8500 * time.Millisecond
	// idleTime has one of each thing that an idle node does every few seconds.
	idleTime = 10 * time.Second
)

// costs has the samples of each row.
type costs map[row]stats.Series

// side is one of the two fleets that a point compares.
type side struct {
	*fleet
	costs costs
	// small are the namespaces that are moved, and then deleted.
	small []string
}

func (s *side) note(r row, value float64) { s.costs[r] = append(s.costs[r], value) }

// time notes how long work takes.
func (s *side) time(r row, work func() error) error {
	began := time.Now()
	if err := work(); err != nil {
		return fmt.Errorf("%s: %w", r.name, err)
	}
	s.note(r, stats.Millis(time.Since(began)))
	return nil
}

// cpu is the milliseconds that both nodes have used. /proc counts in steps of 10,
// which is too coarse for a node that is idle.
func (s *side) cpu() (total float64, _ error) {
	for _, node := range []*harness.Node{s.east, s.west} {
		var used unix.Timespec
		if err := unix.ClockGettime(int32(^node.PID()<<3|2), &used); err != nil { // As clock_getcpuclockid.
			return 0, fmt.Errorf("read the CPU time of %s: %w", node.Name, err)
		}
		total += stats.Millis(time.Duration(used.Nano()))
	}
	return total, nil
}

// pair is the old fleet and its baseline. They work in turn, so that whatever else
// the machine does falls on both.
type pair [2]*side

func (p pair) inTurn(samples int, work func(s *side, sample int) error) error {
	for sample := range samples {
		for i := range p {
			if err := work(p[(i+sample)%2], sample); err != nil {
				return err
			}
		}
	}
	return nil
}

// cpuOf notes the CPU time of one piece of work, as the mean of several. That has
// what follows them in the background, and not what an idle fleet would have used.
func (p pair) cpuOf(ctx context.Context, r row, samples int, work func(s *side, sample int) error) error {
	began := time.Now()
	used, err := p.cpuDuring(func() error { return errors.Join(p.inTurn(samples, work), event.Wait(ctx, nil, compactionTime)) })
	for i, s := range p {
		s.note(r, (used[i]-s.costs[idleCPU].Median()*time.Since(began).Seconds())/float64(samples))
	}
	return err
}

func (p pair) cpuDuring(work func() error) (used [2]float64, err error) {
	for i, s := range p {
		before, cpuErr := s.cpu()
		used[i], err = -before, errors.Join(err, cpuErr)
	}
	err = errors.Join(err, work())
	for i, s := range p {
		after, cpuErr := s.cpu()
		used[i], err = used[i]+after, errors.Join(err, cpuErr)
	}
	return used, err
}

// measure starts a new fleet and a stock server, and compares the old fleet with
// them. The last point gets more samples.
func measure(ctx context.Context, o options, old *fleet, last bool) (_ point, err error) {
	young, err := start(ctx, o, twoClusters()...)
	if err != nil {
		return point{}, err
	}
	defer func() { err = errors.Join(err, young.Close()) }()
	stock, err := start(ctx, o, harness.ClusterSpec{Name: "east", Nodes: 1, Binary: harness.Stock})
	if err != nil {
		return point{}, err
	}
	defer func() { err = errors.Join(err, stock.Close()) }()

	p := point{moved: old.moved, ours: costs{}, against: costs{}}
	ours, samples := &side{fleet: old, costs: p.ours}, 6
	if last {
		samples = o.scaled(16, samples)
	}
	withStock, withYoung := pair{ours, {fleet: stock, costs: p.against}}, pair{ours, {fleet: young, costs: p.against}}
	if err := withYoung.awaitQuiet(ctx); err != nil {
		return p, err
	}
	if err := withStock.measureHost(ctx, samples/2); err != nil {
		return p, err
	}
	return p, withYoung.measureDrover(ctx, samples)
}

func (p pair) measureDrover(ctx context.Context, samples int) error {
	// A fleet's first move opens its connections, and is not counted.
	if err := p.inTurn(1, func(s *side, _ int) error {
		name := s.newName("first")
		if err := addSmall(ctx, s.east, name); err != nil {
			return err
		}
		_, err := s.move(ctx, name, 20*time.Millisecond)
		return errors.Join(err, s.delete(ctx, s.west, name))
	}); err != nil {
		return err
	}
	if err := p.awaitQuiet(ctx); err != nil {
		return err
	}
	used, err := p.cpuDuring(func() error { return event.Wait(ctx, nil, idleTime) })
	if err != nil {
		return err
	}
	for i, s := range p {
		s.note(idleCPU, used[i]/idleTime.Seconds())
	}

	// Those beyond samples stay on east, which has the receipts, and are deleted there.
	if err := p.inTurn(samples+samples/2, func(s *side, _ int) error {
		s.small = append(s.small, s.newName("small"))
		return addSmall(ctx, s.east, s.small[len(s.small)-1])
	}); err != nil {
		return err
	}
	if err := p.cpuOf(ctx, moveCPU, samples, func(s *side, sample int) error {
		m, err := s.move(ctx, s.small[sample], 50*time.Millisecond)
		s.note(movePause, m.PauseMillis)
		return err
	}); err != nil {
		return err
	}
	// Half of the deletions are on west, which has the namespaces.
	if err := p.cpuOf(ctx, deletionCPU, samples, func(s *side, sample int) error {
		home, name := s.west, s.small[sample]
		if sample >= samples-samples/2 {
			home, name = s.east, s.small[sample+samples/2]
		}
		return s.time(deletionTime, func() error { return s.delete(ctx, home, name) })
	}); err != nil {
		return err
	}
	if err := p.inTurn(3*samples, func(s *side, _ int) error {
		return errors.Join(s.command(ctx, status, "status"), s.command(ctx, statusOfOne, "status", s.small[samples-1]))
	}); err != nil {
		return err
	}
	// The old fleet must differ from the next new one only by its history.
	for _, name := range p[0].small[samples-samples/2 : samples] {
		if err := p[0].delete(ctx, p[0].west, name); err != nil {
			return err
		}
	}
	return nil
}

// awaitQuiet waits until compaction is over: no cluster writes to Raft any more.
func (p pair) awaitQuiet(ctx context.Context) error {
	if err := event.Wait(ctx, nil, compactionTime-time.Second); err != nil {
		return err
	}
	var before uint64
	return poll(ctx, 500*time.Millisecond, func(ctx context.Context) (quiet bool, _ error) {
		var entries uint64
		for _, node := range []*harness.Node{p[0].east, p[0].west, p[1].east, p[1].west} {
			view, err := node.RaftView(ctx)
			if err != nil {
				return false, err
			}
			entries += view.Committed
		}
		quiet, before = entries == before, entries
		return quiet, nil
	})
}

func (f *fleet) delete(ctx context.Context, home *harness.Node, name string) error {
	if err := home.Root().DeleteNamespace(ctx, name); err != nil {
		return err
	}
	return poll(ctx, 2*time.Millisecond, func(ctx context.Context) (bool, error) {
		_, err := home.Root().Namespace(ctx, name)
		if harness.StatusOf(err) == http.StatusNotFound {
			return true, nil
		}
		return false, err
	})
}

// command times a run of the command line.
func (s *side) command(ctx context.Context, r row, args ...string) error {
	command, err := s.Command(ctx, s.east.Root(), args...)
	if err != nil {
		return err
	}
	return s.time(r, func() error {
		if printed, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, printed)
		}
		return nil
	})
}
