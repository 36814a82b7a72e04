package vector

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

func TestCalendarAgreesWithPackageTime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range int64(200_000) {
		days := []int64{i - 100_000, int64(int32(random.Uint32())), math.MinInt32 + i, math.MaxInt32 - i}[i%4]
		want := time.Unix(days*secondsPerDay, 0).UTC()
		y, m, d := SplitDate(days)
		back, ok := DateOf(y, m, d)
		if int(y) != want.Year() || time.Month(m) != want.Month() || int(d) != want.Day() || back != days || !ok ||
			Weekday(days) != int64(want.Weekday()+6)%7 || int(MonthLength(y, m)) != want.AddDate(0, 1, -want.Day()).Day() {
			t.Fatalf("day %d is %v, but got %d-%d-%d and from that day %d", days, want, y, m, d, back)
		}
	}
}

func TestTablesOfOffsetsAgreeWithPackageTime(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, name := range []string{"America/Los_Angeles", "Australia/Lord_Howe", "Africa/Casablanca", "Asia/Kolkata", "Etc/UTC", "GMT-3:30"} {
		zone, err := LoadZone(name)
		if err != nil {
			t.Fatal(err)
		}
		for range 50_000 {
			instant := (random.Int64N(250*366*24)-90*366*24)*3600e6 - random.Int64N(2)
			if _, want := time.UnixMicro(instant).In(zone).Zone(); ToClock(instant, zone)-instant != int64(want)*1e6 {
				t.Fatalf("%s at %d: the offset is %d s", name, instant, want)
			}
		}
	}
}

func TestZonesHaveJavasNames(t *testing.T) {
	for name, want := range map[string]string{
		"PST": "America/Los_Angeles", "EST": "-05:00", "+1": "+01:00", "-0130": "-01:30", "GMT+8:5": "GMT+08:05", "UTC-0": "UTC", "+00:00": "Z",
		"+010203": "+01:02:03", "+19": "", "+1:60": "", "utc": "", "Local": "", "posix/UTC": "", "": "", "+123": "",
	} {
		if zone, err := LoadZone(name); (err != nil) != (want == "") || err == nil && zone.String() != want {
			t.Errorf("%q is %q, but got %v, %v", name, want, zone, err)
		}
	}
}
