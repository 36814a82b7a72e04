package connect

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/bobbin/bobbin/appmaster/internal/driver"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/proto/spark"
)

// served is a server on loopback, and a client of one session.
type served struct {
	spark.SparkConnectServiceClient
	*cuttable
	t      *testing.T
	server *Server
}

const sessionID = "the session"

func serve(t *testing.T, config Config, options ...grpc.ServerOption) *served {
	t.Helper()
	local, err := driver.InProcess(operator.Program, settings.Values{"spark.default.parallelism": "4", "spark.sql.warehouse.dir": t.TempDir()})
	ok(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	ok(t, err)
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	ok(t, err)
	s := &served{spark.NewSparkConnectServiceClient(conn), &cuttable{Listener: listener}, t, NewServer(session.On(local), config)}
	listening := grpc.NewServer(append(ServerOptions(), options...)...)
	spark.RegisterSparkConnectServiceServer(listening, s.server)
	go listening.Serve(s.cuttable) //nolint:errcheck // The test's calls would fail.
	t.Cleanup(func() {
		listening.Stop()
		s.server.Close()
		ok(t, errors.Join(conn.Close(), local.Close()))
	})
	return s
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cuttable is a listener whose connections a test can break.
type cuttable struct {
	net.Listener
	mu    sync.Mutex
	conns []net.Conn
}

func (l *cuttable) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.conns = append(l.conns, conn)
	}
	return conn, err
}

func (l *cuttable) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		conn.Close()
	}
}

type responses = grpc.ServerStreamingClient[spark.ExecutePlanResponse]

func (s *served) start(ctx context.Context, id string, plan *spark.Plan, tags ...string) responses {
	s.t.Helper()
	stream, err := s.ExecutePlan(ctx, &spark.ExecutePlanRequest{
		SessionId: sessionID, OperationId: &id, Plan: plan, Tags: tags, Options: []*spark.RequestOption{{Reattachable: &spark.Flag{Value: true}}},
	})
	ok(s.t, err)
	return stream
}

func (s *served) reattach(id, after string) responses {
	s.t.Helper()
	stream, err := s.ReattachExecute(s.t.Context(), &spark.ReattachExecuteRequest{SessionId: sessionID, OperationId: id, LastResponseId: &after})
	ok(s.t, err)
	return stream
}

// count reads a stream to its end.
func count(stream responses) (rows int64, _ error) {
	for {
		response, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return rows, err
		}
		rows += response.Batch.GetRows()
	}
}

func (s *served) run(plan *spark.Plan) (rows int64, _ error) {
	return count(s.start(s.t.Context(), uuid.NewString(), plan))
}

func numbers(n int64) *spark.Relation {
	return &spark.Relation{Kind: &spark.Relation_Range{Range: &spark.Range{End: n, Step: 1}}}
}

func query(text string) *spark.Plan {
	return &spark.Plan{Root: &spark.Relation{Kind: &spark.Relation_Sql{Sql: &spark.SQL{Text: text}}}}
}

func command(text string) *spark.Plan {
	return &spark.Plan{Command: &spark.Command{Kind: &spark.Command_Sql{Sql: &spark.SQLCommand{Text: text}}}}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}
