// Package relay shows a cluster's pages on this machine's loopback, to browsers that don't know the cluster's CA.
//
// It adds no credentials, so another account on the machine gains nothing by it. It follows the leader.
package relay

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/internal/auth"
	pb "github.com/bobbin/bobbin/proto"
)

const timeout = 15 * time.Second

// Relay has a port for the pages and one for applications' own UIs, as a manager has.
type Relay struct {
	admin        pb.AdminClient
	transport    *http.Transport
	leader       atomic.Pointer[pb.Manager]
	pages, proxy net.Listener
}

// Start listens on port and the next, or on any two if that is 0.
func Start(ctx context.Context, admin pb.AdminClient, port int) (*Relay, error) {
	r := &Relay{admin: admin}
	cluster, err := r.findLeader(ctx)
	if err != nil {
		return nil, err
	}
	trust, err := auth.NewTrust(cluster.Ca)
	if err != nil {
		return nil, err
	}
	r.transport = &http.Transport{
		TLSClientConfig: trust.ClientTLS(auth.ManagerServer), DialContext: (&net.Dialer{Timeout: timeout}).DialContext,
		TLSHandshakeTimeout: timeout, ResponseHeaderTimeout: timeout,
	}
	if r.pages, err = listen(ctx, port); err != nil {
		return nil, err
	}
	if r.proxy, err = listen(ctx, port+min(port, 1)); err != nil {
		return nil, errors.Join(err, r.pages.Close())
	}
	go r.serve(r.pages, (*pb.Manager).GetWebAddress)
	go r.serve(r.proxy, (*pb.Manager).GetProxyAddress)
	return r, nil
}

func listen(ctx context.Context, port int) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("%w; give another --port", err)
	}
	return listener, nil
}

// Address is where the pages are.
func (r *Relay) Address() string { return r.pages.Addr().String() }

// Close stops listening.
func (r *Relay) Close() { _, _ = r.pages.Close(), r.proxy.Close() }

func (r *Relay) findLeader(ctx context.Context) (*pb.Cluster, error) {
	status, err := r.admin.Status(ctx, &pb.Empty{})
	for _, manager := range status.GetManagers() {
		if manager.Name == status.Leader {
			r.leader.Store(manager)
		}
	}
	return status.GetCluster(), err
}

func (r *Relay) serve(listener net.Listener, address func(*pb.Manager) string) {
	server := http.Server{ReadHeaderTimeout: timeout, Handler: &httputil.ReverseProxy{
		// Host stays as the browser sent it, for the manager to compare with Origin.
		Rewrite:        func(proxied *httputil.ProxyRequest) { proxied.Out.URL.Scheme = "https" },
		Transport:      toLeader{r, address},
		ModifyResponse: r.makeLocal,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, "the cluster's pages can't be reached: "+err.Error(), http.StatusBadGateway)
		},
	}}
	_ = server.Serve(listener) // It ends with Close.
}

// makeLocal undoes what a manager says on the understanding that it is reached directly, over TLS.
func (r *Relay) makeLocal(response *http.Response) error {
	for i, cookie := range response.Header["Set-Cookie"] {
		response.Header["Set-Cookie"][i] = strings.Replace(cookie, "; Secure", "", 1)
	}
	if next, err := url.Parse(response.Header.Get("Location")); err == nil && next.IsAbs() {
		listener := r.pages
		if strings.Contains(next.Path, "/proxy/") {
			listener = r.proxy
		}
		next.Scheme, next.Host = "http", net.JoinHostPort(next.Hostname(), strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
		response.Header.Set("Location", next.String())
	}
	return nil
}

type toLeader struct {
	*Relay
	address func(*pb.Manager) string
}

// RoundTrip looks for the leader again when the last one fails or stands by. Only a request with no body can be repeated.
func (t toLeader) RoundTrip(request *http.Request) (*http.Response, error) {
	send := func() (*http.Response, error) {
		sent := request.Clone(request.Context())
		sent.URL.Host = t.address(t.leader.Load())
		response, err := t.transport.RoundTrip(sent)
		if err == nil && response.StatusCode == http.StatusTemporaryRedirect && strings.HasPrefix(response.Header.Get("Location"), "https:") {
			return nil, errors.Join(errors.New("another manager leads now; try again"), response.Body.Close())
		}
		return response, err
	}
	response, err := send()
	if err == nil {
		return response, nil
	}
	if _, lost := t.findLeader(request.Context()); lost != nil || request.Body != nil {
		return nil, errors.Join(err, lost)
	}
	return send()
}
