package clusters

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const legend = `A figure is a median, with the lowest and highest sample in brackets.

- A wait runs from when a request was due until its answer. The fence is the migration's pause_ms.
- The copy phase starts with Migrating. It ends when the shard's files appear in their place on the destination's disk, which follows their sync. "All bytes sent" is when bytes_done reaches its total, and "verified" when shards_done does.
- CPU time and peak memory are sums over both servers and this program; the floor uses no server. Memory is anonymous RSS, so mapped files do not count.
- The mover's memory is the peak of anonymous RSS in the first move after a start, with GOGC=10, less the level at rest. The destination's level is its own until the files are in place, and then the origin's with the shard loaded.
- The host cannot restore a namespace's backup into a cluster with namespaces, so backup and restore had to restore into a node without them.
- A lost write was acknowledged and is not on the destination afterwards.
`

// report is the chosen targets, and the samples taken for them so far.
type report struct {
	options
	targets  []target
	samples  map[trial]samples
	failures map[trial]error
}

func newReport(o options) (*report, error) {
	for _, name := range o.cases {
		if !slices.Contains(caseNames(), name) {
			return nil, fmt.Errorf("there is no case %q: choose from %s", name, strings.Join(caseNames(), ", "))
		}
	}
	chosen := slices.DeleteFunc(targets(), func(t target) bool { return len(o.cases) > 0 && !slices.Contains(o.cases, t.name) })
	return &report{options: o, targets: chosen, samples: map[trial]samples{}, failures: map[trial]error{}}, nil
}

func (r *report) needs(needed trial) bool {
	return slices.ContainsFunc(r.targets, func(t target) bool { return slices.Contains(t.needs, needed) })
}

// verdict judges a target. It has not ended while one of its trials is to come.
func (r *report) verdict(t target) (measured, verdict string, ended bool) {
	var of []samples
	for _, needed := range t.needs {
		if r.failures[needed] != nil {
			return fmt.Sprintf("%s did not finish", needed), "**failed**", true
		}
		of = append(of, r.samples[needed])
	}
	if slices.ContainsFunc(of, func(s samples) bool { return len(s) == 0 }) {
		return "", "not run", false
	}
	measured, met := t.judge(of)
	if !met {
		return measured, "**missed**", true
	}
	return measured, "met", true
}

// printEnded prints the targets that a trial has just decided.
func (r *report) printEnded(w io.Writer, last trial) {
	for _, t := range r.targets {
		if measured, verdict, ended := r.verdict(t); ended && slices.Contains(t.needs, last) {
			fmt.Fprintf(w, "== %s: %s (%s): %s\n", verdict, t.what, t.goal, measured)
		}
	}
}

// contender is one of the ways to move the images.
type contender struct {
	name    string
	samples samples
}

func (r *report) contenders() []contender {
	drover := r.samples[trial{images, besideMove}]
	return slices.DeleteFunc([]contender{
		{"Drover", drover},
		{"Backup and restore, into a node without namespaces", r.samples[trial{images, backupRestore}]},
		{"Cursor script", r.samples[trial{images, cursorScript}]},
		{"Floor: plain TCP copy", drover.companions()},
	}, func(c contender) bool { return len(c.samples) == 0 })
}

func (r *report) markdown() string {
	var w strings.Builder
	fmt.Fprintf(&w, "Measured on %d cores, %s/%s, at scale %g.\n\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, r.scale)
	fmt.Fprint(&w, "## Targets\n\n| What | Target | Measured | Verdict |\n|---|---|---|---|\n")
	for _, t := range r.targets {
		measured, verdict, _ := r.verdict(t)
		fmt.Fprintf(&w, "| %s | %s | %s | %s |\n", t.what, t.goal, measured, verdict)
	}
	if contenders := r.contenders(); len(contenders) > 0 {
		fmt.Fprint(&w, "\n## Side by side\n\n| Method | Samples | Total time, s | Longest wait, ms | Failed requests | Writes lost | CPU time, s | Peak memory, MB |\n|---|---|---|---|---|---|---|---|\n")
		for _, c := range contenders {
			writer := "no writer | | "
			if writes, _, _ := c.samples.harm(); writes > 0 {
				count := func(figure func(sample) int) string {
					values := c.samples.of(func(s sample) float64 { return float64(figure(s)) })
					return fmt.Sprintf("%.0f (%.0f to %.0f)", values.Median(), values.Quantile(0), values.Quantile(1))
				}
				writer = fmt.Sprintf("%s | %s | %s", c.samples.waits(), count(func(s sample) int { return s.Failed }), count(func(s sample) int { return s.Lost }))
			}
			fmt.Fprintf(&w, "| %s | %d | %s | %s | %s | %s |\n", c.name, len(c.samples), c.samples.seconds(), writer,
				c.samples.of(func(s sample) float64 { return s.CPUSeconds }), c.samples.of(func(s sample) float64 { return s.PeakMB }))
		}
	}
	fmt.Fprint(&w, "\n## Every series\n\n| Series | Data at the start | Samples | Moved, MB | Total time, s | CPU time, s | Peak memory, MB |\n|---|---|---|---|---|---|---|\n")
	for _, t := range trials() {
		if all := r.samples[t]; len(all) > 0 {
			moved := ""
			if len(all[0].Timeline) > 0 {
				moved = all.of(func(s sample) float64 { return s.DataMB }).String()
			}
			fmt.Fprintf(&w, "| %s | %s | %d | %s | %s | %s | %s |\n", t, r.dataset(t.set), len(all), moved, all.seconds(),
				all.of(func(s sample) float64 { return s.CPUSeconds }), all.of(func(s sample) float64 { return s.PeakMB }))
		}
	}
	return w.String() + "\n" + legend
}

// save writes all that is known so far.
func (r *report) save() error {
	named := map[string]samples{}
	for t, all := range r.samples {
		named[t.String()] = all
	}
	raw, err := json.MarshalIndent(named, "", " ")
	return errors.Join(err,
		os.WriteFile(filepath.Join(r.out, "results.md"), []byte(r.markdown()), 0o600),
		os.WriteFile(filepath.Join(r.out, "samples.json"), raw, 0o600),
		plotLatency(filepath.Join(r.out, "latency.png"), r.samples[trial{images, liveMove}]),
		plotMethods(filepath.Join(r.out, "methods.png"), r.contenders()),
	)
}
