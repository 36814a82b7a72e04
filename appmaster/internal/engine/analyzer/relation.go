package analyzer

import (
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

// relation is a plan, and the names by which a query knows its columns. Once a rule has returned it, it never changes.
type relation struct {
	node   *plan.Node
	fields []*field
	hidden []*field // out of view but still in the plan, the latest first

	index *index // if a scope has made one

	// closed is an aggregation with a window, or whose condition uses more than its results. Spark then lets no sort above
	// use aggregates.
	closed bool

	tree  *ast.Relation
	from  []*relation
	moved map[expr.ID]*expr.Expr // the columns of from that are others here
}

// index has the fields of a wide relation by name.
type index struct {
	fields []*field
	byName map[string][]*field
}

func foldCase(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// indexNames is for a scope that is about to look up many.
func (s *scope) indexNames(many int) {
	const few = 32
	if many > few && len(s.fields) > few && !s.indexed() {
		s.index = &index{s.fields, map[string][]*field{}}
		for _, f := range s.fields {
			s.index.byName[foldCase(f.name)] = append(s.index.byName[foldCase(f.name)], f)
		}
	}
}

func (r *relation) indexed() bool {
	return r.index != nil && len(r.fields) == len(r.index.fields) && &r.fields[0] == &r.index.fields[0]
}

// mayAnswer returns the fields in view, or if it can, only those that have a column's name.
func (r *relation) mayAnswer(c ast.Column) []*field {
	if !r.indexed() || c.Dotted {
		return r.fields
	}
	return r.index.byName[foldCase(c.Parts[len(c.Parts)-1])]
}

// field is a column as a relation shows it. It never changes.
type field struct {
	name      string
	qualifier []string // its relation's alias, after any catalog and database
	column    *expr.Expr
	nullable  bool
	// origin is the field as it was first made. Selecting it, or giving its relation an alias, keeps that; renaming doesn't.
	origin   *field
	joinKey  bool     // hidden because a join shows its keys once
	repeat   bool     // a union's column that has the origin of an earlier one, which is what their name means
	uncached *cache   // if the plan lacks the column, since this cache doesn't keep it
	grouped  *grouped // if it is a key or a result of an aggregation
}

func newField(name string, column *expr.Expr, nullable bool) *field {
	f := &field{name: name, column: column, nullable: nullable}
	f.origin = f
	return f
}

func (f *field) value() function.Value { return function.Value{Expr: f.column, Nullable: f.nullable} }

func (f *field) nulls() expr.Nulls { return nullsOf(f.value()) }

func nullsOf(v function.Value) expr.Nulls { return expr.Nulls{Never: !v.Nullable, Inside: v.Inside} }

// widened returns the nulls of a value once it is cast to a wider type. Where it had none but void, it has no values.
func widened(nulls expr.Nulls, from, to vector.Type) expr.Nulls {
	wider := expr.Nulls{Never: nulls.Never}
	for k, child := range to.Children() {
		if from.Kind == vector.KindNull {
			wider.Inside = append(wider.Inside, widened(expr.Nulls{Never: true}, from, child))
		} else {
			own := from.Children()[k]
			wider.Inside = append(wider.Inside, widened(nulls.Child(k), own, child))
			wider.Inside[k].Never = wider.Inside[k].Never && (own.Kind != vector.KindString || child.Kind == own.Kind)
		}
	}
	return wider
}

// makeNew gives a field that is being made a column of its own.
func (f *field) makeNew(t vector.Type, nulls expr.Nulls) {
	f.column, f.nullable = plan.NewColumn(f.name, t).WithInside(nulls.Inside), !nulls.Never
}

func (f *field) renamed(name string) *field { return newField(name, f.column, f.nullable) }

func (f *field) with(change func(*field)) *field {
	other := *f
	change(&other)
	return &other
}

func changed(fields []*field, change func(*field)) []*field {
	others := make([]*field, len(fields))
	for i, f := range fields {
		others[i] = f.with(change)
	}
	return others
}

// identity tells whether two fields are the same one. The origin alone is on both sides of a self-join.
type identity struct {
	origin *field
	column expr.ID
}

func (f *field) identity() identity { return identity{f.origin, f.column.ID} }

func columnsOf(fields []*field) []*expr.Expr {
	columns := make([]*expr.Expr, len(fields))
	for i, f := range fields {
		columns[i] = f.column
	}
	return columns
}

func namesOf(fields []*field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	return names
}

func schemaOf(fields []*field) (schema vector.Schema) {
	for _, f := range fields {
		schema = append(schema, vector.Field{Name: f.name, Type: f.column.Type})
	}
	return schema
}

// made is a relation of just the columns that op makes.
func made(op plan.Op, schema vector.Schema, inputs ...*plan.Node) relation {
	var r relation
	for _, f := range schema {
		r.fields = append(r.fields, newField(f.Name, plan.NewColumn(f.Name, f.Type), true))
	}
	r.node = plan.New(op, columnsOf(r.fields), inputs...)
	return r
}

// showing returns r with other fields in view.
func (r relation) showing(fields []*field) relation {
	shown := make(map[identity]bool, len(fields))
	for _, f := range fields {
		shown[f.identity()] = true
	}
	isShown := func(f *field) bool { return shown[f.identity()] }
	return relation{node: r.node, fields: fields, hidden: slices.DeleteFunc(slices.Concat(r.fields, r.hidden), isShown)}
}
