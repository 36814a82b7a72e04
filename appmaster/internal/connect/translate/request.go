package translate

import (
	"context"
	"fmt"
	"path"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/proto/spark"
)

// Request translates the plans of one message.
type Request struct {
	*index
	ctx     context.Context
	session *Session
	trees   map[digest]*ast.Relation // nil while one is being translated
	making  *entry                   // of the relation that is being translated
	fixed   settings.Fixed           // likewise
}

// Begin refuses a message that has anything unknown, or is too large.
func (s *Session) Begin(ctx context.Context, m proto.Message) (_ *Request, err error) {
	defer catch(&err)
	return &Request{index: indexOf(m), ctx: ctx, session: s, trees: map[digest]*ast.Relation{}, making: &entry{}, fixed: s.Settings().Fixed()}, nil
}

// Analyze translates a part of the message and resolves it. That runs a query if the tree depends on one, as show's does.
// action is what its jobs are for, such as "collect".
func (r *Request) Analyze(action string, m *spark.Relation) (_ *session.Query, _ *ast.Relation, err error) {
	defer catch(&err)
	r.checkSettings()
	tree := r.relation(m)
	return r.analyze(action, tree), tree, nil
}

// checkSettings comes before translating, which may change the catalog. Besides, under a setting that isn't followed here,
// what looks like a mistake may be none.
func (r *Request) checkSettings() { check(session.CheckSettings(r.session.Settings())) }

func (r *Request) analyze(action string, tree *ast.Relation) *session.Query {
	return must(r.session.Analyze(r.jobName(action), tree))
}

// jobName adds a line of the script. A client says where it made each column, but not where it called the action.
func (r *Request) jobName(action string) string {
	if r.origin == nil {
		return action
	}
	return action + " after " + lineOf(r.origin)
}

func lineOf(origin *spark.PythonOrigin) string {
	line, _, _ := strings.Cut(origin.CallSite, "\n")
	return path.Base(line)
}

func siteOf(origin *spark.PythonOrigin) ast.Site {
	if origin.GetCallSite() == "" {
		return ""
	}
	return ast.Site(strings.Trim(origin.Fragment, "_") + " at " + lineOf(origin))
}

// abort carries an error up through the translation, which is recursion all the way, to the exported method's catch.
type abort struct{ err error }

func catch(err *error) {
	switch cause := recover().(type) {
	case nil:
	case abort:
		*err = cause.err
	default:
		panic(cause)
	}
}

func check(err error) {
	if err != nil {
		panic(abort{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// require fails unless ok, for a mistake that Spark refuses too.
func require(ok bool, format string, args ...any) {
	if !ok {
		check(fmt.Errorf(format, args...))
	}
}

// refuseIf is for what Spark can do.
func refuseIf(unsupported bool, format string, args ...any) {
	if unsupported {
		check(ast.Unsupportedf(format, args...))
	}
}

// unsupported is the abort for a message whose kind has no translation.
func unsupported(what string, m proto.Message) abort {
	return abort{ast.Unsupportedf("the %s %s", what, spark.KindName(m))}
}

func each[From, To any](list []From, convert func(From) To) (converted []To) {
	for _, item := range list {
		converted = append(converted, convert(item))
	}
	return converted
}
