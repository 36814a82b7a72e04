package timepattern

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// zoneNamesFile has the English names of zones, which come from the Unicode CLDR, as Java 17 prints and reads them.
// testdata/ZoneNames.java makes it.
//
//go:embed zone_names.txt
var zoneNamesFile string

type zoneNames struct {
	// printed has, by region, the short names for winter and summer, and then the full ones.
	printed map[string][4]string
	// regions has, for each of VV, z and zzzz, the region of each text that it reads, in lower case.
	regions [3]map[string]string
}

const longestZoneName = 64

var loadZoneNames = sync.OnceValue(func() *zoneNames {
	z := &zoneNames{printed: map[string][4]string{}, regions: [3]map[string]string{{}, {}, {}}}
	for line := range strings.Lines(zoneNamesFile) {
		parts := strings.Split(strings.TrimSpace(line), "\t")
		for name := range strings.SplitSeq(parts[2], "|") {
			if parts[0] != "print" {
				z.regions[1+len(parts[0])/4][strings.ToLower(name)] = parts[1]
				continue
			}
			z.printed[name] = [4]string(strings.Split(parts[1], "|"))
			for _, regions := range z.regions {
				regions[strings.ToLower(name)] = name
			}
		}
	}
	return z
})

func namesOf(zone *time.Location) ([4]string, error) {
	id := zone.String()
	if names, ok := loadZoneNames().printed[id]; ok {
		return names, nil
	} else if _, fixed := vector.OffsetsOf(zone).Fixed(); fixed {
		return [4]string{id, id, id, id}, nil
	}
	return [4]string{}, ast.Unsupportedf("the name of the time zone %s in a date pattern", id)
}

func isSummer(instant int64, zone *time.Location) bool {
	t := time.UnixMicro(instant).In(zone)
	if name, _ := t.Zone(); slices.Contains([]string{"Europe/Dublin", "Eire"}, zone.String()) && t.Year() >= 1970 {
		return name == "IST" // some zone files have Ireland save daylight in winter
	}
	return t.IsDST()
}

func (r *reading) readZone(s *step) bool {
	switch s.field {
	case offset:
		if r.skip(s.text) {
			return r.set(offset, 0)
		}
		seconds, ok := r.offset(s)
		return ok && r.set(offset, seconds)
	case localizedOffset:
		if !r.skip("GMT") {
			return false
		} else if !strings.HasPrefix(r.rest, "+") && !strings.HasPrefix(r.rest, "-") {
			return r.set(offset, 0)
		}
		sign := r.sign()
		hours, n := r.digits(1+s.count/4, 2, 0)
		minutes, hasMinutes := r.pair(":", 99)
		seconds, _ := r.pair(":", 99)
		return n > 0 && (hasMinutes || s.count == 1) && r.set(offset, sign*(hours*3600+minutes*60+seconds))
	default:
		return r.offsetZone() || r.region(loadZoneNames().regions[vector.Bit(s.field == zoneName)+s.count/4]) || r.skip("Z") && r.setZone(0)
	}
}

// pair reads a mark and two digits, or else nothing.
func (r *reading) pair(mark string, most int64) (int64, bool) {
	before := r.rest
	if r.skip(mark) {
		if x, n := r.digits(2, 2, 0); n > 0 && x <= most {
			return x, true
		}
	}
	r.rest = before
	return 0, false
}

// offset reads one that has a sign, or else nothing.
func (r *reading) offset(s *step) (seconds int64, ok bool) {
	before, colon := r.rest, ":"[:vector.Bit(s.hasColons())]
	sign := r.sign()
	hours, hasHours := r.pair("", 59)
	minutes, hasMinutes := r.pair(colon, 59)
	if sign == 0 || !hasHours || !hasMinutes && s.count > 1 {
		r.rest = before
		return 0, false
	} else if s.count >= 4 {
		seconds, _ = r.pair(colon, 59)
	}
	return sign * (hours*3600 + minutes*60 + seconds), true
}

func (r *reading) setZone(seconds int64) bool {
	r.zone, r.seen, r.values[zoneID] = nil, r.seen|1<<zoneID, seconds
	return max(seconds, -seconds) <= vector.MaxOffset
}

// offsetZone reads a zone such as +01:00, UTC or GMT-08:00.
func (r *reading) offsetZone() bool {
	if r.skip("GMT0") {
		return r.setZone(0)
	}
	prefixed := r.skip("UTC") || r.skip("UT") || r.skip("GMT")
	seconds, ok := r.offset(&step{count: 5})
	return (ok || prefixed) && r.setZone(seconds)
}

// region reads the longest name that there is.
func (r *reading) region(regions map[string]string) bool {
	var buffer [longestZoneName]byte
	lower := buffer[:copy(buffer[:], r.rest)]
	for i, c := range lower {
		if c-'A' < 26 {
			lower[i] = c | 0x20
		}
	}
	for n := len(lower); n > 0; n-- {
		if region, ok := regions[string(lower[:n])]; ok {
			r.rest = r.rest[n:]
			r.zone, _ = vector.LoadZone(region)
			return r.zone != nil
		}
	}
	return false
}
