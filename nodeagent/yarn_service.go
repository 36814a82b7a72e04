package nodeagent

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/bobbin/bobbin/internal/budget"
	"github.com/bobbin/bobbin/internal/hadoop/mapreduce"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/portshare"
	"github.com/bobbin/bobbin/nodeagent/yarnapi"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
)

// sharePort returns what is left of the agent's port for gRPC, and the function that serves YARN's protocol on it.
func (a *Agent) sharePort(listener net.Listener) (net.Listener, func() error) {
	const own, hadoop, links = 0, 1, 2
	ports := portshare.Split(a.life, listener, 3, func(opening portshare.Opening) int {
		if opening.TLS {
			return own
		} else if opening.First == "GET /" {
			return links
		}
		return hadoop
	})
	passwords := func(identifier []byte, _ string) (*pb.Identity, []byte, error) {
		return a.credentials.Current().Keyring.Password(identifier)
	}
	return ports[own], func() error {
		redirects := &http.Server{Handler: yarnapi.Links(a.endpoint.GetNode(), a.pages), ReadTimeout: 10 * time.Second, MaxHeaderBytes: 16 << 10}
		a.streams.Meter(redirects)
		defer func() { _ = redirects.Close() }()
		go func() { _ = redirects.Serve(ports[links]) }()
		return yarnapi.Serve(budget.WithPool(a.life, a.streams), yarnCore{a}, a.cfg.yarnServices(), passwords, ports[hadoop])
	}
}

// pages returns the address of the leader's pages, or "".
func (a *Agent) pages() string {
	for _, manager := range a.knownManagers() {
		if manager.GetAddress() == a.standbys.Leader() {
			return manager.GetWebAddress()
		}
	}
	return ""
}

// yarnServices has what the node's services tell YARN's clients, by name.
func (c *Config) yarnServices() map[string][]byte {
	return mapreduce.ShuffleMetadata(uint16(c.ShufflePort))
}

// yarnCore is the agent as yarnapi needs it.
type yarnCore struct{ *Agent }

func (c yarnCore) Start(ctx context.Context, caller *pb.Identity, ticket *yarn.Ticket, spec *pb.LaunchSpec) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, PushWait)
	defer cancel()
	signed, _ := c.credentials.Verify(ticket.Signature) // Start says what is wrong with it.
	if len(ticket.SealedSecrets) > 0 {
		secrets := new(pb.LaunchSecrets)
		if err := c.credentials.Current().Keyring.Unseal(caller.Application, ticket.SealedSecrets, secrets); err != nil {
			return signed.GetContainer(), err
		}
		yarnwire.AddSecrets(spec, secrets.Storage, secrets.ContainerEnv)
	}
	return signed.GetContainer(), c.Agent.Start(ctx, caller, ticket.Signature, spec)
}
