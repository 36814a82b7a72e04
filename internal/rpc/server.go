// Package rpc sets up gRPC the one way that bobbin uses it: TLS on every connection and a token on every call.
package rpc

import (
	"context"
	"crypto/tls"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/bobbin/bobbin/internal/budget"
	pb "github.com/bobbin/bobbin/proto"
)

// MaxMessage is the most that a server accepts in one message, unless it sets its own limit.
const MaxMessage = 16 << 20

const (
	tokenHeader = "authorization"
	tokenScheme = "Bearer "
	// A silent peer is pinged after pingAfter, which is the least that gRPC allows a client, and dropped after pingTimeout more.
	pingAfter   = 10 * time.Second
	pingTimeout = 5 * time.Second
	// A fixed window spares the pings with which gRPC would size one: they double the packets of small messages.
	window = 4 << 20
	// TLS buffers reads already, and a buffer for each of 10,000 connections adds up.
	readBuffer = 0
)

// Verifier returns the identity that a token proves. An error that isn't a gRPC status becomes UNAUTHENTICATED.
// It must not wait, since the whole connection does meanwhile.
type Verifier func(token string) (*pb.Identity, error)

// NewServer returns a server that refuses every call without a good token. Handlers then call Caller.
func NewServer(config *tls.Config, verify Verifier, options ...grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append([]grpc.ServerOption{
		grpc.Creds(ServerCredentials(config)),
		grpc.MaxRecvMsgSize(MaxMessage),
		grpc.MaxHeaderListSize(16 << 10),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.StaticStreamWindowSize(window),
		grpc.StaticConnWindowSize(window),
		grpc.ReadBufferSize(readBuffer),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter, Timeout: 2 * pingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingAfter / 2, PermitWithoutStream: true}),
		// An interceptor would run only once a request had been read, so a stranger could fill memory with requests.
		grpc.InTapHandle(verify.authenticate),
		grpc.ChainUnaryInterceptor(meterUnary),
		grpc.ChainStreamInterceptor(meterStream),
	}, options...)...)
}

type callerKey struct{}

// WithCaller makes id the caller, who pays for the connection. It is for a front door that has checked a token by its own protocol.
func WithCaller(ctx context.Context, id *pb.Identity) context.Context {
	budget.Of(ctx).ChargeTo(id.GetUser())
	return context.WithValue(ctx, callerKey{}, id)
}

// Caller returns who makes the call, or PERMISSION_DENIED if their token is of none of these kinds.
func Caller(ctx context.Context, kinds ...pb.Identity_Kind) (*pb.Identity, error) {
	id, _ := ctx.Value(callerKey{}).(*pb.Identity)
	if id == nil || !slices.Contains(kinds, id.Kind) {
		kind := strings.ToLower(strings.TrimPrefix(id.GetKind().String(), "KIND_"))
		return nil, status.Errorf(codes.PermissionDenied, "a token of kind %q may not make this call", kind)
	}
	return id, nil
}

func (verify Verifier) authenticate(ctx context.Context, call *tap.Info) (context.Context, error) {
	headers := call.Header[tokenHeader]
	if len(headers) != 1 {
		return ctx, status.Error(codes.Unauthenticated, "the call carries no token")
	}
	id, err := verify(strings.TrimPrefix(headers[0], tokenScheme))
	if err != nil {
		if _, isStatus := status.FromError(err); !isStatus {
			err = status.Error(codes.Unauthenticated, err.Error())
		}
		return ctx, err
	}
	return meter(WithCaller(ctx, id), id)
}
