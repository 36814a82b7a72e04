// Package yarnapi is the rm's front door for YARN's clients: its RPC protocols for users and app masters, its REST API,
// and a staging area that Hadoop takes for a WebHDFS file system. It translates; who may do what is package api's to say.
package yarnapi

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/budget"
	"github.com/bobbin/bobbin/internal/hadooprpc"
	"github.com/bobbin/bobbin/internal/yarnwire"
	"github.com/bobbin/bobbin/rm/api"
	"github.com/bobbin/bobbin/rm/cluster"
)

type door struct {
	*api.Manager
	apps    api.Applications
	staging staging

	mu      sync.Mutex
	masters map[cluster.Attempt]*master
	// hosts has the nodes' names as of hostsRead.
	hosts     map[string][]string
	hostsRead time.Time
}

// Serve serves Hadoop RPC on one plain listener and HTTPS on the other, until ctx ends.
func Serve(ctx context.Context, m *api.Manager, hadoop, web net.Listener, config *tls.Config) error {
	d := &door{Manager: m, apps: api.Applications{Manager: m}, staging: staging{files: api.Files{Manager: m}}, masters: map[cluster.Attempt]*master{}}
	server := &http.Server{
		Handler: d.webHandler(), ReadHeaderTimeout: 30 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 32 << 10,
		ErrorLog: log.New(io.Discard, "", 0),
	}
	m.Streams.Meter(server)
	config.MinVersion = tls.VersionTLS12 // For Java 8.
	group, ctx := errgroup.WithContext(budget.WithPool(ctx, m.Streams))
	context.AfterFunc(ctx, func() { _ = server.Close() })
	group.Go(func() error { return d.rpcServer().Serve(ctx, hadoop) })
	group.Go(func() error {
		if err := server.Serve(tls.NewListener(web, config)); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	return group.Wait()
}

func (d *door) rpcServer() *hadooprpc.Server {
	const client, master = yarnwire.ClientProtocol, yarnwire.MasterProtocol
	s := hadooprpc.NewServer(d.Callers.HadoopPassword)
	hadooprpc.Handle(s, client, "getNewApplication", d.newApplication)
	hadooprpc.Handle(s, client, "submitApplication", d.submit)
	hadooprpc.Handle(s, client, "getApplicationReport", d.report)
	hadooprpc.Handle(s, client, "getApplications", d.applications)
	hadooprpc.Handle(s, client, "forceKillApplication", d.kill)
	hadooprpc.Handle(s, client, "moveApplicationAcrossQueues", d.move)
	hadooprpc.Handle(s, client, "getApplicationAttempts", d.attempts)
	hadooprpc.Handle(s, client, "getApplicationAttemptReport", d.attempt)
	hadooprpc.Handle(s, client, "getContainers", d.containers)
	hadooprpc.Handle(s, client, "getContainerReport", d.container)
	hadooprpc.Handle(s, client, "getClusterMetrics", d.metrics)
	hadooprpc.Handle(s, client, "getClusterNodes", d.nodes)
	hadooprpc.Handle(s, client, "getQueueInfo", d.queue)
	hadooprpc.Handle(s, master, "registerApplicationMaster", d.register)
	hadooprpc.Handle(s, master, "allocate", d.allocate)
	hadooprpc.Handle(s, master, "finishApplicationMaster", d.finish)
	return s
}
