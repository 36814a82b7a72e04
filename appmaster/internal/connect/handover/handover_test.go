package handover_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"github.com/bobbin/bobbin/appmaster/internal/connect"
	"github.com/bobbin/bobbin/appmaster/internal/connect/handover"
	"github.com/bobbin/bobbin/appmaster/internal/driver"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/internal/rpc"
	"github.com/bobbin/bobbin/proto/spark"
	"github.com/bobbin/bobbin/test/must"
)

func serve(t *testing.T, service spark.SparkConnectServiceServer) *grpc.ClientConn {
	t.Helper()
	server, listener := grpc.NewServer(connect.ServerOptions()...), bufconn.Listen(1<<16)
	spark.RegisterSparkConnectServiceServer(server, service)
	go server.Serve(listener) //nolint:errcheck // The calls would fail.
	conn := must.Get(grpc.NewClient("passthrough:///", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) })))
	t.Cleanup(func() { _ = conn.Close(); server.Stop() })
	return conn
}

// listeningSpark notes the SQL that it is sent, and does nothing.
type listeningSpark struct {
	spark.UnimplementedSparkConnectServiceServer
	*grpc.ClientConn
	heard []string
}

func (s *listeningSpark) Folder() string { return "/empty" }
func (s *listeningSpark) Stop()          {}

func (s *listeningSpark) Config(context.Context, *spark.ConfigRequest) (*spark.ConfigResponse, error) {
	return &spark.ConfigResponse{ServerSessionId: "Spark's"}, nil
}

func (s *listeningSpark) ExecutePlan(request *spark.ExecutePlanRequest, stream spark.SparkConnectService_ExecutePlanServer) error {
	if request.ServerSessionId != nil {
		return errors.New("the session has changed")
	}
	s.heard = append(s.heard, request.Plan.GetCommand().GetSql().GetInput().GetSql().GetText())
	return stream.Send(&spark.ExecutePlanResponse{ServerSessionId: "Spark's"})
}

// user is one session of a Server.
type user struct {
	t        *testing.T
	client   spark.SparkConnectServiceClient
	spark    *listeningSpark
	folder   string
	serverID *string
	idle     chan struct{}
}

func newUser(t *testing.T) *user {
	t.Helper()
	u := &user{t: t, spark: new(listeningSpark), folder: t.TempDir(), idle: make(chan struct{})}
	u.spark.ClientConn = serve(t, u.spark)
	runner := must.Get(driver.InProcess(operator.Program, map[string]string{"spark.sql.warehouse.dir": u.folder}))
	server := handover.NewServer(session.On(runner), connect.Config{}, handover.Config{
		Start: func(context.Context, settings.Values, *ast.Unsupported) (handover.Spark, error) { return u.spark, nil },
		Moved: func(context.Context, *ast.Unsupported) error { return nil },
		Idle:  func() { close(u.idle) },
	})
	t.Cleanup(func() { server.Close(); must.Do(runner.Close()) })
	u.client = spark.NewSparkConnectServiceClient(serve(t, server))
	return u
}

func query(text string) *spark.Relation {
	return &spark.Relation{Kind: &spark.Relation_Sql{Sql: &spark.SQL{Text: text}}}
}

func (u *user) run(command *spark.Command) error {
	request := &spark.ExecutePlanRequest{SessionId: "own", ServerSessionId: u.serverID, Plan: &spark.Plan{Command: command}}
	return rpc.Each(must.Get(u.client.ExecutePlan(u.t.Context(), request)).Recv, func(response *spark.ExecutePlanResponse) error {
		if u.serverID != nil && *u.serverID != response.ServerSessionId {
			return errors.New("the server's id of the session has changed")
		}
		u.serverID = &response.ServerSessionId
		return nil
	})
}

func (u *user) sql(statements ...string) error {
	for _, text := range statements {
		text = strings.ReplaceAll(text, "$DIR", u.folder)
		if err := u.run(&spark.Command{Kind: &spark.Command_Sql{Sql: &spark.SQLCommand{Input: query(text)}}}); err != nil {
			return fmt.Errorf("%s: %w", text, err)
		}
	}
	return nil
}

