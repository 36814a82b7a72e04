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
)

func isStar(e *ast.Expr) bool {
	_, ok := e.Op.(ast.Star)
	return ok
}

// expandStar gives, for one side of a join, its own keys too.
func expandStar(s *scope, star ast.Star, e *ast.Expr) (fields []*field, err error) {
	if name := s.structOfStar(star); name != nil {
		fields, err = s.expandStruct(name)
	} else if s.groups != nil {
		return s.keysFor(star, e)
	} else {
		fields, err = s.starred(star)
	}
	if err == nil && star.Pattern != "" {
		fields, err = s.namedLike(fields, star.Pattern)
	}
	if err != nil || len(e.Args) == 0 {
		return fields, err
	}
	var names [][]string
	for _, arg := range e.Args {
		c, ok := arg.Op.(ast.Column)
		if !ok {
			return nil, fmt.Errorf("a star can leave out columns, but not %v", arg)
		}
		names = append(names, c.Parts)
	}
	return s.without(fields, names)
}

func (s *scope) starred(star ast.Star) ([]*field, error) {
	fields, hidden := s.fields, s.hidden
	if star.Of != nil {
		fields, hidden = s.follow(star.Of, func(of *relation) []*field { return of.fields }), nil
		fields = matching(fields, func(f *field) bool { return f.joinKey || slices.Contains(s.fields, f) })
	}
	if star.Alias != "" {
		fields = slices.Concat(matching(hidden, func(f *field) bool { return f.joinKey }), fields)
		fields = matching(fields, func(f *field) bool { return f.isUnder(star) })
	}
	if len(fields) == 0 && star.Alias != "" && s.outer != nil {
		return s.outerStarred(star)
	} else if len(fields) == 0 && (star.Alias != "" || star.Of != nil) {
		return nil, fmt.Errorf("there is no relation or struct for %s.*; the columns are %.2000q (CANNOT_RESOLVE_STAR_EXPAND)", cmp.Or(star.Alias, "that frame's "), namesOf(s.fields))
	}
	fields = slices.Clone(fields)
	for i, f := range fields {
		if s.use(f).joinKey {
			fields[i] = f.with(func(f *field) { f.joinKey = false })
		}
	}
	return fields, nil
}

// outerStarred expands the star of an alias in the query around a subquery.
func (s *scope) outerStarred(star ast.Star) ([]*field, error) {
	o := s.outer
	s.outer = nil
	fields, err := o.scope.starred(star)
	s.outer = o
	for i := 0; i < len(fields) && err == nil; i++ {
		var v function.Value
		v, err = s.bindOuter(ast.NewExpr(ast.Column{Parts: append(slices.Clip(fields[i].qualifier), fields[i].name)}))
		fields[i] = newField(fields[i].name, v.Expr, v.Nullable)
	}
	return fields, err
}

func (f *field) isUnder(star ast.Star) bool {
	return endsWith(f.qualifier, []string{star.Alias}) || endsWith(f.qualifier, strings.Split(star.Alias, "."))
}

// structOfStar returns the name before a star, unless that is no struct's or is also a relation's alias.
func (s *scope) structOfStar(star ast.Star) *ast.Expr {
	if star.Alias == "" || slices.ContainsFunc(s.fields, func(f *field) bool { return f.isUnder(star) }) {
		return nil
	}
	parts := strings.Split(star.Alias, ".")
	if s.holder(ast.Column{Parts: append(parts, "*"), Of: star.Of}) == 0 {
		return nil
	}
	return ast.NewExpr(ast.Column{Parts: parts, Of: star.Of})
}

func (s *scope) expandStruct(name *ast.Expr) ([]*field, error) {
	v, err := s.bind(name)
	if err != nil {
		return nil, err
	}
	return s.fieldsOf(v)
}

// fieldsOf gives a field for each of a struct's.
func (s *scope) fieldsOf(value function.Value) (fields []*field, _ error) {
	if value.Type.Kind != vector.KindStruct {
		return nil, fmt.Errorf("%v has type %v, but only a struct has fields (INVALID_EXTRACT_BASE_FIELD_TYPE)", value.Expr, value.Type)
	}
	for i, f := range value.Type.Fields() {
		e, err := s.mode().Call(expr.OpField, value.Expr, expr.Text(f.Name))
		if err != nil {
			return nil, err
		}
		fields = append(fields, newField(f.Name, e.WithInside(value.Child(i).Inside), value.Nullable || !value.Child(i).Never))
	}
	return fields, nil
}

// namedLike keeps the fields whose whole names match a pattern.
func (s *scope) namedLike(fields []*field, pattern string) (kept []*field, _ error) {
	for _, f := range fields {
		matches, err := s.constant(ast.NewCall("rlike", ast.Text(f.name), ast.Text(`(?i)\A(?:`+pattern+`)\z`)))
		if err != nil {
			return nil, err
		} else if matches.Value.Ints[0] == 1 {
			kept = append(kept, f)
		}
	}
	return kept, nil
}

// without leaves out the named fields, and makes anew the structs whose fields are named.
func (s *scope) without(fields []*field, names [][]string) (kept []*field, _ error) {
	view, paths := &scope{relation: relation{fields: fields}}, map[identity][][]string{}
	for _, parts := range names {
		n := cmp.Or(view.holder(ast.Column{Parts: parts}), len(parts))
		f, err := view.require(parts[:n]...)
		if err != nil {
			return nil, err
		}
		paths[f.identity()] = append(paths[f.identity()], parts[n:])
	}
	for _, f := range fields {
		inside := paths[f.identity()]
		switch whole := slices.ContainsFunc(inside, func(path []string) bool { return len(path) == 0 }); {
		case inside == nil:
			kept = append(kept, f)
		case whole && len(inside) > 1:
			return nil, fmt.Errorf("%q is left out more than once (EXCEPT_OVERLAPPING_COLUMNS)", f.name)
		case !whole:
			rest, err := s.fieldsOf(f.value())
			if err == nil {
				rest, err = s.without(rest, inside)
			}
			if err != nil {
				return nil, err
			}
			value, err := expr.Struct(namesOf(rest), columnsOf(rest))
			if err != nil {
				return nil, err
			}
			kept = append(kept, newField(f.name, value, false))
		}
	}
	return kept, nil
}
