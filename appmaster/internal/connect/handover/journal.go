package handover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/proto/spark"
)

// maxJournal bounds the driver's memory. Requests are large only when they carry a script's own rows.
const maxJournal = 256 * conf.MiB

// step is something that a session did, and that Spark must do too. None may touch a file.
type step struct {
	session string
	bytes   int
	replay  func(context.Context, service) error
	// shared is whether it matters to other sessions.
	shared bool
	// checkpoints is how many more there are after it. Spark can't be given one.
	checkpoints int
	// obstacle is why it can't be replayed.
	obstacle error

	// These say which DataFrames it may change: by a name that it gives another meaning, or by a path.
	rebinds, writes string
	viewOfSQL       bool
}

// journal is the steps of all sessions, in order. A view keeps the meaning that its names and settings had when it was
// made, so even the steps that later ones undo are needed.
type journal struct {
	steps []step
	bytes int
	full  bool
}

func (j *journal) add(s step) {
	if j.bytes += s.bytes; j.full || j.bytes > int(maxJournal) {
		j.steps, j.full = nil, true
		return
	}
	j.steps = append(j.steps, s)
}

// forget drops the steps of a session that has ended, unless it has left something to others.
func (j *journal) forget(session string) {
	if slices.ContainsFunc(j.steps, func(s step) bool { return s.session == session && s.shared }) {
		return
	}
	// A handover may be reading the old list.
	j.steps = slices.DeleteFunc(slices.Clone(j.steps), func(s step) bool {
		if s.session == session {
			j.bytes -= s.bytes
		}
		return s.session == session
	})
}

func (j *journal) check() error {
	if j.full {
		return fmt.Errorf("its views, functions and local rows have come to more than %v", maxJournal)
	}
	checkpoints := 0
	for _, s := range j.steps {
		if checkpoints += s.checkpoints; s.obstacle != nil {
			return s.obstacle
		}
	}
	if checkpoints > 0 {
		return errors.New("the rows of a checkpoint can't be moved")
	}
	return nil
}

func callStep[Request caller, Response any](request Request, remote method[Request, Response]) *step {
	_, clones := any(request).(*spark.CloneSessionRequest)
	return &step{bytes: proto.Size(request), shared: clones, replay: func(ctx context.Context, to service) error {
		_, err := remote(to, ctx, request)
		return err
	}}
}

// rebinding takes the last part of a name.
func (s *step) rebinding(name ...string) *step {
	if len(name) > 0 {
		s.rebinds = name[len(name)-1]
	}
	return s
}

// stepFor returns what an operation leaves for Spark, if anything, and whether it may read rows. It names only what is
// known to be safe, since tables are carried over as they are at the end.
func stepFor(request *spark.ExecutePlanRequest) (_ *step, reads bool) {
	r := recorder{headerOf(request), request.GetPlan()}
	command, catalog := r.plan.GetCommand(), r.plan.GetRoot().GetCatalog()
	switch view := command.GetCreateView(); {
	case view != nil:
		name, _ := sql.ParseName(view.Name) // A view with a wrong name isn't made.
		return r.view(sql.CreateView{Name: name, Temporary: true, Global: view.Global}), false
	case command.GetSql() != nil:
		return r.statement(command.GetSql())
	case command.GetCheckpoint() != nil:
		return &step{checkpoints: 1}, true
	case command.GetRemoveCheckpoint() != nil:
		return &step{checkpoints: -1}, false
	case command.GetWrite() != nil:
		return &step{writes: cmp.Or(command.GetWrite().GetPath(), command.GetWrite().Options["path"])}, true
	case command.GetRegisterFunction() != nil:
		return r.same(false).rebinding(command.GetRegisterFunction().Name), false
	case catalog.GetSetCurrentDatabase() != nil:
		return r.same(false).rebinding(anyName), false
	case catalog.GetDropTempView() != nil:
		return r.same(false).rebinding(catalog.GetDropTempView().Value), false
	case catalog.GetDropGlobalTempView() != nil:
		return r.same(true).rebinding(catalog.GetDropGlobalTempView().Value), false
	case catalog.GetCacheTable() != nil, catalog.GetUncacheTable() != nil, catalog.GetClearCache() != nil:
		return r.same(true), false
	case catalog.GetDropView() != nil, catalog.GetDropTable() != nil:
		name, _ := sql.ParseName(cmp.Or(catalog.GetDropView(), catalog.GetDropTable()).Name)
		return r.drop(name), false
	}
	return nil, catalog == nil
}

