package native

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/bobbin/bobbin/appmaster/internal/connect"
	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/internal/auth"
	pb "github.com/bobbin/bobbin/proto"
)

// In cluster mode a Session passes its connections on to the driver, over TLS. So clients need no certificate, the
// secret never crosses the network in the clear, and the cluster stores only its digest.

// holdTimeout is how long a driver waits for the command that submitted it.
const holdTimeout = time.Minute

// RemoteSession returns the work of a session's cluster-mode driver, and its port.
func RemoteSession(ctx context.Context, digest string) (_ Work, port int, _ error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(os.Getenv("BOBBIN_HOST"), "0"))
	if err != nil {
		return nil, 0, err
	}
	return func(ctx context.Context, a *Application) error {
		credentials := a.attempt.Credentials
		if credentials.Attempt > 1 {
			return errors.New("the session's driver was lost, and its views and settings with it; start another session")
		}
		pair, err := auth.KeyPair(credentials.Certificate)
		if err != nil {
			return err
		}
		ctx, end := context.WithCancel(ctx)
		defer end()
		server, stop := a.newServer(connect.Config{}, requireSecret(digest))
		defer stop()
		pb.RegisterSessionsServer(server, holder{unheld: time.AfterFunc(holdTimeout, end), end: end})
		return serve(ctx, server, tls.NewListener(listener, auth.ServerTLS(func() *tls.Certificate { return pair })))
	}, listener.Addr().(*net.TCPAddr).Port, nil
}

type holder struct {
	pb.UnimplementedSessionsServer
	unheld *time.Timer
	end    func()
}

func (h holder) Hold(_ *pb.Empty, stream grpc.ServerStreamingServer[pb.Empty]) error {
	h.unheld.Stop()
	defer h.end()
	err := stream.Send(new(pb.Empty))
	<-stream.Context().Done()
	return err
}

// Forward leads to the driver of an application, and keeps that running until ctx ends. It calls ready once the URL works.
func (s *Session) Forward(ctx context.Context, cluster *client.Client, id string, ready func() error) error {
	trust, err := auth.NewTrust(cluster.Profile.CA)
	if err != nil {
		return err
	}
	address, err := awaitDriver(ctx, cluster, id)
	if address == "" {
		return err
	}
	go s.forward(ctx, &tls.Dialer{Config: trust.ClientTLS(auth.ApplicationServer(id))}, address)

	conn, err := grpc.NewClient(s.listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	defer conn.Close()
	held, err := pb.NewSessionsClient(conn).Hold(metadata.AppendToOutgoingContext(ctx, secretHeader, s.secret), new(pb.Empty))
	if err == nil {
		_, err = held.Recv()
	}
	if err != nil {
		return fmt.Errorf("this machine cannot reach the session's driver at %s; use --deploy-mode client", address)
	}
	if err := ready(); err != nil {
		return err
	}
	_, _ = held.Recv() // However it ends, the application does too, and says why.
	return nil
}

// awaitDriver returns no address if the application ends first.
func awaitDriver(ctx context.Context, cluster *client.Client, id string) (address string, err error) {
	ctx, found := context.WithCancel(ctx)
	defer found()
	_, err = cluster.Watch(ctx, id, func(app *pb.Application) {
		if app.MasterPort != 0 && !app.State.Ended() {
			address = net.JoinHostPort(app.MasterHost, strconv.Itoa(int(app.MasterPort)))
			found()
		}
	})
	return address, err
}

func (s *Session) forward(ctx context.Context, dialer *tls.Dialer, address string) {
	for {
		near, err := s.listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer near.Close()
			far, err := dialer.DialContext(ctx, "tcp", address)
			if err != nil {
				return
			}
			// Whichever side ends, the other sees its connection close.
			go func() {
				defer far.Close()
				_, _ = io.Copy(far, near)
			}()
			_, _ = io.Copy(near, far)
		}()
	}
}
