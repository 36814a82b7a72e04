package connect

import (
	"context"
	"errors"
	"hash/crc32"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/proto/spark"
)

func TestAWriteRunsOnceHoweverOftenItIsSent(t *testing.T) {
	s := serve(t, Config{})
	_, err := s.run(command("CREATE TABLE t (id bigint) USING parquet"))
	ok(t, err)
	_, err = count(s.reattach("write", ""))
	wantError(t, err, "INVALID_HANDLE.OPERATION_NOT_FOUND")

	insert := command("INSERT INTO t SELECT * FROM range(7)")
	for range 2 {
		_, err = count(s.start(t.Context(), "write", insert))
		ok(t, err)
	}
	for _, id := range []string{"write", "overtaken"} {
		_, err = s.ReleaseExecute(t.Context(), &spark.ReleaseExecuteRequest{SessionId: sessionID, OperationId: id, All: &spark.Empty{}})
		ok(t, err)
		_, err = count(s.start(t.Context(), id, insert))
		wantError(t, err, "OPERATION_ABANDONED")
		_, err = count(s.reattach(id, ""))
		wantError(t, err, "OPERATION_ABANDONED")
	}
	if rows, err := s.run(query("SELECT * FROM t")); rows != 7 || err != nil {
		t.Errorf("the table has %d rows, %v", rows, err)
	}
}

func TestAStreamGoesOnWhereItsClientWas(t *testing.T) {
	s := serve(t, Config{})
	const rows = 4_000_000 // more than an operation holds unsent
	ctx, hangUp := context.WithCancel(t.Context())
	first, err := s.start(ctx, "read", &spark.Plan{Root: numbers(rows)}).Recv()
	hangUp()
	ok(t, err)
	if rest, err := count(s.reattach("read", first.ResponseId)); first.Batch.Rows+rest != rows || err != nil {
		t.Errorf("got %d and %d rows, %v", first.Batch.Rows, rest, err)
	}
	_, err = s.ReleaseExecute(t.Context(), &spark.ReleaseExecuteRequest{SessionId: sessionID, OperationId: "read", Until: &spark.Text{Value: "2"}})
	ok(t, err)
	_, err = count(s.reattach("read", first.ResponseId))
	wantError(t, err, "POSITION_NOT_AVAILABLE")
}

func TestAnOperationBoundsWhatItKeepsAndIsAbandoned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var o *operation
		o = newOperation(nil, time.Minute, func() { o.discard(errReleased) })
		data := make([]byte, 1<<20)
		go func() {
			for o.ctx.Err() == nil {
				o.add(&spark.ExecutePlanResponse{Batch: &spark.ArrowBatch{Data: data}})
			}
		}()
		read := 0
		err := o.read(t.Context(), "", func(*spark.ExecutePlanResponse) error {
			if time.Sleep(time.Hour); read == 200 { // A slow reader is still a reader.
				return context.Canceled
			}
			read++
			return nil
		})
		synctest.Wait()
		o.mu.Lock()
		kept := len(o.kept) << 20
		o.mu.Unlock()
		if !errors.Is(err, context.Canceled) || o.ctx.Err() != nil || kept > mostUnsent+mostUnreleased+2<<20 {
			t.Errorf("after %d responses: %v, %v, with %d bytes kept", read, err, o.ctx.Err(), kept)
		}
		<-o.ctx.Done()
	})
}

func TestInterruptsGoByTagAndID(t *testing.T) {
	s := serve(t, Config{})
	streams := map[string]responses{}
	for _, id := range []string{"a", "b", "c"} {
		streams[id] = s.start(t.Context(), id, query("SELECT * FROM range(0, 1e15, 1, 1)"), "tag of "+id)
	}
	for s.server.find(sessionID) == nil || slices.ContainsFunc([]string{"a", "b", "c"}, func(id string) bool {
		_, err := s.server.find(sessionID).find(id)
		return err != nil
	}) {
		runtime.Gosched()
	}
	for _, c := range []struct {
		id  string
		req *spark.InterruptRequest
	}{
		{"a", &spark.InterruptRequest{Type: spark.InterruptRequest_TAG, Tag: new("tag of a")}},
		{"b", &spark.InterruptRequest{Type: spark.InterruptRequest_OPERATION, OperationId: new("b")}},
		{"c", &spark.InterruptRequest{Type: spark.InterruptRequest_ALL}},
	} {
		c.req.SessionId = sessionID
		if response, err := s.Interrupt(t.Context(), c.req); err != nil || !slices.Equal(response.OperationIds, []string{c.id}) {
			t.Fatalf("%v: got %v, %v", c.req, response, err)
		}
		_, err := count(streams[c.id])
		wantError(t, err, "OPERATION_CANCELED")
	}
}

