package clusters

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/test/harness"
)

const (
	memoryEvery = 20 * time.Millisecond
	// idleShare is the part of a core that an idle node may use.
	idleShare = 0.15
)

// anonymousMB is a process's resident memory, less the files that it has mapped.
func anonymousMB(pid int) (float64, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	status, err := process.NewStatus()
	return float64(status.RssAnon) / megabyte, err
}

func cpuSeconds(pid int) (float64, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	stat, err := process.Stat()
	return stat.CPUTime(), err
}

// total adds up a figure over this program and the nodes.
func total(figure func(pid int) (float64, error), nodes []*harness.Node) (float64, error) {
	sum, err := figure(os.Getpid())
	for _, node := range nodes {
		value, nodeErr := figure(node.PID())
		sum, err = sum+value, errors.Join(err, nodeErr)
	}
	return sum, err
}

// watching calls look at the start of work, and often while it runs.
func watching(ctx context.Context, look, work func() error) error {
	working, done := context.WithCancel(ctx)
	var watcher errgroup.Group
	watcher.Go(func() error {
		for {
			if err := look(); err != nil || event.Wait(working, nil, memoryEvery) != nil {
				return err
			}
		}
	})
	err := work()
	done()
	return errors.Join(err, watcher.Wait())
}

// measure notes how long work takes, and what this program and the nodes use meanwhile.
func (m *sample) measure(ctx context.Context, nodes []*harness.Node, work func() error) error {
	before, err := total(cpuSeconds, nodes)
	if err != nil {
		return err
	}
	err = watching(ctx, func() error {
		now, err := total(anonymousMB, nodes)
		m.PeakMB = max(m.PeakMB, now)
		return err
	}, func() error {
		defer func(began time.Time) { m.Seconds = time.Since(began).Seconds() }(time.Now())
		return work()
	})
	after, cpuErr := total(cpuSeconds, nodes)
	m.CPUSeconds = after - before
	return errors.Join(err, cpuErr)
}

// awaitIdle waits until a node has used next to no CPU for a while, so that what
// follows an import or a start, such as compaction, is not charged to a sample.
func awaitIdle(ctx context.Context, node *harness.Node, seconds float64) error {
	ctx, cancel := context.WithTimeout(ctx, sampleLimit)
	defer cancel()
	for {
		before, beforeErr := cpuSeconds(node.PID())
		restErr := rest(ctx, seconds)
		after, afterErr := cpuSeconds(node.PID())
		if err := errors.Join(beforeErr, restErr, afterErr); err != nil || after-before <= idleShare*seconds {
			return err
		}
	}
}
