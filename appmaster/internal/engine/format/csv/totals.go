package csv

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
)

// A row of totals is a file's last row, whose numbers are the sums of their columns. Since 1, 2, 3 is that too, it
// takes some other sign as well: a label, a gap where the other rows have none, or sums too long to be chance.
// One with a label may have means beside its sums, and notes without numbers below it.

var totalWords = strings.Fields(`total totals totale totali totaal totaux totales subtotal grandtotal sum sums summe summa suma som soma somme
	gesamt gesamtsumme insgesamt overall all razem celkem toplam yhteensä ialt итого всего 合计 合計 总计 總計 합계`)

func isTotalLabel(text []byte) bool {
	for word := range bytes.FieldsFuncSeq(bytes.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) }) {
		if slices.Contains(totalWords, string(word)) {
			return true
		}
	}
	return false
}

// tally is what one field has held in some rows.
type tally struct {
	sum, least, greatest  float64
	numbers, texts, nulls int
}

func (t *tally) add(x float64) {
	if t.numbers == 0 {
		t.least, t.greatest = x, x
	}
	t.sum, t.least, t.greatest, t.numbers = t.sum+x, min(t.least, x), max(t.greatest, x), t.numbers+1
}

// totals compares a row with those above it.
type totals struct {
	last, above []tally
	margins     []float64 // half a unit of each last number's last digit, since a sum may be rounded
	labelled    bool
}

// aboveTotals returns how many of a block's rows are data, or the error that asks.
func (c *chunk) aboveTotals(lines *format.Lines, used, rows int) (int, error) {
	if ends, err := lines.EndsAfter(used, " \t\r\n\x1a"+string(c.file.delimiter)); !ends || err != nil {
		return rows, err
	}
	const few, small = 8, 1 << 20
	row := rows - 1
	t := c.newTotals(int32(row))
	for t.count(func(int) bool { return true }) == 0 && row > max(0, rows-few) {
		row--
		t = c.newTotals(int32(row))
	}
	// A few rows rule out nearly every file, and the whole block nearly every other that is large. The rest are read again.
	first := max(0, row-few)
	if c.tally(t.above, vector.Sequence(nil, first, row)); !t.labelled && (row < rows-1 || t.count(t.isSmaller) > 0) || t.count(t.isNonzero) == 0 {
		return rows, nil
	}
	if c.piece.Size > small {
		if c.tally(t.above, vector.Sequence(nil, 0, first)); !t.likely() {
			return rows, nil
		}
	}
	tail := make([]tally, c.file.width)
	c.tally(tail, vector.Sequence(nil, row, rows))
	if err := c.tallyFile(t, tail); err != nil || !t.certain() {
		return rows, err
	}
	if c.Format.Totals == Skip {
		return row, nil
	}
	return rows, c.file.text.Invalid(c.offsetOf(int32(row)), "the row's numbers are the sums of their columns; "+
		"add frame.SkipTotals to leave it out, or frame.KeepTotals to read it as data")
}

func (c *chunk) newTotals(row int32) *totals {
	width := c.file.width
	t := &totals{last: make([]tally, width), above: make([]tally, width), margins: make([]float64, width)}
	c.tally(t.last, []int32{row})
	for field := range width {
		c.gather(c.texts, field, []int32{row})
		if text := c.texts.BytesAt(0); t.last[field].numbers == 0 {
			t.labelled = t.labelled || isTotalLabel(text)
		} else if _, fraction, ok := bytes.Cut(c.plainNumber(text), []byte(".")); ok {
			t.margins[field] = math.Pow10(-len(fraction)) / 2
		}
	}
	return t
}

func (c *chunk) tally(tallies []tally, rows []int32) {
	for field := range tallies {
		c.gather(c.texts, field, rows)
		for t, row := &tallies[field], 0; row < len(rows); row++ {
			if c.texts.IsNull(row) {
				t.nulls++
			} else if x, ok := finite(c.plainNumber(c.texts.BytesAt(row))); ok {
				t.add(x)
			} else {
				t.texts++
			}
		}
	}
}

func finite(text []byte) (float64, bool) {
	if len(text) == 0 || text[len(text)-1]-'0' > 9 {
		return 0, false
	}
	return vector.ParseFloat(text)
}

