// Package ast is a query as it was written: names are not resolved, and nothing has a type. Every way to write a query
// builds this tree and knows nothing below it; package analyzer turns it into a plan.
//
// The tree is plain data, which Format prints and Equal compares. Nodes never change. A relation that is used twice is
// one node with two parents, and its address is its identity: by that the analyzer shares it, finds its cache, and
// tells whose column a Column is.
//
// The tree has no names of tables: opening one is I/O, so whoever builds the tree looks it up. A view or a common table
// expression is the same node wherever its name is used, under an As.
//
//	paid := ast.New(ast.Filter{Condition: ast.NewCall("=", ast.ParseName("status", nil), text)}, orders)
package ast

import (
	"fmt"
	"reflect"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/settings"
)

// The limits of a tree. An expression's size counts a part as often as it is used.
const (
	MaxDepth    = 20_000
	MaxExprSize = 2_000_000
)

// Relation is an operation applied to inputs. Make one with New or At.
type Relation struct {
	Op     Op
	Inputs []*Relation
	Site   Site
	Fixed  *settings.Fixed // that it was made with; if nil, it has those of the relation above it

	depth int
}

// Site says where something was written, as "Filter at main.go:21". It is for errors, and no part of the query.
type Site string

// Op is one of the operations in this file. It has one input unless it says otherwise.
type Op interface{ isOp() }

// The operations that have no input.
type (
	// Read is the rows of an opened source.
	Read struct{ Table source.Table }
	// Range has a column id, with the numbers from Start up to End.
	Range struct {
		Start, End, Step int64
		Partitions       int
		AtMost           bool // fewer partitions if there are fewer rows
	}
	// Values is rows from the driver: an encoded frame for each partition.
	Values struct {
		Schema   vector.Schema
		Nullable []bool         // nil means that all are
		Inside   []vector.Nulls // nil, or for each column what is known of the nulls inside it
		Frames   [][]byte
	}
	// Checkpoint is rows that the engine has computed and keeps.
	Checkpoint struct {
		Schema   vector.Schema
		Nullable []bool
		Inside   []vector.Nulls // as in Values
		Rows     int64
		Stored   fmt.Stringer
		From     []source.Table // see Relation.Tables
	}
	// Rows is SQL's VALUES: constants, in columns named col1, col2 and so on. One row of no columns is what a SELECT
	// without FROM reads.
	Rows struct{ Rows [][]*Expr }
	// TableCall is the rows of a Call of range or of a table function.
	TableCall struct{ Call *Expr }
	// Invalid is a relation or an expression that carries a mistake to the analyzer, which reports it.
	Invalid struct{ Err error }
)

// The operations on columns.
type (
	// Project has just these columns. With an aggregate function it has one row.
	Project struct{ Columns []*Expr }
	// WithColumns adds columns, each in place of any that have its name.
	WithColumns struct {
		Columns   []*Expr
		MustExist bool // each name must be that of just one column
	}
	// Rename renames the columns that From names, if there are any.
	Rename struct {
		From *Expr
		To   string
	}
	// RenameAll names the columns in order.
	RenameAll struct{ Names []string }
	// Drop leaves out those of the Columns that are there.
	Drop struct {
		Columns []*Expr
		Strict  []*Expr // more of them, none of which may be ambiguous
		// Classic reads a given frame's column as Spark does without Connect: in a self-join, it is always the left's.
		Classic bool
	}
	// As gives a relation an alias.
	As struct {
		Alias     string
		Namespace []string // of a table: its catalog and database, which may come before the alias in a name
	}
	// FillNa puts Value in place of null and NaN, in those of Columns, or of all, that are of its kind.
	FillNa struct {
		Value   *Expr
		Columns []*Expr
		Values  []*Expr // in place of Value: one for each of Columns, which is cast to that column's type
	}
	// Replace puts each constant of To in place of the same one of From, in those of Columns, or of all, that are of its kind.
	Replace struct{ Columns, From, To []*Expr }
	// ToSchema has a schema's columns, found by name, as are the fields of structs. A nullable one that is missing is null.
	ToSchema struct {
		Schema   vector.Schema
		Nullable []bool
		Inside   []vector.Nulls // as in Values
	}
	// LateralView adds the columns of a table function's Call, under an alias. Without Names they keep their own.
	LateralView struct {
		Call  *Expr
		Outer bool // a row that makes none is kept, with nulls
		Alias string
		Names []string
	}
	// Unpivot has a row for each of Values: IDs, then its label as NameColumn, then its columns as ValueColumns.
	Unpivot struct {
		IDs          []*Expr
		Values       [][]*Expr // nil means each column that isn't among IDs
		OtherIDs     bool      // IDs is the columns that aren't among Values
		Labels       []string  // nil, or one for each of Values; an empty one is made of its columns' names
		NameColumn   string
		ValueColumns []string
		SkipNulls    bool // a row whose values are all null is left out
	}
	// LastRound is, within a Recursive's second input, the rows of the round before. Its input is that Recursive's anchor.
	LastRound struct{}
	// Seal keeps the steps above from using the columns that those below have left out, as an As does.
	Seal struct{}
	// With is its first input. The others are common table expressions that nothing uses, whose mistakes still count.
	With struct{}
	// Under analyses its input with other settings: those that a view was made with.
	Under struct{ Settings settings.Values }
	// AsGo has the columns that a Go type reads, in its order and of its types.
	AsGo struct{ Type reflect.Type }
)

