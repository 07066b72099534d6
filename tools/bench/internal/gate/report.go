package gate

import (
	"fmt"
	"io"
	"runtime"

	"github.com/droverdb/drover/tools/bench/internal/stats"
)

// target is the most that the gate may add to a search, in percent.
const target = 2.0

type result struct {
	kind
	gate, proxies rounds
}

func report(w io.Writer, objects int, results []result) {
	fmt.Fprintf(w, "One request at a time, on %d objects of %d dimensions and %d cores. A round sends the same %d requests each way.\n", objects, dimensions, runtime.NumCPU(), block)
	fmt.Fprintln(w, "Figures are medians over rounds, with the quartiles in (round) and the median's 95% interval in [square] brackets.")

	fmt.Fprintln(w, "\n| request | rounds | stock | Drover | Drover adds | a second stock server adds | target |\n|---|---|---|---|---|---|---|")
	for _, r := range results {
		gate := r.percentOverStock(drover)
		fmt.Fprintf(w, "| %s | %d | %s | %s | %s | %s | %s |\n", r.name, len(r.gate),
			micros(r.gate.latency(stock)), micros(r.gate.latency(drover)), percent(gate), percent(r.percentOverStock(control)), r.verdict(gate))
	}

	fmt.Fprintln(w, "\n| request | direct | `httputil.ReverseProxy` adds | `drover proxy` adds | ratio |\n|---|---|---|---|---|")
	for _, r := range results {
		bare, ours := r.overDirect(viaBare), r.overDirect(viaProxy)
		fmt.Fprintf(w, "| %s | %s | %s | %s | %.2f× |\n", r.name, micros(r.proxies.latency(drover)), micros(bare), micros(ours), ours.Median()/bare.Median())
	}
}

func (all rounds) latency(w way) stats.Series {
	return stats.Of(all, func(took round) float64 { return took[w] })
}

func (r result) percentOverStock(w way) stats.Series {
	return stats.Of(r.gate, func(took round) float64 { return 100 * (took[w]/took[stock] - 1) })
}

func (r result) overDirect(w way) stats.Series {
	return stats.Of(r.proxies, func(took round) float64 { return took[w] - took[drover] })
}

// verdict needs the whole interval on one side of the target.
func (r result) verdict(added stats.Series) string {
	low, high := added.MedianInterval()
	word := "**undecided**, raise -time"
	switch {
	case !r.search:
		return "none"
	case high < target:
		word = "met"
	case low >= target:
		word = "**missed**"
	}
	return fmt.Sprintf("under %.0f%%: %s", target, word)
}

func micros(s stats.Series) string {
	return fmt.Sprintf("%.0f µs (%.0f to %.0f)", s.Median(), s.Quantile(0.25), s.Quantile(0.75))
}

func percent(s stats.Series) string {
	low, high := s.MedianInterval()
	return fmt.Sprintf("%+.1f%% [%+.1f to %+.1f]", s.Median(), low, high)
}
