package clusters

import (
	"cmp"
	"fmt"
	"image/color"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/tools/bench/internal/chart"
	"github.com/droverdb/drover/tools/bench/internal/stats"
)

func ink() color.Color { return color.RGBA{R: 0x1f, G: 0x4e, B: 0x8c, A: 0xff} }

func tint(phase migration.Phase) color.Color {
	rgb := cmp.Or(map[migration.Phase]uint32{
		migration.Preparing: 0xfbe7a1, migration.Migrating: 0xd6e8f7, migration.Cutover: 0xf08a7e,
		migration.DestinationFinalize: 0xc5e6c0, migration.OriginCleanup: 0xe3d7f0,
	}[phase], 0xdddddd)
	return color.RGBA{R: uint8(rgb >> 16), G: uint8(rgb >> 8), B: uint8(rgb), A: 0xff}
}

// plotLatency draws every write of the move whose longest wait is the median.
func plotLatency(file string, moves samples) error {
	if len(moves) == 0 {
		return nil
	}
	move := slices.SortedFunc(slices.Values(moves), func(a, b sample) int { return cmp.Compare(a.WaitMs, b.WaitMs) })[len(moves)/2]
	start, top := move.Timeline[0].At, 1.6*move.WaitMs
	p := plot.New()
	p.Title.Text = fmt.Sprintf("Each write's wait across a move (the median of %d moves, %d writes a second)", len(moves), writesPerSecond)
	p.X.Label.Text, p.Y.Label.Text = "seconds since the move was requested", "wait, ms"
	legend := plot.NewLegend()
	for i, step := range move.Timeline[:len(move.Timeline)-1] {
		from, to := step.At.Sub(start).Seconds(), move.Timeline[i+1].At.Sub(start).Seconds()
		band, err := plotter.NewPolygon(plotter.XYs{{X: from}, {X: to}, {X: to, Y: top}, {X: from, Y: top}})
		if err != nil {
			return err
		}
		band.Color, band.LineStyle.Color = tint(step.Phase), tint(step.Phase)
		p.Add(band)
		legend.Add(fmt.Sprintf("%s, %s ms", step.Phase, stats.Number(1000*(to-from))), band)
	}
	var points plotter.XYs
	for _, r := range move.requests {
		points = append(points, plotter.XY{X: r.due.Sub(start).Seconds(), Y: stats.Millis(r.wait)})
	}
	dots, err := plotter.NewScatter(points)
	if err != nil {
		return err
	}
	dots.GlyphStyle = draw.GlyphStyle{Color: ink(), Radius: vg.Points(1.3), Shape: draw.CircleGlyph{}}
	p.Add(dots)
	return chart.Save(file, 11*vg.Inch, 4.5*vg.Inch, legend, p)
}

// plotMethods draws each method's total time.
func plotMethods(file string, contenders []contender) error {
	if len(contenders) == 0 {
		return nil
	}
	var (
		names  []string
		times  plotter.Values
		labels plotter.XYLabels
	)
	for _, c := range slices.Backward(contenders) {
		label := c.samples.seconds().String() + " s"
		if writes, _, lost := c.samples.harm(); writes > 0 {
			label += fmt.Sprintf(", %d of %d writes lost", lost, writes)
		}
		median := c.samples.seconds().Median()
		labels.XYs, labels.Labels = append(labels.XYs, plotter.XY{X: median, Y: float64(len(names))}), append(labels.Labels, label)
		names, times = append(names, c.name), append(times, median)
	}
	bars, err := plotter.NewBarChart(times, vg.Points(24))
	if err != nil {
		return err
	}
	bars.Horizontal, bars.Color, bars.LineStyle.Width = true, ink(), 0
	notes, err := plotter.NewLabels(labels)
	if err != nil {
		return err
	}
	notes.Offset = vg.Point{X: vg.Points(6), Y: vg.Points(-3)}
	p := plot.New()
	p.Title.Text, p.X.Label.Text = "Moving one collection to another cluster", "total time, s (median, with lowest and highest)"
	p.Add(bars, notes)
	p.NominalY(names...)
	p.X.Max = 1.1 * slices.Max(times)
	return p.Save(10*vg.Inch, 3*vg.Inch, file)
}
