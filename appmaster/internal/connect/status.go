package connect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/proto/spark"
)

// MaxMessageBytes is the size of the largest request, as it is in Spark.
const MaxMessageBytes = 128 << 20

// ServerOptions sets the size of messages, and turns the errors and panics of a service into statuses.
func ServerOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.MaxRecvMsgSize(MaxMessageBytes),
		grpc.ChainUnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (response any, err error) {
			err = guarded(func() error {
				response, err = handle(ctx, req)
				return err
			})
			return response, Status(err)
		}),
		grpc.ChainStreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			return Status(guarded(func() error { return handle(server, stream) }))
		}),
	}
}

// guarded has a panic fail one call, and not the driver.
func guarded(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.Error("a Spark Connect call panicked", "cause", cause, "stack", string(debug.Stack()))
			err = &session.Failure{Err: fmt.Errorf("a fault in bobbin, whose driver's log has the details: %v (INTERNAL_ERROR)", cause)}
		}
	}()
	return call()
}

// mostStatusBytes bounds a status's message. It travels twice, escaped, in trailers of which a client takes 8 KiB.
const mostStatusBytes = 1400

// longError is one whose whole message a 4.x client fetches by its id.
type longError struct {
	error
	id string
}

func (e longError) Unwrap() error { return e.error }

// report prepares an error for its client.
func (c *client) report(err error) error {
	if _, ran := errors.AsType[*session.Failure](err); ran && ast.IsUnsupported(err) {
		err = &session.Failure{Err: errors.New(err.Error())} // It is too late to hand it over.
	} else if ast.IsUnsupported(err) {
		err = fmt.Errorf("%w. For Apache Spark to run it, %s", err, c.advice)
	}
	if err == nil || len(exceptionOf(err).message) <= mostStatusBytes {
		return err
	}
	long := longError{err, uuid.NewString()}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failures.put(long.id, err)
	return long
}

// Status returns the gRPC status that PySpark turns into the exception for err. One that is a status already stays as it is.
func Status(err error) error {
	// A status that is wrapped doesn't count: it is an executor's, and a client would retry its UNAVAILABLE.
	if _, isStatus := err.(interface{ GRPCStatus() *status.Status }); isStatus || err == nil {
		return err
	}
	e := exceptionOf(err)
	classes, _ := json.Marshal(e.classes) // They are strings.
	info := &errdetails.ErrorInfo{Reason: e.classes[0], Domain: "org.apache.spark", Metadata: map[string]string{"classes": string(classes)}}
	if e.class != "" {
		info.Metadata["errorClass"] = e.class
	}
	if e.state != "" {
		info.Metadata["sqlState"] = e.state
	}
	if long, ok := errors.AsType[longError](err); ok {
		info.Metadata["errorId"] = long.id
	}
	if n := len(e.message); n > mostStatusBytes { // The end of a traceback matters most.
		e.message = strings.ToValidUTF8(e.message[:mostStatusBytes/3]+" ... "+e.message[n-mostStatusBytes*2/3:], "")
	}
	s, _ := status.New(codes.Internal, e.message).WithDetails(info) // Only a status that is OK takes none.
	return s.Err()
}

// FetchErrorDetails returns the whole of a message that its status has only a part of.
func (s *Server) FetchErrorDetails(_ context.Context, req *spark.FetchErrorDetailsRequest) (*spark.FetchErrorDetailsResponse, error) {
	c, err := s.open(req)
	if err != nil {
		return nil, err
	}
	response := &spark.FetchErrorDetailsResponse{SessionId: c.id, ServerSessionId: c.serverID}
	c.mu.Lock()
	defer c.mu.Unlock()
	if failure := c.failures.get(req.ErrorId); failure != nil {
		e := exceptionOf(failure)
		response.Root, response.Errors = new(int32(0)), []*spark.ErrorDetails{{Classes: e.classes, Message: e.message}}
	}
	return response, nil
}
