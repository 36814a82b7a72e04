package conf

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestSizes(t *testing.T) {
	for text, want := range map[string]Size{"512m": 512 * MiB, "4GiB": 4 * GiB, "1.5g": 1536 * MiB, " 2 TB ": 2 * TiB, "100": 100 * MiB, "7b": 7} {
		if got, err := ParseSize(text, MiB); got != want || err != nil {
			t.Errorf("%q is %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "g", "-1g", "1e3", "4gigs", "1,5g", "99999999p"} {
		if got, err := ParseSize(text, MiB); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{"500ms": 500 * time.Millisecond, "2min": 2 * time.Minute, "1h30m": 90 * time.Minute, "7D": 168 * time.Hour, "3": 3 * time.Second} {
		if got, err := ParseDuration(text, time.Second); got != want || err != nil {
			t.Errorf("%q is %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-1s", "soon", "999999999d"} {
		if got, err := ParseDuration(text, time.Second); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func TestUnitsReadBackExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size, duration := Size(rapid.Int64Range(0, 1<<50).Draw(t, "size")), Duration(rapid.Int64Range(0, 1<<55).Draw(t, "duration"))
		sizeText, _ := size.MarshalText()
		durationText, _ := duration.MarshalText()
		var gotSize Size
		var gotDuration Duration
		if err := gotSize.UnmarshalText(sizeText); err != nil || gotSize != size {
			t.Fatalf("%s read back as %d, %v", sizeText, gotSize, err)
		}
		if err := gotDuration.UnmarshalText(durationText); err != nil || gotDuration != duration {
			t.Fatalf("%s read back as %v, %v", durationText, gotDuration, err)
		}
	})
}
