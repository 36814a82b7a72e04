package yarnapi

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/internal/rpc"
)

// electionTimeout is well within the minute that Hadoop waits for an answer.
const electionTimeout = 20 * time.Second

type object = map[string]any

// endpoint returns what to answer as JSON, or nil if it has answered.
type endpoint func(http.ResponseWriter, *http.Request) (object, error)

func (s *server) webHandler() http.Handler {
	mux := http.NewServeMux()
	for pattern, serve := range map[string]endpoint{
		webHDFSRoot + "/":                          s.webHDFS,
		"GET /ws/v1/cluster":                       s.restInfo,
		"GET /ws/v1/cluster/info":                  s.restInfo,
		"GET /ws/v1/cluster/metrics":               s.restMetrics,
		"GET /ws/v1/cluster/scheduler":             s.restScheduler,
		"GET /ws/v1/cluster/nodes":                 s.restNodes,
		"GET /ws/v1/cluster/nodes/{id}":            s.restNode,
		"GET /ws/v1/cluster/appstatistics":         s.restStatistics,
		"GET /ws/v1/cluster/apps":                  s.restApplications,
		"POST /ws/v1/cluster/apps":                 s.restSubmit,
		"POST /ws/v1/cluster/apps/new-application": s.restNewApplication,
		"GET /ws/v1/cluster/apps/{id}":             s.restApplication,
		"GET /ws/v1/cluster/apps/{id}/appattempts": s.restAttempts,
		"GET /ws/v1/cluster/apps/{id}/state":       s.restField("state"),
		"PUT /ws/v1/cluster/apps/{id}/state":       s.restKill,
		"GET /ws/v1/cluster/apps/{id}/queue":       s.restField("queue"),
		"PUT /ws/v1/cluster/apps/{id}/queue":       s.restMove,
		"GET /ws/v1/cluster/apps/{id}/priority":    s.restField("priority"),
		"PUT /ws/v1/cluster/apps/{id}/priority":    s.restSetPriority,
		"/": func(_ http.ResponseWriter, r *http.Request) (object, error) {
			return nil, status.Errorf(codes.NotFound, "bobbin does not serve %s %s", r.Method, r.URL.Path)
		},
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.serveWeb(w, r, serve) })
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/ws/") { // YARN takes a slash at the end.
			r.URL.Path = strings.TrimSuffix(r.URL.Path, "/")
		}
		mux.ServeHTTP(w, r)
	})
}

func (s *server) serveWeb(w http.ResponseWriter, r *http.Request, serve endpoint) {
	w.Header().Set("Content-Type", "application/json")
	if strings.HasPrefix(r.URL.Path, webHDFSRoot) {
		// The Hadoop in Spark 4.3 lacks the classes to parse a content type, and parses none if there is none.
		w.Header()["Content-Type"] = nil
		// Hadoop's client tries the managers in turn, 11 times in all and with no pause, so it must be held through an election.
		ctx, cancel := context.WithTimeout(r.Context(), electionTimeout)
		s.awaitLeader(ctx)
		cancel()
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	caller, err := s.Callers.VerifyFrom(tokenOf(r), r.RemoteAddr)
	if _, hasCode := status.FromError(err); !hasCode {
		err = status.Errorf(codes.Unauthenticated, "%v; send your profile's token as a bearer token, or as the password", err)
	}
	answer := fixedAnswer(r)
	if answer != nil {
		err = nil
	} else if err == nil {
		answer, err = serve(w, r.WithContext(rpc.WithCaller(r.Context(), caller)))
	}
	if err != nil {
		e := ipc.AsError(err)
		code := httpStatus(err)
		if e.Class == ipc.Standby && strings.HasPrefix(r.URL.Path, webHDFSRoot) {
			code = http.StatusForbidden // As a standby NameNode answers.
		}
		w.WriteHeader(code)
		name := string(e.Class)
		answer = object{"RemoteException": object{"exception": name[strings.LastIndexByte(name, '.')+1:], "javaClassName": name, "message": e.Message}}
	}
	if answer != nil {
		_ = json.NewEncoder(w).Encode(answer) // It fails only when the client has gone.
	}
}

// listOf returns the values of query parameters, each of which may be a list with commas.
func listOf(r *http.Request, names ...string) (values []string) {
	for _, name := range names {
		values = append(values, conf.CommaList(r.URL.Query()[name]...)...)
	}
	return values
}

// readNumbers sets those that the query has.
func readNumbers(r *http.Request, numbers map[string]*int64) (err error) {
	for name, number := range numbers {
		if text := r.URL.Query().Get(name); text != "" {
			if *number, err = strconv.ParseInt(text, 10, 64); err != nil || *number < 0 {
				return fmt.Errorf("%s must be a whole number, 0 or more", name)
			}
		}
	}
	return nil
}

func tokenOf(r *http.Request) string {
	if token, err := yarnwire.ParseURLToken(r.URL.Query().Get("delegation")); err == nil {
		return token.String()
	}
	if _, password, ok := r.BasicAuth(); ok {
		return password
	}
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

var httpStatuses = map[codes.Code]int{
	codes.Unauthenticated: http.StatusUnauthorized, codes.PermissionDenied: http.StatusForbidden,
	codes.NotFound: http.StatusNotFound, codes.Unavailable: http.StatusServiceUnavailable,
}

func httpStatus(err error) int {
	if code, ok := httpStatuses[status.Code(err)]; ok {
		return code
	}
	if ipc.AsError(err).Class == ipc.NoFile {
		return http.StatusNotFound
	}
	return http.StatusBadRequest
}

func (s *server) awaitLeader(ctx context.Context) {
	for !s.Role.InTouch() && pause.For(ctx, 20*time.Millisecond) {
		continue
	}
}
