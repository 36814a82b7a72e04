// Package connect serves Spark Connect from a driver, so that PySpark's client runs its queries on this engine.
//
// A Server only implements the service. Its caller listens, decides who may call, and installs ServerOptions:
//
//	server := connect.NewServer(app, connect.Config{})
//	defer server.Close()
//	listening := grpc.NewServer(connect.ServerOptions()...)
//	spark.RegisterSparkConnectServiceServer(listening, server)
//
// Its methods return plain errors, which those options turn into PySpark's exceptions. If one is an *ast.Unsupported,
// nothing has changed and no response has been sent, so a wrapper may give the same request to Apache Spark.
package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bobbin/bobbin/appmaster/internal/connect/translate"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/proto/spark"
)

// Config has a Server's choices. The zero value is ready.
type Config struct {
	// Abandoned is how long an operation goes on, and keeps its responses, with no client reading it. 0 is 15 minutes,
	// which is longer than a client tries to reconnect.
	Abandoned time.Duration
	// BindNames has a frame keep the views, tables and files that it first found, as in a script that spark-submit runs.
	// Otherwise a frame sees what a view's name means at each use, as with Spark's own Connect server.
	BindNames bool
	// Advice ends the message of an *ast.Unsupported, with the way to Apache Spark.
	Advice string
	// Around, unless nil, is called once for each operation, in its own goroutine and whatever becomes of its streams.
	// run does all of its work, and what Around returns is how it ends.
	Around func(req *spark.ExecutePlanRequest, run func() error) error
}

// Server is the Spark Connect service of one application.
type Server struct {
	spark.UnimplementedSparkConnectServiceServer
	app     *session.Application
	config  Config
	running sync.WaitGroup // operations

	mu       sync.Mutex
	sessions map[string]*client
	released recent[bool] // the ids of sessions
	closed   bool
}

// client is a session, under the id that its client gave it.
type client struct {
	*translate.Session
	id, serverID string
	version      string // of PySpark
	advice       string

	mu         sync.Mutex
	operations map[string]*operation
	released   recent[bool]  // the ids of operations
	failures   recent[error] // that were too long for a status
	closed     bool
}

// NewServer returns a server with no sessions.
func NewServer(app *session.Application, config Config) *Server {
	config.Abandoned = cmp.Or(config.Abandoned, 15*time.Minute)
	config.Advice = cmp.Or(config.Advice, "use --engine auto or --engine spark")
	if config.Around == nil {
		config.Around = func(_ *spark.ExecutePlanRequest, run func() error) error { return run() }
	}
	return &Server{app: app, config: config, sessions: map[string]*client{}}
}

// Close cancels all operations and waits for them, so that writes have cleaned up.
func (s *Server) Close() {
	s.mu.Lock()
	sessions := s.sessions
	s.sessions, s.closed = nil, true
	s.mu.Unlock()
	for _, c := range sessions {
		c.close()
	}
	s.running.Wait()
}

// Session returns the one that has a client's id, or nil.
func (s *Server) Session(id string) *session.Session {
	if c := s.find(id); c != nil {
		return c.Session.Session
	}
	return nil
}

func (s *Server) find(id string) *client {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sessions[id]
}

// request is what all requests have.
type request interface {
	GetSessionId() string
	GetServerSessionId() string
	GetClientType() string
}

var (
	errSessionClosed  = errors.New("the session has been stopped; start another (INVALID_HANDLE.SESSION_CLOSED)")
	errSessionChanged = errors.New("the session was on another server, or on this one before it restarted; start another (INVALID_HANDLE.SESSION_CHANGED)")
)

// open returns a request's session, which its first request makes.
func (s *Server) open(req request) (*client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, seen := s.sessions[req.GetSessionId()], req.GetServerSessionId()
	switch {
	case s.closed || s.released.get(req.GetSessionId()):
		return nil, errSessionClosed
	case seen != "" && (c == nil || seen != c.serverID):
		return nil, errSessionChanged
	case c != nil:
		return c, nil
	}
	version, defaults := versionOf(req.GetClientType()), session.SparkDefaults()
	if strings.HasPrefix(version, "3.") {
		defaults = defaults.With(settings.ANSI.Name, "false")
	}
	made := translate.NewSession(s.app.NewSession(defaults))
	made.BindNames = s.config.BindNames
	return s.add(req.GetSessionId(), version, made), nil
}

func (s *Server) add(id, version string, session *translate.Session) *client {
	c := &client{Session: session, id: id, serverID: uuid.NewString(), version: version, advice: s.config.Advice, operations: map[string]*operation{}}
	c.failures.most = 20
	s.sessions[id] = c
	return c
}

var clientVersion = regexp.MustCompile(`\bspark/(\d\S*)`)

// versionOf returns the version that spark.version is: the client's, as it would be with Apache Spark.
func versionOf(clientType string) string {
	if found := clientVersion.FindStringSubmatch(clientType); found != nil {
		return found[1]
	}
	return "4.1.0"
}

func (c *client) close() {
	c.mu.Lock()
	operations := c.operations
	c.operations, c.closed = nil, true
	c.mu.Unlock()
	for _, o := range operations {
		o.discard(errSessionClosed)
	}
	c.Close()
}

// ReleaseSession ends a session's operations, and frees its caches.
func (s *Server) ReleaseSession(_ context.Context, req *spark.ReleaseSessionRequest) (*spark.ReleaseSessionResponse, error) {
	s.mu.Lock()
	c := s.sessions[req.SessionId]
	if delete(s.sessions, req.SessionId); c != nil && !req.AllowReconnect {
		s.released.put(c.id, true)
	}
	s.mu.Unlock()
	if c == nil {
		return &spark.ReleaseSessionResponse{SessionId: req.SessionId}, nil
	}
	c.close()
	return &spark.ReleaseSessionResponse{SessionId: c.id, ServerSessionId: c.serverID}, nil
}

// CloneSession makes a session with copies of another's settings, views, functions and artifacts.
func (s *Server) CloneSession(_ context.Context, req *spark.CloneSessionRequest) (*spark.CloneSessionResponse, error) {
	c, err := s.open(req)
	if err != nil {
		return nil, err
	}
	id := cmp.Or(req.GetNewSessionId(), uuid.NewString())
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.sessions[id] != nil || s.released.get(id) {
		return nil, fmt.Errorf("the session id %s has been used; give the clone another (INVALID_CLONE_SESSION_REQUEST)", id)
	}
	clone := s.add(id, c.version, c.Clone())
	return &spark.CloneSessionResponse{SessionId: c.id, ServerSessionId: c.serverID, NewSessionId: id, NewServerSessionId: clone.serverID}, nil
}

// GetStatus is refused. No call of PySpark's API makes it.
func (s *Server) GetStatus(context.Context, *spark.GetStatusRequest) (*spark.GetStatusResponse, error) {
	return nil, ast.Unsupportedf("asking for the status of operations")
}

// recent is a map that forgets its oldest keys.
type recent[V any] struct {
	most   int // 0 is 10,000
	values map[string]V
	keys   []string
}

func (r *recent[V]) get(key string) V { return r.values[key] }

func (r *recent[V]) put(key string, value V) {
	if r.values == nil {
		r.values = map[string]V{}
	}
	r.values[key], r.keys = value, append(r.keys, key)
	if len(r.keys) > cmp.Or(r.most, 10_000) {
		delete(r.values, r.keys[0])
		r.keys = r.keys[1:]
	}
}