// The operations on rows.
type (
	// Filter keeps the rows for which Condition is true.
	Filter struct{ Condition *Expr }
	// DropNa leaves out the rows with a null or NaN in any of Columns, or of all.
	DropNa struct {
		Columns []*Expr
		AtLeast *int // keep the rows that have so many values
	}
	// Deduplicate keeps one of the rows that agree on Columns, or on all.
	Deduplicate struct {
		Columns  []*Expr
		Distinct bool // as after SQL's SELECT DISTINCT, a sort above can't use what its input has dropped
	}
	// Sort orders all rows, or those of each partition.
	Sort struct {
		Keys             []*Expr
		WithinPartitions bool
		All              bool // SQL's ORDER BY ALL: the one key is a Column named all, and gives every column its direction
	}
	// Limit keeps the first rows. Rows is a constant.
	Limit struct{ Rows *Expr }
	// Offset leaves out the first rows. Rows is a constant.
	Offset struct{ Rows *Expr }
	// Sample draws a number from 0 to 1 for each row, as rand does, and keeps those from From up to Fraction.
	Sample struct {
		From, Fraction float64
		Seed           int64
		Sorted         bool // each partition is sorted first, so that the parts of a random split don't overlap
	}
	// SampleBy keeps the rows in which Column is one of the constants in Strata, each with the fraction for that.
	SampleBy struct {
		Column    *Expr
		Strata    []*Expr
		Fractions []float64
		Seed      int64
	}
	// Repartition shuffles rows by Keys, or evenly.
	Repartition struct {
		Partitions int
		Keys       []*Expr
		AnyNumber  bool // in place of Partitions: the settings decide
		ByRange    bool // each partition gets a range of Keys, which may be SortKeys
	}
	// Coalesce joins neighbouring partitions.
	Coalesce struct{ Partitions int }
	// Hint says how to partition its input, or how to run a join of which that is a side. A join's hint with Args is
	// for the relations below that have those aliases. One that Spark doesn't know is ignored, as it is there.
	Hint struct {
		Name string
		Args []*Expr // Columns, SortKeys and constants; a string is a name
	}
	// Apply gives its input to a registered operator.Transform, which makes rows of Schema.
	Apply struct {
		Name   string
		Schema vector.Schema
	}
	// Aggregate has a row for each group: its keys, and then Results.
	Aggregate struct {
		Groups  Groups
		Results []*Expr
		// OnlyResults leaves out the keys, as SQL does. A key may then be a result's name or Ordinal.
		OnlyResults bool
		Having      *Expr // nil, or a condition on the groups, which comes before any window among Results
	}
	// Pivot is Aggregate with Results once for each of Values, from the rows in which Column has it. For several
	// columns, Column and each value are Calls of struct.
	Pivot struct {
		Groups          Groups
		Column          *Expr
		Values, Results []*Expr
		OtherKeys       bool // as in SQL, the keys are the columns that neither Column nor Results use
	}
)

