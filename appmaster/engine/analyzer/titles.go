package analyzer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/function"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func isColumn(e *ast.Expr) bool {
	_, ok := e.Op.(ast.Column)
	return ok
}

// givenName returns the name that an alias or a column gives a result.
func givenName(e *ast.Expr) (_ string, ok bool) {
	switch op := e.Op.(type) {
	case ast.Alias:
		return op.Names[0], true
	case ast.Column:
		return op.Parts[len(op.Parts)-1], true
	}
	return "", false
}

// columnName is the name that Spark gives the column of an expression that has just been bound.
func (s *scope) columnName(e *ast.Expr) string {
	switch op := e.Op.(type) {
	case ast.Column:
		if callWithoutBrackets(op) != nil && !s.has(op) && !strings.EqualFold(op.String(), groupingIDColumn) {
			return s.title(e)
		}
	case ast.Cast: // of a column, but not of a struct's field
		if c, ok := e.Args[0].Op.(ast.Column); ok && s.holder(c) == 0 && (s.has(c) || callWithoutBrackets(c) == nil) {
			e = e.Args[0]
		} else if _, named := e.Args[0].Op.(ast.Alias); named {
			e = e.Args[0]
		}
	}
	if name, ok := givenName(e); ok {
		return name
	}
	return s.title(e)
}

// has reports whether a name means something in the scope's own rows.
func (s *scope) has(c ast.Column) bool {
	f, err := s.find(c, s.seesHidden)
	return f != nil || err != nil || s.holder(c) > 0 || s.groups != nil && s.groups.input.has(c)
}

// title is an expression as Spark prints it in a column's name.
func (s *scope) title(e *ast.Expr) string {
	switch op := e.Op.(type) {
	case ast.Column:
		return s.columnTitle(op)
	case ast.Literal:
		return s.literalTitle(op.Value, true)
	case ast.Call:
		return s.callTitle(op, e)
	case ast.Cast:
		if op.To.IsNested() {
			return s.title(e.Args[0])
		}
		return fmt.Sprintf("%s(%s AS %s)", map[bool]string{false: "CAST", true: "TRY_CAST"}[op.Try], s.title(e.Args[0]), strings.ToUpper(op.To.String()))
	case ast.Alias:
		return s.title(e.Args[0]) + " AS " + ast.Quoted(op.Names[0])
	case ast.SortKey:
		return s.title(e.Args[0]) + map[bool]string{false: " ASC", true: " DESC"}[op.Descending] + map[bool]string{false: " NULLS FIRST", true: " NULLS LAST"}[op.NullsLast]
	case ast.Keyword:
		return op.Name + " => " + s.title(e.Args[0])
	case ast.Over:
		return s.overTitle(op, e)
	case ast.Subquery:
		return s.subqueryTitle(op, e)
	case ast.Lambda:
		around := s.params
		defer func() { s.params = around }()
		for _, name := range op.Params {
			s.params = append(slices.Clip(s.params), &field{name: name})
		}
		return "lambdafunction(" + s.title(e.Args[0]) + strings.Repeat(", "+paramTitle, len(op.Params)) + ")"
	case interface{ Title(args []string) string }:
		return op.Title(s.titles(e.Args))
	}
	return e.String()
}

const paramTitle = "namedlambdavariable()"

// titles has one for each of a star's columns.
func (s *scope) titles(exprs []*ast.Expr) (titles []string) {
	for _, e := range exprs {
		star, ok := e.Op.(ast.Star)
		if !ok {
			titles = append(titles, s.title(e))
			continue
		}
		own := s.ungrouped()
		fields, _ := expandStar(own, star, e) // as binding did
		for _, f := range fields {
			if name := own.structOfStar(star); name != nil {
				titles = append(titles, s.title(name)+"."+f.name+" AS "+ast.Quoted(f.name))
			} else {
				titles = append(titles, f.name)
			}
		}
	}
	return titles
}

func (s *scope) keyTitles(keys []*ast.Expr) (titles []string) {
	for _, key := range keys {
		if _, directed := key.Op.(ast.SortKey); !directed {
			key = ast.NewExpr(ast.SortKey{}, key)
		}
		titles = append(titles, s.title(key))
	}
	return titles
}

