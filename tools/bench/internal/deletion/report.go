package deletion

import (
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/droverdb/drover/tools/bench/internal/stats"
)

func row(w io.Writer, name, measured, baseline, result, target string, met bool) {
	verdict := "met"
	if !met {
		verdict = "**missed**"
	}
	fmt.Fprintf(w, "| %s | %s | %s | %s | %s: %s |\n", name, measured, baseline, result, target, verdict)
}

func sooner(w io.Writer, name string, ours, theirs time.Duration, target float64) {
	times := ratio(theirs, ours)
	row(w, name, show(ours), show(theirs), fmt.Sprintf("%.1f× sooner", times), fmt.Sprintf("at least %.0f×", target), times >= target)
}

func reportMany(w io.Writer, namespaces int, drover, stock results) {
	sooner(w, fmt.Sprintf("%d small ones at once", namespaces), drover.many, stock.many, 5)
}

func report(w io.Writer, size sizes, drover, stock results) {
	fmt.Fprintf(w, "From DELETE to 404, with %d nodes on %d cores. Stock has a 1-second tick, except in the first row.\n\n", size.nodes, runtime.NumCPU())
	fmt.Fprintln(w, "| case | Drover | stock | result | target |\n|---|---|---|---|---|")
	sooner(w, fmt.Sprintf("one small namespace, mean of %d", smallSamples), drover.small, stock.small, 50)
	overhead := ratio(drover.small, stock.entries)
	row(w, "the same, beside the sum of stock's Raft entries", show(drover.small), show(stock.entries), fmt.Sprintf("%.2f× as long", overhead), "at most 1.5×", overhead <= 1.5)
	reportMany(w, size.namespaces, drover, stock)
	sooner(w, fmt.Sprintf("%d users and %d collections", size.users, size.collections), drover.wide, stock.wide, 5)
	row(w, fmt.Sprintf("a small one just after one with %d tenants, metrics on", size.tenants), show(drover.behindBig), show(stock.behindBig),
		fmt.Sprintf("%.1f× sooner", ratio(stock.behindBig, drover.behindBig)), "under 1 s", drover.behindBig < time.Second)
	longest := time.Duration(drover.writes.Quantile(1))
	row(w, "longest other Raft write in those three cases", show(longest), show(time.Duration(stock.writes.Quantile(1))),
		fmt.Sprintf("99%% of %d within %s", len(drover.writes), show(time.Duration(drover.writes.Quantile(0.99)))), "at most 250 ms", longest <= 250*time.Millisecond)
	growth := ratio(drover.manyTenants, drover.fewTenants)
	row(w, fmt.Sprintf("%d tenants, then %d", size.tenants/10, size.tenants),
		show(drover.fewTenants)+", "+show(drover.manyTenants), show(stock.fewTenants)+", "+show(stock.manyTenants),
		fmt.Sprintf("%.1f× as long", growth), "at most 12×", growth <= 12)

	fmt.Fprintln(w, "\n| a neighbour's search, median and 99th percentile | Drover | stock |\n|---|---|---|")
	spread := func(s stats.Series) string {
		return show(time.Duration(s.Quantile(0.5))) + ", " + show(time.Duration(s.Quantile(0.99)))
	}
	fmt.Fprintf(w, "| idle | %s | %s |\n", spread(drover.idleSearches), spread(stock.idleSearches))
	fmt.Fprintf(w, "| while %d namespaces are deleted | %s | %s |\n", size.namespaces, spread(drover.busySearches), spread(stock.busySearches))
}

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

func show(d time.Duration) string {
	switch {
	case d >= time.Second:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d >= 10*time.Millisecond:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	default:
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
}
