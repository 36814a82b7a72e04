package sql

import (
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// intervalUnits has each unit's field, and its size in months or microseconds.
var intervalUnits = map[string]struct {
	field vector.Unit
	size  int64
}{
	"YEAR": {vector.Year, 12}, "MONTH": {vector.Month, 1}, "WEEK": {vector.Day, 7 * 86400e6}, "DAY": {vector.Day, 86400e6},
	"HOUR": {vector.Hour, 3600e6}, "MINUTE": {vector.Minute, 60e6}, "SECOND": {vector.Second, 1e6},
	"MILLISECOND": {vector.Second, 1e3}, "MICROSECOND": {vector.Second, 1}, "NANOSECOND": {},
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
	if _, ok := intervalUnits[strings.TrimSuffix(p.peek(end).key, "S")]; !ok {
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

var amountOfUnit = regexp.MustCompile(`^([+-]?)\s*(\d{1,19}(\.\d{0,9})?|\.\d{1,9})\s+([A-Z]+?)S?(\s+|$)`)

// intervalOfUnits reads a text such as "1 day -2.5 seconds".
func (p *parser) intervalOfUnits(text string) *ast.Expr {
	rest := strings.ToUpper(strings.TrimSpace(text))
	if words := strings.Fields(rest); len(words) > 1 && words[0] == "INTERVAL" {
		rest = strings.TrimSpace(rest[len(words[0]):])
	}
	from, to, total := vector.Second, vector.Year, new(big.Int)
	for more := true; more; more = rest != "" {
		match := amountOfUnit.FindStringSubmatch(rest)
		if match == nil || intervalUnits[match[4]].size == 0 || match[4] != "SECOND" && strings.Contains(match[2], ".") {
			p.failAs("INVALID_INTERVAL_FORMAT", "%q is no interval", strings.TrimSpace(text))
		}
		unit := intervalUnits[match[4]]
		amount, _ := new(big.Rat).SetString(match[1] + match[2])
		amount.Mul(amount, big.NewRat(unit.size, 1))
		total.Add(total, new(big.Int).Quo(amount.Num(), amount.Denom()))
		from, to, rest = min(from, unit.field), max(to, unit.field), rest[len(match[0]):]
	}
	if from <= vector.Month && to > vector.Month {
		p.failf("the interval %s mixes months with shorter units; add two intervals", strings.TrimSpace(text))
	} else if x := total.Int64(); !total.IsInt64() || to <= vector.Month && x != int64(int32(x)) {
		p.failAs("INVALID_INTERVAL_FORMAT", "the interval %s is too long", strings.TrimSpace(text))
	}
	return ast.Int(vector.Interval(from, to), total.Int64())
}
