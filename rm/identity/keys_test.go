package identity

import (
	"slices"
	"testing"
	"time"

	pb "github.com/bobbin/bobbin/proto"
)

func TestKeysRenewThemselves(t *testing.T) {
	now := time.Now()
	keys := []*pb.Key{{Id: 1, CreatedMs: now.UnixMilli()}}
	inUse := true
	after := func(d time.Duration, want ...uint32) {
		t.Helper()
		now = now.Add(d)
		if next := rotateKeys(keys, now, func(*pb.Key, int64) bool { return inUse }); next != nil {
			keys = next
		}
		var got []uint32
		for _, key := range keys {
			got = append(got, key.Id)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("the keys are %v; want %v", got, want)
		}
	}
	after(89*day, 1)
	after(2*day, 2, 1) // Known, but not yet signing.
	after(time.Minute, 2, 1)
	after(time.Hour, 1, 2)
	after(400*day, 1, 3, 2)
	after(day, 1, 2, 3)
	after(day, 1, 2, 3)
	inUse = false
	after(day, 2, 3)
	after(day, 2, 3)
}
