package sql

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/settings"
)

// otherStatements start the statements that Spark knows and that aren't read here.
var otherStatements = strings.Fields(`ADD ALTER ANALYZE BEGIN CALL COMMENT COMMIT DECLARE DELETE DFS EXECUTE EXPORT GRANT IMPORT LIST LOAD LOCK
	MERGE MSCK REPAIR REPLACE REVOKE ROLLBACK START UNLOCK UPDATE`)

func (p *parser) statement() Statement {
	defer p.nest()()
	if p.peek(0).kind == tokenEnd {
		p.failAs("PARSE_EMPTY_STATEMENT", "there is no statement")
	}
	switch first := p.next().key; first {
	case "EXPLAIN":
		p.acceptAny("EXTENDED", "FORMATTED", "CODEGEN", "COST")
		return Explain{Of: p.statement()}
	case "SET":
		return p.set()
	case "RESET":
		return Reset{Key: p.settingKey(p.rest())}
	case "CREATE", "DROP", "SHOW", "DESC", "DESCRIBE", "USE", "CACHE", "UNCACHE", "CLEAR", "REFRESH", "TRUNCATE":
		return p.command(first)
	}
	p.at--
	end := p.with()
	if p.isAny(otherStatements...) {
		p.refuse("the statement %s", p.peek(0).key)
	} else if p.accept("INSERT") {
		return p.insert(func() *ast.Relation { return end(p.wholeQuery()) })
	} else if p.is("WITH") {
		p.expected("a query")
	}
	return Query{Rows: end(p.wholeQuery())}
}

// wholeQuery reads a query that isn't part of another.
func (p *parser) wholeQuery() *ast.Relation {
	rows := p.query()
	p.defineWindows(0, nil)
	return rows
}

// command reads a statement about the catalog. Spark has many more forms of these, so what isn't read here is unsupported.
func (p *parser) command(first string) Statement {
	words := first + " " + p.peek(0).key
	var statement Statement
	switch first {
	case "CREATE":
		statement = p.create()
	case "DROP":
		statement = p.drop()
	case "SHOW":
		statement = p.show()
	case "DESC", "DESCRIBE":
		statement = p.describe()
	case "USE":
		if !p.ends(1) {
			p.acceptAny(databaseWords...)
		}
		statement = Use{Database: p.name()}
	default:
		statement = p.tableCommand(first)
	}
	if statement == nil {
		p.refuse("the statement %s", strings.TrimSpace(words))
	}
	switch statement.(type) {
	case CreateView, Cache:
	default:
		if !p.ends(0) && p.peek(0).kind == tokenWord {
			p.refuse("%s in this %s statement", p.peek(0).key, first)
		}
	}
	return statement
}

var databaseWords = []string{"DATABASE", "SCHEMA", "NAMESPACE"}

func (p *parser) tableCommand(first string) Statement {
	if first == "CLEAR" {
		p.expect("CACHE")
		return Uncache{}
	}
	lazy := first == "CACHE" && p.accept("LAZY")
	if first == "REFRESH" && !p.is("TABLE") {
		return nil
	}
	p.expect("TABLE")
	switch first {
	case "REFRESH":
		return Refresh{Table: p.name()}
	case "TRUNCATE":
		return Truncate{Table: p.name()}
	case "UNCACHE":
		return Uncache{IfExists: p.accept("IF", "EXISTS"), Table: p.name()}
	}
	cache := Cache{Lazy: lazy, Table: p.name()}
	if p.accept("OPTIONS") {
		p.properties() // The only one is the storage level, which changes no answer.
	}
	if p.accept("AS") || !p.ends(0) {
		cache.Rows, cache.Text = p.viewQuery()
	}
	return cache
}

func (p *parser) drop() Statement {
	var drop Drop
	if p.acceptAny(databaseWords...) != "" {
		drop.Kind = "database"
	} else if drop.Kind = strings.ToLower(p.acceptAny("TABLE", "VIEW")); drop.Kind == "" {
		return nil
	}
	drop.IfExists, drop.Name = p.accept("IF", "EXISTS"), p.name()
	switch drop.Kind {
	case "database":
		drop.Cascade = p.acceptAny("CASCADE", "RESTRICT") == "CASCADE"
	case "table":
		p.accept("PURGE")
	}
	return drop
}

