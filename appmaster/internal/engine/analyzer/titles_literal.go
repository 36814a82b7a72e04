package analyzer

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// literalTitle shows strings and numbers bare at the top, and within a nested value as SQL writes them.
func (s *scope) literalTitle(v *vector.Vector, top bool) string {
	if v.IsNull(0) {
		if top || v.Type.IsNested() || v.Type.Kind == vector.KindNull {
			return "NULL"
		}
		return "CAST(NULL AS " + strings.ToUpper(v.Type.String()) + ")"
	}
	text := string((&vector.TextStyle{Null: "null", Zone: s.mode().Location()}).Append(nil, v, 0))
	switch kind := v.Type.Kind; {
	case kind == vector.KindDate, kind == vector.KindTimestamp, kind == vector.KindTimestampNTZ:
		return strings.ToUpper(v.Type.String()) + " '" + text + "'"
	case kind == vector.KindCalendar:
		return "INTERVAL '" + text + "'"
	case kind == vector.KindBinary:
		return fmt.Sprintf("X'%X'", v.BytesAt(0))
	case kind == vector.KindList:
		var elements []string
		for i := v.Spans[0].Start; i < v.Spans[0].End; i++ {
			elements = append(elements, s.literalTitle(v.Elems.Slice(int(i), int(i)+1), false))
		}
		return "ARRAY(" + strings.Join(elements, ", ") + ")"
	case kind == vector.KindDecimal && top:
		return scientificIfTiny(text)
	case top:
		return text
	case kind == vector.KindString:
		return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(text) + "'"
	}
	return text + map[vector.Kind]string{vector.KindInt8: "Y", vector.KindInt16: "S", vector.KindInt64: "L", vector.KindDouble: "D", vector.KindDecimal: "BD"}[v.Type.Kind]
}

// scientificIfTiny writes a decimal as Java does, with an exponent if that is below -6.
func scientificIfTiny(text string) string {
	sign, fraction, small := strings.Cut(text, "0.000000")
	if !small || sign != "" && sign != "-" || fraction == "" {
		return text
	}
	digits := cmp.Or(strings.TrimLeft(fraction, "0"), "0")
	return fmt.Sprintf("%s%sE-%d", sign, strings.TrimSuffix(digits[:1]+"."+digits[1:], "."), 7+len(fraction)-len(digits))
}

// roundedBound shows a decimal constant that is compared with an integer as the integer that Spark compares instead.
func (s *scope) roundedBound(comparison string, args []*ast.Expr, titles []string) {
	for i, arg := range args {
		if c, ok := arg.Op.(ast.Literal); ok && c.Value.Type.Kind == vector.KindDecimal && s.typeOf(args[1-i]).IsInteger() {
			roundsDown := (comparison == expr.OpGreater || comparison == expr.OpLessEqual) == (i == 1)
			if v, err := s.constant(ast.NewCall(map[bool]string{true: "floor", false: "ceil"}[roundsDown], arg)); err == nil {
				titles[i] = s.literalTitle(v.Value, true)
			}
		}
	}
}
