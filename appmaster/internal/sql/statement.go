package sql

import (
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// Statement is one of the statements in this file.
type Statement interface{ isStatement() }

// Name is that of a table, a view or a function, with any catalog and database before it.
type Name []string

type (
	// Query is a statement that only has rows.
	Query struct{ Rows *ast.Relation }
	// Explain describes how a statement would run.
	Explain struct{ Of Statement }
	// CreateView names a query. Text is that query as it was written.
	CreateView struct {
		Name                 Name
		Columns              []string // nil keeps the query's names
		Rows                 *ast.Relation
		Text                 string
		Storage              *Storage // for USING, in place of Rows and Text
		Temporary, Global    bool
		Replace, IfNotExists bool
	}
	// CreateTable makes a table that is empty, or has Rows, or has the files that are at its location.
	CreateTable struct {
		Name        Name
		Storage     Storage
		Rows        *ast.Relation
		IfNotExists bool
	}
	// CreateDatabase makes a namespace for tables.
	CreateDatabase struct {
		Name        Name
		IfNotExists bool
	}
	// Drop removes a "table", a "view" or a "database".
	Drop struct {
		Kind              string
		Name              Name
		IfExists, Cascade bool
	}
	// Insert adds rows to a table, or with Overwrite puts them in place of its own.
	Insert struct {
		Table     Name
		Rows      *ast.Relation
		Columns   []string // nil means all, in order
		ByName    bool
		Partition []PartitionValue
		Overwrite bool
	}
	// InsertDirectory writes rows over a folder.
	InsertDirectory struct {
		Storage Storage
		Rows    *ast.Relation
	}
	// Truncate removes a table's rows.
	Truncate struct{ Table Name }
	// Refresh forgets what is known of a table's files.
	Refresh struct{ Table Name }
	// Use makes a database the current one.
	Use struct{ Database Name }
	// Set changes a setting, or without a Value shows it, or without a Key shows all. SET TIME ZONE is one too.
	Set struct {
		Key   string
		Value *string
	}
	// Reset undoes Set for a key, or for all if it is empty.
	Reset struct{ Key string }
	// Cache caches a table or a view. With Rows, it first makes a temporary view of them.
	Cache struct {
		Table Name
		Rows  *ast.Relation
		Text  string
		Lazy  bool
	}
	// Uncache undoes Cache for a table, or for all if it has no name.
	Uncache struct {
		Table    Name
		IfExists bool
	}
	// Describe lists the columns of a table, or else of Rows.
	Describe struct {
		Table Name
		Rows  *ast.Relation
	}
	// Show lists "databases", or the "tables" or "views" In a database, or the "columns" In a table.
	Show struct {
		Kind    string
		In      Name
		Pattern *string
	}
)

// Storage says where and how a table's rows are kept.
type Storage struct {
	Format      string            // empty if the statement has no USING
	Options     map[string]string // with keys in lower case. A LOCATION is the option path
	Columns     vector.Schema     // nil if they aren't listed
	Comments    map[string]string // of the columns that have one
	PartitionBy []string
}

// PartitionValue is an item of INSERT's PARTITION. Without a Value, that comes from the rows.
type PartitionValue struct {
	Column string
	Value  *ast.Expr
}

func (Query) isStatement()           {}
func (Explain) isStatement()         {}
func (CreateView) isStatement()      {}
func (CreateTable) isStatement()     {}
func (CreateDatabase) isStatement()  {}
func (Drop) isStatement()            {}
func (Insert) isStatement()          {}
func (InsertDirectory) isStatement() {}
func (Truncate) isStatement()        {}
func (Refresh) isStatement()         {}
func (Use) isStatement()             {}
func (Set) isStatement()             {}
func (Reset) isStatement()           {}
func (Cache) isStatement()           {}
func (Uncache) isStatement()         {}
func (Describe) isStatement()        {}
func (Show) isStatement()            {}
