package ipc

import (
	"encoding/base64"
	"errors"
	"io"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/hadoop/sasl"
	"github.com/bobbin/bobbin/proto/yarn"
)

// maxResponse bounds a server's answer, as in Hadoop.
const maxResponse = 128 << 20

// ErrInsecure is the error of logging in to a server that takes any caller at its word.
var ErrInsecure = errors.New("the server has no Kerberos")

// Login is one way to prove who is calling.
type Login struct {
	// Method is TOKEN or KERBEROS.
	Method string
	// Start is told the two parts of the principal that the server says it has.
	Start func(service, host string) (sasl.Mechanism, error)
}

// TokenLogin proves a token, and takes no protection weaker than least.
func TokenLogin(token auth.Token, least sasl.Protection) Login {
	text := base64.StdEncoding.EncodeToString
	return Login{"TOKEN", func(string, string) (sasl.Mechanism, error) {
		return &sasl.Digest{User: text(token.Identifier), Password: text(token.Password), Least: least}, nil
	}}
}

// LogIn opens a connection for a protocol, and returns the stream that carries its calls. A server's refusal is an *Error.
func LogIn(conn io.ReadWriter, protocol string, login Login) (io.ReadWriter, error) {
	if _, err := conn.Write(append([]byte(preamble), 0, useSASL)); err != nil {
		return nil, err
	}
	layer, err := handshake(conn, login)
	if err != nil {
		return nil, err
	}
	if layer != nil {
		conn = &sealed{conn: conn, layer: layer, limit: maxResponse, header: requestHeader(saslCall)}
	}
	return conn, writePacket(conn, requestHeader(contextCall), &yarn.Opening{Protocol: protocol})
}

func handshake(conn io.ReadWriter, login Login) (sasl.Wrapper, error) {
	answer := new(yarn.Sasl)
	if err := exchange(conn, answer, requestHeader(saslCall), &yarn.Sasl{Step: yarn.SaslStep_SASL_NEGOTIATE.Enum()}); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(answer.Offers, func(offer *yarn.SaslOffer) bool { return offer.Method == login.Method })
	if i < 0 {
		return nil, ErrInsecure
	}
	offer, challenge := answer.Offers[i], answer.Offers[i].Challenge
	mechanism, err := login.Start(offer.GetProtocol(), offer.Server)
	if err != nil {
		return nil, err
	}
	offer.Challenge = nil
	request := &yarn.Sasl{Step: yarn.SaslStep_SASL_INITIATE.Enum(), Offers: []*yarn.SaslOffer{offer}}
	for range 2 { // GSSAPI takes two rounds, and DIGEST-MD5 one.
		if request.Token, err = mechanism.Respond(challenge); err != nil {
			return nil, err
		}
		if err := exchange(conn, answer, requestHeader(saslCall), request); err != nil {
			return nil, err
		}
		if answer.GetStep() == yarn.SaslStep_SASL_SUCCESS {
			return mechanism.Finish(answer.Token)
		}
		request, challenge = &yarn.Sasl{Step: yarn.SaslStep_SASL_RESPONSE.Enum()}, answer.Token
	}
	return nil, errMalformed
}

func requestHeader(call int32) *yarn.RequestHeader {
	const protobuf, finalPacket, clientIDSize = 2, 0, 16
	return &yarn.RequestHeader{Encoding: protobuf, Operation: new(int32(finalPacket)), Call: call, Client: make([]byte, clientIDSize)}
}

// Client makes one call at a time to a Server. It lets the front doors be tested without Java.
type Client struct {
	stream io.ReadWriter
	calls  int32
}

// NewClient proves token over conn.
func NewClient(conn io.ReadWriter, token auth.Token) (*Client, error) {
	stream, err := LogIn(conn, "", TokenLogin(token, sasl.Encrypted))
	return &Client{stream: stream}, err
}

// Call returns an *Error for an exception.
func (c *Client) Call(protocol, name string, request, response proto.Message) error {
	c.calls++
	return exchange(c.stream, response, requestHeader(c.calls), &yarn.Method{Name: name, Protocol: protocol}, request)
}

func exchange(stream io.ReadWriter, response proto.Message, request ...proto.Message) error {
	if err := writePacket(stream, request...); err != nil {
		return err
	}
	header := new(yarn.ResponseHeader)
	p, err := readPacket(stream, MaxPacket)
	if err == nil {
		err = p.next(header)
	}
	switch {
	case err != nil:
		return err
	case header.GetOutcome() != yarn.Outcome_OUTCOME_SUCCESS:
		return &Error{Class(header.Exception), header.Message}
	}
	return p.next(response)
}
