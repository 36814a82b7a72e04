package timepattern

import (
	"math/rand/v2"
	"testing"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// The answers for timestamps are compared with Spark's in package function.

func TestFormatterLeavesOutWhatItsTypeLacks(t *testing.T) {
	for _, c := range []struct {
		t             vector.Type
		pattern, want string
	}{
		{vector.Date, "yyyy-MM-dd['T'HH:mm[XXX]]", "1970-01-02"},
		{vector.TimestampNTZ, "yyyy-MM-dd['T'HH:mm[XXX]]", "1970-01-01T00:00"},
		{vector.Timestamp, "yyyy-MM-dd['T'HH:mm[XXX]]", "1970-01-01T00:00Z"},
		{vector.Date, "yyyy HH", ""},
		{vector.TimestampNTZ, "HH z", ""},
	} {
		f, err := NewFormatter(c.pattern, c.t, nil)
		if (err != nil) != (c.want == "") || err == nil && string(f.Append(nil, 1)) != c.want {
			t.Errorf("%v by %s should be %q: %v", c.t, c.pattern, c.want, err)
		}
	}
}

func roundTrip(t testing.TB, pattern string) func(instant int64) {
	zone, _ := vector.LoadZone("America/Los_Angeles")
	f, _ := NewFormatter(pattern, vector.Timestamp, zone)
	p, _ := NewParser(pattern)
	text := make([]byte, 0, 100)
	return func(instant int64) {
		text = f.Append(text[:0], instant)
		if back, ok := p.Timestamp(text, zone); !ok || back != instant {
			t.Fatalf("%d is written as %s, which is read as %d", instant, text, back)
		}
	}
}

func TestValuesAllocateNothing(t *testing.T) {
	for _, pattern := range []string{"yyyyMMddHHmmss[.SSS]XXX", "d MMMM y G h:mm:ss a zzzz", "yyyy-DDD kk:mm:ss VV"} {
		trip := roundTrip(t, pattern)
		if n := testing.AllocsPerRun(10, func() { trip(1700000000e6) }); n > 0 {
			t.Errorf("%s allocates %v times", pattern, n)
		}
	}
}

func TestLayoutsAgreeWithSteps(t *testing.T) {
	random, laidOut := rand.New(rand.NewPCG(1, 2)), 0
	pieces := []string{"yyyy", "MM", "dd", "HH", "mm", "ss", ".S", ".SSS", "SSSSSS", "-", "'T'", "é", "1"}
	for range 5000 {
		var pattern string
		for _, at := range random.Perm(len(pieces))[:1+random.IntN(7)] {
			pattern += pieces[at]
		}
		f, _ := NewFormatter(pattern, vector.TimestampNTZ, nil)
		p, _ := NewParser(pattern)
		slowF, slowP, clock := *f, Parser{steps: p.steps}, random.Int64N(4e17)-1e17
		slowF.layout, laidOut = nil, laidOut+vector.Bit(p.layout != nil)
		text := f.Append(nil, clock)
		if want := slowF.Append(nil, clock); string(text) != string(want) {
			t.Fatalf("%s writes %s, and step by step %s", pattern, text, want)
		}
		for range 5 {
			got, _, ok := p.Clock(text)
			if want, _, fits := slowP.Clock(text); ok != fits || ok && got != want {
				t.Fatalf("%s reads %s as %d (%v), and step by step as %d (%v)", pattern, text, got, ok, want, fits)
			}
			text[random.IntN(len(text))] = "01236-t"[random.IntN(7)]
		}
	}
	if laidOut < 1000 {
		t.Errorf("only %d patterns had a layout", laidOut)
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	trip := roundTrip(b, "yyyy-MM-dd HH:mm:ss")
	for b.Loop() {
		trip(1700000000e6)
	}
}

func FuzzPatterns(f *testing.F) {
	f.Add("yyyy-MM-dd['T'HH:mm:ss[.SSS][XXX]]", "2024-02-29T01:02:03.4+05:30", int64(0))
	f.Add("G y D a K O VV zzzz", "bc 44 75 pm 3 GMT+1 Europe/Rome Pacific Time", int64(-1<<63))
	f.Fuzz(func(_ *testing.T, pattern, text string, instant int64) {
		if p, err := NewParser(pattern); err == nil {
			p.Timestamp([]byte(text), nil)
		}
		if f, err := NewFormatter(pattern, vector.Timestamp, nil); err == nil {
			f.Append(nil, instant)
		}
	})
}
