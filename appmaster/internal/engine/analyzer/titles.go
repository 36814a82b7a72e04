package analyzer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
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
		if slices.ContainsFunc(s.pending, func(p pending) bool { _, ok := p.op.(plan.Explode); return ok && slices.Contains(p.made, f.column) }) {
			return strings.Join(c.Parts, ".")
		}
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
	case len(args) == 2 && len(titles) == 2 && slices.Contains([]string{expr.OpLess, expr.OpLessEqual, expr.OpGreater, expr.OpGreaterEqual}, name):
		s.roundedBound(name, args, titles)
	case name == "nth_value" && call.IgnoreNulls:
		suffix = " ignore nulls" + suffix
	case call.Distinct && len(titles) > 0:
		titles[0] = "DISTINCT " + titles[0]
	}
	return function.TypedTitle(name, titles, types) + suffix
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
