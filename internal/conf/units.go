// Package conf reads the sizes, times and YAML files that people write.
package conf

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Size is a number of bytes. As text it reads 512m, 1.5g or 4GiB, in powers of 1024; a bare number is MiB.
type Size int64

// The units of Size.
const (
	Byte Size = 1 << (10 * iota)
	KiB
	MiB
	GiB
	TiB
)

var sizePattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?(b|[kmgtp](?:i?b)?)?$`)

// ParseSize reads a size. A bare number counts in bare, since Spark's keys each have their own unit.
func ParseSize(text string, bare Size) (Size, error) {
	match := sizePattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return 0, fmt.Errorf("%q is not a size; write it as 512m, 4g or 4GiB", text)
	}
	unit := bare
	if match[2] != "" {
		unit = 1 << (10 * strings.IndexByte("bkmgtp", match[2][0]))
	}
	bytes, ok := scale(match[1], int64(unit))
	if !ok {
		return 0, fmt.Errorf("the size %q is too large", text)
	}
	return Size(bytes), nil
}

func scale(number string, unit int64) (int64, bool) {
	n, err := strconv.ParseFloat(number, 64)
	n = math.Round(n * float64(unit))
	return int64(n), err == nil && n < 1<<62
}

// MiB returns the size in MiB, rounded up.
func (s Size) MiB() int64 { return int64((s + MiB - 1) / MiB) }

// String reads like "1.4 GiB". It rounds; MarshalText doesn't.
func (s Size) String() string {
	n, unit := float64(s), 0
	units := []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB"}
	for ; math.Abs(n) >= 1024 && unit < len(units)-1; unit++ {
		n /= 1024
	}
	return strings.TrimSuffix(strconv.FormatFloat(n, 'f', 1, 64), ".0") + " " + units[unit]
}

// MarshalText writes the size exactly, in the largest unit that divides it.
func (s Size) MarshalText() ([]byte, error) {
	const units = "bkmgtp"
	unit := 0
	for ; s != 0 && s%1024 == 0 && unit < len(units)-1; unit++ {
		s /= 1024
	}
	return fmt.Appendf(nil, "%d%c", int64(s), units[unit]), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) (err error) {
	*s, err = ParseSize(string(text), MiB)
	return err
}

// Duration is a time.Duration that as text reads 500ms, 60s, 2min, 1h30m or 7d; a bare number is seconds.
type Duration time.Duration

var (
	durationPattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?(us|ms|s|m|min|h|d)?$`)
	durationUnits   = map[string]time.Duration{
		"us": time.Microsecond, "ms": time.Millisecond, "s": time.Second,
		"m": time.Minute, "min": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
	}
)

// ParseDuration reads a length of time. A bare number counts in bare.
func ParseDuration(text string, bare time.Duration) (time.Duration, error) {
	clean := strings.ToLower(strings.TrimSpace(text))
	if match := durationPattern.FindStringSubmatch(clean); match != nil {
		unit := bare
		if match[2] != "" {
			unit = durationUnits[match[2]]
		}
		if d, ok := scale(match[1], int64(unit)); ok {
			return time.Duration(d), nil
		}
	} else if d, err := time.ParseDuration(clean); err == nil && d >= 0 {
		return d, nil
	}
	return 0, fmt.Errorf("%q is not a length of time; write it as 500ms, 60s or 2min", text)
}

// Std returns d as the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

func (d Duration) String() string { return d.Std().String() }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) {
	return []byte(strings.Replace(d.String(), "µ", "u", 1)), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := ParseDuration(string(text), time.Second)
	*d = Duration(parsed)
	return err
}
