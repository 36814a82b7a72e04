package cluster

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func TestRemovingABusyNodeSaysWhetherToDrainOrWait(t *testing.T) {
	for silence, want := range map[time.Duration]string{
		8 * time.Second:  "drain vm3 --wait`; if it is down, it can be removed in 22s",
		12 * time.Second: "silent for 12s; unless it reports, it is LOST in 18s",
	} {
		if err := errNodeBusy("vm3", 2, silence, 30*time.Second); status.Code(err) != codes.FailedPrecondition || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}
