package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/droverdb/drover/tools/bench/internal/clusters"
	"github.com/droverdb/drover/tools/bench/internal/deletion"
	"github.com/droverdb/drover/tools/bench/internal/drain"
	"github.com/droverdb/drover/tools/bench/internal/history"
)

// benchmark declares its flags, and returns what to run once they are parsed.
type benchmark = func(*flag.FlagSet) func(context.Context) error

// ownFleet has the cases of `bench all` that start a fleet of their own. They run
// in this order, after the cases of `bench clusters`.
func ownFleet() (names []string, benchmarks []benchmark) {
	add := func(name string, b benchmark) { names, benchmarks = append(names, name), append(benchmarks, b) }
	add("permissions", deletion.BesidePermissions)
	add("deletions", deletion.ManyAtOnce)
	add("drain", drain.Benchmark)
	add("history", history.Benchmark)
	return names, benchmarks
}

// all is what `make bench` runs. A flag goes to every case that has it. One that
// fails does not keep the others from running.
func all(flags *flag.FlagSet) func(context.Context) error {
	names, benchmarks := ownFleet()
	moveFlags := flag.NewFlagSet("clusters", flag.ContinueOnError)
	moves := clusters.Benchmark(moveFlags)
	cases := flags.String("cases", "", moveFlags.Lookup("cases").Usage+", "+strings.Join(names, ", "))
	sets, runs := []*flag.FlagSet{moveFlags}, map[string]func(context.Context) error{}
	for i, name := range names {
		set := flag.NewFlagSet(name, flag.ContinueOnError)
		sets, runs[name] = append(sets, set), benchmarks[i](set)
	}
	shareFlags(flags, sets)

	return func(ctx context.Context) (failed error) {
		wanted := strings.FieldsFunc(*cases, func(r rune) bool { return r == ',' || r == ' ' })
		ofMoves := slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return runs[name] != nil })
		if len(wanted) == 0 || len(ofMoves) > 0 {
			if failed = moveFlags.Set("cases", strings.Join(ofMoves, ",")); failed == nil {
				failed = moves(ctx)
			}
		}
		for _, name := range names {
			if len(wanted) > 0 && !slices.Contains(wanted, name) {
				continue
			}
			if ctx.Err() != nil {
				return errors.Join(failed, ctx.Err())
			}
			if err := runs[name](ctx); err != nil {
				failed = errors.Join(failed, fmt.Errorf("case %s: %w", name, err))
			}
		}
		return failed
	}
}

// shareFlags declares each flag of the sets once, and passes its value to all that have it.
func shareFlags(flags *flag.FlagSet, sets []*flag.FlagSet) {
	for _, set := range sets {
		set.VisitAll(func(f *flag.Flag) {
			if flags.Lookup(f.Name) != nil {
				return
			}
			declare := flags.Func
			if boolean, ok := f.Value.(interface{ IsBoolFlag() bool }); ok && boolean.IsBoolFlag() {
				declare = flags.BoolFunc
			}
			declare(f.Name, fmt.Sprintf("%s (default %q)", f.Usage, f.DefValue), func(value string) (err error) {
				for _, set := range sets {
					if set.Lookup(f.Name) != nil {
						err = errors.Join(err, set.Set(f.Name, value))
					}
				}
				return err
			})
		})
	}
}
