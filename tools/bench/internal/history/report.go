package history

import (
	"fmt"
	"image/color"
	"io"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"

	"github.com/droverdb/drover/tools/bench/internal/chart"
	"github.com/droverdb/drover/tools/bench/internal/stats"
)

// baseline is what a row is compared with, and the highest ratio that meets the target.
type baseline struct {
	name   string
	target float64
}

// row is one cost, in milliseconds.
type row struct {
	name    string
	against baseline
}

var (
	newFleet    = baseline{"a new fleet", 1.5}
	stockServer = baseline{"the stock server", 2}

	moveCPU      = row{"A small move: CPU", newFleet}
	movePause    = row{"A small move: pause", newFleet}
	deletionTime = row{"A deletion: time", newFleet}
	deletionCPU  = row{"A deletion: CPU", newFleet}
	status       = row{"drover status", newFleet}
	statusOfOne  = row{"drover status NAME", newFleet}
	idleCPU      = row{"Idle CPU in a second", newFleet}

	backupStart     = row{"A backup: its start", stockServer}
	backupWhole     = row{"A backup: to its end", stockServer}
	indexStatus     = row{"Reading the indexes' status", stockServer}
	indexRoute      = row{"Adding an index: the request", stockServer}
	indexTask       = row{"Adding an index: to its end", stockServer}
	vectorDropRoute = row{"Dropping a vector: the request", stockServer}
	vectorDropTask  = row{"Dropping a vector: to its end", stockServer}
	// taskList has no target: it lists the journal, which the stock server does not have.
	taskList = row{"GET /v1/tasks, which lists the journal", baseline{name: stockServer.name}}
)

func rows() []row {
	return []row{
		moveCPU, movePause, deletionTime, deletionCPU, status, statusOfOne, idleCPU,
		backupStart, backupWhole, indexStatus, indexRoute, indexTask, vectorDropRoute, vectorDropTask, taskList,
	}
}

func (p point) ratio(r row) float64 { return p.ours[r].Median() / p.against[r].Median() }

func report(w io.Writer, points []point) {
	last := points[len(points)-1]
	fmt.Fprintf(w, "| after %d moves | ms | baseline, ms | ratio | target | | earlier ratios |\n|---|---|---|---|---|---|---|\n", last.moved)
	for _, r := range rows() {
		var earlier []string
		for _, p := range points[:len(points)-1] {
			earlier = append(earlier, fmt.Sprintf("%s at %d", stats.Number(p.ratio(r)), p.moved))
		}
		target, verdict := fmt.Sprintf("%g times %s", r.against.target, r.against.name), "missed"
		if r.against.target == 0 {
			target, verdict = "none", ""
		} else if ratio := last.ratio(r); ratio > 0 && ratio <= r.against.target {
			verdict = "met"
		}
		fmt.Fprintf(w, "| %s | %s | %s | %s | %s | %s | %s |\n", r.name, last.ours[r], last.against[r], stats.Number(last.ratio(r)), target, verdict, strings.Join(earlier, ", "))
	}
}

// plotCosts draws one panel for each baseline.
func plotCosts(file string, points []point) error {
	legend := plot.NewLegend()
	var panels []*plot.Plot
	var limit *plotter.Function
	for panel, against := range []baseline{newFleet, stockServer} {
		p := plot.New()
		p.Title.Text, p.X.Label.Text, p.Y.Label.Text = "Against "+against.name, "namespaces that have moved", "cost, as a ratio"
		limit = plotter.NewFunction(func(float64) float64 { return against.target })
		limit.Dashes = []vg.Length{vg.Points(5), vg.Points(4)}
		p.Add(limit)
		drawn := 0
		for _, r := range rows() {
			if r.against != against {
				continue
			}
			var ratios plotter.XYs
			for _, at := range points {
				ratios = append(ratios, plotter.XY{X: float64(at.moved), Y: at.ratio(r)})
			}
			line, dots, err := plotter.NewLinePoints(ratios)
			if err != nil {
				return fmt.Errorf("plot %s: %w", r.name, err)
			}
			line.Color, dots.Color, dots.Shape = ink(drawn), ink(drawn), plotutil.Shape(panel)
			p.Add(line, dots)
			legend.Add(r.name, line, dots)
			drawn++
		}
		legend.Add("")
		p.X.Min, p.Y.Min, p.Y.Max = 0, 0, 1.1*max(p.Y.Max, against.target)
		panels = append(panels, p)
	}
	legend.Add("The target", limit)
	return chart.Save(file, 11*vg.Inch, 4.5*vg.Inch, legend, panels...)
}

func ink(n int) color.Color {
	palette := []uint32{0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x555555}
	rgb := palette[n%len(palette)]
	return color.RGBA{R: uint8(rgb >> 16), G: uint8(rgb >> 8), B: uint8(rgb), A: 0xff}
}
