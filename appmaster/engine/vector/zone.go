package vector

import (
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"time"
	_ "time/tzdata" // for nodes that have no zone files
)

var (
	zoneOffset = regexp.MustCompile(`^(?:Z|UTC?|(?:UTC|GMT|UT)?([-+])(?:(\d\d?)(?::(\d\d?)(?::(\d\d))?)?|(\d\d)(\d\d)(\d\d)?))$`)
	regions    sync.Map // by name, as loading one reads a file
)

// LoadZone finds a time zone by its region, as in Europe/Paris, or by its offset, as in +01:00.
func LoadZone(name string) (*time.Location, error) {
	if region, ok := regions.Load(name); ok {
		return region.(*time.Location), nil
	}
	if match := zoneOffset.FindStringSubmatch(name); match != nil {
		var fields [3]int
		for i := range fields {
			fields[i], _ = strconv.Atoi(match[2+i] + match[5+i]) // zero if it is left out
		}
		switch seconds := fields[0]*3600 + fields[1]*60 + fields[2]; {
		case seconds == 0:
			return time.UTC, nil
		case seconds > 18*3600 || max(fields[1], fields[2]) > 59:
		case match[1] == "-":
			return time.FixedZone(name, -seconds), nil
		default:
			return time.FixedZone(name, seconds), nil
		}
	} else if region, err := time.LoadLocation(name); err == nil && name != "" && name != "Local" {
		regions.Store(name, region)
		return region, nil
	}
	return nil, fmt.Errorf("%q is not a time zone; write it like Europe/Paris or +01:00", name)
}

// ToClock is what a clock in zone reads at an instant. Both are microseconds since 1970, and a nil zone is UTC.
func ToClock(instant int64, zone *time.Location) int64 {
	if zone == nil || zone == time.UTC {
		return instant
	}
	return instant + offsetAt(instant, zone)
}

// FromClock is the instant at which a clock in zone has that reading. As in Java, a reading that comes twice is the
// earlier instant, and one that is skipped moves forward by the length of the gap.
func FromClock(clock int64, zone *time.Location) int64 {
	if zone == nil || zone == time.UTC {
		return clock
	}
	const day = secondsPerDay * 1_000_000
	before, after := offsetAt(clock-day, zone), offsetAt(clock+day, zone)
	if before != after && offsetAt(clock-before, zone) != before && offsetAt(clock-after, zone) == after {
		return clock - after
	}
	return clock - before
}

func offsetAt(instant int64, zone *time.Location) (micros int64) {
	_, seconds := time.UnixMicro(instant).In(zone).Zone()
	return int64(seconds) * 1e6
}
