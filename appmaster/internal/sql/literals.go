package sql

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

func boolean(x bool) *ast.Expr { return constant(vector.Bool, (*vector.Vector).AppendBool, x) }

func constant[T any](t vector.Type, add func(*vector.Vector, T), x T) *ast.Expr {
	value := vector.New(t)
	add(value, x)
	return ast.NewExpr(ast.Literal{Value: value})
}

// constantOf returns nil unless e is a literal of that type, and not null.
func constantOf(e *ast.Expr, t vector.Type) *vector.Vector {
	if literal, ok := e.Op.(ast.Literal); ok && literal.Value.Type.Equal(t) && !literal.Value.IsNull(0) {
		return literal.Value
	}
	return nil
}

// literal reads a constant or a parameter, or returns nil if none is next.
func (p *parser) literal() *ast.Expr {
	switch key := p.peek(0).key; {
	case p.isNumber():
		return p.number()
	case p.peek(0).kind == tokenString, p.isString(0) && p.isString(p.parameterLength(0)):
		return ast.Text(p.stringValue())
	case p.parameterLength(0) > 0:
		return p.parameter()
	case p.peek(1).key == "(" || p.peek(1).key == "->":
	case p.accept("NULL"):
		return ast.Null(vector.Null)
	case p.acceptAny("TRUE", "FALSE") != "":
		return boolean(key == "TRUE")
	case p.startsInterval():
		return p.interval()
	case p.peek(1).kind != tokenString:
	case key == "TIME":
		p.refuse("the type TIME")
	case key == "DATE", key == "TIMESTAMP", key == "TIMESTAMP_LTZ", key == "TIMESTAMP_NTZ", key == "X", key == "INTERVAL":
		p.at++
		e := p.typedLiteral(key, unescape(p.textOf(p.peek(0))))
		p.at++
		return e
	}
	return nil
}

// parameterLength is the number of tokens of the parameter that is n after the next, or 0.
func (p *parser) parameterLength(n int) int {
	switch {
	case p.peek(n).key == "?":
		return 1
	case p.peek(n).key == ":" && p.isIdentifier(n+1):
		return 2
	}
	return 0
}

// argumentAt returns the value of the parameter that is n after the next, or nil.
func (p *parser) argumentAt(n int) *ast.Expr {
	switch p.parameterLength(n) {
	case 1:
		if i := p.peek(n).position; i < len(p.Positional) {
			return p.Positional[i]
		}
	case 2:
		return p.Named[strings.Trim(p.textOf(p.peek(n+1)), "`")]
	}
	return nil
}

func (p *parser) parameter() *ast.Expr {
	value, start := p.argumentAt(0), p.peek(0).start
	p.at += p.parameterLength(0)
	if p.parameters++; value == nil {
		return ast.NewExpr(p.postpone(fmt.Errorf("the parameter %s has no value (UNBOUND_SQL_PARAMETER)", p.text[start:p.peek(-1).end])))
	}
	return value
}

// isString reports whether a string is n after the next token, or a parameter that is one.
func (p *parser) isString(n int) bool {
	value := p.argumentAt(n)
	return p.peek(n).kind == tokenString || value != nil && constantOf(value, vector.String) != nil
}

// stringValue reads a string, joined to any that follow it.
func (p *parser) stringValue() string {
	if !p.isString(0) {
		p.expected("a string")
	}
	var text strings.Builder
	for p.isString(0) {
		if p.peek(0).kind == tokenString {
			text.WriteString(unescape(p.textOf(p.next())))
		} else {
			text.WriteString(constantOf(p.parameter(), vector.String).StringAt(0))
		}
	}
	return text.String()
}

