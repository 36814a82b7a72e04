package rm

import (
	"math"
	"testing"
	"time"

	pb "github.com/bobbin/bobbin/proto"
)

func TestUsageIsSharedAmongTheMonthsOfALife(t *testing.T) {
	newYear, ledger := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), usageLedger{}
	ledger.charge(&pb.Application{
		User: "maria", Queue: "etl", SubmittedMs: newYear.Add(-time.Hour).UnixMilli(), FinishedMs: newYear.Add(3 * time.Hour).UnixMilli(),
		CoreSeconds: 8 * 3600, MemoryMibSeconds: 16 * 1024 * 3600,
	})
	for request, want := range map[*pb.UsageRequest]usageSum{{To: "2026-12"}: {1, 2, 4}, {From: "2027-01"}: {0, 6, 12}, {By: "user"}: {1, 8, 16}} {
		got := ledger.report(request).Usage
		if len(got) != 1 || got[0].Applications != want.applications ||
			math.Abs(got[0].CoreHours-want.coreHours)+math.Abs(got[0].MemoryGibHours-want.memoryGiBHours) > 1e-9 {
			t.Errorf("%v: got %v, want %v", request, got, want)
		}
	}
}
