package rm

import (
	"cmp"
	"context"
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

	"github.com/bobbin/bobbin/rm/web"
)

// openWeb listens for the pages, the API and the metrics, and for the proxy to applications' own UIs.
func (m *manager) openWeb(ctx context.Context) (door, error) {
	config := m.config.Web
	config.Address, config.ProxyAddress = cmp.Or(config.Address, m.besideOwn(3)), cmp.Or(config.ProxyAddress, m.besideOwn(4))
	secure, err := config.tls(m.serverTLS())
	if err != nil {
		return nil, err
	}
	pages, err := new(net.ListenConfig).Listen(ctx, "tcp", config.Address)
	if err != nil {
		return nil, fmt.Errorf("rm.web.address: %w", err)
	}
	proxy, err := new(net.ListenConfig).Listen(ctx, "tcp", config.ProxyAddress)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("rm.web.proxyAddress: %w", err), pages.Close())
	}
	m.self.WebAddress, m.self.ProxyAddress = m.advertised(config.Address, pages), m.advertised(config.ProxyAddress, proxy)

	cluster := newWebCluster(m)
	proxyAddress := proxy.Addr().(*net.TCPAddr).AddrPort()
	site := web.New(cluster, fmt.Sprint(pages.Addr().(*net.TCPAddr).Port), fmt.Sprint(proxyAddress.Port()))
	mux := http.NewServeMux()
	mux.Handle("/", site.Handler())
	m.serveMetrics(mux)
	return func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		for listener, handler := range map[net.Listener]http.Handler{pages: mux, proxy: site.Proxy(proxyAddress.Addr().Unmap())} {
			server := &http.Server{
				Handler: handler, TLSConfig: secure.Clone(), ErrorLog: log.New(webErrors{m.log}, "", 0),
				ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
			}
			m.streamBudget.Meter(server)
			context.AfterFunc(ctx, func() { _ = server.Close() })
			group.Go(func() error { return server.ServeTLS(listener, "", "") })
		}
		cluster.use.record(ctx, m)
		if err := group.Wait(); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	}, nil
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

// besideOwn keeps to the interface of rm.address, so that the pages are no more exposed than the rest.
func (m *manager) besideOwn(ports int) string {
	host, port, _ := net.SplitHostPort(m.config.Address) // The manager listens there already.
	number, _ := strconv.Atoi(port)
	return net.JoinHostPort(host, strconv.Itoa(number+ports))
}

// advertised is Config.Advertised with the port that was really taken.
func (m *manager) advertised(address string, listener net.Listener) string {
	host, _, _ := net.SplitHostPort(m.config.Advertised(address))
	return net.JoinHostPort(host, fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
}
