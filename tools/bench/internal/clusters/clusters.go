// Package clusters measures moves between clusters against their targets, and
// beside the other ways to move a collection. It writes Markdown tables, plots
// and the raw samples.
package clusters

import (
	"context"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// options is what one run measures, and at what size.
type options struct {
	cases                       []string
	scale                       float64
	repeats, longRepeats, moves int
	throttle                    int64
	images, cache, out, release string
	prepareOnly, profile, trace bool
}

// Benchmark declares its flags, and returns the run.
func Benchmark(flags *flag.FlagSet) func(context.Context) error {
	var o options
	cases := flags.String("cases", "", "the cases to run, with commas; all if empty: "+strings.Join(caseNames(), ", "))
	flags.Float64Var(&o.scale, "scale", 1, "multiplies the numbers of objects and tenants, from 0.001 to 1")
	flags.IntVar(&o.repeats, "repeats", 3, "samples of each measurement")
	flags.IntVar(&o.longRepeats, "long-repeats", 0, "samples of the cursor script and of memory; as -repeats if 0")
	flags.IntVar(&o.moves, "moves", 20, "moves in the cases pause and release")
	flags.Int64Var(&o.throttle, "throttle", 32<<20, "bytes a second of the move in the case neighbour")
	flags.StringVar(&o.images, "dataset", "/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz", "Fashion-MNIST's training images; seeded vectors if empty")
	flags.StringVar(&o.cache, "cache", "", "a folder that keeps the imported data sets between runs")
	flags.StringVar(&o.out, "out", filepath.Join("bin", "bench-results", time.Now().Format("20060102-150405")), "the folder for the results")
	flags.BoolVar(&o.prepareOnly, "prepare", false, "only import the cases' data sets into the cache")
	flags.BoolVar(&o.profile, "profile", false, "save CPU profiles; this opens the host's debug port, on every interface and without authentication")
	flags.BoolVar(&o.trace, "trace", false, "with -profile, also save Go's execution traces of moves between clusters and of snapshots")
	flags.StringVar(&o.release, "release", "", "the release's weaviate-drover, for the cases release and tenants")
	return func(ctx context.Context) error {
		o.cases = strings.FieldsFunc(*cases, func(r rune) bool { return r == ',' || r == ' ' })
		return run(ctx, o, os.Stdout)
	}
}

func (o options) check() error {
	switch {
	case !(o.scale >= 0.001 && o.scale <= 1):
		return errors.New("-scale must be from 0.001 to 1")
	case o.repeats < 1 || o.moves < 1 || o.longRepeats < 0:
		return errors.New("-repeats and -moves must be 1 or more, and -long-repeats 0 or more")
	case o.throttle < 1<<10:
		return errors.New("-throttle must be 1024 or more")
	case o.trace && !o.profile:
		return errors.New("-trace needs -profile, which opens the debug port")
	case o.prepareOnly && o.cache == "":
		return errors.New("-prepare needs -cache, the folder to import into")
	}
	return nil
}
