package translate

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"weak"

	"github.com/google/uuid"
	"github.com/zeebo/xxh3"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/connect/datatype"
	"github.com/bobbin/bobbin/appmaster/internal/engine/arrowipc"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
	"github.com/bobbin/bobbin/proto/spark"
)

// names is the session's sql.Catalog, which has a translation depend on what each name meant.
type names struct {
	*Request
	frames map[string]*ast.Relation // that spark.sql was given, under the names that the client made up for them
}

func (n names) Table(name sql.Name) (*ast.Relation, error) {
	if frame := n.frames[strings.ToLower(name[0])]; frame != nil && len(name) == 1 {
		return frame, nil
	}
	n.bind()
	tree, err := n.session.Table(n.ctx, name)
	if err != nil {
		return nil, err
	} else if _, inCatalog := tree.Op.(ast.As); !inCatalog {
		n.keep(0) // It is files, by their path.
		return tree, nil
	}
	was := weak.Make(tree.Inputs[0])
	n.dependOn(func(r *Request) bool {
		now, err := r.session.Table(r.ctx, name)
		return err == nil && len(now.Inputs) == 1 && weak.Make(now.Inputs[0]) == was
	})
	return tree, nil
}

func (n names) Function(name sql.Name, args []*ast.Expr) *ast.Expr {
	if len(name) > 1 {
		return nil
	}
	key := strings.ToLower(name[0])
	was := get(n.session, n.session.versions, key)
	n.dependOn(func(r *Request) bool { return get(r.session, r.session.versions, key) == was })
	if f := n.session.Function(key); f != nil {
		n.bind()
		return f(args)
	} else if n.session.BindNames && slices.Contains(random, key) { // As without Spark Connect, a frame keeps its random values.
		n.bind()
		return ast.NewExpr(ast.Call{Name: name[0], Seed: rand.Int64()}, args...)
	}
	return nil
}

func (r *Request) parser(site ast.Site, frames map[string]*ast.Relation) sql.Parser {
	p := r.session.Parser(r.ctx, site)
	p.Catalog = names{r, frames}
	fixed := r.fixed // What the text of a constant means.
	p.Settings = p.Settings.WithFixed(fixed)
	r.dependOn(func(r *Request) bool { return r.session.BindNames || r.session.Settings().Fixed() == fixed })
	return p
}

// statement reads the text of spark.sql: an SQL, or a WithRelations around one.
func (r *Request) statement(m *spark.Relation) sql.Statement {
	frames := map[string]*ast.Relation{}
	if with := m.GetWithRelations(); with != nil {
		for _, reference := range with.References {
			frames[strings.ToLower(reference.GetAlias().GetAlias())] = r.relation(reference)
		}
		m = with.Root
	}
	require(m.GetSql() != nil, "an SQL command has no text")
	return r.parse(m.GetSql(), frames)
}

func (r *Request) parse(m *spark.SQL, frames map[string]*ast.Relation) sql.Statement {
	p := r.parser("", frames)
	p.Positional, p.Named = append(r.exprs(m.Positional), each(m.PositionalLiterals, literal)...), map[string]*ast.Expr{}
	for name, value := range m.NamedLiterals {
		p.Named[name] = literal(value)
	}
	for name, value := range m.Named {
		p.Named[name] = r.expr(value)
	}
	statement, err := p.Statement(m.Text)
	switch statement.(type) {
	case sql.Set, sql.Reset: // which may mend the settings
	default:
		r.checkSettings()
	}
	return must(statement, err)
}

// query refuses any other statement, which would run each time that its frame is used.
func (r *Request) query(m *spark.Relation) *ast.Relation {
	if mark := m.Common.GetSourceInfo(); strings.HasPrefix(mark, markPrefix) {
		d := xxh3.HashString128(mark)
		if e, tree := r.remembered(d); e != nil {
			r.making.volatile = true // It is remembered by its mark.
			return r.session.memo.use(d, e, e, tree)
		}
	}
	query, ok := r.statement(m).(sql.Query)
	refuseIf(!ok, "an SQL command as a part of a plan")
	return query.Rows
}

// runSQL carries out a statement, and returns the plan of the frame that spark.sql gives: a query itself, or a command's rows.
func (r *Request) runSQL(m *spark.SQLCommand) *spark.Relation {
	var statement sql.Statement
	plan := m.Input
	if plan != nil {
		statement = r.statement(plan)
	} else {
		text := &spark.SQL{Text: m.Text, NamedLiterals: m.NamedLiterals, PositionalLiterals: m.PositionalLiterals, Named: m.Named, Positional: m.Positional}
		plan, statement = &spark.Relation{Kind: &spark.Relation_Sql{Sql: text}}, r.parse(text, nil)
	}
	result := r.execute(statement)
	if _, isQuery := statement.(sql.Query); isQuery && r.session.BindNames {
		return r.marked(plan, r.fix(result))
	} else if isQuery {
		return plan
	}
	op := result.Op.(ast.Values)
	w := must(arrowipc.NewWriter(op.Schema, arrowipc.Options{NotNull: datatype.Flip(op.Nullable)}))
	check(Stream(r.ctx, nil, result, func(b *vector.Batch) error {
		w.Append(b)
		return nil
	}))
	var data bytes.Buffer
	check(w.Flush(&data))
	return &spark.Relation{Kind: &spark.Relation_Local{Local: &spark.LocalRelation{Data: data.Bytes()}}}
}

const markPrefix = "bound as "

// marked returns a query's plan with a mark by which its tree is found again. The client gives the plan a new id, but
// keeps the mark, which Apache Spark ignores.
func (r *Request) marked(plan *spark.Relation, tree *ast.Relation) *spark.Relation {
	mark := markPrefix + uuid.NewString()
	r.session.memo.use(xxh3.HashString128(mark), nil, &entry{tree: weak.Make(tree), bound: true}, tree)
	return &spark.Relation{Common: &spark.RelationCommon{SourceInfo: mark}, Kind: plan.Kind}
}

func (r *Request) execute(statement sql.Statement) *ast.Relation {
	return must(r.session.Execute(r.ctx, r.jobName("sql"), statement))
}
