package web

import (
	"fmt"
	"math"
	"strings"

	"github.com/bobbin/bobbin/internal/conf"
	pb "github.com/bobbin/bobbin/proto"
)

// The plot of a chart, in the units of its SVG.
const chartWidth, chartHeight = 600, 120

// chart is one resource over time. Each series is an SVG path, and what waits is stacked on what is used.
type chart struct {
	Title, Top              string
	Used, Waiting, Capacity string
	FromMs                  int64
}

func useCharts(samples []*pb.UseSample) []chart {
	return []chart{
		useChart("Cores", samples, (*pb.Resources).GetCores, func(n int64) string { return count(n) }),
		useChart("Memory", samples, (*pb.Resources).GetMemoryMib, func(n int64) string { return bytes(n * int64(conf.MiB)) }),
	}
}

func useChart(title string, samples []*pb.UseSample, amount func(*pb.Resources) int64, spell func(int64) string) chart {
	var capacity, wanted int64
	for _, s := range samples {
		capacity, wanted = max(capacity, amount(s.Capacity)), max(wanted, amount(s.Used)+amount(s.Pending))
	}
	// A long queue would otherwise flatten all else.
	top := max(1, capacity, min(wanted, 2*capacity))
	from, span := samples[0].AtMs, max(1, samples[len(samples)-1].AtMs-samples[0].AtMs)
	line := func(value func(*pb.UseSample) int64) string {
		var path strings.Builder
		for _, s := range samples {
			fmt.Fprintf(&path, "H%dV%.1f", chartWidth*(s.AtMs-from)/span, chartHeight*(1-share(value(s), top)/100))
		}
		return fmt.Sprintf("M0 %d%sH%d", chartHeight, &path, chartWidth)
	}
	floor := fmt.Sprintf("V%dZ", chartHeight)
	return chart{
		Title: title, Top: spell(top), FromMs: from,
		Used:     line(func(s *pb.UseSample) int64 { return amount(s.Used) }) + floor,
		Waiting:  line(func(s *pb.UseSample) int64 { return amount(s.Used) + amount(s.Pending) }) + floor,
		Capacity: line(func(s *pb.UseSample) int64 { return amount(s.Capacity) }),
	}
}

// The plot of a timeline, in the units of its SVG.
const timelineLeft, timelineWidth, timelineTop, labelHeight = 140, 1080, 20, 12

// shape is a part of a drawing, with its tooltip.
type shape struct{ Class, Path, Title string }

type caption struct {
	X, Y float64
	Text string
}

type timelineDrawing struct {
	Height        float64
	Ticks, Labels []caption
	Shapes        []shape
}

func drawTimeline(line *pb.Timeline) timelineDrawing {
	span := line.ToSeconds - line.FromSeconds
	x := func(at float64) float64 {
		return math.Round(10*(timelineLeft+timelineWidth*min(max((at-line.FromSeconds)/span, 0), 1))) / 10
	}
	rowHeight, tops := min(18, max(6, 360/float64(max(1, len(line.Rows))))), make([]float64, len(line.Rows))
	box := func(row int, from, to, gap float64) string {
		width := max(x(to)-x(from)-gap, 1)
		return fmt.Sprintf("M%.1f %.1fh%.1fv%.1fh-%.1fz", x(from), tops[row], width, rowHeight-1, width)
	}
	d, lastLabel := timelineDrawing{Height: timelineTop}, 0.0
	for i, row := range line.Rows {
		if row.Label != "" {
			d.Height += rowHeight / 4
		}
		if tops[i] = d.Height; row.Label != "" && d.Height-lastLabel >= labelHeight {
			d.Labels, lastLabel = append(d.Labels, caption{timelineLeft - 8, math.Round(d.Height + rowHeight/2 + 3), shorten(20, row.Label)}), d.Height
		}
		d.Shapes, d.Height = append(d.Shapes, shape{Class: "life", Path: box(i, row.FromSeconds, row.ToSeconds, 0)}), d.Height+rowHeight
	}
	d.Height = math.Ceil(d.Height) + 4
	step := tickStep(span)
	for at := math.Ceil(line.FromSeconds/step) * step; at <= line.ToSeconds; at += step {
		d.Ticks = append(d.Ticks, caption{X: x(at), Text: tickText(at, step)})
	}
	merged := map[string][]string{}
	for _, bar := range line.Bars {
		class := word(bar.Kind)
		if bar.Kind == pb.Timeline_Bar_SUCCEEDED {
			class = stageClass(bar.Stage)
		}
		if !line.Merged {
			title := fmt.Sprintf("stage %d, task %d: %s, %s", bar.Stage, bar.Task, word(bar.Kind), seconds(bar.ToSeconds-bar.FromSeconds))
			d.Shapes = append(d.Shapes, shape{class, box(int(bar.Row), bar.FromSeconds, bar.ToSeconds, 1), title})
			continue
		}
		if merged[class] == nil {
			d.Shapes = append(d.Shapes, shape{Class: class})
		}
		merged[class] = append(merged[class], box(int(bar.Row), bar.FromSeconds, bar.ToSeconds, 0))
	}
	for i, s := range d.Shapes {
		if s.Path == "" {
			d.Shapes[i].Path = strings.Join(merged[s.Class], "")
		}
	}
	return d
}

// stageClass gives a stage the same colour in the graph and the timeline, and another than its neighbours'.
func stageClass(stage int32) string { return fmt.Sprint("stage", uint32(stage)%4) }

// tickStep is a round number of seconds that cuts span into at most ten parts.
func tickStep(span float64) float64 {
	unit := 1.0
	if span > 300 {
		unit = 60
	}
	step := unit * math.Pow(10, math.Floor(math.Log10(span/unit/10)))
	for _, times := range []float64{1, 2, 5} {
		if span <= 10*times*step {
			return times * step
		}
	}
	return 10 * step
}

func tickText(at, step float64) string {
	if step >= 60 {
		return fmt.Sprintf("%.0f min", at/60)
	}
	return fmt.Sprintf("%.*f s", max(0, int(math.Ceil(-math.Log10(step)-1e-9))), at)
}