func (p *parser) show() Statement {
	show := Show{Kind: strings.ToLower(p.acceptAny("DATABASES", "SCHEMAS", "NAMESPACES", "TABLES", "VIEWS", "COLUMNS"))}
	switch show.Kind {
	case "":
		return nil
	case "columns":
		p.expectAny("FROM", "IN")
		if show.In = p.name(); len(show.In) == 1 && p.acceptAny("FROM", "IN") != "" {
			show.In = append(p.name(), show.In...)
		}
		return show
	case "tables", "views":
		if p.acceptAny("FROM", "IN") != "" {
			show.In = p.name()
		}
	default:
		show.Kind = "databases"
	}
	if p.accept("LIKE") || p.isString(0) {
		show.Pattern = new(p.stringValue())
	}
	return show
}

func (p *parser) describe() Statement {
	isTable := p.is("TABLE") && !p.ends(1)
	switch {
	case p.ends(1):
	case p.accept("QUERY"), !isTable && p.startsQuery(), p.is("("):
		return Describe{Rows: p.wholeQuery()}
	case isTable:
		p.at++
	}
	if p.isIdentifier(0) && !p.ends(1) && p.peek(1).key != "." && !p.is("IDENTIFIER", "(") {
		p.refuse("DESCRIBE of anything but the columns of a table or a query")
	}
	return Describe{Table: p.name()}
}

// rest takes what is left of the statement, as it is written.
func (p *parser) rest() string {
	text := strings.TrimRight(strings.TrimSpace(p.text[p.peek(-1).end:]), ";")
	p.at = len(p.tokens) - 1
	return text
}

var (
	plainKey = regexp.MustCompile(`^[\w\\.:]*$`)
	setting  = regexp.MustCompile("^(`[^`]*`|[^=]*?)\\s*(?:(=)\\s*(`[^`]*`|[^;]*?))?\\s*$")
)

func unquoted(text string) (_ string, wasQuoted bool) {
	if len(text) > 1 && text[0] == '`' && quotedLength(text, false) == len(text) {
		return strings.ReplaceAll(text[1:len(text)-1], "``", "`"), true
	}
	return text, false
}

func (p *parser) settingKey(text string) string {
	key, quoted := unquoted(strings.TrimSpace(text))
	if !quoted && !plainKey.MatchString(key) {
		p.failAs("INVALID_SET_SYNTAX", "expected a setting's key, not %.40q; put one with other characters in `backquotes`", key)
	}
	return key
}

func (p *parser) set() Statement {
	if p.accept("TIME", "ZONE") {
		return Set{Key: settings.TimeZone.Name, Value: new(p.timeZone())}
	} else if p.is("-", "V") || p.isAny("VAR", "VARIABLE", "CATALOG", "ROLE") && !slices.Contains([]string{"=", ".", ":"}, p.peek(1).key) && !p.ends(1) {
		p.refuse("this form of SET")
	}
	match := setting.FindStringSubmatch(p.rest())
	if match == nil || match[1] == "" && match[2] != "" {
		p.failAs("INVALID_SET_SYNTAX", "expected SET key = value; put a value with a semicolon in `backquotes`")
	}
	set := Set{Key: p.settingKey(match[1])}
	if value, _ := unquoted(match[3]); match[2] != "" {
		set.Value = &value
	}
	return set
}

func (p *parser) timeZone() string {
	if p.is("LOCAL") {
		p.refuse("SET TIME ZONE LOCAL")
	} else if !p.startsInterval() {
		return p.stringValue()
	}
	value := p.interval().Op.(ast.Literal).Value
	offset := time.Duration(value.Ints[0]) * time.Microsecond
	if value.Type.Kind != vector.KindDayTime || max(value.Ints[0], -value.Ints[0]) > (18*time.Hour).Microseconds() || offset%time.Second != 0 {
		p.failAs("INVALID_INTERVAL_FORMAT.TIMEZONE_INTERVAL_OUT_OF_RANGE", "a time zone is whole seconds, and at most 18 hours")
	}
	layout := "Z07:00"
	if offset%time.Minute != 0 {
		layout = "Z07:00:00"
	}
	return time.Time{}.In(time.FixedZone("", int(offset.Seconds()))).Format(layout)
}
