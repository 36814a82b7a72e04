package translate

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/connect/datatype"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/proto/spark"
)

// apply applies op to parts of the request.
func (r *Request) apply(op ast.Op, inputs ...*spark.Relation) *ast.Relation {
	return ast.New(op, each(inputs, r.relation)...)
}

// build translates a relation whether or not it has been before.
func (r *Request) build(m *spark.Relation) *ast.Relation {
	switch kind := m.Kind.(type) {
	case *spark.Relation_Read:
		return r.read(kind.Read)
	case *spark.Relation_Range:
		return r.numbers(kind.Range)
	case *spark.Relation_Local:
		return r.local(kind.Local)
	case *spark.Relation_CachedLocal:
		return r.cachedLocal(kind.CachedLocal)
	case *spark.Relation_ChunkedLocal:
		return r.chunkedLocal(kind.ChunkedLocal)
	case *spark.Relation_Checkpointed:
		return r.checkpointed(kind.Checkpointed.Value)
	case *spark.Relation_TableFunction:
		return ast.New(ast.TableCall{Call: r.call(kind.TableFunction.Name, false, r.exprs(kind.TableFunction.Arguments))})
	case *spark.Relation_Sql:
		return r.query(m)
	case *spark.Relation_WithRelations:
		if kind.WithRelations.Root.GetSql() != nil {
			return r.query(m)
		}
		return r.relation(kind.WithRelations.Root) // Subqueries find the references by their plan ids.

	case *spark.Relation_Project:
		op := ast.Project{Columns: each(kind.Project.Columns, r.selected)}
		if kind.Project.Input == nil {
			return ast.New(op, ast.New(ast.Rows{Rows: [][]*ast.Expr{{}}}))
		}
		return r.evaluate(op, op.Columns, kind.Project.Input)
	case *spark.Relation_WithColumns:
		columns := each(kind.WithColumns.Columns, r.alias)
		return r.evaluate(ast.WithColumns{Columns: columns}, columns, kind.WithColumns.Input)
	case *spark.Relation_Renames:
		return r.rename(kind.Renames)
	case *spark.Relation_ToDf:
		return r.apply(ast.RenameAll{Names: kind.ToDf.Names}, kind.ToDf.Input)
	case *spark.Relation_ToSchema:
		return r.apply(toSchema(must(datatype.Of(kind.ToSchema.Schema))), kind.ToSchema.Input)
	case *spark.Relation_Drop:
		op := ast.Drop{Columns: each(kind.Drop.Names, column), Strict: r.exprs(kind.Drop.Columns), Classic: r.session.BindNames}
		return r.apply(op, kind.Drop.Input)
	case *spark.Relation_Alias:
		return r.apply(ast.As{Alias: kind.Alias.Alias, Namespace: kind.Alias.Qualifier}, kind.Alias.Input)
	case *spark.Relation_Unpivot:
		return r.unpivot(kind.Unpivot)
	case *spark.Relation_FillNa:
		return r.fillNa(kind.FillNa)
	case *spark.Relation_Replace:
		return r.replace(kind.Replace)

	case *spark.Relation_Filter:
		condition := r.expr(kind.Filter.Condition)
		return r.evaluate(ast.Filter{Condition: condition}, []*ast.Expr{condition}, kind.Filter.Input)
	case *spark.Relation_DropNa:
		op := ast.DropNa{Columns: each(kind.DropNa.Columns, named)}
		if kind.DropNa.AtLeast != nil {
			op.AtLeast = new(int(*kind.DropNa.AtLeast))
		}
		return r.apply(op, kind.DropNa.Input)
	case *spark.Relation_Deduplicate:
		refuseIf(kind.Deduplicate.GetWithinWatermark(), "dropDuplicatesWithinWatermark")
		require(kind.Deduplicate.GetAllColumns() == (len(kind.Deduplicate.Columns) == 0), "dropDuplicates needs a column, or no list of them")
		return r.apply(ast.Deduplicate{Columns: each(kind.Deduplicate.Columns, column)}, kind.Deduplicate.Input)
	case *spark.Relation_Sort:
		return r.apply(ast.Sort{Keys: each(kind.Sort.Keys, r.orderKey), WithinPartitions: !kind.Sort.GetGlobal()}, kind.Sort.Input)
	case *spark.Relation_Limit:
		return r.apply(ast.Limit{Rows: integer(kind.Limit.Rows)}, kind.Limit.Input)
	case *spark.Relation_Offset:
		return r.apply(ast.Offset{Rows: integer(kind.Offset.Rows)}, kind.Offset.Input)
	case *spark.Relation_Sample:
		s := kind.Sample
		refuseIf(s.GetWithReplacement(), "sampling with replacement")
		return r.apply(ast.Sample{From: s.Lower, Fraction: s.Upper, Seed: r.seed(s.Seed), Sorted: s.DeterministicOrder}, s.Input)
	case *spark.Relation_SampleBy:
		return r.sampleBy(kind.SampleBy)
	case *spark.Relation_Repartition:
		if kind.Repartition.GetShuffle() {
			return r.apply(ast.Repartition{Partitions: int(kind.Repartition.Partitions)}, kind.Repartition.Input)
		}
		return r.apply(ast.Coalesce{Partitions: int(kind.Repartition.Partitions)}, kind.Repartition.Input)
	case *spark.Relation_RepartitionBy:
		return r.repartitionBy(kind.RepartitionBy)
	case *spark.Relation_Hint:
		return r.apply(ast.Hint{Name: kind.Hint.Name, Args: r.exprs(kind.Hint.Parameters)}, kind.Hint.Input)
	case *spark.Relation_Aggregate:
		return r.aggregate(kind.Aggregate)
	case *spark.Relation_Observe:
		return r.observe(kind.Observe)

	case *spark.Relation_Join:
		return r.join(kind.Join, false)
	case *spark.Relation_LateralJoin:
		return r.join(kind.LateralJoin, true)
	case *spark.Relation_SetOperation:
		return r.setOperation(kind.SetOperation)

	case *spark.Relation_MapPartitions:
		return r.mapPartitions(kind.MapPartitions)
	case *spark.Relation_GroupMap:
		return r.groupMap(kind.GroupMap)
	case *spark.Relation_CoGroupMap:
		return r.coGroupMap(kind.CoGroupMap)

	case *spark.Relation_Describe:
		return r.describe(kind.Describe)
	case *spark.Relation_Summary:
		return r.summary(r.relation(kind.Summary.Input), kind.Summary.Names)
	case *spark.Relation_Cov:
		return r.pairwise(kind.Cov, "covar_samp", "cov", 0)
	case *spark.Relation_Corr:
		return r.pairwise(kind.Corr, "corr", "corr", math.NaN())
	case *spark.Relation_Crosstab:
		return r.crosstab(kind.Crosstab)
	case *spark.Relation_ApproxQuantile:
		return r.approxQuantile(kind.ApproxQuantile)
	case *spark.Relation_FreqItems:
		return r.freqItems(kind.FreqItems)
	case *spark.Relation_Transpose:
		return r.transpose(kind.Transpose)

	case *spark.Relation_Show:
		return r.show(kind.Show, false)
	case *spark.Relation_Html:
		return r.show(kind.Html, true)
	case *spark.Relation_Tail:
		return r.tail(kind.Tail)
	case *spark.Relation_Catalog:
		return r.catalog(kind.Catalog)
	}
	panic(unsupported("DataFrame operation", m))
}

