package ipc

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/accept"
	"github.com/bobbin/bobbin/internal/budget"
	"github.com/bobbin/bobbin/internal/hadoop/sasl"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
)

const (
	maxConnections = 32 << 10
	// maxCalls is how many calls of one connection are served at once.
	maxCalls = 16

	openingTimeout = 30 * time.Second
	// A client that waits sends a ping every minute.
	idleTimeout = 10 * time.Minute

	preamble = "hrpc\x09"
	useSASL  = 0xdf
)

var errNoToken = AccessDenied.Errorf(
	"this cluster serves no call without a token, and the client offered none for its address; run `eval \"$(bobbin env)\"` first")

// Passwords returns who a token's identifier claims to be, and the password that proves it. The caller is at from.
type Passwords func(identifier []byte, from string) (*pb.Identity, []byte, error)

// Server serves the methods that were added with Handle.
type Server struct {
	passwords Passwords
	methods   map[method]handler
}

type (
	method  struct{ protocol, name string }
	handler func(context.Context, packet) (proto.Message, error)
)

// NewServer returns a server with no methods.
func NewServer(passwords Passwords) *Server { return &Server{passwords, map[method]handler{}} }

// Handle adds a method. Its context has the caller, for rpc.Caller, and ends with the connection.
func Handle[Request any, Pointer interface {
	*Request
	proto.Message
}, Response proto.Message](s *Server, protocol, name string, serve func(context.Context, Pointer) (Response, error),
) {
	s.methods[method{protocol, name}] = func(ctx context.Context, body packet) (proto.Message, error) {
		request := Pointer(new(Request))
		if err := body.next(request); err != nil {
			return nil, err
		}
		return serve(ctx, request)
	}
}

type hangUpKey struct{}

// HangUp closes a handler's connection once it has answered. That is for when the token is spent: Hadoop would
// use the connection again, with that token, for the JVM's next application.
func HangUp(ctx context.Context) { *ctx.Value(hangUpKey{}).(*bool) = true }

// Serve serves until ctx ends, and closes the listener.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	return accept.Serve(ctx, listener, maxConnections, s.ServeConn)
}

// ServeConn serves one connection until it fails.
func (s *Server) ServeConn(ctx context.Context, conn net.Conn) {
	_ = conn.SetDeadline(time.Now().Add(openingTimeout)) // It fails only on a closed connection, as the read then does.
	plain := struct {
		io.Reader
		io.Writer
	}{bufio.NewReader(conn), conn}
	last := &yarn.RequestHeader{Call: saslCall}
	caller, layer, err := s.authenticate(plain, conn.RemoteAddr().String(), last)
	if err != nil {
		if writePacket(conn, responseTo(last, err, yarn.Outcome_OUTCOME_FATAL)) == nil {
			// Closing with its call unread would reset the connection before the client has read why.
			_, _ = io.CopyN(io.Discard, conn, MaxPacket)
		}
		return
	}
	requests := &meteredReader{ReadWriter: plain, account: budget.Of(ctx)}
	stream := &sealed{conn: requests, layer: layer, limit: MaxPacket, header: responseTo(&yarn.RequestHeader{Call: saslCall}, nil, 0)}
	s.serveCalls(rpc.WithCaller(ctx, caller), conn, stream, requests)
}

// meteredReader charges requests as they arrive. Whoever is done with one gives back what was taken for it.
type meteredReader struct {
	io.ReadWriter
	account *budget.Account
	taken   int64
	refusal error
}

func (r *meteredReader) Read(data []byte) (int, error) {
	const copies = 3 // Sealed, opened and decoded.
	n, err := r.ReadWriter.Read(data)
	if r.refusal = r.account.Take(copies * int64(n)); r.refusal != nil {
		return 0, r.refusal
	}
	r.taken += copies * int64(n)
	return n, err
}

