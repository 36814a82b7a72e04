package web

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/rm/api"
)

// Server has the ports of the pages, the API and the metrics, and of the proxy to applications' own UIs.
type Server struct {
	Pages, Proxy net.Listener
	tls          *tls.Config
}

// Listen takes the manager's own address and TLS.
func Listen(ctx context.Context, config Config, own string, ownTLS *tls.Config) (s *Server, err error) {
	s = new(Server)
	if s.tls, err = config.tls(ownTLS); err != nil {
		return nil, err
	}
	if s.Pages, err = new(net.ListenConfig).Listen(ctx, "tcp", cmp.Or(config.Address, beside(own, 3))); err != nil {
		return nil, fmt.Errorf("rm.web.address: %w", err)
	}
	if s.Proxy, err = new(net.ListenConfig).Listen(ctx, "tcp", cmp.Or(config.ProxyAddress, beside(own, 4))); err != nil {
		return nil, errors.Join(fmt.Errorf("rm.web.proxyAddress: %w", err), s.Pages.Close())
	}
	return s, nil
}

// beside keeps to the interface of rm.address, so that the pages are no more exposed than the rest.
func beside(own string, ports int) string {
	host, port, _ := net.SplitHostPort(own) // The manager listens there already.
	number, _ := strconv.Atoi(port)
	return net.JoinHostPort(host, strconv.Itoa(number+ports))
}

// Serve serves until ctx is done.
func (s *Server) Serve(ctx context.Context, m *api.Manager) error {
	backend, proxy := newManager(m), s.Proxy.Addr().(*net.TCPAddr).AddrPort()
	site := New(backend, fmt.Sprint(s.Pages.Addr().(*net.TCPAddr).Port), fmt.Sprint(proxy.Port()))
	mux := http.NewServeMux()
	mux.Handle("/", site.Handler())
	exporter{m}.register(mux)

	group, ctx := errgroup.WithContext(ctx)
	for listener, handler := range map[net.Listener]http.Handler{s.Pages: mux, s.Proxy: site.Proxy(proxy.Addr().Unmap())} {
		server := &http.Server{
			Handler: handler, TLSConfig: s.tls.Clone(), ErrorLog: log.New(webErrors{m.Log}, "", 0),
			ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		}
		m.Streams.Meter(server)
		context.AfterFunc(ctx, func() { _ = server.Close() })
		group.Go(func() error { return server.ServeTLS(listener, "", "") })
	}
	backend.use.record(ctx, m.Role)
	if err := group.Wait(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// webErrors logs a handler's panic. The rest is mostly browsers that don't know the cluster's CA.
type webErrors struct{ log *zap.Logger }

func (e webErrors) Write(line []byte) (int, error) {
	level := zap.DebugLevel
	if strings.Contains(string(line), "panic serving") {
		level = zap.ErrorLevel
	}
	e.log.Log(level, string(line))
	return len(line), nil
}