// plainNumber takes off a currency's sign and the marks between thousands, which a sum may have though its terms don't.
func (c *chunk) plainNumber(text []byte) []byte {
	switch text = bytes.Trim(text, " $€£¥\u00a0"); {
	case bytes.IndexByte(text, ',') < 0 && !c.Format.DecimalComma:
		return text
	case c.Format.DecimalComma || c.file.delimiter != ',' && bytes.LastIndexByte(text, '.') < bytes.IndexByte(text, ','):
		return format.AppendWithPoint(nil, text)
	default:
		return bytes.ReplaceAll(text, []byte(","), nil)
	}
}

// tallyFile sets what is above the row from all of the file, less its tail.
func (c *chunk) tallyFile(t *totals, tail []tally) error {
	r, whole := *c.reader, format.Piece{File: c.piece.File, Data: c.piece.Data, End: c.piece.Size}
	r.Format.Totals = Keep
	all := &chunk{reader: &r}
	clear(t.above)
	err := all.each(&whole, func() error {
		all.tally(t.above, vector.AllRows(all.n))
		return nil
	})
	for i, last := range tail {
		above := &t.above[i]
		above.sum, above.numbers, above.texts, above.nulls = above.sum-last.sum, above.numbers-last.numbers, above.texts-last.texts, above.nulls-last.nulls
	}
	return err
}

func (t *totals) margin(field int) float64 {
	const rounding = 1e-11
	// A spreadsheet adds the numbers as they were before it rounded each for display.
	rounded := 1 + vector.Bit(t.labelled)*t.above[field].numbers
	return t.margins[field]*float64(rounded) + rounding*math.Abs(t.last[field].sum)
}

// hasGap reports whether the last row lacks a value where no other does, or has text where all others have numbers.
func (t *totals) hasGap() bool {
	for i, last := range t.last {
		if above := t.above[i]; last.nulls > 0 && above.nulls == 0 || last.texts > 0 && above.texts == 0 {
			return true
		}
	}
	return false
}

// count is how many of the last row's numbers pass a test.
func (t *totals) count(test func(field int) bool) (n int) {
	for i, last := range t.last {
		n += vector.Bit(last.numbers > 0 && test(i))
	}
	return n
}

func (t *totals) isNonzero(field int) bool { return t.last[field].sum != 0 }

// isSmaller reports whether a number is too small for a sum, even of only the rows tallied so far.
func (t *totals) isSmaller(field int) bool {
	above := t.above[field]
	return above.numbers > 0 && above.least >= 0 && t.last[field].sum+t.margin(field) < above.sum
}

func (t *totals) standsOut(field int) bool {
	return math.Abs(t.last[field].sum) > max(t.above[field].greatest, -t.above[field].least)
}

// likely is for when only some of the rows above have been tallied.
func (t *totals) likely() bool {
	if t.count(t.isSmaller) > 0 {
		return t.labelled && (t.hasGap() || t.count(t.standsOut) > 0)
	}
	return t.labelled || t.hasGap() || t.count(t.standsOut) > 0
}

func (t *totals) certain() bool {
	sums, others, terms, chance := 0, 0, 0, 1.0
	for i, last := range t.last {
		switch above := t.above[i]; {
		case last.numbers == 0 || above.numbers == 0:
		case math.Abs(last.sum-above.sum) > t.margin(i):
			isMean := above.least < last.sum && last.sum < above.greatest || above.least == above.greatest
			others += vector.Bit(!t.labelled || !isMean)
		case last.sum != 0:
			sums, terms = sums+1, max(terms, above.numbers)
			chance /= max(1, significand(last.sum))
		}
	}
	switch {
	case sums == 0:
		return false
	case t.labelled:
		return others == 0 || t.hasGap()
	default:
		return others == 0 && terms > 1 && (t.hasGap() || terms > 2 && chance < 1e-3)
	}
}

// significand is a number's digits without its point and its last zeros, since round numbers add up by chance.
func significand(x float64) float64 {
	const places = 1e4
	digits := math.Round(math.Abs(x) * places)
	for digits >= 10 && math.Mod(digits, 10) == 0 {
		digits /= 10
	}
	return digits
}
