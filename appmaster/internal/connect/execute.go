package connect

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/connect/translate"
	"github.com/bobbin/bobbin/appmaster/internal/engine/arrowipc"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/proto/spark"
)

var (
	errInterrupted = errors.New("the operation was interrupted (OPERATION_CANCELED)")
	errReleased    = errors.New("the operation has ended, or no client came back for it; its results are gone (INVALID_HANDLE.OPERATION_ABANDONED)")
	// After this one a client sends its plan again.
	errNeverStarted = errors.New("the server has no such operation (INVALID_HANDLE.OPERATION_NOT_FOUND)")
)

// ExecutePlan starts an operation and streams its responses. A request that comes twice starts it once.
func (s *Server) ExecutePlan(req *spark.ExecutePlanRequest, stream spark.SparkConnectService_ExecutePlanServer) error {
	c, err := s.open(req)
	if err != nil {
		return err
	}
	c.noteFrames(stream.Context())
	id := cmp.Or(req.GetOperationId(), uuid.NewString())
	o, err := s.start(c, id, req)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(req.Options, func(option *spark.RequestOption) bool { return option.Reattachable.GetValue() }) {
		defer c.release(id)
	}
	return o.read(stream.Context(), "", stream.Send)
}

func (s *Server) start(c *client, id string, req *spark.ExecutePlanRequest) (*operation, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if o, err := c.operation(id); !errors.Is(err, errNeverStarted) {
		return o, err
	}
	o := newOperation(req.Tags, s.config.Abandoned, func() { c.release(id) })
	c.operations[id] = o
	s.running.Go(func() {
		send := func(m *spark.ExecutePlanResponse) {
			m.SessionId, m.ServerSessionId, m.OperationId = c.id, c.serverID, id
			o.add(m)
		}
		run := func() error {
			err := guarded(func() error { return c.execute(o.ctx, req.Plan, send) })
			if err != nil && o.ctx.Err() != nil {
				return &session.Failure{Err: context.Cause(o.ctx)}
			}
			return c.report(err)
		}
		err := guarded(func() error { return s.config.Around(req, run) })
		if err == nil {
			send(&spark.ExecutePlanResponse{Complete: &spark.Empty{}})
		}
		o.end(err)
	})
	return o, nil
}

// operation needs c.mu.
func (c *client) operation(id string) (*operation, error) {
	switch o := c.operations[id]; {
	case o != nil:
		return o, nil
	case c.closed:
		return nil, errSessionClosed
	case c.released.get(id):
		return nil, errReleased
	}
	return nil, errNeverStarted
}

func (c *client) find(id string) (*operation, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.operation(id)
}

// release cancels an operation and forgets all but its id. One that hasn't started never will.
func (c *client) release(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if o := c.operations[id]; o != nil {
		o.discard(errReleased)
	}
	if delete(c.operations, id); !c.released.get(id) {
		c.released.put(id, true)
	}
}

// ReattachExecute streams an operation's responses from where its client was.
func (s *Server) ReattachExecute(req *spark.ReattachExecuteRequest, stream spark.SparkConnectService_ReattachExecuteServer) error {
	c, err := s.open(req)
	if err != nil {
		return err
	}
	o, err := c.find(req.OperationId)
	if err != nil {
		return err
	}
	return o.read(stream.Context(), req.GetLastResponseId(), stream.Send)
}

// ReleaseExecute frees the responses that a client has, or the whole operation. It may come after the session's end.
func (s *Server) ReleaseExecute(_ context.Context, req *spark.ReleaseExecuteRequest) (*spark.ReleaseExecuteResponse, error) {
	c := s.find(req.SessionId)
	if c == nil {
		return &spark.ReleaseExecuteResponse{SessionId: req.SessionId}, nil
	} else if req.All != nil {
		c.release(req.OperationId)
	} else if o, err := c.find(req.OperationId); err == nil {
		o.release(req.Until.GetValue())
	}
	return &spark.ReleaseExecuteResponse{SessionId: c.id, ServerSessionId: c.serverID, OperationId: &req.OperationId}, nil
}

// Interrupt cancels a session's running operations: all, those with a tag, or one.
func (s *Server) Interrupt(_ context.Context, req *spark.InterruptRequest) (*spark.InterruptResponse, error) {
	c, err := s.open(req)
	if err != nil {
		return nil, err
	}
	response := &spark.InterruptResponse{SessionId: c.id, ServerSessionId: c.serverID}
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, o := range c.operations {
		chosen := req.Type == spark.InterruptRequest_ALL ||
			req.Type == spark.InterruptRequest_TAG && slices.Contains(o.tags, req.GetTag()) ||
			req.Type == spark.InterruptRequest_OPERATION && id == req.GetOperationId()
		if chosen && o.interrupt(errInterrupted) {
			response.OperationIds = append(response.OperationIds, id)
		}
	}
	slices.Sort(response.OperationIds)
	return response, nil
}

func (c *client) execute(ctx context.Context, plan *spark.Plan, send func(*spark.ExecutePlanResponse)) error {
	r, err := c.Begin(ctx, plan)
	if err != nil {
		return err
	}
	if plan.GetCommand() == nil {
		return sendRows(ctx, r, plan.GetRoot(), send)
	}
	response, err := r.Command(plan.Command)
	if err == nil && proto.Size(response) > 0 { // A client frees a checkpoint with a unary call, which hangs on a second response.
		send(response)
	}
	return err
}

// batchBytes is about the size of a response's rows.
const batchBytes = 2 << 20

// sendRows sends the schema with the first rows, so that nothing is sent of a query that is refused.
func sendRows(ctx context.Context, r *translate.Request, root *spark.Relation, send func(*spark.ExecutePlanResponse)) error {
	q, tree, err := r.Analyze("collect", root)
	if err != nil {
		return err
	}
	row, next := rowOf(q), &spark.ExecutePlanResponse{}
	if next.Schema, err = row.Message(); err != nil {
		return err
	}
	w, err := arrowipc.NewWriter(q.Schema, arrowipc.Options{Zone: q.Settings[settings.TimeZone.Name], NotNull: row.NotNull()})
	if err != nil {
		return err
	} else if next.Observed, err = r.Observed(); err != nil {
		return err
	}
	var sent int64
	flush := func() error {
		rows, data := int64(w.Len()), bytes.NewBuffer(make([]byte, 0, w.Size()+w.Size()/16+1024))
		if err := w.Flush(data); err != nil {
			return err
		}
		next.Batch = &spark.ArrowBatch{Rows: rows, Data: data.Bytes(), StartOffset: new(sent)}
		send(next)
		next, sent = &spark.ExecutePlanResponse{}, sent+rows
		return nil
	}
	err = translate.Stream(ctx, q, tree, func(b *vector.Batch) error {
		step := max(1, b.Len/int(1+b.DataSize()/batchBytes)) // so that long values don't make a message too large
		for from := 0; from < b.Len; from += step {
			if w.Append(b.Slice(from, min(from+step, b.Len))); w.Size() >= batchBytes {
				if err := cmp.Or(flush(), context.Cause(ctx)); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err == nil && (sent == 0 || w.Len() > 0) {
		return flush()
	}
	return err
}