func toSchema(t datatype.Type) ast.ToSchema {
	require(t.Kind == vector.KindStruct, "a schema must be a struct, not %v", t.Type)
	return ast.ToSchema{Schema: t.Fields(), Nullable: t.Nullable(), Inside: t.Nulls.Inside}
}

func (r *Request) rename(m *spark.Renames) *ast.Relation {
	tree, renames := r.relation(m.Input), m.Renames
	if len(renames) == 0 {
		renames = m.MapEntries
		for _, a := range renames { // A 3.5 client doesn't say in which order they were given.
			feeds := func(b *spark.Rename) bool { return a != b && strings.EqualFold(a.To, b.From) }
			refuseIf(slices.ContainsFunc(renames, feeds), "withColumnsRenamed both to and from the name %q", a.To)
		}
	}
	for _, rename := range renames {
		tree = ast.New(ast.Rename{From: column(rename.From), To: rename.To}, tree)
	}
	return tree
}

func (r *Request) unpivot(m *spark.Unpivot) *ast.Relation {
	op := ast.Unpivot{IDs: r.exprs(m.Ids), NameColumn: m.NameColumn, ValueColumns: []string{m.ValueColumn}}
	require(m.Values == nil || len(m.Values.List) > 0, "unpivot needs a column of values (UNPIVOT_REQUIRES_VALUE_COLUMNS)")
	for _, value := range r.exprs(m.Values.GetList()) {
		op.Values = append(op.Values, []*ast.Expr{value})
	}
	return r.apply(op, m.Input)
}

