package analyzer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/govalue"
)

func project(s *scope, op ast.Project) (relation, error) {
	fields, err := s.bindResults(op.Columns)
	return s.finish().showing(fields), err
}

func withColumns(s *scope, op ast.WithColumns) (relation, error) {
	added, err := s.bindResults(op.Columns)
	if err != nil {
		return relation{}, err
	}
	r := s.finish()
	fields, replaces := slices.Clone(r.fields), false
	for i, f := range added {
		if (&relation{fields: added[:i]}).named(f.name) != nil {
			return relation{}, fmt.Errorf("it adds two columns named %q (COLUMN_ALREADY_EXISTS)", f.name)
		} else if op.MustExist {
			if _, err := r.require(f.name); err != nil {
				return relation{}, err
			}
		} else if r.named(f.name) == nil {
			fields = append(fields, f)
		}
		for at, old := range r.fields {
			if strings.EqualFold(old.name, f.name) {
				fields[at], replaces = f, true
			}
		}
	}
	if replaces {
		return r.showing(fields), nil
	}
	r.fields = fields
	return r, nil
}

// replacing returns r with a field, the same or another, for each in view.
func (r relation) replacing(replace func(i int, f *field) *field) relation {
	fields := make([]*field, len(r.fields))
	for i, f := range r.fields {
		fields[i] = replace(i, f)
	}
	return r.showing(fields)
}

// meant returns all the fields in view that a name may mean.
func (s *scope) meant(e *ast.Expr) ([]*field, error) {
	switch op := e.Op.(type) {
	case ast.Column:
		shown, _ := s.candidates(op)
		return shown, nil
	case ast.Star: // which is taken for a name
		return nil, nil
	case ast.Invalid:
		return nil, op.Err
	}
	return nil, ast.Unsupportedf("dropping an expression").Instead(fmt.Sprintf("it takes names of columns, not the expression %v", e))
}

func rename(s *scope, op ast.Rename) (relation, error) {
	meant, err := s.meant(op.From)
	return s.replacing(func(_ int, f *field) *field {
		if slices.Contains(meant, f) {
			return f.renamed(op.To)
		}
		return f
	}), err
}

func renameAll(s *scope, op ast.RenameAll) (relation, error) {
	if len(op.Names) != len(s.fields) {
		return relation{}, fmt.Errorf("it has %d names for the %d columns %q (ASSIGNMENT_ARITY_MISMATCH)", len(op.Names), len(s.fields), namesOf(s.fields))
	}
	return s.replacing(func(i int, f *field) *field { return f.renamed(op.Names[i]) }), nil
}

func drop(s *scope, op ast.Drop) (relation, error) {
	fields := slices.Clone(s.fields)
	for i, e := range slices.Concat(op.Columns, op.Strict) {
		meant, err := s.meant(e)
		c, isName := e.Op.(ast.Column)
		var origin *field
		if op.Classic {
			origin = s.originOf(c)
		}
		if origin != nil {
			meant = s.leftmost(origin)
		} else if isName && i >= len(op.Columns) {
			_, err = s.find(c, false)
		}
		if err != nil {
			return relation{}, err
		}
		fields = slices.DeleteFunc(fields, func(f *field) bool { return slices.Contains(meant, f) })
	}
	return s.showing(fields), nil
}

// qualify leaves nothing of its input in reach but the fields in view.
func qualify(s *scope, op ast.As) (relation, error) {
	qualifier := append(slices.Clip(op.Namespace), op.Alias)
	if at := slices.IndexFunc(s.hinted, func(h namedHint) bool { return endsWith(qualifier, h.relation) }); at >= 0 {
		s.add(s.hinted[at].hint)
	}
	return relation{node: s.finish().node, fields: changed(s.fields, func(f *field) { f.qualifier, f.grouped = qualifier, nil })}, nil
}

// typed applies a kernel to arguments that have the right types already.
func typed(op string, t vector.Type, args ...*expr.Expr) *expr.Expr {
	return &expr.Expr{Op: op, Type: t, Args: args}
}

func asGo(s *scope, op ast.AsGo) (relation, error) {
	mapping, err := govalue.Of(op.Type)
	if err != nil {
		return relation{}, err
	} else if !mapping.IsStruct && len(s.fields) != 1 {
		return relation{}, fmt.Errorf("a plain Go value takes one column, not %q; use a struct, or Select one", namesOf(s.fields))
	}
	fields := make([]*field, len(mapping.Fields))
	for i, wanted := range mapping.Fields {
		f, err := s.fieldFor(wanted.Name, mapping.IsStruct)
		if err != nil {
			return relation{}, err
		}
		e, err := s.mode().Pass(f.column, wanted.Reads(f.column.Type))
		if err != nil {
			return relation{}, fmt.Errorf("the Go value %s: %w", wanted.Name, err)
		}
		fields[i] = newField(f.name, s.column(e, f.name), f.nullable)
	}
	return s.finish().showing(fields), nil
}

// fieldFor finds a Go field's column, whose name may differ in underscores and spaces.
func (s *scope) fieldFor(goName string, byName bool) (*field, error) {
	if !byName {
		return s.fields[0], nil
	}
	if at := govalue.Match(namesOf(s.fields), goName); at >= 0 {
		goName = s.fields[at].name
	}
	return s.require(goName)
}

// under has its settings from analysis.resolveInputs.
func under(s *scope, _ ast.Under) (relation, error) {
	return relation{node: s.node, fields: s.fields}, nil
}

func with(s *scope, _ ast.With) (relation, error) { return s.finish(), nil }

func seal(s *scope, _ ast.Seal) (relation, error) {
	r := beside(s.relation, relation{})
	r.node, r.fields = s.node, changed(r.fields, func(f *field) { f.grouped = nil })
	return r, nil
}