var escapes = map[byte]string{'0': "\x00", 'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a", '%': `\%`, '_': `\_`}

// unescape returns the value of a string's token.
func unescape(quoted string) string {
	quote, rest := quoted[0], quoted[1:len(quoted)-1]
	if quote|' ' == 'r' {
		return rest[1:]
	}
	var text []byte
	for rest != "" {
		n := 2
		if c, size := codePoint(rest); size > 0 {
			if low, more := codePoint(rest[size:]); utf16.IsSurrogate(c) && utf16.DecodeRune(c, low) != '\uFFFD' {
				c, size = utf16.DecodeRune(c, low), size+more
			} else if utf16.IsSurrogate(c) {
				c = '?' // as Java encodes half of a pair
			}
			text, n = append(text, string(c)...), size
		} else if rest[0] == '\\' && escapes[rest[1]] != "" {
			text = append(text, escapes[rest[1]]...)
		} else if rest[0] == '\\' || rest[0] == quote {
			text = append(text, rest[1])
		} else {
			text, n = append(text, rest[0]), 1
		}
		rest = rest[n:]
	}
	return string(text)
}

// codePoint reads \u0041, \U00000041 or \101. If text starts with none, size is 0.
func codePoint(text string) (c rune, size int) {
	if len(text) < 4 || text[0] != '\\' {
		return 0, 0
	}
	start, base := 2, 16
	switch text[1] {
	case 'u':
		size = 6
	case 'U':
		size = 10
	case '0', '1':
		start, base, size = 1, 8, 4
	}
	if size == 0 || size > len(text) {
		return 0, 0
	}
	x, err := strconv.ParseUint(text[start:size], base, 32)
	if err != nil {
		return 0, 0
	}
	return rune(x), size
}

func (p *parser) isNumber() bool {
	return p.peek(0).kind == tokenNumber || p.is("-") && p.peek(1).kind == tokenNumber
}

// numberText reads a number with its sign.
func (p *parser) numberText() string {
	if !p.isNumber() {
		p.expected("a number")
	}
	return p.acceptAny("-") + p.textOf(p.next())
}

var integerSuffixes = map[string]struct {
	vector.Type
	bits int
}{"Y": {vector.Int8, 8}, "S": {vector.Int16, 16}, "L": {vector.Int64, 64}}

func (p *parser) number() *ast.Expr {
	text := strings.ToUpper(p.numberText())
	digits := strings.TrimRight(text, "BDFLSY")
	suffix := text[len(digits):]
	check := func(err error, t vector.Type) {
		if err != nil {
			p.at--
			p.failAs("INVALID_NUMERIC_LITERAL_RANGE", "%s doesn't fit %v", digits, t)
		}
	}
	if t, ok := integerSuffixes[suffix]; ok {
		x, err := strconv.ParseInt(digits, 10, t.bits)
		check(err, t.Type)
		return ast.Int(t.Type, x)
	} else if suffix == "F" || suffix == "D" || suffix == "" && strings.Contains(digits, "E") {
		t, bits := vector.Double, 64
		if suffix == "F" {
			t, bits = vector.Float, 32
		}
		x, err := strconv.ParseFloat(digits, bits)
		check(err, t)
		return constant(t, (*vector.Vector).AppendFloat, x)
	}
	switch x, err := strconv.ParseInt(text, 10, 64); {
	case err != nil:
		return p.decimal(digits)
	case x == int64(int32(x)):
		return ast.Int(vector.Int32, x)
	default:
		return ast.Int(vector.Int64, x)
	}
}

// decimal gives a number the least precision that keeps all the places that it is written with.
func (p *parser) decimal(text string) *ast.Expr {
	digits, power, _ := strings.Cut(text, "E")
	whole, fraction, _ := strings.Cut(digits, ".")
	exponent, _ := strconv.ParseInt(power, 10, 16) // 0 without one, and too much if it overflows
	scale, precision := len(fraction)-int(exponent), max(len(strings.TrimLeft(whole+fraction, "-0")), 1)
	negative := scale < 0
	precision, scale = max(precision-min(scale, 0), scale), max(scale, 0)
	if precision > vector.MaxPrecision {
		p.at--
		p.failAs("DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION", "a decimal has at most %d digits, not %d", vector.MaxPrecision, precision)
	}
	x, _ := vector.ParseDecimal([]byte(text), scale)
	v := vector.New(vector.Decimal(precision, scale))
	v.AppendDecimal(x)
	return ast.NewExpr(ast.Literal{Value: v, NegativeScale: negative})
}

var timeTypes = map[string]vector.Type{
	"DATE": vector.Date, "TIMESTAMP": vector.Timestamp, "TIMESTAMP_LTZ": vector.Timestamp, "TIMESTAMP_NTZ": vector.TimestampNTZ,
}

func (p *parser) typedLiteral(kind, text string) *ast.Expr {
	switch kind {
	case "INTERVAL":
		return p.intervalOfUnits(text)
	case "X":
		if bytes, err := hex.DecodeString(strings.Repeat("0", len(text)%2) + text); err == nil {
			return constant(vector.Binary, (*vector.Vector).AppendBytes, bytes)
		}
	default:
		mode, t := expr.ModeOf(p.Settings), timeTypes[kind]
		if e, err := mode.TryCast(mode.SpecialTime(expr.Text(text), t), t); err == nil && e.IsConstant() {
			return ast.NewExpr(ast.Literal{Value: e.Value})
		}
	}
	p.failAs("INVALID_TYPED_LITERAL", "%q is no %s", text, kind)
	return nil
}

// integer reads a whole number that isn't negative, or a parameter that is one.
func (p *parser) integer() int64 {
	if e := p.literal(); e != nil {
		for _, t := range []vector.Type{vector.Int32, vector.Int64} {
			if n := constantOf(e, t); n != nil && n.Ints[0] >= 0 {
				return n.Ints[0]
			}
		}
		p.at--
	}
	p.expected("a whole number")
	return 0
}