func (s *scope) columnTitle(c ast.Column) string {
	if s.param(c) != nil {
		return strings.Join(append([]string{paramTitle}, c.Parts[1:]...), ".")
	}
	own := *s
	own.lateral = nil
	if own.holder(c) > 0 {
		return s.title(lastField(c))
	} else if own.has(c) {
		return c.Parts[len(c.Parts)-1]
	} else if f := (&relation{fields: s.lateral}).named(c.Parts[0]); f != nil {
		return "lateralAliasReference(" + strings.Join(c.Parts, ".") + ")"
	} else if call := callWithoutBrackets(c); call != nil {
		return s.title(call)
	} else if s.outer == nil {
		return c.String()
	}
	around := s.outer.scope
	n := cmp.Or(around.holder(c), len(c.Parts))
	name := []string{c.Parts[n-1]}
	if f, _ := around.find(ast.Column{Parts: c.Parts[:n], Of: c.Of}, false); f != nil {
		name = slices.Concat(f.qualifier, name)
	}
	for i, part := range name {
		name[i] = ast.Quoted(part)
	}
	return strings.Join(append([]string{"outer(" + strings.Join(name, ".") + ")"}, c.Parts[n:]...), ".")
}

// outerName is how the title of a subquery lists what that uses of the scope.
func (s *scope) outerName(e *ast.Expr) string {
	if c, ok := e.Op.(ast.Column); ok {
		return c.Parts[cmp.Or(s.holder(c), len(c.Parts))-1]
	}
	return s.title(e)
}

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

func (s *scope) callTitle(call ast.Call, e *ast.Expr) string {
	args, name, suffix := e.Args, strings.ToLower(call.Name), ""
	if call.Filtered {
		args, suffix = args[:len(args)-1], " FILTER (WHERE "+s.title(args[len(args)-1])+")"
	}
	if call.Ordered > 0 {
		keys := args[len(args)-call.Ordered:]
		args, suffix = args[:len(args)-call.Ordered], " WITHIN GROUP (ORDER BY "+s.withinGroup(name, keys)+")"+suffix
	}
	if hasKeyword(s, call, e) {
		args, _ = function.ByPosition(name, args) // as binding did
	}
	var types []vector.Type
	if len(args) == 2 { // before their titles, since one binding types all their parts
		types = []vector.Type{s.typeOf(args[0]), s.typeOf(args[1])}
	}
	titles := s.titles(args)
	switch {
	case countsRows(call, e) && len(args) == 1:
		titles = []string{"1"}
	case name == function.GetItem && types[1].Kind == vector.KindString && types[0].Kind != vector.KindMap:
		return titles[0] + "." + titles[1]
	case name == function.GetItem:
		return titles[0] + "[" + titles[1] + "]"
	case len(args) == 2 && slices.Contains([]string{"+", "-", "*", "/"}, name):
		return function.TypedTitle(name, titles, types)
	case len(args) == 2 && slices.Contains([]string{expr.OpLess, expr.OpLessEqual, expr.OpGreater, expr.OpGreaterEqual}, name):
		s.roundedBound(name, args, titles)
	case name == "nth_value" && call.IgnoreNulls:
		suffix = " ignore nulls" + suffix
	case call.Distinct && len(titles) > 0:
		titles[0] = "DISTINCT " + titles[0]
	}
	return function.Title(call.Name, titles) + suffix
}

func (s *scope) withinGroup(function string, keys []*ast.Expr) string {
	direction, _ := keys[0].Op.(ast.SortKey)
	switch {
	case function == "listagg" || function == "string_agg":
		return strings.Join(s.keyTitles(keys), ", ")
	case direction.Descending != (function == "mode"): // which Spark shows the other way round
		return s.title(keys[0].Bare()) + " DESC"
	}
	return s.title(keys[0].Bare())
}