// authenticate leaves the header of the packet that it read last in header.
func (s *Server) authenticate(conn io.ReadWriter, from string, header *yarn.RequestHeader) (*pb.Identity, *sasl.Layer, error) {
	var opening [len(preamble) + 2]byte
	if _, err := io.ReadFull(conn, opening[:]); err != nil || string(opening[:len(preamble)]) != preamble {
		return nil, nil, IOFailure.Errorf("this port speaks TLS and Hadoop RPC version %d", version)
	}
	message := new(yarn.Sasl)
	expect := func(step yarn.SaslStep) error {
		p, err := readPacket(conn, maxOpeningPacket)
		if err == nil {
			err = p.next(header)
		}
		if err == nil && (opening[len(opening)-1] != useSASL || header.Call != saslCall || p.next(message) != nil || message.GetStep() != step) {
			return errNoToken
		}
		return err
	}
	if err := expect(yarn.SaslStep_SASL_NEGOTIATE); err != nil {
		return nil, nil, err
	}
	challenge := sasl.NewChallenge(sasl.Encrypted)
	// A client with no fitting token hangs unless it is offered SIMPLE too, which is then refused in words.
	err := writePacket(conn, responseTo(header, nil, 0), &yarn.Sasl{Step: yarn.SaslStep_SASL_NEGOTIATE.Enum(), Offers: []*yarn.SaslOffer{
		{Method: "TOKEN", Mechanism: new("DIGEST-MD5"), Protocol: new(""), Server: "default", Challenge: challenge.Bytes()},
		{Method: "SIMPLE", Mechanism: new("")},
	}})
	if err == nil {
		err = expect(yarn.SaslStep_SASL_INITIATE)
	}
	if err != nil {
		return nil, nil, err
	}
	if len(message.Token) == 0 {
		return nil, nil, errNoToken
	}
	var caller *pb.Identity
	last, layer, err := challenge.Verify(message.Token, func(user string) (string, error) {
		identifier, err := base64.StdEncoding.DecodeString(user)
		var password []byte
		if err == nil {
			caller, password, err = s.passwords(identifier, from)
		}
		return base64.StdEncoding.EncodeToString(password), err
	})
	if err != nil {
		if AsError(err).Class != Standby {
			err = InvalidToken.Errorf("%v", err)
		}
		return nil, nil, err
	}
	return caller, layer, writePacket(conn, responseTo(header, nil, 0), &yarn.Sasl{Step: yarn.SaslStep_SASL_SUCCESS.Enum(), Token: last})
}

func (s *Server) serveCalls(ctx context.Context, conn net.Conn, stream io.ReadWriter, requests *meteredReader) {
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var writing sync.Mutex
	answer := func(messages ...proto.Message) {
		writing.Lock()
		defer writing.Unlock()
		if writePacket(stream, messages...) != nil {
			_ = conn.Close()
		}
	}
	slots := make(chan struct{}, maxCalls)
	for conn.SetDeadline(time.Now().Add(idleTimeout)) == nil {
		header := new(yarn.RequestHeader)
		p, err := readPacket(stream, MaxPacket)
		if err == nil {
			err = p.next(header)
		}
		if errors.Is(err, errMalformed) || requests.refusal != nil {
			answer(responseTo(header, err, yarn.Outcome_OUTCOME_FATAL))
		}
		if err != nil {
			return
		}
		account, taken := requests.account, requests.taken
		if requests.taken = 0; header.Call == contextCall || header.Call == pingCall {
			account.Give(taken)
			continue
		}
		slots <- struct{}{}
		calls.Go(func() {
			defer func() { <-slots }()
			defer account.Give(taken)
			hangUp := false
			response, err := s.call(context.WithValue(ctx, hangUpKey{}, &hangUp), p)
			held := budget.Call + 3*int64(proto.Size(response))
			if err != nil {
				answer(responseTo(header, err, yarn.Outcome_OUTCOME_ERROR))
			} else if err := account.Take(held); err != nil {
				answer(responseTo(header, err, yarn.Outcome_OUTCOME_ERROR))
			} else {
				answer(responseTo(header, nil, 0), response)
				account.Give(held)
			}
			if hangUp {
				_ = conn.Close()
			}
		})
	}
}

func (s *Server) call(ctx context.Context, p packet) (proto.Message, error) {
	named := new(yarn.Method)
	if err := p.next(named); err != nil {
		return nil, err
	}
	serve := s.methods[method{named.Protocol, named.Name}]
	if serve == nil {
		return nil, NoSuchMethod.Errorf("bobbin does not serve the call %.100s of %.200s at this address", named.Name, named.Protocol)
	}
	return serve(ctx, p)
}
