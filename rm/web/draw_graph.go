package web

import (
	"fmt"
	"slices"

	pb "github.com/bobbin/bobbin/proto"
)

// In the units of the graph's SVG.
const (
	boxWidth, boxHeight    = 190, 62
	columnWidth, rowHeight = boxWidth + 64, boxHeight + 14
	graphColumns           = 5
	maxGraphStages         = 40
)

type graphBox struct {
	*pb.StageSummary
	X, Y  int
	Class string

	column int
	// group is shared by the boxes that shuffles connect, and is the position of one of them.
	group int
}

type graphEdge struct {
	Path string
	// Label, at X and Y, is what the stage wrote.
	Label string
	X, Y  int
}

type graphDrawing struct {
	Width, Height int
	Boxes         []*graphBox
	Edges         []graphEdge
	// Partial says that earlier stages are left out.
	Partial bool
}

// drawGraph puts each stage to the right of those that it reads. Unconnected groups follow each other like words in lines.
func drawGraph(stages []*pb.StageSummary) graphDrawing {
	d := graphDrawing{Partial: len(stages) > maxGraphStages}
	boxes := map[int32]*graphBox{}
	for _, s := range stages[max(0, len(stages)-maxGraphStages):] {
		if again := boxes[s.Start.Stage]; again != nil {
			again.StageSummary = s
			continue
		}
		box := &graphBox{StageSummary: s, Class: stageClass(s.Start.Stage), group: len(d.Boxes)}
		for _, parent := range parents(box, boxes) {
			box.column = max(box.column, parent.column+1)
			d.regroup(parent.group, box.group)
		}
		d.Boxes, boxes[s.Start.Stage] = append(d.Boxes, box), box
	}
	// A stage moves up to the first that reads it, so that few edges pass behind other boxes.
	nearestReader := map[*graphBox]int{}
	for _, box := range slices.Backward(d.Boxes) {
		box.column = max(box.column, nearestReader[box]-1)
		for _, parent := range parents(box, boxes) {
			if column, read := nearestReader[parent]; !read || box.column < column {
				nearestReader[parent] = box.column
			}
		}
	}
	d.place()
	for _, box := range d.Boxes {
		for _, parent := range parents(box, boxes) {
			x, y := parent.X+boxWidth, parent.Y+boxHeight/2
			labelY := y - 6
			if box.Y < parent.Y {
				labelY = y + 15
			}
			d.Edges = append(d.Edges, graphEdge{
				Path:  fmt.Sprintf("M%d %dC%d %d %d %d %d %d", x, y, x+48, y, box.X-32, box.Y+boxHeight/2, box.X-2, box.Y+boxHeight/2),
				Label: bytes(parent.Totals.GetMetrics().GetShuffleWriteBytes()), X: x + 4, Y: labelY,
			})
		}
	}
	return d
}

func parents(box *graphBox, boxes map[int32]*graphBox) (drawn []*graphBox) {
	for _, id := range box.Start.Parents {
		if boxes[id] != nil {
			drawn = append(drawn, boxes[id])
		}
	}
	return drawn
}

func (d *graphDrawing) regroup(from, to int) {
	for _, box := range d.Boxes {
		if box.group == from {
			box.group = to
		}
	}
}

func (d *graphDrawing) place() {
	left, top, bottom := 0, 0, 0 // in columns and rows
	for group := range d.Boxes {
		members := slices.DeleteFunc(slices.Clone(d.Boxes), func(box *graphBox) bool { return box.group != group })
		columns := 0
		for _, box := range members {
			columns = max(columns, box.column+1)
		}
		if left+columns > graphColumns {
			left, top = 0, bottom
		}
		rows := make([]int, columns)
		for _, box := range members {
			box.X, box.Y = 1+(left+box.column)*columnWidth, 1+(top+rows[box.column])*rowHeight
			rows[box.column]++
			bottom, d.Width, d.Height = max(bottom, top+rows[box.column]), max(d.Width, box.X+boxWidth+1), max(d.Height, box.Y+boxHeight+1)
		}
		left += columns
	}
}
