package javatext

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// DecimalFormat writes numbers as Java's class of that name. It is for one goroutine.
type DecimalFormat struct {
	LeastPlaces, MostPlaces int

	prefix, suffix    string
	leastWhole, group int
	percent           bool
	alwaysHasPoint    bool
	digits            Digits
	text              []byte
}

// plainPattern leaves out exponents, quotes, currencies, and a second pattern for negative numbers.
var plainPattern = regexp.MustCompile(`^([^-#0,.;'¤‰]*)([#,]*[0,]*)(?:(\.)(0*)(#*))?([^-#0,.;'¤‰E]*)$`)

// NewDecimalFormat reads a pattern such as #,##0.00.
func NewDecimalFormat(pattern string) (*DecimalFormat, error) {
	parts := plainPattern.FindStringSubmatch(pattern)
	if parts == nil || parts[2]+parts[4]+parts[5] == "" || strings.HasSuffix(parts[2], ",") || strings.Count(pattern, "%") > 1 {
		return nil, ast.Unsupportedf("the number format %q", pattern)
	}
	whole, point, zeros, optional := parts[2], parts[3], parts[4], parts[5]
	f := &DecimalFormat{
		LeastPlaces: len(zeros), MostPlaces: len(zeros + optional), prefix: parts[1], suffix: parts[6], leastWhole: strings.Count(whole, "0"),
		percent: strings.Contains(pattern, "%"), alwaysHasPoint: point != "" && (whole == "" || zeros+optional == ""),
	}
	if at := strings.LastIndexByte(whole, ','); at >= 0 {
		f.group = len(whole) - at - 1
	}
	if point != "" && !strings.Contains(pattern, "0") { // then the digit nearest to the point is taken for one
		f.leastWhole, f.LeastPlaces = vector.Bit(whole != ""), vector.Bit(whole == "")
	}
	return f, nil
}

// Append appends row i of a vector of numbers.
func (f *DecimalFormat) Append(dst []byte, v *vector.Vector, i int) []byte {
	d := &f.digits
	if len(v.Floats) == 0 {
		if f.text = v.AppendText(f.text[:0], i); f.percent {
			f.text = append(f.text, "e2"...)
		}
		return f.appendDigits(dst, d.SetText(f.text).Round(f.MostPlaces, true))
	}
	x := v.Floats[i]
	if f.percent {
		x *= 100
	}
	switch {
	case math.IsNaN(x):
		return append(dst, "NaN"...)
	case math.IsInf(x, 0):
		return append(dst, strings.Repeat("-", vector.Bit(x < 0))+f.prefix+"∞"+f.suffix...)
	case d.SetFloat(x).Places() > f.MostPlaces: // whether that is a half depends on the exact value
		f.text = strconv.AppendFloat(f.text[:0], x, 'f', f.MostPlaces, 64)
		d.SetText(f.text)
	}
	return f.appendDigits(dst, d)
}

func (f *DecimalFormat) appendDigits(dst []byte, d *Digits) []byte {
	if d.Negative {
		dst = append(dst, '-')
	}
	places := max(d.Places(), f.LeastPlaces)
	if dst = d.AppendWhole(append(dst, f.prefix...), max(f.leastWhole, vector.Bit(places == 0)), f.group); places > 0 || f.alwaysHasPoint {
		dst = d.AppendFraction(append(dst, '.'), places)
	}
	return append(dst, f.suffix...)
}
