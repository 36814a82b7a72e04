package logbundle

import (
	"bufio"
	"cmp"
	"io"
	"math"
	"slices"
)

// leastShare is what a log keeps if it keeps anything.
const leastShare = 1 << 10

// Share returns the most that each may have, if those who want less get what they want and together they have total.
func Share(wants []int64, total int64) int64 {
	for i, want := range slices.Sorted(slices.Values(wants)) {
		if share := total / int64(len(wants)-i); want > share {
			return max(share, 0)
		}
		total -= want
	}
	return math.MaxInt64
}

// Trim writes the bundles as one of about limit bytes at most, with the end of each log: a noisy one doesn't push out a quiet one.
// If there are too many for that, those that have been silent longest go, and app masters' last. Damage is left out.
func Trim(file io.Writer, limit int64, bundles ...io.ReaderAt) error {
	var x Index
	for _, bundle := range bundles {
		x.Add(bundle)
	}
	logs := slices.SortedFunc(slices.Values(x.logs), func(a, b *log) int { return cmp.Compare(a.rank(), b.rank()) })
	sizes, least := make([]int64, len(logs)), int64(0)
	for i, l := range slices.Backward(logs) {
		for _, p := range l.ordered() {
			sizes[i] += p.end - p.start
		}
		if least += min(sizes[i], leastShare); least > limit {
			logs, sizes = logs[i+1:], sizes[i+1:]
			break
		}
	}
	out, share := bufio.NewWriter(file), Share(sizes, limit)
	for _, l := range logs {
		if err := l.writeEnd(out, share); err != nil {
			return err
		}
	}
	return out.Flush()
}

func (l *log) rank() int {
	if l.first.Master {
		return math.MaxInt32 + l.written
	}
	return l.written
}

func (l *log) writeEnd(out io.Writer, room int64) error {
	for _, p := range slices.Backward(l.pieces) {
		size := p.end - p.start
		if size > room {
			return l.writePart(out, p, float64(room-(p.text-p.start))/float64(p.end-p.text))
		}
		if _, err := io.Copy(out, io.NewSectionReader(p.file, p.start, size)); err != nil {
			return err
		}
		room -= size
	}
	return nil
}

// writePart writes the last part of a piece.
func (l *log) writePart(out io.Writer, p piece, part float64) error {
	text, err := p.unpack()
	kept := int(part * float64(len(text)))
	if err != nil || kept <= 0 {
		return nil //nolint:nilerr // A damaged piece is left out.
	}
	bundle, err := Append(nil, l.chunk(p.to-int64(kept), text[len(text)-kept:]))
	if err == nil {
		_, err = out.Write(bundle)
	}
	return err
}
