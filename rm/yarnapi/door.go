// Package yarnapi is the rm's front door for YARN's clients: its RPC protocols for users and app masters, its REST API,
// and a staging area that Hadoop takes for a WebHDFS file system. It translates; who may do what is the Core's to say.
package yarnapi

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/budget"
	"github.com/bobbin/bobbin/internal/hadooprpc"
	"github.com/bobbin/bobbin/internal/mailbox"
	"github.com/bobbin/bobbin/internal/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
)

// Core is the manager behind the door. Each context has the caller, and errors have gRPC's codes.
type Core interface {
	// Password and Verify check the token of a caller at the address from. A standby's Verify refuses all.
	Password(identifier []byte, from string) (*pb.Identity, []byte, error)
	Verify(token, from string) (*pb.Identity, error)
	// AwaitLeader returns once this manager leads or is in touch with one that does, or ctx ends.
	AwaitLeader(ctx context.Context)

	Reserve(ctx context.Context) (id string, largestNode *pb.Resources, err error)
	Submit(context.Context, *pb.Submission) (*pb.Submitted, error)
	// Unseal opens what Applications.SealSecrets sealed for the calling user.
	Unseal(ctx context.Context, text string) (*pb.LaunchSecrets, error)
	// Report is a cheap Get, without the details. It adds the app master's token for the submitter who is to run it.
	Report(ctx context.Context, id string) (app *pb.Application, masterToken string, err error)
	Get(context.Context, *pb.ApplicationRef) (*pb.Application, error)
	List(context.Context, *pb.ListApplications) (*pb.ApplicationList, error)
	Kill(context.Context, *pb.KillApplication) (*pb.Application, error)
	Move(context.Context, *pb.MoveApplication) (*pb.Application, error)
	Status(context.Context) (*pb.ClusterStatus, error)
	Nodes(context.Context) ([]*pb.Node, error)
	Queues(context.Context) (*pb.QueueList, error)

	// User returns the name of the calling user.
	User(context.Context) (string, error)
	// Stage keeps content as a blob of the calling user, under a path of an application that they are yet to submit.
	// It outlasts a change of leader.
	Stage(ctx context.Context, application, path string, content io.Reader) error
	// Staged returns those files by path, and Unstage forgets them.
	Staged(ctx context.Context, application string) (map[string]*pb.LocalResource, error)
	Unstage(ctx context.Context, application string) error
	// OpenBlob returns fs.ErrNotExist if the caller has no such blob.
	OpenBlob(ctx context.Context, hash string) (*os.File, error)
	// KeepBlob readies one of the caller's blobs for a submission of theirs, or of proxyUser's.
	KeepBlob(ctx context.Context, proxyUser, hash string) error
	// Files returns a live application's Submission.Files, for its app master or those who may manage it.
	Files(ctx context.Context, application string) ([]*pb.LocalResource, error)

	OpenMaster(context.Context, *pb.Register) (Session, *mailbox.Box[pb.MasterEvents], error)
	// Roster succeeds only for an application's current attempt. It returns how many nodes there are, and those
	// nodes' names, by host, if withHosts is set.
	Roster(ctx context.Context, withHosts bool) (nodes int32, hosts map[string][]string, err error)
	Finish(context.Context, *pb.FinishAttempt) error
}

// Session is an app master's time in touch with one leader.
type Session interface {
	// Update calls scheduled, unless it is nil, when all that could be granted at once has been.
	Update(update *pb.MasterUpdate, scheduled func())
	Close()
}

type door struct {
	core Core

	mu      sync.Mutex
	masters map[attemptKey]*master
	// hosts has the nodes' names as of hostsRead.
	hosts     map[string][]string
	hostsRead time.Time
}

// Serve serves Hadoop RPC on one plain listener and HTTPS on the other, until ctx ends.
func Serve(ctx context.Context, core Core, hadoop, web net.Listener, config *tls.Config) error {
	d := &door{core: core, masters: map[attemptKey]*master{}}
	server := &http.Server{
		Handler: d.webHandler(), ReadHeaderTimeout: 30 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 32 << 10,
		ErrorLog: log.New(io.Discard, "", 0),
	}
	budget.PoolOf(ctx).Meter(server)
	config.MinVersion = tls.VersionTLS12 // For Java 8.
	group, ctx := errgroup.WithContext(ctx)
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
	s := hadooprpc.NewServer(d.core.Password)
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