// typeOf binds only what hasn't been, such as a part of what was found among an aggregation's keys.
func (s *scope) typeOf(e *ast.Expr) vector.Type {
	if _, bound := s.types[e]; !bound {
		own := s.ungrouped()
		_, _ = own.viewing(own.relation).bind(e) // If it fails, the type is void.
	}
	return s.types[e]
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

func (s *scope) subqueryTitle(op ast.Subquery, e *ast.Expr) string {
	outer := "(" + strings.Join(s.outerTitles(op.Rows), ", ") + ")"
	switch op.Kind {
	case ast.Scalar:
		return "scalarsubquery" + outer
	case ast.Exists:
		return "exists" + outer
	}
	values := s.titles(comparedValues(e))
	if len(values) > 1 {
		for i, value := range values {
			values[i] = "'" + value + "', " + value
		}
		values[0] = "named_struct(" + strings.Join(values, ", ") + ")"
	}
	return "(" + values[0] + " IN (listquery" + outer + "))"
}

// outerTitles has one for each time that a subquery names an outer column.
func (s *scope) outerTitles(rows *ast.Relation) (titles []string) {
	if s.outerNames[rows] == nil { // as it wasn't bound, it is the same as a key
		for key := range s.outerNames {
			if ast.Equal(key, rows) {
				rows = key
			}
		}
	}
	if names := s.outerNames[rows]; len(names) > 0 {
		rows.Walk(func(part any) {
			if e, ok := part.(*ast.Expr); ok && names[e] != "" {
				titles = append(titles, names[e])
			}
		})
	}
	return titles
}

func (s *scope) overTitle(op ast.Over, e *ast.Expr) string {
	var clauses []string
	partition, order := e.Args[1:1+op.Partition], e.Args[1+op.Partition:]
	if len(partition) > 0 {
		clauses = append(clauses, "PARTITION BY "+strings.Join(s.titles(partition), ", "))
	}
	if len(order) > 0 {
		clauses = append(clauses, "ORDER BY "+strings.Join(s.keyTitles(order), ", "))
	}
	f := s.frameOf(op, e.Args[0], len(order) > 0)
	bound := func(n int64, value *ast.Expr) string {
		switch {
		case value != nil && n > 0:
			return s.title(value) + " FOLLOWING"
		case value != nil && f.Range && s.needsCast(value, order[0]):
			return "(- " + s.title(value) + ") FOLLOWING"
		case value != nil:
			return s.title(value) + " PRECEDING"
		}
		special := map[int64]string{-ast.Unbounded: "UNBOUNDED PRECEDING", 0: "CURRENT ROW", ast.Unbounded: "UNBOUNDED FOLLOWING"}
		return cmp.Or(special[n], fmt.Sprint(n, " FOLLOWING"))
	}
	frame := map[bool]string{false: "ROWS", true: "RANGE"}[f.Range] + " BETWEEN " + bound(f.From, f.FromValue) + " AND " + bound(f.To, f.ToValue)
	return s.title(e.Args[0]) + " OVER (" + strings.Join(append(clauses, frame), " ") + ")"
}

// needsCast reports whether Spark casts a range's offset to the type of the key, which hides that it was negated.
func (s *scope) needsCast(offset, key *ast.Expr) bool {
	t := s.typeOf(key)
	return t.IsNumeric() && !t.Equal(s.typeOf(offset))
}

// frameOf returns a window's frame, or the one that Spark fills in for a call.
func (s *scope) frameOf(op ast.Over, call *ast.Expr, ordered bool) ast.Frame {
	name, _ := call.Op.(ast.Call)
	switch name := strings.ToLower(name.Name); {
	case op.Frame != nil:
		return *op.Frame
	case name == "lag" || name == "lead":
		offset := int64(1)
		if len(call.Args) > 1 {
			if v, err := s.constant(call.Args[1]); err == nil && v.IsConstant() && v.Type.IsInteger() {
				offset = v.Value.Ints[0]
			}
		}
		value := ast.Int(vector.Int64, map[string]int64{"lag": -offset, "lead": offset}[name])
		return ast.Frame{From: 1, To: 1, FromValue: value, ToValue: value}
	case !ordered:
		return ast.Frame{From: -ast.Unbounded, To: ast.Unbounded}
	default:
		return ast.Frame{From: -ast.Unbounded, Range: kindOf(call) != function.Window || name == "cume_dist" || name == "nth_value"}
	}
}