// The operations that have two inputs.
type (
	// Join pairs the rows that satisfy On, or else that agree on the columns named in Using.
	Join struct {
		Type    JoinType
		On      *Expr
		Using   []string
		Natural bool // Using is every name that both have
		Lateral bool // the second input may use the first one's columns
	}
	// Union has the rows of both, repeats included.
	Union struct {
		ByName       bool
		AllowMissing bool // by name, a column that one lacks is null
	}
	// Recursive has the rows of its first input, the anchor, and then those of its second, round after round until that
	// has none.
	Recursive struct {
		MostRounds *int // in place of the setting
	}
	// Intersect has once each row that both have, or with All as often as both have it.
	Intersect struct{ All bool }
	// Except has once each row that only the first has, or with All as many times more as the first has it.
	Except struct{ All bool }
)

func (Read) isOp()        {}
func (Range) isOp()       {}
func (Values) isOp()      {}
func (Checkpoint) isOp()  {}
func (Rows) isOp()        {}
func (TableCall) isOp()   {}
func (LateralView) isOp() {}
func (Unpivot) isOp()     {}
func (Seal) isOp()        {}
func (With) isOp()        {}
func (Under) isOp()       {}
func (Invalid) isOp()     {}
func (Project) isOp()     {}
func (WithColumns) isOp() {}
func (Rename) isOp()      {}
func (RenameAll) isOp()   {}
func (Drop) isOp()        {}
func (As) isOp()          {}
func (FillNa) isOp()      {}
func (Replace) isOp()     {}
func (ToSchema) isOp()    {}
func (SampleBy) isOp()    {}
func (AsGo) isOp()        {}
func (Filter) isOp()      {}
func (DropNa) isOp()      {}
func (Deduplicate) isOp() {}
func (Sort) isOp()        {}
func (Limit) isOp()       {}
func (Offset) isOp()      {}
func (Sample) isOp()      {}
func (Repartition) isOp() {}
func (Coalesce) isOp()    {}
func (Hint) isOp()        {}
func (Apply) isOp()       {}
func (Aggregate) isOp()   {}
func (Pivot) isOp()       {}
func (Join) isOp()        {}
func (Union) isOp()       {}
func (Recursive) isOp()   {}
func (LastRound) isOp()   {}
func (Intersect) isOp()   {}
func (Except) isOp()      {}

// Groups says how rows are grouped.
type Groups struct {
	Keys []*Expr
	Kind GroupsKind
	Sets [][]*Expr // for GroupingSets; each has some of Keys
	Site Site      // of Keys
}

// GroupsKind says by which sets of its keys an aggregation groups.
type GroupsKind string

// The kinds of grouping.
const (
	GroupBy      GroupsKind = ""       // all of them
	Rollup       GroupsKind = "rollup" // each leading part
	Cube         GroupsKind = "cube"   // each subset
	GroupingSets GroupsKind = "sets"   // those that are listed
	GroupByAll   GroupsKind = "all"    // SQL's GROUP BY ALL: there are no Keys, and results without aggregates stand for them
)

// JoinType says which rows a join gives.
type JoinType string

// The types of join.
const (
	Inner JoinType = "inner"
	Left  JoinType = "left"
	Right JoinType = "right"
	Full  JoinType = "full"
	Semi  JoinType = "semi"
	Anti  JoinType = "anti"
)

// New makes a relation that has no site.
func New(op Op, inputs ...*Relation) *Relation { return At("", op, inputs...) }

// At makes a relation. One beyond MaxDepth is Invalid.
func At(site Site, op Op, inputs ...*Relation) *Relation {
	r := &Relation{Op: op, Inputs: inputs, Site: site, depth: 1}
	for _, input := range inputs {
		r.depth = max(r.depth, input.depth+1)
	}
	if r.depth > MaxDepth {
		return At(site, Invalid{Unsupportedf("a query more than %d steps deep", MaxDepth).Instead("cut it short with Checkpoint")})
	}
	return r
}

// MadeWith returns a copy of r that keeps these settings, or r if it has its own.
func (r *Relation) MadeWith(fixed settings.Fixed) *Relation {
	if r.Fixed != nil {
		return r
	}
	made := *r
	made.Fixed = &fixed
	return &made
}

// Depth is the number of relations on the longest way from r down to a leaf.
func (r *Relation) Depth() int { return r.depth }

// CheckPartitions refuses a number of partitions that no relation can have.
func CheckPartitions(n int) error {
	const most = 1 << 24
	if n < 1 || n > most {
		return fmt.Errorf("the number of partitions must be from 1 to %d, not %d", most, n)
	}
	return nil
}