func TestAPanicFailsOnlyItsOperation(t *testing.T) {
	s := serve(t, Config{})
	_, err := s.run(query("SELECT 1"))
	ok(t, err)
	s.server.Session(sessionID).Register("faulty", func([]*ast.Expr) *ast.Expr { panic("a fault") })
	_, err = s.run(query("SELECT faulty()"))
	wantError(t, err, "INTERNAL_ERROR")
	_, err = s.AnalyzePlan(t.Context(), &spark.AnalyzePlanRequest{SessionId: sessionID, Kind: &spark.AnalyzePlanRequest_Schema{Schema: &spark.OfPlan{Plan: query("SELECT faulty()")}}})
	wantError(t, err, "INTERNAL_ERROR")
	_, err = s.run(query("SELECT 1"))
	ok(t, err)
}

func TestARefusalComesBeforeAnyResponseAndAgain(t *testing.T) {
	ended := make(chan error, 1)
	s := serve(t, Config{Advice: "go elsewhere", Around: func(_ *spark.ExecutePlanRequest, run func() error) error {
		err := run()
		ended <- err
		return err
	}})
	_, err := s.start(t.Context(), "refused", query("SELECT * FROM orc.`/x`")).Recv()
	wantError(t, err, "go elsewhere")
	if err := <-ended; !ast.IsUnsupported(err) {
		t.Errorf("a wrapper got %v", err)
	}
	_, err = s.reattach("refused", "").Recv()
	wantError(t, err, "go elsewhere")
}

func TestSessionsAreApartAndEnd(t *testing.T) {
	s := serve(t, Config{})
	ansi := func(id, client string, seen *string) (string, error) {
		get := &spark.ConfigOperation_Get{Get: &spark.Texts{Values: []string{"spark.sql.ansi.enabled"}}}
		response, err := s.Config(t.Context(), &spark.ConfigRequest{SessionId: id, ClientType: &client, ServerSessionId: seen, Operation: &spark.ConfigOperation{Kind: get}})
		if err != nil {
			return "", err
		}
		return response.Pairs[0].GetValue(), nil
	}
	for client, want := range map[string]string{"python spark/3.5.1 os/linux": "false", "python spark/4.1.2 os/linux": "true"} {
		if got, err := ansi(client, client, nil); got != want {
			t.Errorf("ANSI mode for %s is %q, %v", client, got, err)
		}
		_, err := ansi(client, client, new("another server's"))
		wantError(t, err, "SESSION_CHANGED")
		_, err = s.ReleaseSession(t.Context(), &spark.ReleaseSessionRequest{SessionId: client})
		ok(t, err)
		_, err = ansi(client, client, nil)
		wantError(t, err, "SESSION_CLOSED")
	}
}

func TestArtifactsAreCheckedBeforeTheyAreKept(t *testing.T) {
	s := serve(t, Config{})
	chunk := func(data string) *spark.Chunk {
		return &spark.Chunk{Data: []byte(data), Crc: int64(crc32.ChecksumIEEE([]byte(data)))}
	}
	send := func(name string, bytes int64, last *spark.Chunk) error {
		stream, err := s.AddArtifacts(t.Context())
		ok(t, err)
		// An error of these comes from CloseAndRecv too.
		_ = stream.Send(&spark.AddArtifactsRequest{SessionId: sessionID, Start: &spark.ArtifactStart{Name: name, Bytes: bytes, First: chunk("ab")}})
		_ = stream.Send(&spark.AddArtifactsRequest{SessionId: sessionID, Chunk: last})
		_, err = stream.CloseAndRecv()
		return err
	}
	wantError(t, send("cache/short", 5, chunk("cd")), "don't add up")
	wantError(t, send("cache/damaged", 4, &spark.Chunk{Data: []byte("cd")}), "damaged")
	wantError(t, send("pyfiles/../../a.py", 4, chunk("cd")), "INVALID_ARTIFACT_PATH")
	wantError(t, send("jars/a.jar", 4, chunk("cd")), "isn't supported")
	wantError(t, send("cache/huge", 1<<40, chunk("cd")), "GiB")
	ok(t, send("cache/whole", 4, chunk("cd")))
	ok(t, send("pyfiles/a.py", 4, chunk("cd")))
	wantError(t, send("pyfiles/a.py", 4, chunk("ef")), "ARTIFACT_ALREADY_EXISTS")
	status, err := s.ArtifactStatus(t.Context(), &spark.ArtifactStatusRequest{SessionId: sessionID, Names: []string{"cache/whole", "cache/short"}})
	if err != nil || !status.Exists["cache/whole"].Value || status.Exists["cache/short"].Value {
		t.Errorf("got %v, %v", status, err)
	}
}
