package sql

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

func (p *parser) isIdentifier(n int) bool {
	return p.peek(n).kind == tokenWord || p.peek(n).kind == tokenQuoted
}

// identifier reads one part of a name.
func (p *parser) identifier() string {
	parts := p.identifierParts()
	if len(parts) > 1 {
		p.failAs("IDENTIFIER_TOO_MANY_NAME_PARTS", "%s has more parts than one", strings.Join(parts, "."))
	}
	return parts[0]
}

// identifierParts reads an identifier, which has several parts only as IDENTIFIER('a.b').
func (p *parser) identifierParts() Name {
	if p.accept("IDENTIFIER", "(") {
		if p.is(")") {
			p.failf("IDENTIFIER needs a string")
		} else if !p.isString(0) {
			p.refuse("IDENTIFIER of anything but a string")
		}
		text := p.stringValue()
		for p.accept("||") && p.isString(0) {
			text += p.stringValue()
		}
		if p.tokens[p.at-1].key == "||" || !p.accept(")") {
			p.refuse("IDENTIFIER of anything but a string")
		}
		name, err := ParseName(text)
		if err != nil {
			panic(stop{err})
		}
		return name
	}
	return Name{p.plainIdentifier()}
}

func (p *parser) plainIdentifier() string {
	if !p.isIdentifier(0) {
		p.expected("a name")
	}
	text := p.textOf(p.peek(0))
	if p.peek(0).kind == tokenQuoted {
		text = strings.ReplaceAll(text[1:len(text)-1], "``", "`")
	} else if utf8.RuneCountInString(text) != len(text) {
		p.failAs("INVALID_IDENTIFIER", "the name %s needs `backquotes`", text)
	}
	p.at++
	return text
}

func (p *parser) name() Name {
	name := p.identifierParts()
	for p.is(".") && p.isIdentifier(1) {
		p.at++
		name = append(name, p.identifierParts()...)
	}
	return name
}

func (p *parser) identifiers() []string { return bracketedList(p, p.identifier) }

func column(parts ...string) *ast.Expr { return ast.NewExpr(ast.Column{Parts: parts}) }

func (p *parser) column() *ast.Expr { return column(p.name()...) }

// ends reports whether nothing can start at the token that is n after the next, so that a keyword before it is a name.
func (p *parser) ends(n int) bool {
	t := p.peek(n)
	return t.kind == tokenEnd || t.key == "," || t.key == ")" || t.key == ";" || t.key == "|>"
}

// followsValue is ends, or a token that only makes sense after a value.
func (p *parser) followsValue(n int) bool {
	switch p.peek(n).key {
	case ".", "[", "]", "::", "/", "%", "=", "==", "<", "<=", ">", ">=", "<>", "!=", "<=>", "||", "&", "|", "^", "->":
		return true
	case "AS", "IS":
		return p.peek(n+1).kind == tokenWord && p.peek(n+1).key != "FROM"
	}
	return p.ends(n)
}

// endsItem is ends, or the FROM after a SELECT's last item.
func (p *parser) endsItem(n int) bool {
	return p.ends(n) || p.peek(n).key == "FROM" && !p.followsValue(n+1) && p.peek(n+1).key != "FROM"
}

// startsQuery doesn't look into brackets.
func (p *parser) startsQuery() bool {
	return p.isAny("SELECT", "WITH", "VALUES", "TABLE", "FROM") && !p.followsValue(1)
}

func (p *parser) startsOrganization() bool {
	switch p.peek(0).key {
	case "ORDER", "SORT", "CLUSTER", "DISTRIBUTE":
		return p.peek(1).key == "BY"
	case "LIMIT", "OFFSET":
		return !p.endsItem(1)
	}
	return p.startsWindows()
}

func (p *parser) startsWindows() bool {
	return p.is("WINDOW") && (p.peek(2).key == "AS" || p.peek(1).key == "IDENTIFIER")
}

func (p *parser) startsPivot() bool {
	return p.is("PIVOT", "(") || p.is("UNPIVOT", "(") || p.is("UNPIVOT") && p.peek(2).key == "NULLS"
}

// startsClause reports whether the next word goes on with the query, where it could also be an alias.
func (p *parser) startsClause() bool {
	switch p.peek(0).key {
	case "FROM", "WHERE", "HAVING", "SELECT", "INSERT", "FOR":
		return !p.endsItem(1)
	case "UNION", "INTERSECT", "EXCEPT", "MINUS":
		return !p.ends(1)
	case "GROUP":
		return p.peek(1).key == "BY"
	case "LATERAL":
		return p.peek(1).key == "VIEW"
	case "TABLESAMPLE":
		return p.peek(1).key == "("
	case "WATERMARK":
		return p.peek(2).key == "DELAY"
	}
	return p.startsOrganization() || p.startsPivot()
}

// notTableAliases are the only words that Spark reserves, and only there.
var notTableAliases = []string{
	"ANTI", "CROSS", "EXCEPT", "FULL", "INNER", "INTERSECT", "JOIN", "LATERAL", "LEFT", "MINUS", "NATURAL", "ON", "RIGHT", "SEMI", "UNION", "USING",
}

// startsAlias takes any AS.
func (p *parser) startsAlias() bool {
	if p.is("AS") && !p.ends(1) {
		p.at++
		return true
	}
	return p.isIdentifier(0) && !p.startsClause()
}

// tableAlias reads any alias, with any names for the columns.
func (p *parser) tableAlias(r *ast.Relation) (_ *ast.Relation, found bool) {
	reserved := func() bool { return slices.Contains(notTableAliases, strings.ToUpper(p.textOf(p.peek(0)))) }
	if reserved() || !p.startsAlias() {
		return r, false
	} else if reserved() {
		p.expected("an alias")
	}
	alias := p.identifier()
	if p.is("(") {
		r = p.relation(ast.RenameAll{Names: p.identifiers()}, r)
	}
	return p.relation(ast.As{Alias: alias}, r), true
}

func repeated(names []string) (name string, found bool) {
	lower := make([]string, len(names))
	for i, name := range names {
		lower[i] = strings.ToLower(name)
	}
	slices.Sort(lower)
	for i := 1; i < len(lower); i++ {
		if lower[i] == lower[i-1] {
			return lower[i], true
		}
	}
	return "", false
}
