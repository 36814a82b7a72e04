package rm

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/budget"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/health"
	"github.com/bobbin/bobbin/internal/portshare"
	"github.com/bobbin/bobbin/rm/api"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/grpcapi"
	"github.com/bobbin/bobbin/rm/identity"
	"github.com/bobbin/bobbin/rm/internal/vault"
	"github.com/bobbin/bobbin/rm/leader"
	"github.com/bobbin/bobbin/rm/logs"
	"github.com/bobbin/bobbin/rm/renewer"
	"github.com/bobbin/bobbin/rm/web"
	"github.com/bobbin/bobbin/rm/yarnapi"
)

// serve runs the front doors, the election and the chores until ctx is done or one fails.
func (m *manager) serve(ctx context.Context, listener net.Listener, ready func()) error {
	host, _, _ := net.SplitHostPort(m.self.Address)
	var err error
	if m.hdfs, m.self.Principal, err = m.config.Kerberos.Open(ctx, host); err != nil {
		return err
	}
	parts := m.assemble()
	health.Watch(ctx, parts.Role.Probe)
	if err := parts.Logs.OpenStorage(ctx, m.config.LogStorage, m.hdfs); err != nil {
		return err
	}
	pages, err := web.Listen(ctx, m.config.Web, m.config.Address, m.serverTLS())
	if err != nil {
		return err
	}
	m.self.WebAddress, m.self.ProxyAddress = m.advertised(m.config.Web.Address, pages.Pages), m.advertised(m.config.Web.ProxyAddress, pages.Proxy)

	group, ctx := errgroup.WithContext(ctx)
	own, hadoop, yarnWeb := sharePort(ctx, listener)
	// Callers are told of a term's end before their connections close.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	grpcConfig := grpcapi.Config{TLS: m.serverTLS(), NodeTimeout: m.config.NodeTimeout.Std(), TrustedPages: m.config.Web.Certificate != ""}
	group.Go(func() error { return grpcapi.Serve(serving, parts, own, grpcConfig) })
	group.Go(func() error { return yarnapi.Serve(ctx, parts, hadoop, yarnWeb, m.serverTLS()) })
	group.Go(func() error { return pages.Serve(ctx, parts) })
	group.Go(func() error { return parts.Logs.ExpireStorage(ctx, m.config.KeepFor.Std()) })
	group.Go(func() error { return parts.Logs.ReplicateCopies(ctx) })
	group.Go(func() error { return m.store.Run(ctx) })
	group.Go(func() error { return m.upkeep(ctx) })
	group.Go(func() error { return m.rotateKeys(ctx, parts.Users) })
	group.Go(func() error {
		defer stopServing()
		if err := m.establish(ctx); err != nil {
			return err
		}
		return parts.Role.Campaign(ctx, m.config.forCluster(), m.follower(parts), ready)
	})
	return group.Wait()
}

func (m *manager) assemble() *api.Manager {
	secrets := vault.New(m.authority, func() *auth.Keyring { return m.store.Directory().Keys })
	role, issuer := leader.NewRole(m.store, secrets, m.peers, m.self, m.log), identity.NewIssuer(m.authority, m.store)
	callers := identity.NewCallers(m.store, role, m.config.HadoopTokenIdle.Std(), m.log)
	users := identity.NewUsers(callers, issuer)
	return &api.Manager{
		Self: m.self, Role: role, Store: m.store, Blobs: m.blobs, HeavyUsers: m.heavyUsers, Log: m.log,
		Callers: callers, Users: users, Issuer: issuer, Browsers: identity.NewBrowsers(users),
		Logs: &logs.Service{
			Role: role, Callers: callers, Issuer: issuer, Blobs: m.blobs, Trust: m.trust, Peers: m.peers, Others: m.otherManagers,
			Space: m.config.BlobSpace, NodeTimeout: m.config.NodeTimeout.Std(), Log: m.log,
		},
		Renewer: &renewer.Renewer{
			NameNodes: cmp.Or(m.config.NameNodes, renewer.Configured(m.hdfs)), Linger: cmp.Or(m.config.TokenLinger, tokenLinger), Vault: secrets, Log: m.log,
		},
		Streams: budget.New("manager "+m.config.Name, m.config.StreamMemory, "rm.streamMemory", m.log),
	}
}

// follower hands each effect that is not the loop's own to the part that it concerns.
func (m *manager) follower(parts *api.Manager) leader.Follower {
	nodes := 0
	return func(l *leader.Loop, effects *cluster.Effects) {
		parts.Logs.Follow(l, effects)
		parts.Renewer.Follow(l, effects)
		for _, note := range effects.Warnings {
			m.log.Warn(note.Message, note.Fields...)
		}
		for _, note := range effects.Audit {
			parts.Callers.Audit(note.User, note.Message, note.Fields...)
		}
		for _, note := range effects.HeavyUsers {
			m.heavyUsers.Warn(note.User, note.Message)
		}
		if effects.Nodes != nodes {
			nodes = effects.Nodes
			parts.Streams.SetLimit(m.config.StreamMemory + conf.Size(nodes)*streamMemoryANode)
		}
	}
}

func (m *manager) serverTLS() *tls.Config { return auth.ServerTLS(m.certificate.Load) }

// advertised is Config.Advertised with the port that was really taken. With no address of its own, it is beside rm.address.
func (m *manager) advertised(address string, listener net.Listener) string {
	host, _, _ := net.SplitHostPort(cmp.Or(address, m.config.Address))
	return m.config.Advertised(net.JoinHostPort(host, fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)))
}

// sharePort serves YARN's protocols on the manager's own port. bobbin's clients are the ones that ask for the managers' name.
func sharePort(ctx context.Context, listener net.Listener) (own, hadoop, web net.Listener) {
	ports := portshare.Split(ctx, listener, 3, func(opening portshare.Opening) int {
		switch {
		case !opening.TLS:
			return 1
		case opening.ServerName == auth.ManagerServer:
			return 0
		default:
			return 2
		}
	})
	return ports[0], ports[1], ports[2]
}
