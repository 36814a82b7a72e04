// Package handover serves Spark Connect natively up to the first statement that is unsupported, and from there on
// forwards to Apache Spark's own server.
//
// Nothing runs twice. A refusal comes before its statement has done anything, and a statement that has started ends
// where it is. Spark is given the tables as they are now, over the files that they have, and then a journal of the
// requests that made settings, views, functions and caches, none of which writes.
package handover

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"google.golang.org/grpc"

	"github.com/bobbin/bobbin/appmaster/internal/connect"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/proto/spark"
)

// Spark is a Connect server of Apache Spark's that runs on this machine.
type Spark interface {
	grpc.ClientConnInterface
	// Folder is an empty one, which is removed when Spark stops.
	Folder() string
	Stop()
}

// Config is what a Server needs of its application.
type Config struct {
	// Start starts Spark with the settings of the session whose statement was refused.
	Start func(ctx context.Context, values settings.Values, cause *ast.Unsupported) (Spark, error)
	// Moved is called once Spark has taken over, and before it gets any statement. An error undoes the handover.
	Moved func(ctx context.Context, cause *ast.Unsupported) error
	// Idle is called after that, once no statement runs natively any more.
	Idle func()
}

// Server is the Connect service. The caller must call Close.
type Server struct {
	spark.UnimplementedSparkConnectServiceServer
	config     Config
	native     *connect.Server
	dataFrames *dataFrames
	bindNames  bool
	life       context.Context // A handover outlasts the call that needed it, whose connection may break.
	end        context.CancelFunc

	// changing is read-locked by each native call that may change what a handover carries, and locked by a handover.
	changing sync.RWMutex
	running  sync.WaitGroup // native operations; none is added once target is set

	mu       sync.Mutex
	target   Spark // nil until the handover
	sessions map[string]*client
	journal  journal
	// operations are those that the native server has taken, until their clients release them.
	operations map[string]bool
	usedCaches map[*ast.Relation]bool
}

// NewServer returns a service that begins as connect.NewServer's.
func NewServer(app *session.Application, native connect.Config, config Config) *Server {
	s := &Server{config: config, dataFrames: newDataFrames(), bindNames: native.BindNames, sessions: map[string]*client{}, operations: map[string]bool{}}
	s.life, s.end = context.WithCancel(context.Background())
	native.Around = s.around
	s.native = connect.NewServer(app, native)
	return s
}

// Close ends the operations of both engines, and stops Spark.
func (s *Server) Close() {
	s.end()
	s.native.Close()
	s.changing.Lock()
	defer s.changing.Unlock()
	if target := s.moved(); target != nil {
		target.Stop()
	}
}

func (s *Server) moved() Spark {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.target
}

// errMoved refuses a call that has waited for a handover, so that it goes to Spark too.
var errMoved = ast.Unsupportedf("a statement that comes after the handover")

// change runs a native call, and journals the step that it returns.
func (s *Server) change(from caller, call func() (*step, error)) error {
	s.changing.RLock()
	defer s.changing.RUnlock()
	if s.moved() != nil {
		return errMoved
	}
	step, err := call()
	if step != nil && err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		step.session = from.GetSessionId()
		for _, each := range append(s.dataFrames.pinsBefore(step, false), *step) {
			s.journal.add(each)
		}
	}
	return err
}

// around is called for each native operation. It may outlast its stream, so this is where it is known to have ended.
func (s *Server) around(request *spark.ExecutePlanRequest, run func() error) error {
	s.mu.Lock()
	if s.target != nil {
		s.mu.Unlock()
		return errMoved
	}
	s.running.Add(1)
	s.mu.Unlock()
	defer s.running.Done()

	next, reads := stepFor(request)
	if reads {
		run = s.usingCaches(request, run)
	}
	if plan := request.GetPlan(); plan.GetCommand() == nil && plan.GetRoot().GetCatalog() == nil {
		return run()
	}
	return s.change(request, func() (*step, error) { return next, run() })
}

// usingCaches takes every cache to be used by a statement that reads rows, unless that is refused.
func (s *Server) usingCaches(from caller, run func() error) func() error {
	return func() error {
		err := run()
		if own := s.native.Session(from.GetSessionId()); own != nil && refusal(err) == nil {
			used := map[*ast.Relation]bool{}
			for _, tree := range own.Caches() {
				used[tree] = true
			}
			s.mu.Lock()
			defer s.mu.Unlock()
			s.usedCaches = used
		}
		return err
	}
}

// settle returns Spark if a native call's error is a refusal, after handing over if need be; and otherwise the error.
func (s *Server) settle(from caller, err error) (Spark, error) {
	cause := refusal(err)
	if cause == nil {
		return nil, err
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	if target := s.moved(); target != nil {
		return target, nil
	}
	target, err := s.handOver(s.life, from, cause)
	if err != nil {
		return nil, cause.Instead(fmt.Sprintf("run this with --engine spark, since it can't be handed over now: %v", err))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.target, s.journal = target, journal{}
	go func() {
		s.running.Wait()
		s.config.Idle()
	}()
	return target, nil
}

// refusal returns nil for any other error, such as that of a statement which had begun to run.
func refusal(err error) *ast.Unsupported {
	if _, ran := errors.AsType[*session.Failure](err); ran {
		return nil
	}
	cause, _ := errors.AsType[*ast.Unsupported](err)
	return cause
}

func (s *Server) handOver(ctx context.Context, from caller, cause *ast.Unsupported) (Spark, error) {
	own := s.native.Session(from.GetSessionId())
	if own == nil {
		return nil, errors.New("its session has ended")
	}
	s.mu.Lock()
	journal, used := s.journal, s.usedCaches
	var live []liveSession
	for id, c := range s.sessions {
		if native := s.native.Session(id); native != nil {
			live = append(live, liveSession{c.header, native})
		}
	}
	s.mu.Unlock()
	if err := journal.check(); err != nil {
		return nil, err
	}
	for _, l := range live {
		if err := l.CheckRecomputable(ctx, func(tree *ast.Relation) bool { return used[tree] }); err != nil {
			return nil, err
		}
	}
	target, err := s.config.Start(ctx, own.Settings(), cause)
	if err != nil {
		return nil, err
	}
	target = adapter{target, s.dataFrames}
	if err = replay(ctx, target, own, journal, live); err == nil {
		err = s.config.Moved(ctx, cause)
	}
	if err != nil {
		target.Stop()
		s.dataFrames.unpin()
		return nil, err
	}
	return target, nil
}
