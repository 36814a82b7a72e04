package sql

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// create returns nil for what only Spark can make.
func (p *parser) create() Statement {
	view := CreateView{Replace: p.accept("OR", "REPLACE"), Global: p.accept("GLOBAL")}
	if view.Temporary = p.acceptAny("TEMPORARY", "TEMP") != ""; view.Global && !view.Temporary {
		p.expected("TEMPORARY")
	}
	switch {
	case p.accept("VIEW"):
		return p.createView(view)
	case view.Replace || view.Temporary:
		p.refuse("CREATE OR REPLACE or CREATE TEMPORARY of anything but a view")
	case p.accept("TABLE"):
		return p.createTable()
	case p.accept("EXTERNAL", "TABLE"):
		if table := p.createTable(); table.Storage.Options["path"] != "" && table.Storage.Format != "" {
			return table
		}
	case p.acceptAny(databaseWords...) != "":
		database := CreateDatabase{IfNotExists: p.ifNotExists(), Name: p.name()}
		p.comment()
		return database
	}
	return nil
}

func (p *parser) ifNotExists() bool { return p.accept("IF", "NOT", "EXISTS") }

// comment reads one that only DESCRIBE EXTENDED would show.
func (p *parser) comment() bool {
	found := p.accept("COMMENT")
	if found {
		p.stringValue()
	}
	return found
}

func (p *parser) createView(view CreateView) Statement {
	view.IfNotExists, view.Name = p.ifNotExists(), p.name()
	if view.IfNotExists && (view.Replace || view.Temporary) {
		p.failf("IF NOT EXISTS doesn't go with OR REPLACE or TEMPORARY")
	}
	if g, listed := p.groups[p.at]; view.Temporary && (p.is("USING") || listed && p.peek(g.end+1-p.at).key == "USING") {
		view.Storage = new(p.columnsAndFormat())
		p.options(view.Storage)
		return view
	} else if listed {
		view.Columns = bracketedList(p, func() string {
			name := p.identifier()
			if p.is("COMMENT") {
				p.refuse("a comment on a view's column")
			}
			return name
		})
	}
	if p.comment(); p.isAny("WITH", "PARTITIONED", "TBLPROPERTIES", "DEFAULT") {
		p.refuse("%s in CREATE VIEW", p.peek(0).key)
	}
	p.expect("AS")
	view.Rows, view.Text = p.viewQuery()
	return view
}

// viewQuery returns the text too, which is read again when what it names has changed.
func (p *parser) viewQuery() (*ast.Relation, string) {
	start, parameters := p.peek(0).start, p.parameters
	rows := p.wholeQuery()
	if p.parameters > parameters {
		p.refuse("a parameter in the query of a view")
	}
	return rows, p.text[start:p.peek(-1).end]
}

func (p *parser) createTable() CreateTable {
	table := CreateTable{IfNotExists: p.ifNotExists(), Name: p.name(), Storage: p.columnsAndFormat()}
	s := &table.Storage
	for seen := map[string]bool{}; p.isAny("OPTIONS", "LOCATION", "PARTITIONED", "COMMENT", "TBLPROPERTIES"); {
		clause := p.peek(0).key
		if seen[clause] {
			p.failAs("DUPLICATE_CLAUSES", "%s is given twice", clause)
		}
		switch seen[clause] = true; {
		case p.options(s), p.comment(), p.tableProperties():
		case p.accept("LOCATION"):
			p.setOption(s, "path", p.stringValue())
		default:
			p.expect("PARTITIONED", "BY")
			s.PartitionBy = bracketedList(p, func() string { return p.partitionColumn(s) })
		}
	}
	if p.accept("AS") || p.startsQuery() || p.is("(") {
		if s.Columns != nil {
			p.failf("a table that is made from a query can't list its columns")
		}
		table.Rows = p.wholeQuery()
	}
	return table
}

func (p *parser) columnsAndFormat() Storage {
	s := Storage{Options: map[string]string{}}
	if p.is("(") && !p.groups[p.at].query {
		s.Columns = bracketedList(p, func() vector.Field {
			if p.isAny("CONSTRAINT", "PRIMARY", "FOREIGN", "UNIQUE", "CHECK") && (p.peek(1).key == "KEY" || !p.ends(2)) {
				p.refuse("a constraint")
			}
			return p.columnType(&s, p.identifier())
		})
	}
	if p.accept("USING") {
		s.Format = strings.Join(p.name(), ".")
	}
	return s
}

