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
	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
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

func (d *door) rpcServer() *ipc.Server {
	const client, master = yarnwire.ClientProtocol, yarnwire.MasterProtocol
	s := ipc.NewServer(d.Callers.HadoopPassword)
	ipc.Handle(s, client, "getNewApplication", d.newApplication)
	ipc.Handle(s, client, "submitApplication", d.submit)
	ipc.Handle(s, client, "getApplicationReport", d.report)
	ipc.Handle(s, client, "getApplications", d.applications)
	ipc.Handle(s, client, "forceKillApplication", d.kill)
	ipc.Handle(s, client, "moveApplicationAcrossQueues", d.move)
	ipc.Handle(s, client, "getApplicationAttempts", d.attempts)
	ipc.Handle(s, client, "getApplicationAttemptReport", d.attempt)
	ipc.Handle(s, client, "getContainers", d.containers)
	ipc.Handle(s, client, "getContainerReport", d.container)
	ipc.Handle(s, client, "getClusterMetrics", d.metrics)
	ipc.Handle(s, client, "getClusterNodes", d.nodes)
	ipc.Handle(s, client, "getQueueInfo", d.queue)
	ipc.Handle(s, master, "registerApplicationMaster", d.register)
	ipc.Handle(s, master, "allocate", d.allocate)
	ipc.Handle(s, master, "finishApplicationMaster", d.finish)
	return s
}
