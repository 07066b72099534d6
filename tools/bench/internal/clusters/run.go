package clusters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/droverdb/drover/test/harness"
)

// sampleLimit ends a sample that would otherwise never end.
const sampleLimit = 15 * time.Minute

// method is one way to take a sample of a data set.
type method string

const (
	idleMove      method = "move"
	liveMove      method = "live-move"
	besideMove    method = "drover"
	backupRestore method = "backup"
	cursorScript  method = "cursor"
	moverMemory   method = "memory"
	neighbourly   method = "neighbour"
	farMove       method = "link"
	besideRelease method = "release"
	afterRelease  method = "first-move"
	viaStore      method = "snapshot"
	storeMemory   method = "snapshot-memory"
	cloning       method = "clone"
	laterSnapshot method = "second-snapshot"
	movingBack    method = "move-back"
)

func (m method) watchesMemory() bool { return m == moverMemory || m == storeMemory }

// trial is a series of samples. Cases that need the same trial share it.
type trial struct {
	set    setName
	method method
}

func (t trial) String() string { return string(t.set) + "-" + string(t.method) }

// trials lists every trial in the order of running. Those of one data set are
// together, and those with a writer, which adds to the data, come late.
func trials() []trial {
	return []trial{
		{empty, idleMove},
		{images, besideRelease},
		{images, besideMove},
		{images, backupRestore},
		{images, viaStore},
		{images, cloning},
		{images, laterSnapshot},
		{images, movingBack},
		{images, cursorScript},
		{images, neighbourly},
		{images, liveMove},
		{flat, moverMemory},
		{flat, storeMemory},
		{flat, idleMove},
		{flat, liveMove},
		{flatTenfold, moverMemory},
		{flatTenfold, storeMemory},
		{flatTenfold, idleMove},
		{flatTenfold, liveMove},
		{tenantsTenfold, afterRelease},
		{tenantsTenfold, idleMove},
		{tenantsTenfold, liveMove},
		{tenants, idleMove},
		{tenants, farMove},
	}
}

// run takes the samples that the cases need. A trial that fails is reported,
// and the others go on.
func run(ctx context.Context, o options, console io.Writer) (err error) {
	if err := o.check(); err != nil {
		return err
	}
	r, err := newReport(o)
	if err != nil {
		return err
	}
	s, err := openStage(ctx, o, harness.Server, console)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.fleet.Close()) }()
	needed := slices.DeleteFunc(trials(), func(t trial) bool { return !r.needs(t) })
	if o.prepareOnly {
		for _, t := range needed {
			if err := s.fillCache(ctx, t.set); err != nil {
				return err
			}
		}
		return nil
	}

	if err := os.MkdirAll(o.out, 0o750); err != nil {
		return err
	}
	var failures []error
	for _, t := range needed {
		began := time.Now()
		samples, err := s.runTrial(ctx, t)
		r.samples[t] = samples
		if err != nil {
			logs := filepath.Join(o.out, "logs-"+t.String())
			err = errors.Join(fmt.Errorf("%s (the nodes' logs are in %s): %w", t, logs, err), os.CopyFS(logs, os.DirFS(filepath.Join(s.fleet.Dir, "logs"))))
			failures, r.failures[t], s.broken = append(failures, err), err, true
			fmt.Fprintln(console, "failed:", err)
		}
		fmt.Fprintf(console, "%s took %s with its set-up\n", t, time.Since(began).Round(time.Second))
		r.printEnded(console, t)
		if err := errors.Join(r.save(), ctx.Err()); err != nil {
			return errors.Join(append(failures, err)...)
		}
	}
	fmt.Fprintf(console, "\n%s\nThe tables, plots and samples are in %s\n", r.markdown(), o.out)
	return errors.Join(failures...)
}

func (s *stage) runTrial(ctx context.Context, t trial) (samples []sample, err error) {
	if t.method == afterRelease {
		return s.firstMoves(ctx, t)
	}
	take := map[method]func(context.Context) (sample, error){
		idleMove: s.idleMove, liveMove: s.liveMove, besideMove: s.moveBesideFloor, farMove: s.farMove,
		backupRestore: s.backupAndRestore, cursorScript: s.cursorScript, moverMemory: s.moverMemory, neighbourly: s.neighbourlyMove,
		viaStore: s.throughStore, storeMemory: s.storeMemory, laterSnapshot: s.laterSnapshots, movingBack: s.moveBack,
	}[t.method]
	count := s.repeats
	switch {
	case t == trial{images, liveMove} || t.method == besideRelease:
		count = s.moves
	case t.method == cursorScript || t.method.watchesMemory():
		count = cmp.Or(s.longRepeats, s.repeats)
	}
	if t.method == besideRelease {
		released, err := s.openReleased(ctx, t.set)
		if err != nil {
			return nil, fmt.Errorf("setting up the release: %w", err)
		}
		defer func() { _ = released.fleet.Close() }() // Its samples have been taken.
		take = func(ctx context.Context) (sample, error) { return s.moveBeside(ctx, released) }
	} else {
		if err := s.present(ctx, t.set, wiring{relayed: t.method == farMove, lean: t.method.watchesMemory()}); err != nil {
			return nil, fmt.Errorf("setting up: %w", err)
		}
		// The script takes long, so its writer leaves the data set much larger.
		s.outgrown = t.method == cursorScript
	}
	if t.method == cloning {
		if take, err = s.clones(ctx, count); err != nil {
			return nil, fmt.Errorf("timing the host's load: %w", err)
		}
	}
	if s.profile {
		stop := s.startProfiles(ctx, t)
		defer func() { err = errors.Join(err, stop()) }()
	}
	for i := range count {
		limited, cancel := context.WithTimeout(ctx, sampleLimit)
		taken, err := take(limited)
		cancel()
		if err != nil {
			return samples, err
		}
		samples = append(samples, taken)
		fmt.Fprintf(s.console, "  %s %d of %d: %s\n", t, i+1, count, taken)
	}
	return samples, nil
}
