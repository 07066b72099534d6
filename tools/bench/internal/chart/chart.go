// Package chart saves plots with their legend beside them, where it covers no data.
package chart

import (
	"bytes"
	"os"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

const gap = 4 * vg.Millimeter

// Save writes a PNG file of the plots in a row, and the legend to their right.
func Save(file string, width, height vg.Length, legend plot.Legend, plots ...*plot.Plot) error {
	image := vgimg.New(width, height)
	whole := draw.Crop(draw.New(image), gap/2, -gap/2, gap/2, -gap/2)
	legend.Top, legend.Left, legend.Padding = true, true, gap/4
	legendWidth := legend.Rectangle(whole).Size().X
	legend.Draw(draw.Crop(whole, whole.Size().X-legendWidth, 0, 0, -2*gap))

	canvases := plot.Align([][]*plot.Plot{plots}, draw.Tiles{Rows: 1, Cols: len(plots), PadX: gap}, draw.Crop(whole, 0, -legendWidth-gap, 0, 0))
	for i, p := range plots {
		p.Draw(canvases[0][i])
	}
	var encoded bytes.Buffer
	if _, err := (vgimg.PngCanvas{Canvas: image}).WriteTo(&encoded); err != nil {
		return err
	}
	return os.WriteFile(file, encoded.Bytes(), 0o600)
}
