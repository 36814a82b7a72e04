package ipc

import (
	"encoding/base64"
	"io"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/hadoop/sasl"
	"github.com/bobbin/bobbin/proto/yarn"
)

// Client makes one call at a time to a Server. It lets the front doors be tested without Java.
type Client struct {
	stream io.ReadWriter
	calls  int32
}

// NewClient proves token over conn.
func NewClient(conn io.ReadWriter, token auth.Token) (*Client, error) {
	if _, err := conn.Write(append([]byte(preamble), 0, useSASL)); err != nil {
		return nil, err
	}
	c, header, offer := &Client{stream: conn}, &yarn.RequestHeader{Call: saslCall}, new(yarn.Sasl)
	if err := c.exchange(offer, header, &yarn.Sasl{Step: yarn.SaslStep_SASL_NEGOTIATE.Enum()}); err != nil {
		return nil, err
	}
	if len(offer.Offers) == 0 {
		return nil, errMalformed
	}
	text := base64.StdEncoding.EncodeToString
	response, layer := sasl.Respond(offer.Offers[0].Challenge, text(token.Identifier), text(token.Password))
	err := c.exchange(offer, header, &yarn.Sasl{Step: yarn.SaslStep_SASL_INITIATE.Enum(), Token: response})
	c.stream = &sealed{conn: conn, layer: layer, header: header}
	return c, err
}

// Call returns an *Error for an exception.
func (c *Client) Call(protocol, name string, request, response proto.Message) error {
	c.calls++
	return c.exchange(response, &yarn.RequestHeader{Call: c.calls}, &yarn.Method{Name: name, Protocol: protocol}, request)
}

func (c *Client) exchange(response proto.Message, request ...proto.Message) error {
	if err := writePacket(c.stream, request...); err != nil {
		return err
	}
	header := new(yarn.ResponseHeader)
	p, err := readPacket(c.stream, MaxPacket)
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