func (r *Request) fillNa(m *spark.FillNa) *ast.Relation {
	op := ast.FillNa{Columns: each(m.Columns, named), Values: each(m.Values, literal)}
	if len(op.Values) == 1 {
		op.Value, op.Values = op.Values[0], nil
	} else {
		require(len(op.Values) > 0 && len(op.Values) == len(op.Columns), "fillna needs one value, or one for each column")
	}
	return r.apply(op, m.Input)
}

func (r *Request) replace(m *spark.Replace) *ast.Relation {
	op := ast.Replace{Columns: each(m.Columns, named)}
	for _, pair := range m.Replacements {
		op.From, op.To = append(op.From, literal(pair.Old)), append(op.To, literal(pair.New))
	}
	return r.apply(op, m.Input)
}

// orderKey reads an integer constant as a column's position.
func (r *Request) orderKey(m *spark.SortOrder) *ast.Expr {
	key := r.sortKey(m)
	if position, ok := m.Key.GetLiteral().GetKind().(*spark.Literal_Integer); ok {
		return ast.NewExpr(key.Op, ast.NewExpr(ast.Ordinal{Position: int(position.Integer)}))
	}
	return key
}

func (r *Request) seed(given *int64) int64 {
	if given != nil {
		return *given
	}
	r.keep(0)
	return rand.Int64()
}

func (r *Request) sampleBy(m *spark.SampleBy) *ast.Relation {
	op := ast.SampleBy{Column: r.expr(m.Column), Seed: r.seed(m.Seed)}
	for _, stratum := range m.Strata {
		op.Strata, op.Fractions = append(op.Strata, literal(stratum.Value)), append(op.Fractions, stratum.Fraction)
	}
	return r.apply(op, m.Input)
}

func (r *Request) repartitionBy(m *spark.RepartitionBy) *ast.Relation {
	op := ast.Repartition{Partitions: int(m.GetPartitions()), AnyNumber: m.Partitions == nil, Keys: r.exprs(m.Keys)}
	for i, key := range m.Keys {
		sorted := key.GetSortOrder() != nil
		require(i == 0 || sorted == op.ByRange, "either all of the keys to partition by have an order, or none has")
		op.ByRange = sorted
	}
	return r.apply(op, m.Input)
}

var groupsKinds = map[spark.Aggregate_Type]ast.GroupsKind{spark.Aggregate_ROLLUP: ast.Rollup, spark.Aggregate_CUBE: ast.Cube, spark.Aggregate_GROUPING_SETS: ast.GroupingSets}

func (r *Request) aggregate(m *spark.Aggregate) *ast.Relation {
	input, results := r.relation(m.Input), r.exprs(m.Results)
	groups := ast.Groups{Keys: r.exprs(m.Keys), Kind: groupsKinds[m.Type]}
	for _, set := range m.Sets {
		groups.Sets = append(groups.Sets, r.exprs(set.List))
	}
	if m.Type == spark.Aggregate_PIVOT {
		return r.pivot(ast.Pivot{Groups: groups, Column: r.expr(m.Pivot.GetColumn()), Values: each(m.Pivot.GetValues(), literal), Results: results}, input)
	}
	return ast.New(ast.Aggregate{Groups: groups, Results: results}, input)
}

var joinTypes = map[spark.Join_Type]ast.JoinType{
	spark.Join_INNER: ast.Inner, spark.Join_CROSS: ast.Inner, spark.Join_LEFT: ast.Left, spark.Join_RIGHT: ast.Right,
	spark.Join_FULL: ast.Full, spark.Join_SEMI: ast.Semi, spark.Join_ANTI: ast.Anti,
}

func (r *Request) join(m *spark.Join, lateral bool) *ast.Relation {
	require(m.Type != spark.Join_NO_TYPE && (m.Condition == nil || len(m.Using) == 0), "a join needs a type, and can't have both a condition and columns")
	op := ast.Join{Type: joinTypes[m.Type], Using: m.Using, Lateral: lateral}
	if m.Condition != nil {
		op.On = r.expr(m.Condition)
	}
	return r.apply(op, m.Left, m.Right)
}

func (r *Request) setOperation(m *spark.SetOperation) *ast.Relation {
	switch m.Type {
	case spark.SetOperation_INTERSECT:
		return r.apply(ast.Intersect{All: m.GetAll()}, m.Left, m.Right)
	case spark.SetOperation_EXCEPT:
		return r.apply(ast.Except{All: m.GetAll()}, m.Left, m.Right)
	}
	require(m.Type == spark.SetOperation_UNION, "a set operation has no type")
	union := r.apply(ast.Union{ByName: m.GetByName(), AllowMissing: m.GetAllowMissing()}, m.Left, m.Right)
	if m.GetAll() {
		return union
	}
	return ast.New(ast.Deduplicate{Distinct: true}, union)
}
