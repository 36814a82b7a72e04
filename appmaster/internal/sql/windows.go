package sql

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// window is what follows OVER: a definition, or else the name of one.
type window struct {
	op   ast.Over
	keys []*ast.Expr
	name *string
	size int // in tokens
}

func (w window) around(call *ast.Expr) *ast.Expr {
	return ast.NewExpr(w.op, append([]*ast.Expr{call}, w.keys...)...)
}

// windowUse is an expression to complete once its window is known, which is before anything else sees it.
type windowUse struct {
	name string
	e    *ast.Expr
}

func (p *parser) over(call *ast.Expr) *ast.Expr {
	w := p.window()
	e := w.around(call)
	if is[ast.Over](e) && w.name != nil {
		p.windowUses = append(p.windowUses, windowUse{*w.name, e})
	}
	return e
}

func (p *parser) window() (w window) {
	if !p.is("(") {
		return window{name: new(p.identifier())}
	} else if p.isIdentifier(1) && p.peek(2).key == ")" {
		return window{name: new(inBrackets(p, p.identifier))}
	}
	w.size = p.groups[p.at].end - p.at
	p.expect("(")
	clustered := p.is("CLUSTER", "BY")
	if p.acceptAny("PARTITION", "DISTRIBUTE", "CLUSTER") != "" {
		p.expect("BY")
		w.keys = p.exprs()
		w.op.Partition = len(w.keys)
	}
	if !clustered && p.acceptAny("ORDER", "SORT") != "" {
		p.expect("BY")
		w.keys = append(w.keys, commaList(p, p.sortKey)...)
	}
	if kind := p.acceptAny("ROWS", "RANGE"); kind != "" {
		f := &ast.Frame{Range: kind == "RANGE"}
		between := p.accept("BETWEEN")
		if f.From, f.FromValue = p.bound(); between {
			p.expect("AND")
			f.To, f.ToValue = p.bound()
		}
		w.op.Frame = f
	}
	p.expect(")")
	return w
}

// bound reads one end of a frame, as ast.Frame has it.
func (p *parser) bound() (offset int64, value *ast.Expr) {
	if p.accept("CURRENT", "ROW") {
		return 0, nil
	} else if offset = ast.Unbounded; !p.accept("UNBOUNDED") {
		offset, value = 1, p.expr()
		if value.Any(is[ast.Column]) {
			p.failf("the end of a frame must be a constant")
		}
	}
	if p.expectAny("PRECEDING", "FOLLOWING") == "PRECEDING" {
		offset = -offset
	}
	return offset, value
}

// windowClause reads any WINDOW clause, for the uses from that index on.
func (p *parser) windowClause(uses int) {
	if !p.startsWindows() {
		return
	}
	p.at++
	windows := map[string]window{}
	names := commaList(p, func() string {
		name := p.identifier()
		if _, twice := windows[name]; twice {
			p.failAs("INVALID_SQL_SYNTAX.REPETITIVE_WINDOW_DEFINITION", "the window %s is defined twice", name)
		}
		p.expect("AS")
		windows[name] = p.window()
		return name
	})
	defined := map[string]window{}
	for _, name := range names {
		w, found := windows[name], true
		if w.name != nil {
			w, found = windows[*w.name]
		}
		if !found || w.name != nil || slices.ContainsFunc(w.keys, hasWindow) {
			p.failAs("INVALID_SQL_SYNTAX.UNRESOLVED_WINDOW_REFERENCE", "the window %s is not defined in full", name)
		}
		defined[name] = w
	}
	p.defineWindows(uses, defined)
}

func hasWindow(e *ast.Expr) bool { return e.Any(is[ast.Over]) }

// defineWindows completes the uses from that index on.
func (p *parser) defineWindows(uses int, windows map[string]window) {
	for _, use := range p.windowUses[uses:] {
		if w, ok := windows[use.name]; ok {
			if p.expanded += w.size; p.expanded > MaxTokens {
				p.refuse("so many uses of named windows")
			}
			*use.e = *w.around(use.e.Args[0])
		} else {
			p.postpone(fmt.Errorf("no WINDOW clause defines the window %s (MISSING_WINDOW_SPECIFICATION)", use.name))
		}
	}
	p.windowUses = p.windowUses[:uses]
}

func (p *parser) sortKey() *ast.Expr { return p.direction(p.expr()) }

func (p *parser) direction(e *ast.Expr) *ast.Expr {
	key := ast.SortKey{Descending: p.acceptAny("ASC", "DESC") == "DESC"}
	if key.NullsLast = key.Descending; p.accept("NULLS") {
		key.NullsLast = p.expectAny("FIRST", "LAST") == "LAST"
	}
	if key == (ast.SortKey{}) {
		return e
	}
	return ast.NewExpr(key, e)
}
