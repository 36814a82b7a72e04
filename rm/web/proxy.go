package web

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/bobbin/bobbin/proto"
)

const proxyTimeout = time.Minute

func proxyPath(application string) string { return "/proxy/" + application }

func onPort(r *http.Request, port string) string {
	return "https://" + net.JoinHostPort((&url.URL{Host: r.Host}).Hostname(), port)
}

// goToOwnUI gives the browser a session of its own for that, since an application's scripts can read their page's prefix.
func (s *Site) goToOwnUI(w http.ResponseWriter, r *request) error {
	app, err := s.application(r)
	if err != nil {
		return err
	}
	next := onPort(r.Request, s.proxyPort)
	if session := s.cluster.Narrow(r.Context(), app.Id); session != "" {
		next += giveSession(w, session)
	}
	http.Redirect(w, r.Request, next+proxyPath(app.Id)+"/", http.StatusFound)
	return nil
}

// viaPages sends a browser that has no session for an application's UI, as from a link that Spark printed, to get one.
func (s *Site) viaPages(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := r.Cookie(cookieName); err != nil && r.Header.Get("Sec-Fetch-Mode") == "navigate" && r.Header.Get("Authorization") == "" {
			http.Redirect(w, r, onPort(r, s.pagesPort)+applicationPath(url.PathEscape(r.PathValue("id")))+"/ui", http.StatusFound)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// Proxy shows running applications' own UIs to those who may manage them; Spark's admits only a manager's address.
// Users write those pages, so it must be served on a port of its own, where they can't act as ours.
// from is the manager's address. Only one on loopback may be sent to loopback.
func (s *Site) Proxy(from netip.Addr) http.Handler {
	dialer := &net.Dialer{Timeout: proxyTimeout, ControlContext: func(_ context.Context, _, address string, _ syscall.RawConn) error {
		// An application picks the address, and mustn't reach what only this machine can.
		to, err := netip.ParseAddrPort(address)
		if ip := to.Addr().Unmap(); err != nil || !(ip.IsGlobalUnicast() && !metadataNetwork.Contains(ip) || ip.IsLoopback() && from.IsLoopback()) {
			return fmt.Errorf("%s is private to the manager's machine", address)
		}
		return nil
	}}
	if from.IsLoopback() {
		dialer.LocalAddr = &net.TCPAddr{IP: from.AsSlice()}
	}
	transport := &http.Transport{DialContext: dialer.DialContext, ResponseHeaderTimeout: proxyTimeout, IdleConnTimeout: proxyTimeout}
	mux := http.NewServeMux()
	scope := func(r *http.Request) string { return r.PathValue("id") }
	mux.Handle("GET /proxy/{id}/", s.viaPages(s.admitting(scope, func(w http.ResponseWriter, r *request) error {
		app, err := s.application(r)
		if err != nil {
			return err
		}
		target, err := url.Parse(app.TrackingUrl)
		if err != nil || target.Host == "" || app.State.Ended() {
			return status.Errorf(codes.NotFound, "%s has no UI of its own running; its Stages page has what it recorded", app.Id)
		}
		proxyTo(target, app, r, transport).ServeHTTP(w, r.Request)
		return nil
	})))
	mux.Handle("GET /static/{file}", http.FileServerFS(static))
	return s.atLeader((*pb.Manager).GetProxyAddress, beneathPrefixes(mux))
}

// Clouds keep a machine's own services at link-local addresses, but for these.
var metadataNetwork = netip.MustParsePrefix("fd00:ec2::/32")

func proxyTo(target *url.URL, app *pb.Application, r *request, transport http.RoundTripper) http.Handler {
	base := proxyPath(app.Id)
	prefixed := prefix(r.Request) + base
	return http.StripPrefix(base, &httputil.ReverseProxy{
		Transport: transport,
		Rewrite: func(proxied *httputil.ProxyRequest) {
			proxied.SetURL(target)
			proxied.Out.Header = http.Header{"Accept": r.Header["Accept"], "X-Forwarded-Context": {base}}
			// A UI with access lists takes its visitor from this. Whoever may manage an application sees what its owner does.
			proxied.Out.AddCookie(&http.Cookie{Name: "proxy-user", Value: app.User})
		},
		ModifyResponse: func(response *http.Response) error {
			// All applications share this origin, so each page is kept to its own folder and may open no window on another's.
			header := http.Header{
				"Content-Type": response.Header["Content-Type"], "Content-Disposition": response.Header["Content-Disposition"],
				"Cache-Control": {"no-store"}, "Cross-Origin-Resource-Policy": {"same-origin"},
				"Content-Security-Policy": {"sandbox allow-scripts allow-same-origin allow-forms allow-modals allow-downloads; " +
					"default-src " + r.Host + base + "/ " + r.Host + prefixed + "/ data: 'unsafe-inline' 'unsafe-eval'; worker-src 'none'; frame-src 'none'; frame-ancestors 'none'"},
			}
			if next, err := response.Location(); err == nil {
				if strings.HasPrefix(next.Path, "/proxy/redirect/") {
					return errors.New("Spark admits only the managers that `bobbin env` knew of, at their advertised addresses")
				}
				within := strings.TrimPrefix(next.Path, base)
				folder := path.Join(prefixed, path.Clean("/"+within)) + within[len(strings.TrimRight(within, "/")):]
				header.Set("Location", (&url.URL{Path: folder, RawQuery: next.RawQuery}).String())
			}
			response.Header = header
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			refuse(w, r, status.Errorf(codes.Unavailable, "the application's own UI can't be reached: %v", err))
		},
	})
}
