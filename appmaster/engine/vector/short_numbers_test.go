package vector

import (
	"regexp"
	"testing"

	"pgregory.net/rapid"
)

func TestAllShortNumbersTakesOnlyPlainOnes(t *testing.T) {
	whole, fraction := regexp.MustCompile(`^\d+$`), regexp.MustCompile(`^(\d+\.?\d*|\.\d+)$`)
	rapid.Check(t, func(t *rapid.T) {
		for range 100 {
			field := rapid.SliceOfN(rapid.SampledFrom([]byte("0011223399..-/: e\x1e\xae\xff")), 0, 9).Draw(t, "field")
			text := append(append([]byte("7,"), field...), ",12345678"...)
			for point, plain := range map[bool]*regexp.Regexp{false: whole, true: fraction} {
				got := AllShortNumbers(text, []int32{1, int32(2 + len(field))}, 1, 1, point)
				if want := len(field) <= 8 && plain.Match(field); got != want {
					t.Fatalf("%q, with point %v: got %v", field, point, got)
				}
			}
		}
	})
}
