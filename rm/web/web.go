// Package web serves the cluster's pages and the JSON API.
//
// Each page is a function from a request to one message of pages.proto. At its own path the message is drawn by a
// template, and under /api/v1 it is sent as JSON, so the two can't differ. The package holds no policy: the Cluster
// decides what a caller may see.
package web

import (
	"context"
	"embed"
	"io"
	"net/http"

	"google.golang.org/protobuf/proto"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/identity"
)

const apiPrefix = "/api/v1"

// Cluster is what the pages need of a manager. Its errors are gRPC statuses with messages that are fit to show.
type Cluster interface {
	// Leader returns nil if this manager leads, or if none is known to.
	Leader() *pb.Manager
	// Redeem trades a ticket for a browser's session.
	Redeem(ticket string) (session string, err error)
	// Authenticate returns the context for the calls below, and the user's name.
	Authenticate(context.Context, identity.Credentials) (context.Context, string, error)
	// Narrow returns a session that shows only one application's own UI, and ends with the caller's. A caller with a token gets none.
	Narrow(ctx context.Context, application string) (session string)
	SignOut(context.Context) error

	Overview(context.Context) (*pb.ClusterPage, error)
	Nodes(context.Context, NodeFilter) (*pb.NodesPage, error)
	GetNode(context.Context, *pb.NodeRef) (*pb.Node, error)
	GetUsage(context.Context, *pb.UsageRequest) (*pb.UsageReport, error)

	List(context.Context, *pb.ListApplications) (*pb.ApplicationList, error)
	Get(context.Context, *pb.ApplicationRef) (*pb.Application, error)
	Kill(context.Context, *pb.KillApplication) (*pb.Application, error)
	ReadLogs(context.Context, *pb.LogRequest, func(*pb.LogChunks) error) error
	ReadHistory(context.Context, *pb.HistoryRequest, func(*pb.HistoryChunk) error) error
	ImportSparkEvents(ctx context.Context, application string, log io.Reader) error
}

// NodeFilter picks a page of nodes.
type NodeFilter struct {
	// Search is part of a name or a rack, or of a label as KEY=VALUE.
	Search        string
	States        []pb.Node_State
	Offset, Limit int
}

// Site is one manager's pages.
type Site struct {
	cluster Cluster
	// pagesPort and proxyPort are where Handler and Proxy are served.
	pagesPort, proxyPort string
	histories            histories
}

// New returns the pages of a cluster.
func New(cluster Cluster, pagesPort, proxyPort string) *Site {
	return &Site{cluster: cluster, pagesPort: pagesPort, proxyPort: proxyPort}
}

//go:embed static
var static embed.FS

// request is a signed-in user's.
type request struct {
	*http.Request
	user string
	// problem is the first parameter that made no sense.
	problem error
}

// Handler serves the pages and the API.
func (s *Site) Handler() http.Handler {
	mux := http.NewServeMux()
	api := func(method, path string, handle handler, parameters ...string) {
		mux.Handle(method+" "+apiPrefix+path, s.signedIn(taking(parameters, handle)))
	}
	page := func(path, template string, load func(*request) (proto.Message, error), parameters ...string) {
		mux.Handle("GET "+path, s.signedIn(drawn(template, load)))
		api(http.MethodGet, path, asJSON(load), parameters...)
	}
	page("/cluster", "cluster", s.overview)
	page("/nodes", "nodes", s.nodes, "search", "state", "offset", "limit")
	page("/nodes/{name}", "node", s.node)
	page("/usage", "usage", s.usage, "from", "to", "by")
	page("/applications", "applications", s.applications, "search", "state", "user", "queue", "type", "tag", "limit", "after")
	page("/applications/{id}", "application", s.withHistory(nil), "attempt")
	page("/applications/{id}/jobs", "jobs", s.withHistory(jobs), "attempt", "offset", "limit")
	page("/applications/{id}/stages", "stages", s.withHistory(stages), "attempt", "job", "offset", "limit")
	page("/applications/{id}/stages/{stage}", "stage", s.withHistory(stage), "attempt", "stageAttempt", "sort", "offset", "limit")
	page("/applications/{id}/logs", "logs", s.logs, logParameters...)

	api(http.MethodGet, "/applications/{id}/logs.txt", s.downloadLogs, logParameters...)
	api(http.MethodPost, "/applications/{id}/kill", asJSON(s.kill), "reason")
	api(http.MethodPut, "/applications/{id}/spark-events", asJSON(s.importSparkEvents))
	mux.Handle(apiPrefix+"/", unknownCall(mux))
	mux.Handle("POST /applications/{id}/kill", s.signedIn(s.killAndShow))
	mux.Handle("GET /applications/{id}/ui", s.signedIn(s.goToOwnUI))
	mux.Handle("GET /{$}", http.RedirectHandler("/cluster", http.StatusFound))
	mux.HandleFunc("GET /signin", s.signIn)
	mux.Handle("POST /signout", s.signedIn(s.signOut))
	mux.Handle("GET /static/{file}", http.FileServerFS(static))
	return s.atLeader((*pb.Manager).GetWebAddress, guarded(beneathPrefixes(mux)))
}

// guarded keeps other sites from acting through a browser, and a page from loading or running what isn't ours.
func guarded(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "+
			"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// atLeader has a standby send every request to the same port of the leader.
func (s *Site) atLeader(address func(*pb.Manager) string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if leader := s.cluster.Leader(); leader != nil {
			http.Redirect(w, r, "https://"+address(leader)+r.URL.RequestURI(), http.StatusTemporaryRedirect)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}
