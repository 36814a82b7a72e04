package analyzer

import (
	"reflect"
	"strings"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
)

// rule resolves the nodes that it fits to an R. A relation's rule gets no e.
type rule[R any] struct {
	name  string
	fits  func(s *scope, op any, e *ast.Expr) bool
	apply func(s *scope, op any, e *ast.Expr) (R, error)
}

// The rules, of which the first that fits a node is applied.
var (
	relationRules []rule[relation]
	valueRules    []rule[function.Value]
	fieldRules    []rule[[]*field] // for an item of a list of columns
)

// The two rules that come before all others, since they stand in for a whole subtree.
const ruleReadCache, ruleReuse = "readCache", "reuse"

func init() {
	relationRules = []rule[relation]{
		onRelation("readTable", readTable),
		onRelation("readRange", readRange),
		onRelation("readValues", readValues),
		onRelation("readCheckpoint", readCheckpoint),
		onRelation("readRows", readRows),
		onRelation("callRange", callRange).when(callsRange),
		onRelation("tableCall", tableCall),
		onRelation("refuse", refuse),
		onRelation("seal", seal),
		onRelation("with", with),
		onRelation("under", under),

		onRelation("aggregateAll", aggregateAll).when(selectsAggregates),
		onRelation("project", project),
		onRelation("withColumns", withColumns),
		onRelation("rename", rename),
		onRelation("renameAll", renameAll),
		onRelation("drop", drop),
		onRelation("qualify", qualify),
		onRelation("fillNa", fillNa),
		onRelation("replace", replace),
		onRelation("toSchema", toSchema),
		onRelation("lateralView", lateralView),
		onRelation("unpivot", unpivot),
		onRelation("asGo", asGo),

		onRelation("filter", reopening(filter)),
		onRelation("sort", reopening(sort)),
		onRelation("dropNa", dropNa),
		onRelation("limit", limit),
		onRelation("offset", offset),
		onRelation("sample", sample),
		onRelation("sampleBy", sampleBy),
		onRelation("repartition", reopening(repartition)),
		onRelation("coalesce", coalesce),
		onRelation("hint", hint),
		onRelation("applyTransform", applyTransform),
		onRelation("mapInPython", mapInPython),

		onRelation("aggregate", aggregate),
		onRelation("pivot", pivot),
		onRelation("deduplicate", deduplicate),

		onRelation("joinLateral", joinLateral).when(isLateral),
		onRelation("joinOn", joinOn).when(hasCondition),
		onRelation("joinUsing", joinUsing),
		onRelation("union", union),
		onRelation("recursive", recursive),
		onRelation("lastRound", lastRound),
		onRelation("intersect", intersect),
		onRelation("except", except),
	}
	fieldRules = []rule[[]*field]{
		onExpr("expandStar", expandStar),
		onExpr("ordinal", ordinal).when(isSortKey),
		onExpr("generate", generate).when(isTableCall),
		onExpr("passKey", passKey).when(isGrouped),
		onExpr("passColumn", passColumn).when(isOwnColumn),
		onExpr("nameValue", nameValue),
	}
	valueRules = []rule[function.Value]{
		onExpr("findParam", findParam).when(usesParam),
		onExpr("matchGrouped", matchGrouped).when(isGrouped),
		onExpr("findField", findField).when(isFieldName),
		onExpr("findColumn", findColumn),
		onExpr("literal", literal),
		onExpr("cast", cast),
		onExpr("unwrap", unwrap).when(isWrapper),
		onExpr("placeKeywords", placeKeywords).when(hasKeyword),
		onExpr("negateIn", negateIn).when(negatesIn),
		onExpr("spellKeys", spellKeys).when(namesResultAsKey),
		onExpr("callOuter", callOuter).when(isOuterCall),
		onExpr("callOverWindow", callOverWindow).when(isWindowCall),
		onExpr("callAggregate", callAggregate).when(isCallOf(function.Aggregate)),
		onExpr("callTable", callTable).when(isCallOf(function.Table)),
		onExpr("timeWindow", timeWindow).when(isTimeWindow),
		onExpr("callWithLambdas", callWithLambdas).when(hasLambda),
		onExpr("callWithNames", callWithNames).when(takesNames),
		onExpr("equateSides", equateSides).when(isSameOnBothSides),
		onExpr("refuseOwnAsOuter", refuseOwnAsOuter).when(mayMeanOuter),
		onExpr("callScalar", callScalar),
		onExpr("callPython", callPython),
		onExpr("over", over),
		onExpr("subquery", subquery),
		onExpr("refuseValue", refuseValue),
	}
}

// onExpr makes a rule for the expressions whose operation is an Op.
func onExpr[Op, R any](name string, apply func(*scope, Op, *ast.Expr) (R, error)) rule[R] {
	return rule[R]{
		name: name,
		fits: func(_ *scope, op any, _ *ast.Expr) bool {
			_, ok := op.(Op)
			return ok
		},
		apply: func(s *scope, op any, e *ast.Expr) (R, error) { return apply(s, op.(Op), e) },
	}
}

// onRelation makes a rule for the relations whose operation is an Op.
func onRelation[Op ast.Op](name string, apply func(*scope, Op) (relation, error)) rule[relation] {
	return onExpr(name, func(s *scope, op Op, _ *ast.Expr) (relation, error) { return apply(s, op) })
}

// when narrows what a rule fits.
func (r rule[R]) when(test func(s *scope, op any, e *ast.Expr) bool) rule[R] {
	fits := r.fits
	r.fits = func(s *scope, op any, e *ast.Expr) bool { return fits(s, op, e) && test(s, op, e) }
	return r
}

func applyRule[R any](rules []rule[R], s *scope, op any, e *ast.Expr) (none R, _ error) {
	for _, r := range rules {
		if r.fits(s, op, e) {
			s.applied[r.name]++
			result, err := r.apply(s, op, e)
			if e != nil {
				err = e.Site.Blame(err)
			}
			return result, err
		}
	}
	return none, ast.Unsupportedf("a %s here", strings.ToLower(reflect.TypeOf(op).Name()))
}
