package sql

import (
	"errors"
	"strings"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// cte is a common table expression.
type cte struct {
	alias   string
	columns []string
	rows    *ast.Relation // what its name means. nil within its own definition, but for the right side of a UNION
	used    bool

	// These are for one under WITH RECURSIVE.
	mostRounds *int
	recursion  *ast.Relation // the UNION whose right side used it
}

// with reads any common table expressions. They are in reach until end is given the query that they are for.
func (p *parser) with() (end func(*ast.Relation) *ast.Relation) {
	if !p.accept("WITH") {
		return func(r *ast.Relation) *ast.Relation { return r }
	}
	recursive := p.is("RECURSIVE") && p.isIdentifier(1) && p.peek(1).key != "AS"
	if recursive {
		p.at++
	}
	names := commaList(p, func() string { return p.cte(recursive) })
	if name, twice := repeated(names); twice {
		p.failAs("DUPLICATED_CTE_NAMES", "WITH defines %s twice", name)
	}
	return func(r *ast.Relation) *ast.Relation {
		inputs := []*ast.Relation{r}
		for _, name := range names {
			last := len(p.ctes[name]) - 1
			if c := p.ctes[name][last]; !c.used { // Spark still reports its mistakes.
				inputs = append(inputs, c.rows)
			}
			p.ctes[name] = p.ctes[name][:last]
		}
		if len(inputs) == 1 {
			return r
		}
		return p.relation(ast.With{}, inputs...)
	}
}

// cte reads one definition, and returns its name in lower case.
func (p *parser) cte(recursive bool) string {
	c := &cte{alias: p.identifier()}
	name := strings.ToLower(c.alias)
	if p.is("(") && !p.groups[p.at].query {
		c.columns = p.identifiers()
	}
	around, uses := p.defining, len(p.windowUses)
	if p.defining = nil; recursive {
		if p.ctes[name], p.defining = append(p.ctes[name], c), c; p.accept("MAX", "RECURSION", "LEVEL") {
			c.mostRounds = new(int(p.integer()))
		}
	}
	p.accept("AS")
	rows := inBrackets(p, p.query)
	p.defineWindows(uses, nil)
	if p.defining = around; !recursive {
		p.ctes[name] = append(p.ctes[name], c)
	} else if c.used && rows != c.recursion {
		p.refuseRecursion()
	}
	c.used = false
	p.define(c, rows)
	return name
}

func (p *parser) define(c *cte, rows *ast.Relation) {
	if c.columns != nil {
		rows = p.relation(ast.RenameAll{Names: c.columns}, rows)
	}
	c.rows = p.relation(ast.As{Alias: c.alias}, rows)
}

func (p *parser) refuseRecursion() {
	p.refuse("a recursive common table expression that isn't a query, UNION ALL, and a query that names it")
}

// findCTE returns nil if none has that name.
func (p *parser) findCTE(name Name) *ast.Relation {
	ctes := p.ctes[strings.ToLower(name[0])]
	if len(name) > 1 || len(ctes) == 0 {
		return nil
	}
	c := ctes[len(ctes)-1]
	if c.used = true; c.rows == nil {
		p.refuseRecursion()
	}
	return c.rows
}

// union reads the right side of a UNION. In a recursive definition, that may name the rows of the round before.
func (p *parser) union(all bool, left *ast.Relation, readRight func() *ast.Relation) *ast.Relation {
	c := p.defining
	if c == nil || c.rows != nil || c.used {
		return p.distinctIf(!all, p.relation(ast.Union{}, left, readRight()))
	}
	p.define(c, p.relation(ast.LastRound{}, left))
	right := readRight()
	if c.rows = nil; !c.used {
		return p.distinctIf(!all, p.relation(ast.Union{}, left, right))
	} else if !all {
		p.postpone(errors.New("a recursive common table expression needs UNION ALL (UNION_NOT_SUPPORTED_IN_RECURSIVE_CTE)"))
	}
	p.recurses = true
	c.recursion = p.relation(ast.Recursive{MostRounds: c.mostRounds}, left, right)
	return c.recursion
}
