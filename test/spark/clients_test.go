package spark_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

// caller makes calls of one protocol, each on a new connection.
type caller struct {
	t                 *testing.T
	address, protocol string
	token             auth.Token
	// from is the address that it calls from, if not the usual one.
	from net.IP
}

func (c caller) dialer() *net.Dialer { return &net.Dialer{LocalAddr: &net.TCPAddr{IP: c.from}} }

func (c caller) try(name string, request, response proto.Message) error {
	conn, err := c.dialer().DialContext(c.t.Context(), "tcp", c.address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	rpc, err := ipc.NewClient(conn, c.token)
	if err != nil {
		return err
	}
	return rpc.Call(c.protocol, name, request, response)
}

func call[T proto.Message](c caller, name string, request proto.Message, response T) T {
	c.t.Helper()
	if err := c.try(name, request, response); err != nil {
		c.t.Fatalf("%s: %v", name, err)
	}
	return response
}

func (c caller) refused(name string, request proto.Message, class ipc.Class, text string) {
	c.t.Helper()
	err := c.try(name, request, new(yarn.Empty))
	if e, ok := errors.AsType[*ipc.Error](err); !ok || e.Class != class || !strings.Contains(e.Message, text) {
		c.t.Fatalf("%s: got %#v, want %s: %s", name, err, class, text)
	}
}

func (c caller) as(protocol, address string, token *yarn.Token) caller {
	return caller{c.t, address, protocol, auth.Token{Identifier: token.Identifier, Password: token.Password}, c.from}
}

type user struct {
	caller
	profile client.Profile
}

func userOf(t *testing.T, shell cluster.Shell) user {
	profile := must.Get(client.ReadProfile(shell.Profile))
	token := must.Get(auth.ParseToken(must.Get(shell.Client().HadoopToken(t.Context()))))
	return user{caller{t: t, address: profile.Managers[0], protocol: yarnwire.ClientProtocol, token: token}, profile}
}

// web returns the status and the body, or why there are none.
func (u user) web(method, path, body string) string {
	return u.send(method, path, strings.NewReader(body))
}

func (u user) send(method, path string, body io.Reader) string {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(u.profile.CA))
	request := must.Get(http.NewRequestWithContext(u.t.Context(), method, "https://"+u.address+path, body))
	request.Header.Set("Authorization", "Bearer "+u.token.String())
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, DisableKeepAlives: true}
	transport.DialContext = u.dialer().DialContext
	response, err := (&http.Client{Transport: transport}).Do(request)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	return fmt.Sprintf("%d %s", response.StatusCode, must.Get(io.ReadAll(response.Body)))
}

func (u user) report(id *yarn.ApplicationId) *yarn.Application {
	return call(u.caller, "getApplicationReport", &yarn.ApplicationRef{Id: id}, new(yarn.ApplicationAnswer)).Application
}

func (u user) newID() *yarn.ApplicationId {
	return call(u.caller, "getNewApplication", new(yarn.Empty), new(yarn.NewApplication)).Id
}

// stage returns a launch that has one staged file, and the user's token as Spark would send it.
func (u user) stage(id *yarn.ApplicationId, command string) *yarn.Launch {
	path := "/staging/" + yarnwire.ApplicationText(id) + "/note"
	wantText(u.t, u.web("PUT", "/webhdfs/v1"+path+"?op=CREATE", "a staged note\n"), "201")
	credentials := new(yarnwire.Credentials)
	credentials.Add(yarnwire.NewToken(u.token.String(), yarnwire.UserTokenKind, u.address))
	credentials.Add(yarnwire.StagingToken(u.token.String()))
	credentials.Add(yarnwire.NewToken("AAAA.AAAA", yarnwire.HDFSTokenKind, "hdfs").AsDelegation(time.Now()))
	return &yarn.Launch{
		Command: []string{command}, Credentials: credentials.Bytes(),
		Files: map[string]*yarn.File{"note": {Url: &yarn.Url{Scheme: yarnwire.StagingScheme, Host: yarnwire.StagingHost, Path: path}}},
	}
}

var small = &yarn.Resource{Cores: 1, MemoryMib: 64}

// master is an unmanaged app master.
type master struct {
	caller
	id       *yarn.ApplicationId
	launch   *yarn.Launch
	response int32
	nodes    map[string]*yarn.Token
}

func (u user) startMaster(command string) *master { return u.startMasterWith(command, nil) }

func (u user) startMasterWith(command string, env map[string]string) *master {
	id := u.newID()
	launch := u.stage(id, command)
	launch.Env = env
	for range 2 {
		call(u.caller, "submitApplication", &yarn.Submit{Submission: &yarn.Submission{Id: id, Unmanaged: true, Master: launch}}, new(yarn.Empty))
	}
	return u.register(id, launch)
}

func (u user) register(id *yarn.ApplicationId, launch *yarn.Launch) *master {
	m := u.registerWith(id, u.report(id).MasterToken)
	m.launch = launch
	return m
}

func (u user) registerWith(id *yarn.ApplicationId, token *yarn.Token) *master {
	m := &master{caller: u.as(yarnwire.MasterProtocol, u.address, token), id: id, nodes: map[string]*yarn.Token{}}
	call(m.caller, "registerApplicationMaster", new(yarn.Register), new(yarn.Registered))
	return m
}

func (m *master) allocate(request *yarn.Allocate) *yarn.Allocation {
	request.ResponseId = m.response
	answer := call(m.caller, "allocate", request, new(yarn.Allocation))
	m.response = answer.ResponseId
	for _, token := range answer.NodeTokens {
		m.nodes[token.Token.GetService()] = token.Token
	}
	return answer
}

func (m *master) await(what string, condition func(*yarn.Allocation) bool) (answer *yarn.Allocation) {
	cluster.Eventually(m.t, what, func() bool { answer = m.allocate(new(yarn.Allocate)); return condition(answer) })
	return answer
}

func (m *master) grant(asks ...*yarn.Ask) *yarn.Container {
	answer := m.allocate(&yarn.Allocate{Asks: append(asks, &yarn.Ask{Place: "*", Resource: small, Count: 1})})
	if len(answer.Granted) == 0 {
		answer = m.await("a grant comes", func(a *yarn.Allocation) bool { return len(a.Granted) > 0 })
	}
	return answer.Granted[0]
}

func (m *master) node(c *yarn.Container) caller {
	return m.as(yarnwire.NodeProtocol, c.HttpAddress, m.nodes[c.HttpAddress])
}

func (m *master) start(node caller, c *yarn.Container) []*yarn.Failure {
	request := &yarn.StartContainers{Containers: []*yarn.StartContainer{{Launch: m.launch, Token: c.Token}}}
	return call(node, "startContainers", request, new(yarn.Started)).Failures
}

func (m *master) awaitExit() *yarn.ContainerStatus {
	return m.await("a container ends", func(a *yarn.Allocation) bool { return len(a.Ended) > 0 }).Ended[0]
}
