package parquet

import (
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

const (
	microsPerDay   = 86_400_000_000
	julianEpoch    = 2440588 // the Julian day number of 1970-01-01
	gregorianStart = -141427 // 1582-10-15
	year1900       = -25567 * microsPerDay
)

// fromJulian makes dates and timestamps read in today's calendar as they did in java.util's, in which Spark 2 wrote
// them. That is Julian until 1582, and before 1900 knows no offset for a zone but today's standard one.
func fromJulian(v *vector.Vector, zone *time.Location) {
	if v.Type.Kind == vector.KindDate {
		for i, day := range v.Ints {
			v.Ints[i] = gregorianDay(day)
		}
		return
	}
	_, january := time.Date(2037, time.January, 1, 0, 0, 0, 0, zone).Zone()
	_, july := time.Date(2037, time.July, 1, 0, 0, 0, 0, zone).Zone()
	for i, instant := range v.Ints {
		if instant < year1900 {
			clock := instant + int64(min(january, july))*1e6
			day := (clock - microsPerDay + 1) / microsPerDay
			v.Ints[i] = vector.FromClock(clock+(gregorianDay(day)-day)*microsPerDay, zone)
		}
	}
}

// gregorianDay returns the day that has the same year, month and day of the month. A February 29 that it lacks is March 1.
func gregorianDay(day int64) int64 {
	if day >= gregorianStart {
		return day
	}
	// Years start in March here, so that a leap day ends one. Whole cycles are added to keep the divisions positive.
	const cycle, cycles, march1OfYear0 = 4*365 + 1, 1 << 22, -719470
	days := day - march1OfYear0 + cycle*cycles
	years := (4*days + 3) / cycle
	days -= cycle * years / 4
	months := (5*days + 2) / 153
	days -= (153*months + 2) / 5
	return time.Date(int(years-4*cycles), time.March+time.Month(months), int(days)+1, 0, 0, 0, 0, time.UTC).Unix() / (microsPerDay / 1e6)
}
