// Package session is what a SparkSession is on the driver: settings, views, tables, functions and caches, and the
// running of queries and SQL statements among them. Go's frames, Spark Connect and `bobbin sql` each drive one.
//
// An error is a *Failure if the query had begun to run. Any other means that nothing ran and nothing changed, so after
// an *ast.Unsupported a caller may give the same statement to Apache Spark.
package session

import (
	"sync"

	"github.com/bobbin/bobbin/appmaster/internal/engine/analyzer"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/physical"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
)

// Application is what the sessions of one application share: executors, caches, tables and global views.
type Application struct {
	settings settings.Values
	analyzer *analyzer.Analyzer
	catalog  *catalog
	caches   caches

	start    func(settings.Values) (task.Runner, error)
	starting sync.Mutex
	engine   *physical.Engine // nil until started
}

// NewApplication returns an application that calls start when a session first needs executors, with that session's
// settings, since a script sets its executors' sizes only once it is running. If start fails, it is called again.
func NewApplication(values settings.Values, start func(settings.Values) (task.Runner, error)) *Application {
	return &Application{settings: values, analyzer: analyzer.New(values), catalog: newCatalog(), start: start}
}

// On returns an application whose executors are a runner's.
func On(runner task.Runner) *Application {
	return NewApplication(runner.Settings(), func(settings.Values) (task.Runner, error) { return runner, nil })
}

// Session is one user's view of an application. Its methods may be called concurrently.
type Session struct {
	app     *Application
	initial settings.Values

	mu        sync.Mutex
	values    settings.Values   // replaced, never changed
	views     map[string]*entry // the temporary ones, by their names in lower case
	functions map[string]Function
}

// Function makes the call of one of a session's own functions.
type Function func(args []*ast.Expr) *ast.Expr

// NewSession returns a session with the application's settings, and defaults for those that it lacks.
func (a *Application) NewSession(defaults settings.Values) *Session {
	values := overlaid(defaults, a.settings)
	return &Session{app: a, initial: values, values: values, views: map[string]*entry{}, functions: map[string]Function{}}
}

// Engine returns what runs the session's queries with the settings that it has now.
func (s *Session) Engine() (*physical.Engine, error) { return s.app.engineWith(s.Settings()) }

func (a *Application) engineWith(values settings.Values) (*physical.Engine, error) {
	a.starting.Lock()
	defer a.starting.Unlock()
	if a.engine == nil {
		runner, err := a.start(values)
		if err != nil {
			return nil, err
		}
		a.engine = physical.NewEngine(runner)
	}
	return a.engine.With(overlaid(a.engine.Settings(), values)), nil
}
