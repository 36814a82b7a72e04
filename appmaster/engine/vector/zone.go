package vector

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // for nodes that have no zone files
)

var (
	zoneOffset = regexp.MustCompile(`^(UTC|GMT|UT|)([-+])(?:(\d\d?)|(\d\d?):(\d\d?)|(\d\d?):(\d\d):(\d\d)|(\d\d)(\d\d)(\d\d)?)$`)
	// notRegions are files among the zones' that Java doesn't know.
	notRegions = regexp.MustCompile(`^(|Local|localtime|Factory|ROC|posix.*|right/.*)$|//|^\./|/\./`)
	zones      sync.Map // by name, as loading one reads a file
)

// shortZones are the old abbreviations that Java still takes for zones.
//
//nolint:misspell // they are no words
var shortZones = map[string]string{
	"ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires", "ART": "Africa/Cairo",
	"AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka", "CAT": "Africa/Harare", "CNT": "America/St_Johns",
	"CST": "America/Chicago", "CTT": "Asia/Shanghai", "EAT": "Africa/Addis_Ababa", "ECT": "Europe/Paris", "EST": "-05:00",
	"HST": "-10:00", "IET": "America/Indiana/Indianapolis", "IST": "Asia/Kolkata", "JST": "Asia/Tokyo", "MIT": "Pacific/Apia",
	"MST": "-07:00", "NET": "Asia/Yerevan", "NST": "Pacific/Auckland", "PLT": "Asia/Karachi", "PNT": "America/Phoenix",
	"PRT": "America/Puerto_Rico", "PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal", "VST": "Asia/Ho_Chi_Minh",
}

// LoadZone finds a time zone by its region, as in Europe/Paris, or by its offset, as in +01:00. The result has the name
// that Java gives it, and is the same for each call.
func LoadZone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone := readZone(cmp.Or(shortZones[name], name))
	if zone == nil {
		return nil, fmt.Errorf("%.100q is not a time zone (INVALID_TIMEZONE); write it like Europe/Paris or +01:00", name)
	}
	known, loaded := zones.LoadOrStore(strings.Clone(name), zone)
	if !loaded {
		tabulate(zone)
	}
	return known.(*time.Location), nil
}

func readZone(name string) *time.Location {
	match := zoneOffset.FindStringSubmatch(name)
	switch {
	case name == "Z" || name == "UT":
		return time.FixedZone(strings.Clone(name), 0)
	case match == nil && notRegions.MatchString(name):
		return nil
	case match == nil:
		region, _ := time.LoadLocation(strings.Clone(name))
		return region
	}
	hours, _ := strconv.Atoi(match[3] + match[4] + match[6] + match[9]) // zero if it is left out
	minutes, _ := strconv.Atoi(match[5] + match[7] + match[10])
	seconds, _ := strconv.Atoi(match[8] + match[11])
	offset := hours*3600 + minutes*60 + seconds
	switch {
	case offset > MaxOffset || max(minutes, seconds) > 59:
		return nil
	case offset == 0:
		return readZone(cmp.Or(match[1], "Z"))
	}
	name = fmt.Sprintf("%s%s%02d:%02d", match[1], match[2], hours, minutes)
	if seconds > 0 {
		name += fmt.Sprintf(":%02d", seconds)
	}
	if match[2] == "-" {
		offset = -offset
	}
	return time.FixedZone(name, offset)
}

// MaxOffset is the most seconds by which a zone differs from UTC.
const MaxOffset = 18 * 3600

// ToClock is what a clock in zone reads at an instant. Both are microseconds since 1970, and a nil zone is UTC.
func ToClock(instant int64, zone *time.Location) int64 {
	if zone == nil || zone == time.UTC {
		return instant
	}
	return instant + OffsetsOf(zone).At(instant)
}

// FromClock is the instant at which a clock in zone has that reading. See Offsets.ForClock.
func FromClock(clock int64, zone *time.Location) int64 {
	if zone == nil || zone == time.UTC {
		return clock
	}
	return clock - OffsetsOf(zone).ForClock(clock)
}