const unsupported = "CREATE TABLE other USING orc AS SELECT 1"

func TestSparkGetsTheStateAndNoWrite(t *testing.T) {
	u := newUser(t)
	must.Do(u.sql("CREATE TABLE t USING parquet AS SELECT 1 AS a", "DROP TABLE t", "CREATE TABLE t USING json AS SELECT named_struct('b c', 1) AS a",
		"INSERT INTO t SELECT NULL", "SET spark.sql.ansi.enabled=false", "CREATE TEMP VIEW v AS SELECT * FROM t", "CACHE TABLE v", "SELECT * FROM v"))
	if err := u.sql("CREATE TABLE failed USING parquet AS SELECT raise_error('x' || id) AS a FROM range(1)"); err == nil || u.spark.heard != nil {
		t.Fatalf("a failure is no reason to hand over; got %v, and Spark got %q", err, u.spark.heard)
	}
	must.Do(u.sql(unsupported, "SELECT 2"))
	<-u.idle
	want := []string{
		"ALTER DATABASE `default` SET LOCATION 'file:/empty/default'",
		"CREATE TABLE `default`.`t` (`a` struct<`b c`:int>) USING `json`",
		"ALTER TABLE `default`.`t` SET LOCATION '" + u.folder + "/t'",
		"ALTER DATABASE `default` SET LOCATION '" + u.folder + "'",
		"DROP VIEW IF EXISTS `t`", "SET spark.sql.ansi.enabled=false", "CREATE TEMP VIEW v AS SELECT * FROM t", "CACHE TABLE v",
		"USE `default`", "SHOW COLUMNS IN `v`", unsupported, "SELECT 2",
	}
	if !slices.Equal(u.spark.heard, want) {
		t.Errorf("Spark got:\n%s\nwant:\n%s", strings.Join(u.spark.heard, "\n"), strings.Join(want, "\n"))
	}
}

func TestStateThatSparkWouldComputeOtherwiseStays(t *testing.T) {
	const write = "INSERT OVERWRITE DIRECTORY '$DIR/files' USING json SELECT * FROM range"
	for name, c := range map[string]struct {
		statements []string
		obstacle   string
	}{
		"random":     {[]string{"CACHE TABLE c AS SELECT rand() FROM range(3)"}, "depends on chance"},
		"time":       {[]string{"CACHE TABLE c AS SELECT current_timestamp()"}, "depends on chance"},
		"some rows":  {[]string{"CACHE TABLE c AS SELECT * FROM range(9) LIMIT 2"}, "depends on chance"},
		"first rows": {[]string{"CACHE TABLE c AS SELECT * FROM range(9) ORDER BY id LIMIT 2"}, ""},
		"unused":     {[]string{"CACHE LAZY TABLE c AS SELECT rand()"}, ""},
		"uncached":   {[]string{"CACHE TABLE c AS SELECT rand()", "UNCACHE TABLE c"}, ""},
		"old files":  {[]string{write + "(1)", "CREATE TEMP VIEW v USING json OPTIONS (path '$DIR/files')", write + "(5)"}, "before it was written to"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			must.Do(u.sql(c.statements...))
			u.wantObstacle(c.obstacle)
		})
	}
	u := newUser(t)
	must.Do(u.run(&spark.Command{Kind: &spark.Command_Checkpoint{Checkpoint: &spark.Checkpoint{Input: query("SELECT 1"), Eager: true}}}))
	u.wantObstacle("checkpoint")
}

func (u *user) wantObstacle(obstacle string) {
	u.t.Helper()
	switch err := u.sql(unsupported); {
	case obstacle == "":
		must.Do(err)
	case err == nil || !strings.Contains(err.Error(), obstacle) || !strings.Contains(err.Error(), "--engine spark") || u.spark.heard != nil:
		u.t.Errorf("got %v, want a refusal for %q", err, obstacle)
	default:
		must.Do(u.sql("SELECT 1"))
	}
}
