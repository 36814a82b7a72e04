package native

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"regexp"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/bobbin/bobbin/appmaster/internal/connect/handover"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/internal/child"
	pb "github.com/bobbin/bobbin/proto"
)

//go:embed connect_server.py
var connectServer []byte

// handedOver is the checkpoint of an attempt that has let Spark run a statement.
const handedOver = "handed over"

// errHandedOverBefore ends a later attempt, which knows what the native engine wrote and so doesn't repeat it, but not what Spark did.
var errHandedOverBefore = errors.New("an earlier attempt had handed over to Apache Spark, whose writes another would repeat; some or all of the work may be done")

func (a *Application) handoverConfig() handover.Config {
	var started *sparkServer
	return handover.Config{
		Start: func(ctx context.Context, own settings.Values, cause *ast.Unsupported) (_ handover.Spark, err error) {
			a.user.Notef("engine: handing over to spark, because the native engine doesn't support %s", cause.What)
			a.rename(own)
			started, err = a.startSpark(ctx, own)
			return started, err
		},
		Moved: func(ctx context.Context, cause *ast.Unsupported) error {
			if err := a.attempt.Master.SaveCheckpoint(ctx, []byte(handedOver)); err != nil {
				return err
			}
			a.describe(&pb.Description{Engine: fmt.Sprintf("native, and then spark as %s, because the native engine doesn't support %s", started.application, cause.What)})
			return nil
		},
		Idle: func() {
			a.attempt.StopDriver(a.life)
			a.attempt.Master.Report(new(pb.Progress))
			debug.FreeOSMemory() // Spark's driver shares this container.
		},
	}
}

// sparkServer is Apache Spark's Connect server. It is a client-mode application of its own, whose driver is beside this
// one, so that paths mean the same to both.
type sparkServer struct {
	*grpc.ClientConn
	application string
	folder      folder
	link        net.Conn // It serves until this closes.
	submit      *child.Process
}

// sparkStopTimeout is how long Spark gets to report its end. The cluster ends it with this application in any case.
const sparkStopTimeout = 30 * time.Second

func (a *Application) startSpark(ctx context.Context, own settings.Values) (_ *sparkServer, err error) {
	s := new(sparkServer)
	if s.folder, err = newFolder(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.Stop()
		}
	}()
	listener, err := s.folder.listen(ctx, "link")
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	cmd, err := a.sparkCommand(s.folder, own, listener.Addr().String())
	if err != nil {
		return nil, err
	}
	log, err := os.Create(s.folder.path("log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if s.submit, err = child.Start(cmd, syscall.SIGTERM, sparkStopTimeout); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, s.submit.Stop)()
	go func() {
		<-s.submit.Exited
		_ = listener.Close() // That ends the wait for it.
	}()
	if err := s.dial(listener); err != nil {
		s.submit.Stop()
		<-s.submit.Exited
		return nil, cmp.Or(context.Cause(ctx), whyNoSpark(log.Name()))
	}
	return s, nil
}

func (s *sparkServer) dial(listener net.Listener) (err error) {
	if s.link, err = listener.Accept(); err != nil {
		return err
	}
	token, port := rand.Text(), 0
	if _, err := fmt.Fprintln(s.link, token); err != nil {
		return err
	} else if _, err := fmt.Fscanln(bufio.NewReader(s.link), &port, &s.application); err != nil {
		return err
	}
	s.ClientConn, err = grpc.NewClient(fmt.Sprint("127.0.0.1:", port), grpc.WithNoProxy(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithPerRPCCredentials(bearer(token)), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	return err
}

// bearer is a token for a server on loopback.
type bearer string

func (b bearer) RequireTransportSecurity() bool { return false }

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

var (
	// Spark's own words are the most telling, and otherwise those of the `bobbin submit` that ran it.
	sparkError  = regexp.MustCompile(`(?m)^(?:Exception in thread "main" |: |Error: )(.+)|^(.*(?:JAVA_HOME is not set|java: .*).*)$|^(\w+Error: .+)`)
	submitError = regexp.MustCompile(`(?m)^bobbin: (.*)\n?\z`)
)

func whyNoSpark(log string) error {
	text, _ := os.ReadFile(log) // Without it there is less to say.
	for _, pattern := range []*regexp.Regexp{sparkError, submitError} {
		if match := pattern.FindSubmatch(text); match != nil {
			said, _, _ := strings.Cut(string(bytes.Join(match[1:], nil)), "; or use --engine native")
			return errors.New("Spark did not start: " + said)
		}
	}
	return errors.New("Spark did not start")
}

// Folder implements handover.Spark.
func (s *sparkServer) Folder() string { return s.folder.path("empty") }

// Stop implements handover.Spark.
func (s *sparkServer) Stop() {
	if s.ClientConn != nil {
		_ = s.Close()
	}
	if s.link != nil {
		_ = s.link.Close()
	}
	if s.submit != nil {
		defer time.AfterFunc(sparkStopTimeout, s.submit.Stop).Stop()
		<-s.submit.Exited
	}
	s.folder.remove()
}
