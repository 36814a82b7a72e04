// Package sasl is SASL's DIGEST-MD5 (RFC 2831), as Hadoop and Spark use it to prove that they hold a token, and a
// client's side of GSSAPI (RFC 4752), which proves a Kerberos ticket.
//
// MD5 and RC4 are weak. They are here because those clients offer nothing else without Kerberos.
package sasl

import (
	"crypto/md5" //nolint:gosec // The protocol is fixed.
	"crypto/rand"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Protection is what becomes of the messages after the handshake.
type Protection string

// The kinds of Protection.
const (
	Plain     Protection = "auth"
	Signed    Protection = "auth-int"
	Encrypted Protection = "auth-conf"
)

// MaxMessage is the RFC's limit on a response.
const MaxMessage = 4096

// ErrWrongPassword is the answer to a well-formed response that proves nothing.
var ErrWrongPassword = errors.New("the token is not valid here")

var directive = regexp.MustCompile(`([a-z-]+)=(?:"([^"]*)"|([^,]*))`)

func parse(message []byte) map[string]string {
	fields := map[string]string{}
	for _, match := range directive.FindAllStringSubmatch(string(message), -1) {
		fields[match[1]] = match[2] + match[3]
	}
	return fields
}

// Challenge is a server's side of one handshake.
type Challenge struct {
	nonce      string
	protection Protection
}

// NewChallenge starts a handshake that accepts only protection.
func NewChallenge(protection Protection) Challenge { return Challenge{rand.Text(), protection} }

// Bytes is what to send to the client.
func (c Challenge) Bytes() []byte {
	cipher := ""
	if c.protection == Encrypted {
		cipher = `cipher="rc4",`
	}
	return fmt.Appendf(nil, `realm="default",nonce="%s",qop="%s",charset=utf-8,%salgorithm=md5-sess`, c.nonce, c.protection, cipher)
}

// Verify checks the client's response against the password of the user it names.
// It returns the server's last message, and the layer that an Encrypted connection goes on with.
func (c Challenge) Verify(response []byte, password func(user string) (string, error)) ([]byte, *Layer, error) {
	if len(response) > MaxMessage {
		return nil, nil, fmt.Errorf("the SASL response is over the limit of %d bytes", MaxMessage)
	}
	fields := parse(response)
	if fields["nonce"] != c.nonce || fields["nc"] != "00000001" || fields["cnonce"] == "" || fields["qop"] != string(c.protection) {
		return nil, nil, errors.New("the SASL response does not answer this server's challenge")
	}
	secret, err := password(fields["username"])
	if err != nil {
		return nil, nil, err
	}
	key := sessionKey(fields, secret)
	if subtle.ConstantTimeCompare([]byte(proof(fields, key, "AUTHENTICATE")), []byte(fields["response"])) != 1 {
		return nil, nil, ErrWrongPassword
	}
	return []byte("rspauth=" + proof(fields, key, "")), newLayer(key, toClient, toServer), nil
}

func sum(parts ...string) string {
	digest := md5.Sum([]byte(strings.Join(parts, ":"))) //nolint:gosec // The protocol is fixed.
	return string(digest[:])
}

func hexOf(digest string) string { return hex.EncodeToString([]byte(digest)) }

func sessionKey(fields map[string]string, password string) string {
	return sum(sum(fields["username"], fields["realm"], password), fields["nonce"], fields["cnonce"])
}

func proof(fields map[string]string, key, method string) string {
	request := []string{method, fields["digest-uri"]}
	if fields["qop"] != string(Plain) {
		request = append(request, strings.Repeat("0", 32))
	}
	return hexOf(sum(hexOf(key), fields["nonce"], fields["nc"], fields["cnonce"], fields["qop"], hexOf(sum(request...))))
}
