package expr

import (
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func init() {
	shifts := function{bind: takes(vector.Timestamp, vector.Timestamp, vector.String), total: true}
	registerPrepared("from_utc_timestamp", shifts, 1, inZone(vector.ToClock))
	registerPrepared("to_utc_timestamp", shifts, 1, inZone(vector.FromClock))
}

func inZone(shift func(int64, *time.Location) int64) func(string) (Kernel, error) {
	return func(name string) (Kernel, error) {
		zone, err := vector.LoadZone(name)
		return computesInt(func(args []*vector.Vector, i int) int64 { return shift(args[0].Ints[i], zone) }), err
	}
}

// moveClock changes an instant by what the zone's clocks read. If they have the new reading twice, it keeps its offset.
func moveClock(instant int64, zone *time.Location, move func(clock int64) int64) int64 {
	clock := vector.ToClock(instant, zone)
	moved := move(clock)
	if same := instant + moved - clock; vector.ToClock(same, zone) == moved {
		return same
	}
	return vector.FromClock(moved, zone)
}
