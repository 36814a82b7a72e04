package sql

import (
	"math/big"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// fieldOf has the field of an interval's type that each unit belongs to.
var fieldOf = map[string]vector.Unit{
	"YEAR": vector.Year, "MONTH": vector.Month, "WEEK": vector.Day, "DAY": vector.Day, "HOUR": vector.Hour, "MINUTE": vector.Minute,
	"SECOND": vector.Second, "MILLISECOND": vector.Second, "MICROSECOND": vector.Second, "NANOSECOND": vector.Second,
}

// amountLength is the number of tokens of the amount that is n after the next and has a unit after it, or 0.
func (p *parser) amountLength(n int) int {
	end := n
	if key := p.peek(end).key; key == "+" || key == "-" {
		end++
	}
	if kind := p.peek(end).kind; kind == tokenNumber || kind == tokenString {
		end++
	} else if p.parameterLength(end) > 0 {
		end += p.parameterLength(end)
	} else {
		return 0
	}
	if _, ok := fieldOf[strings.TrimSuffix(p.peek(end).key, "S")]; !ok {
		return 0
	}
	return end - n
}

func (p *parser) startsInterval() bool { return p.is("INTERVAL") && p.amountLength(1) > 0 }

// interval reads INTERVAL 1 DAY 2 HOURS, or INTERVAL '1 2' DAY TO HOUR.
func (p *parser) interval() *ast.Expr {
	p.expect("INTERVAL")
	var all strings.Builder
	for p.amountLength(0) > 0 {
		negative, quoted := p.acceptAny("+", "-") == "-", p.isString(0)
		amount := p.amount()
		if rest, signed := strings.CutPrefix(amount, "-"); negative && signed {
			amount = rest
		} else if negative {
			amount = "-" + amount
		}
		if p.peek(1).key == "TO" && all.Len() == 0 && quoted {
			return p.intervalOfRange(amount)
		} else if strings.ContainsFunc(amount, func(c rune) bool { return c > '9' }) {
			p.failAs("INVALID_INTERVAL_FORMAT", "%q is no amount of time", amount)
		}
		all.WriteString(amount + " " + p.next().key + " ")
	}
	return p.intervalOfUnits(all.String())
}

func (p *parser) amount() string {
	if p.isString(0) {
		return p.stringValue()
	} else if p.isNumber() {
		return p.numberText()
	}
	literal, ok := p.parameter().Op.(ast.Literal)
	if !ok {
		p.refuse("an interval of a parameter that has no plain value")
	}
	return string(literal.Value.AppendText(nil, 0))
}

func (p *parser) intervalOfRange(text string) *ast.Expr {
	fields := []string{"YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"}
	from := vector.Unit(slices.Index(fields, p.expectAny(fields...)))
	p.expect("TO")
	to := vector.Unit(slices.Index(fields, p.expectAny(fields...)))
	if to <= from || from <= vector.Month && to > vector.Month {
		p.failf("there is no interval from %v to %v", from, to)
	}
	t := vector.Interval(from, to)
	x, ok := vector.ParseInterval([]byte(strings.TrimSpace(text)), t)
	if !ok || p.amountLength(0) > 0 {
		p.failAs("INVALID_INTERVAL_FORMAT", "%q is no %v", text, t)
	}
	return ast.Int(t, x)
}

// intervalOfUnits reads a text such as "1 day -2.5 seconds".
func (p *parser) intervalOfUnits(text string) *ast.Expr {
	text = strings.TrimSpace(text)
	from, to := vector.Second, vector.Year
	for word := range strings.FieldsSeq(strings.ToUpper(text)) {
		if field, ok := fieldOf[strings.TrimSuffix(word, "S")]; ok {
			from, to = min(from, field), max(to, field)
		}
	}
	x, ok := vector.ParseCalendar([]byte(text))
	micros := big.NewInt(int64(x.Days))
	micros.Mul(micros, big.NewInt(vector.Day.Size())).Add(micros, big.NewInt(x.Micros))
	switch {
	case !ok || from > to || !micros.IsInt64():
		p.failAs("INVALID_INTERVAL_FORMAT", "%q is no interval, or too long for one", text)
	case to <= vector.Month:
		return ast.Int(vector.Interval(from, to), int64(x.Months))
	case from <= vector.Month:
		p.failf("the interval %s mixes months with shorter units; add two intervals", text)
	}
	return ast.Int(vector.Interval(from, to), micros.Int64())
}
