package vector

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// Offsets says how far a zone's clocks are ahead of UTC, in microseconds. For the years 1900 to 2100 it is a table, since
// package time searches for each instant, and works out the rules anew for those after the last change that it lists.
type Offsets struct {
	zone    *time.Location
	fixed   bool     // periods[0] holds at all times
	periods []period // in order
	// first has, for each stretch of 2^stretchBits microseconds since tableStart, the period in which it starts.
	first []uint16
}

type period struct{ end, offset int64 }

const (
	stretchBits = 42 // about 51 days
	tableStart  = -2208988800e6
	stretches   = 1440
)

var (
	tables     sync.Map // by *time.Location, for the zones of LoadZone
	lastTable  atomic.Pointer[Offsets]
	utcOffsets = &Offsets{zone: time.UTC, fixed: true, periods: []period{{}}}
)

// OffsetsOf is for a caller that converts many times in one zone. A nil zone is UTC.
func OffsetsOf(zone *time.Location) *Offsets {
	if zone == nil || zone == time.UTC {
		return utcOffsets
	} else if last := lastTable.Load(); last != nil && last.zone == zone {
		return last
	} else if table, ok := tables.Load(zone); ok {
		lastTable.Store(table.(*Offsets))
		return table.(*Offsets)
	}
	return &Offsets{zone: zone}
}

func tabulate(zone *time.Location) {
	o := &Offsets{zone: zone}
	defer tables.Store(zone, o)
	if start, end := time.Unix(0, 0).In(zone).ZoneBounds(); start.IsZero() && end.IsZero() {
		o.fixed, o.periods = true, []period{{offset: o.search(0)}}
		return
	}
	for at := int64(tableStart); len(o.first) < stretches; {
		next := int64(math.MaxInt64)
		if _, end := time.UnixMicro(at).In(zone).ZoneBounds(); !end.IsZero() {
			// Under a yearly rule, a leap year's last period is said to end a day early, even when asked on that day.
			if next = end.UnixMicro(); next <= at {
				next = at + MicrosPerDay
			}
		}
		for len(o.first) < stretches && tableStart+int64(len(o.first))<<stretchBits < next {
			o.first = append(o.first, uint16(len(o.periods)))
		}
		o.periods, at = append(o.periods, period{next, o.search(at)}), next
	}
	o.first = o.first[:stretches-1] // the periods may end within the last
}

// Fixed returns the offset of a zone whose clocks never change.
func (o *Offsets) Fixed() (offset int64, ok bool) {
	if !o.fixed {
		return 0, false
	}
	return o.periods[0].offset, true
}

// At is the offset at an instant.
func (o *Offsets) At(instant int64) int64 {
	if o.fixed {
		return o.periods[0].offset
	}
	return o.lookUp(instant)
}

func (o *Offsets) lookUp(instant int64) int64 {
	stretch := uint64(instant-tableStart) >> stretchBits
	if stretch >= uint64(len(o.first)) {
		return o.search(instant)
	}
	at := o.first[stretch]
	for o.periods[at].end <= instant {
		at++
	}
	return o.periods[at].offset
}

func (o *Offsets) search(instant int64) int64 {
	_, seconds := time.UnixMicro(instant).In(o.zone).Zone()
	return int64(seconds) * 1e6
}

// ForClock is the offset to take from a clock's reading. As in Java, a reading that comes twice is the earlier instant,
// and one that is skipped moves forward by the length of the gap.
func (o *Offsets) ForClock(clock int64) int64 {
	if o.fixed {
		return o.periods[0].offset
	}
	clock = min(max(clock, math.MinInt64+MicrosPerDay), math.MaxInt64-MicrosPerDay)
	before, after := o.lookUp(clock-MicrosPerDay), o.lookUp(clock+MicrosPerDay)
	if before != after && o.lookUp(clock-before) != before && o.lookUp(clock-after) == after {
		return after
	}
	return before
}

// Split gives the date and the time of day that the clocks show at an instant, even where their sum passes 64 bits.
func (o *Offsets) Split(instant int64) (days, micros int64) {
	days, micros = SplitClock(instant)
	more, micros := SplitClock(micros + o.At(instant))
	return days + more, micros
}

// Join is the reverse of Split. ok is false if the instant is out of range.
func (o *Offsets) Join(days, micros int64) (instant int64, ok bool) {
	const mostDays = math.MaxInt64/MicrosPerDay - 1
	return JoinClock(days, micros-o.ForClock(min(max(days, -mostDays), mostDays)*MicrosPerDay+micros))
}
