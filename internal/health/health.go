// Package health gives every daemon the same three endpoints: /healthz, /readyz and /metrics.
//
// A worker's daemons answer them on the TLS port that they have already; see Port.
package health

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/grpc/status"
)

// Daemon is what a daemon says of itself.
type Daemon struct {
	// Checks, by name, report whether it can do its work now.
	Checks map[string]func() bool
	// Metrics adds its own to those of the process. An error fails the scrape.
	Metrics func(context.Context, *Samples) error
	// Admit returns the context in which a token may read the metrics.
	Admit func(ctx context.Context, token string) (context.Context, error)
}

// Register adds the endpoints to mux. Only /metrics needs a token, so the others say no more than a check's name.
func (d Daemon) Register(mux *http.ServeMux) {
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { d.check(w) })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { d.check(w, slices.Sorted(maps.Keys(d.Checks))...) })
	for name := range d.Checks {
		mux.HandleFunc("GET /readyz/"+name, func(w http.ResponseWriter, _ *http.Request) { d.check(w, name) })
	}
	mux.Handle("GET /metrics", d.Guard(http.HandlerFunc(d.serveMetrics)))
}

func (d Daemon) check(w http.ResponseWriter, names ...string) {
	if failing := slices.DeleteFunc(names, func(name string) bool { return d.Checks[name]() }); len(failing) > 0 {
		http.Error(w, "not ready: "+strings.Join(failing, ", "), http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok") // A prober that has gone needs no answer.
}

// Guard admits only scrapers. Prometheus's discovery can give each target its own token only as a parameter.
func (d Daemon) Guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, inHeader := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		if !inHeader {
			token = r.URL.Query().Get("token")
		}
		ctx, err := d.Admit(r.Context(), token)
		if err != nil {
			http.Error(w, status.Convert(err).Message()+"; `bobbin admin scrape-token` sets up a scraper", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}
