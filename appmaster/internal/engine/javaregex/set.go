package javaregex

import (
	"cmp"
	"fmt"
	"slices"
	"unicode"
)

// A set has characters as the first and last of each range. The ranges are in order and don't touch.
type set [][2]rune

func setOf(characters string) (s set) {
	for _, c := range characters {
		s = append(s, [2]rune{c, c})
	}
	return s.union(nil)
}

func setOfRanges(ends string) (s set) {
	for pair := range slices.Chunk([]rune(ends), 2) {
		s = append(s, [2]rune(pair))
	}
	return s.union(nil)
}

func setOfTables(tables ...*unicode.RangeTable) (s set) {
	add := func(low, high, stride rune) {
		if stride == 1 {
			s = append(s, [2]rune{low, high})
		}
		for c := low; stride > 1 && c <= high; c += stride {
			s = append(s, [2]rune{c, c})
		}
	}
	for _, table := range tables {
		for _, r := range table.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range table.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return s.union(nil)
}

// union takes ranges in any order.
func (s set) union(o set) (joined set) {
	all := slices.Concat(s, o)
	slices.SortFunc(all, func(a, b [2]rune) int { return cmp.Compare(a[0], b[0]) })
	for _, r := range all {
		if last := len(joined) - 1; last >= 0 && r[0] <= joined[last][1]+1 {
			joined[last][1] = max(joined[last][1], r[1])
		} else {
			joined = append(joined, r)
		}
	}
	return joined
}

func (s set) inverse() (others set) {
	var from rune
	for _, r := range append(slices.Clip(s), [2]rune{unicode.MaxRune + 1}) {
		if from < r[0] {
			others = append(others, [2]rune{from, r[0] - 1})
		}
		from = r[1] + 1
	}
	return others
}

func (s set) has(c rune) bool {
	return slices.ContainsFunc(s, func(r [2]rune) bool { return r[0] <= c && c <= r[1] })
}

// String is the set in the syntax of both engines. It leaves out surrogates, which no text has.
func (s set) String() string {
	if s = s.inverse().union(set{{0xd800, 0xdfff}}).inverse(); len(s) == 0 {
		return `[^\x{0}-\x{10ffff}]`
	}
	text := []byte("[")
	for _, r := range s {
		text = fmt.Appendf(text, `\x{%x}-\x{%x}`, r[0], r[1])
	}
	return string(append(text, ']'))
}