// columnType reads what follows a column's name.
func (p *parser) columnType(s *Storage, name string) vector.Field {
	field := vector.Field{Name: name, Type: p.dataType(false)}
	if p.accept("COMMENT") {
		if s.Comments == nil {
			s.Comments = map[string]string{}
		}
		s.Comments[name] = p.stringValue()
	}
	if p.isAny("NOT", "DEFAULT", "GENERATED", "CONSTRAINT", "PRIMARY", "UNIQUE", "CHECK", "REFERENCES") {
		p.refuse("a column with NOT NULL, a default or a constraint")
	}
	return field
}

// partitionColumn reads a name. With a type, it is a further column.
func (p *parser) partitionColumn(s *Storage) string {
	name := p.identifier()
	if p.isAny("(", ".") {
		p.refuse("partitioning by anything but columns")
	} else if !p.ends(0) {
		s.Columns = append(s.Columns, p.columnType(s, name))
	}
	return name
}

func (p *parser) options(s *Storage) bool {
	found := p.accept("OPTIONS")
	if found {
		for _, pair := range p.properties() {
			p.setOption(s, strings.ToLower(pair[0]), pair[1])
		}
	}
	return found
}

// ownProperties are those to which Spark gives a meaning.
var ownProperties = regexp.MustCompile(`(?i)^(spark\.|option\.|(provider|location|path|owner|external|comment|collation|is_managed_location|table_type)$)`)

// tableProperties reads notes that only SHOW TBLPROPERTIES and the like would show.
func (p *parser) tableProperties() bool {
	found := p.accept("TBLPROPERTIES")
	if found && slices.ContainsFunc(p.properties(), func(pair [2]string) bool { return ownProperties.MatchString(pair[0]) }) {
		p.refuse("a table property that is Spark's own")
	}
	return found
}

func (p *parser) setOption(s *Storage, key, value string) {
	if _, twice := s.Options[key]; twice {
		p.failAs("DUPLICATE_KEY", "the option %s is given twice", key)
	}
	s.Options[key] = value
}

// properties reads keys and values.
func (p *parser) properties() [][2]string {
	return bracketedList(p, func() (pair [2]string) {
		if p.peek(0).kind == tokenString {
			pair[0] = unescape(p.textOf(p.next()))
		} else {
			pair[0] = strings.Join(p.name(), ".")
		}
		switch p.acceptAny("=", "=="); {
		case p.isString(0):
			pair[1] = p.stringValue()
		case p.isNumber():
			pair[1] = p.numberText()
		case p.isAny("TRUE", "FALSE"):
			pair[1] = strings.ToLower(p.next().key)
		case p.ends(0):
			p.expected("the option's value")
		}
		if !p.ends(0) {
			p.refuse("an expression as an option's value")
		}
		return pair
	})
}

func (p *parser) insert(query func() *ast.Relation) Statement {
	if p.is("WITH") {
		p.refuse("INSERT WITH SCHEMA EVOLUTION")
	}
	insert := Insert{Overwrite: p.expectAny("INTO", "OVERWRITE") == "OVERWRITE"}
	if insert.Overwrite && p.is("LOCAL", "DIRECTORY") {
		p.refuse("writing to a LOCAL DIRECTORY")
	} else if insert.Overwrite && p.accept("DIRECTORY") {
		return InsertDirectory{Storage: p.directory(), Rows: query()}
	}
	p.accept("TABLE")
	if insert.Table = p.name(); p.accept("PARTITION") {
		insert.Partition = bracketedList(p, p.partitionValue)
	}
	if p.is("WITH", "(") || p.isAny("REPLACE", "IF") {
		p.refuse("%s in INSERT", p.peek(0).key)
	}
	if insert.ByName = p.accept("BY", "NAME"); !insert.ByName && p.is("(") && !p.groups[p.at].query {
		insert.Columns = p.identifiers()
	}
	start := p.at
	insert.Rows = query()
	for i := start; i < p.at; i++ {
		if p.tokens[i].key == "DEFAULT" && p.tokens[i-1].key != "." && p.tokens[i+1].key != "." {
			p.refuse("DEFAULT in INSERT")
		}
	}
	return insert
}

func (p *parser) partitionValue() PartitionValue {
	value := PartitionValue{Column: p.identifier()}
	if p.acceptAny("=", "==") != "" {
		if value.Value = p.literal(); value.Value == nil {
			p.expected("a constant")
		}
	}
	return value
}

func (p *parser) directory() Storage {
	s := Storage{Options: map[string]string{}}
	if p.isString(0) {
		s.Options["path"] = p.stringValue()
	}
	if !p.accept("USING") {
		p.refuse("writing a directory in one of Hive's formats")
	}
	s.Format = strings.Join(p.name(), ".")
	if p.options(&s); s.Options["path"] == "" {
		p.failf("the directory needs a path")
	}
	return s
}
