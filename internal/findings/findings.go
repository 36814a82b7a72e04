// Package findings says, in plain words, what cost an application time or memory.
//
// A finding has to be worth acting on: each has a least cost below which it is left unsaid, so a healthy job has none.
package findings

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/eventlog"
	pb "github.com/bobbin/bobbin/proto"
)

// found is a finding and how much time it cost, by which the worst of its kind is chosen.
type found struct {
	kind        pb.Finding_Kind
	cost        time.Duration
	title, text string
	stage       int32
}

// Of returns an application's findings, the costliest first. app has its details; history may be empty.
func Of(app *pb.Application, history *eventlog.History) []*pb.Finding {
	byKind := map[pb.Finding_Kind][]found{}
	cluster := newCluster(history)
	for _, recorded := range history.Stages {
		if s := newStage(cluster, recorded); s != nil {
			for _, f := range s.findings() {
				f.stage = recorded.Stage
				byKind[f.kind] = append(byKind[f.kind], f)
			}
		}
	}
	costliestFirst := func(a, b found) int { return cmp.Or(cmp.Compare(b.cost, a.cost), cmp.Compare(a.kind, b.kind)) }
	var worst []found
	for _, alike := range byKind {
		f := slices.MinFunc(alike, costliestFirst)
		if len(alike) > 1 {
			f.text += fmt.Sprintf(" The same shows in %s.", count(len(alike)-1, "other stage"))
		}
		worst = append(worst, f)
	}
	slices.SortFunc(worst, costliestFirst)
	var all []*pb.Finding
	for _, f := range worst {
		all = append(all, &pb.Finding{Kind: f.kind, Stage: &f.stage, Title: f.title, Text: f.text})
	}
	return append(all, unusedMemory(app)...)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// brief keeps about three digits.
func brief(d time.Duration) time.Duration {
	unit := time.Microsecond
	for unit < time.Second && d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit)
}
