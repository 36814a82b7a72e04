package cluster

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/eventlog"
	"github.com/bobbin/bobbin/internal/findings"
	pb "github.com/bobbin/bobbin/proto"
)

func TestUsageIsSharedAmongTheMonthsOfALife(t *testing.T) {
	newYear, ledger := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), newLedger()
	ledger.charge(&pb.Application{
		User: "maria", Queue: "etl", SubmittedMs: newYear.Add(-time.Hour).UnixMilli(), FinishedMs: newYear.Add(3 * time.Hour).UnixMilli(),
		CoreSeconds: 8 * 3600, MemoryMibSeconds: 16 * 1024 * 3600,
	})
	type usageSum struct {
		applications              int32
		coreHours, memoryGiBHours float64
	}
	for request, want := range map[*pb.UsageRequest]usageSum{{To: "2026-12"}: {1, 2, 4}, {From: "2027-01"}: {0, 6, 12}, {By: "user"}: {1, 8, 16}} {
		got := ledger.report(request).Usage
		if len(got) != 1 || got[0].Applications != want.applications ||
			math.Abs(got[0].CoreHours-want.coreHours)+math.Abs(got[0].MemoryGibHours-want.memoryGiBHours) > 1e-9 {
			t.Errorf("%v: got %v, want %v", request, got, want)
		}
	}
}

func TestOneHungryContainerAmongThousandsStillCounts(t *testing.T) {
	a := &application{record: new(pb.ApplicationRecord)}
	end := func(label string, limitMiB int64, peak conf.Size) {
		a.noteEnded(&pb.Container{Resources: &pb.Resources{MemoryMib: limitMiB}, Exit: &pb.Exit{Label: label, PeakMemoryBytes: int64(peak)}})
	}
	end("task 0", 8192, 7*conf.GiB)
	for range 5000 {
		end("", 8192, conf.GiB)
		end("", 16384, conf.GiB)
	}
	app := &pb.Application{State: pb.Application_SUCCEEDED, Details: &pb.ApplicationDetails{Memory: a.record.Memory}}
	found, hungry := new(findings.Finder).Of(app, new(eventlog.History)), a.record.Memory[0]
	if len(found) != 1 || !strings.HasPrefix(found[0].Text, "Its 5,000 containers of 16 GiB used 1 GiB at most") ||
		hungry.HighestLabel != "task 0" || math.Abs(hungry.MeanPeakBytes/float64(conf.GiB)-5007.0/5001) > 1e-9 {
		t.Errorf("found %v in %v", found, a.record.Memory)
	}
}