// recorder makes the step for one plan.
type recorder struct {
	header
	plan *spark.Plan
}

func (r recorder) same(shared bool) *step {
	return &step{bytes: proto.Size(r.plan), shared: shared, replay: func(ctx context.Context, to service) error { return r.execute(ctx, to, r.plan) }}
}

// view leaves no older view of that name if the new one can't be made, as when its files have gone.
func (r recorder) view(made sql.CreateView) *step {
	name := made.Name
	if made.Global {
		name = append(sql.Name{globalDatabase}, name...)
	}
	s := r.same(made.Global || !made.Temporary).rebinding(name...)
	s.viewOfSQL = made.Text != ""
	s.replay = func(ctx context.Context, to service) error {
		err := r.execute(ctx, to, r.plan)
		if err != nil {
			return errors.Join(err, r.drop(name).replay(ctx, to))
		}
		return nil
	}
	return s
}

// drop can remove only a view, even for a DROP TABLE, whose table may since have been made again.
func (r recorder) drop(name sql.Name) *step {
	s := &step{shared: len(name) > 1, replay: func(ctx context.Context, to service) error {
		return r.sql(ctx, to, "DROP VIEW IF EXISTS "+quoted(name...))
	}}
	return s.rebinding(name...)
}

func (r recorder) statement(command *spark.SQLCommand) (_ *step, reads bool) {
	statement, err := classify(command)
	if err != nil {
		return &step{obstacle: fmt.Errorf("what one of its SQL statements did isn't known: %w", err), rebinds: anyName}, true
	}
	switch s := statement.(type) {
	case sql.Query, sql.Explain, sql.Describe, sql.Show:
		return nil, false
	case sql.Set, sql.Reset:
		return r.same(false), false
	case sql.Use:
		return r.same(false).rebinding(anyName), false
	case sql.InsertDirectory:
		return &step{writes: s.Storage.Options["path"]}, true
	case sql.Uncache:
		return r.same(true), false
	case sql.Cache:
		return r.same(true), !s.Lazy
	case sql.CreateView:
		return r.view(s), false
	case sql.Drop:
		if s.Kind != "database" {
			return r.drop(s.Name), false
		}
	}
	return nil, true
}

// classify parses a statement without the meanings of its names and parameters, which would take I/O to find.
func classify(command *spark.SQLCommand) (sql.Statement, error) {
	query := &spark.SQL{
		Text: command.Text, Named: command.Named, NamedLiterals: command.NamedLiterals,
		Positional: command.Positional, PositionalLiterals: command.PositionalLiterals,
	}
	if input := command.Input; input != nil {
		query = cmp.Or(input.GetSql(), input.GetWithRelations().GetRoot().GetSql())
	}
	if onlyReads.MatchString(query.GetText()) {
		return sql.Query{}, nil
	}
	unknown := ast.NewExpr(ast.Column{Parts: []string{"parameter"}})
	parser := sql.Parser{Catalog: anyNames{}, Named: map[string]*ast.Expr{}}
	parser.Positional = slices.Repeat([]*ast.Expr{unknown}, len(query.GetPositional())+len(query.GetPositionalLiterals()))
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(query.GetNamed())), maps.Keys(query.GetNamedLiterals())) {
		parser.Named[name] = unknown
	}
	return parser.Statement(query.GetText())
}

var onlyReads = regexp.MustCompile(`(?i)^[\s(]*select\b`)

type anyNames struct{}

func (anyNames) Table(name sql.Name) (*ast.Relation, error) {
	return ast.New(ast.As{Alias: name[len(name)-1]}, ast.New(ast.Values{})), nil
}

func (anyNames) Function(sql.Name, []*ast.Expr) *ast.Expr { return nil }
