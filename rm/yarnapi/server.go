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

type server struct {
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
	s := &server{Manager: m, apps: api.Applications{Manager: m}, staging: staging{files: api.Files{Manager: m}}, masters: map[cluster.Attempt]*master{}}
	https := &http.Server{
		Handler: s.webHandler(), ReadHeaderTimeout: 30 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 32 << 10,
		ErrorLog: log.New(io.Discard, "", 0),
	}
	m.Streams.Meter(https)
	config.MinVersion = tls.VersionTLS12 // For Java 8.
	group, ctx := errgroup.WithContext(budget.WithPool(ctx, m.Streams))
	context.AfterFunc(ctx, func() { _ = https.Close() })
	group.Go(func() error { return s.rpcServer().Serve(ctx, hadoop) })
	group.Go(func() error {
		if err := https.Serve(tls.NewListener(web, config)); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	return group.Wait()
}

func (s *server) rpcServer() *ipc.Server {
	const client, master = yarnwire.ClientProtocol, yarnwire.MasterProtocol
	rpc := ipc.NewServer(s.Callers.HadoopPassword)
	ipc.Handle(rpc, client, "getNewApplication", s.newApplication)
	ipc.Handle(rpc, client, "submitApplication", s.submit)
	ipc.Handle(rpc, client, "getApplicationReport", s.report)
	ipc.Handle(rpc, client, "getApplications", s.applications)
	ipc.Handle(rpc, client, "forceKillApplication", s.kill)
	ipc.Handle(rpc, client, "moveApplicationAcrossQueues", s.move)
	ipc.Handle(rpc, client, "updateApplicationPriority", s.setPriority)
	ipc.Handle(rpc, client, "updateApplicationTimeouts", s.setExpiry)
	ipc.Handle(rpc, client, "failApplicationAttempt", s.failAttempt)
	ipc.Handle(rpc, client, "getApplicationAttempts", s.attempts)
	ipc.Handle(rpc, client, "getApplicationAttemptReport", s.attempt)
	ipc.Handle(rpc, client, "getContainers", s.containers)
	ipc.Handle(rpc, client, "getContainerReport", s.container)
	ipc.Handle(rpc, client, "getClusterMetrics", s.metrics)
	ipc.Handle(rpc, client, "getClusterNodes", s.nodes)
	ipc.Handle(rpc, client, "getQueueInfo", s.queue)
	ipc.Handle(rpc, client, "getQueueUserAcls", s.queueRights)
	ipc.Handle(rpc, client, "getClusterNodeLabels", s.labels)
	ipc.Handle(rpc, client, "getNodeToLabels", s.labelsByNode)
	ipc.Handle(rpc, client, "getLabelsToNodes", s.nodesByLabel)
	ipc.Handle(rpc, client, "getResourceTypeInfo", s.resourceTypes)
	ipc.Handle(rpc, client, "getResourceProfiles", noResourceProfiles)
	ipc.Handle(rpc, client, "getResourceProfile", noResourceProfiles)
	ipc.Handle(rpc, master, "registerApplicationMaster", s.register)
	ipc.Handle(rpc, master, "allocate", s.allocate)
	ipc.Handle(rpc, master, "finishApplicationMaster", s.finish)
	return rpc
}
