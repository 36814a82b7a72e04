package sql

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// groupingSets are lists of keys. Of a ROLLUP or a CUBE the first has all, since that is their order in grouping_id.
type groupingSets [][]*ast.Expr

// groupBy reads what follows GROUP BY.
func (p *parser) groupBy() ast.Groups {
	plain := true
	items := commaList(p, func() groupingSets {
		if sets := p.analytics(); sets != nil {
			plain = false
			return sets
		}
		return groupingSets{{p.exprOrOrdinal()}}
	})
	all := slices.Concat(items...)
	keys := slices.Concat(all...)
	var sets groupingSets
	switch {
	case !plain:
		sets = p.product(items)
	case p.accept("WITH", "ROLLUP"):
		sets = p.rollup(all)
	case p.accept("WITH", "CUBE"):
		sets = p.cube(all)
	case p.is("GROUPING", "SETS"):
		sets = p.analytics()
	case isAll(keys):
		return ast.Groups{Kind: ast.GroupByAll}
	default:
		return ast.Groups{Keys: keys}
	}
	return ast.Groups{Keys: distinctKeys(keys), Kind: ast.GroupingSets, Sets: sets}
}

// distinctKeys leaves out a key that is written as an earlier one is. The analyzer finds those that only mean the same.
func distinctKeys(keys []*ast.Expr) []*ast.Expr {
	seen, texts := map[*ast.Expr]bool{}, map[string]bool{}
	return slices.DeleteFunc(keys, func(key *ast.Expr) bool {
		again := seen[key]
		if seen[key] = true; !again && !key.Any(is[ast.Subquery]) { // whose text is only a number
			text := key.String()
			again, texts[text] = texts[text], true
		}
		return again
	})
}

// analytics reads ROLLUP, CUBE or GROUPING SETS, or returns nil if none is next.
func (p *parser) analytics() groupingSets {
	defer p.nest()()
	if p.accept("GROUPING", "SETS") {
		total := 0
		return slices.Concat(bracketedList(p, func() groupingSets {
			sets := p.analytics()
			if sets == nil {
				sets = groupingSets{p.groupingSet()}
			}
			total += len(sets)
			p.checkSets(total)
			return sets
		})...)
	} else if !p.is("ROLLUP", "(") && !p.is("CUBE", "(") {
		return nil
	}
	kind := p.next().key
	parts := bracketedList(p, p.groupingSet)
	if slices.ContainsFunc(parts, func(set []*ast.Expr) bool { return len(set) == 0 }) {
		p.failf("%s can't have an empty set", kind)
	} else if kind == "CUBE" {
		return p.cube(parts)
	}
	return p.rollup(parts)
}

func (p *parser) groupingSet() []*ast.Expr {
	if g, ok := p.groups[p.at]; ok && !g.query && p.ends(g.end+1-p.at) {
		return listOrNone(p, p.exprOrOrdinal)
	}
	return []*ast.Expr{p.exprOrOrdinal()}
}

func (p *parser) checkSets(n int) {
	if n > MaxGroupingSets {
		p.refuse("grouping by more than %d sets", MaxGroupingSets)
	}
}

func (p *parser) rollup(parts groupingSets) (sets groupingSets) {
	p.checkSets(len(parts) + 1)
	keys := slices.Concat(parts...)
	for _, part := range slices.Backward(parts) {
		sets, keys = append(sets, keys), keys[:len(keys)-len(part)]
	}
	return append(sets, nil)
}

func (p *parser) cube(parts groupingSets) groupingSets {
	choices := make([]groupingSets, len(parts))
	for i, part := range parts {
		choices[i] = groupingSets{part, nil}
	}
	return p.product(choices)
}

// product has a set for each way to take one from each of choices.
func (p *parser) product(choices []groupingSets) groupingSets {
	n := 1
	for _, choice := range choices {
		n *= len(choice)
		p.checkSets(n)
	}
	sets, keys := make(groupingSets, n), 0
	for i := range sets {
		step := n
		for _, choice := range choices {
			step /= len(choice)
			sets[i] = append(sets[i], choice[i/step%len(choice)]...)
		}
		if keys += len(choices) + len(sets[i]); keys > ast.MaxExprSize {
			p.refuse("grouping sets of more than %d keys in all", ast.MaxExprSize)
		}
	}
	return sets
}
