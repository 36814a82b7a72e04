package yarnwire

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"math/bits"
	"net"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/proto/yarn"
)

// The kinds by which Hadoop's clients pick a token for a connection.
const (
	UserTokenKind      = "RM_DELEGATION_TOKEN"
	MasterTokenKind    = "YARN_AM_RM_TOKEN"
	NodeTokenKind      = "NMToken"
	ContainerTokenKind = "ContainerToken"
	stagingTokenKind   = "SWEBHDFS delegation"

	stagingService    = "ha-" + StagingScheme + ":" + StagingHost
	credentialsHeader = "HDTS\x00"
)

var errCredentials = errors.New("the Hadoop credentials are cut short, or not in the writable format, version 0")

// Token is one of Hadoop's tokens.
type Token struct {
	auth.Token
	Kind, Service string
}

// NewToken dresses one of bobbin's tokens as Hadoop's.
func NewToken(text, kind, service string) Token {
	token, _ := auth.ParseToken(text) // One that doesn't parse becomes one that no server takes.
	return Token{token, kind, service}
}

// ClientToken makes text the token with which Hadoop's clients call the managers at these addresses.
func ClientToken(text string, managers []string) Token {
	// Hadoop picks a token by the address that it dials, by name or by number.
	var services []string
	for _, manager := range managers {
		services = append(services, manager)
		host, port, _ := net.SplitHostPort(manager)
		addresses, _ := net.LookupHost(host) //nolint:noctx // The resolver has its own time limit.
		for _, address := range addresses {
			services = append(services, address+":"+port)
		}
	}
	return NewToken(text, UserTokenKind, strings.Join(slices.Compact(services), ","))
}

// StagingToken makes text the token with which Hadoop's clients reach the staging area.
func StagingToken(text string) Token { return NewToken(text, stagingTokenKind, stagingService) }

// Proto returns t as a message.
func (t Token) Proto() *yarn.Token {
	return &yarn.Token{Identifier: append([]byte{}, t.Identifier...), Password: append([]byte{}, t.Password...), Kind: &t.Kind, Service: &t.Service}
}

// Credentials is Hadoop's file of tokens and secrets.
type Credentials struct {
	tokens []aliased
	// secrets are aliases and values in turn.
	secrets [][]byte
}

type aliased struct {
	alias string
	Token
}

// ParseCredentials reads a credentials file, which may be empty or have padding at its end.
func ParseCredentials(file []byte) (*Credentials, error) {
	c := new(Credentials)
	if len(file) == 0 {
		return c, nil
	}
	rest, ok := strings.CutPrefix(string(file), credentialsHeader)
	r := &writableReader{rest: []byte(rest), failed: !ok}
	for n := r.size(); n > 0 && !r.failed; n-- {
		c.tokens = append(c.tokens, aliased{string(r.bytes()), r.token()})
	}
	for n := r.size(); n > 0 && !r.failed; n-- {
		c.secrets = append(c.secrets, r.bytes(), r.bytes())
	}
	if r.failed {
		return nil, errCredentials
	}
	return c, nil
}

// ParseURLToken reads the token in a WebHDFS request.
func ParseURLToken(text string) (auth.Token, error) {
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil {
		return auth.Token{}, errCredentials
	}
	token, err := ParseToken(data)
	return auth.Token{Identifier: withoutDelegation(token.Identifier), Password: token.Password}, err
}

// URLText is the form in which WebHDFS carries a token.
func (t Token) URLText() string {
	return base64.RawURLEncoding.EncodeToString(appendFields(nil, t.Identifier, t.Password, []byte(t.Kind), []byte(t.Service)))
}

// ParseToken reads one token in the writable format.
func ParseToken(data []byte) (Token, error) {
	r := &writableReader{rest: data}
	token := r.token()
	if r.failed {
		return Token{}, errCredentials
	}
	return token, nil
}

// Add adds a token.
func (c *Credentials) Add(token Token) {
	c.tokens = append(c.tokens, aliased{"bobbin " + token.Kind + " " + token.Service, token})
}

// Tokens returns those of one kind.
func (c *Credentials) Tokens(kind string) (tokens []Token) {
	for _, t := range c.tokens {
		if t.Kind == kind {
			tokens = append(tokens, t.Token)
		}
	}
	return tokens
}

// DropClusterTokens removes the tokens that are good at the managers, and leaves those for HDFS, Hive and the like.
func (c *Credentials) DropClusterTokens() {
	c.tokens = slices.DeleteFunc(c.tokens, func(t aliased) bool {
		return t.Kind == UserTokenKind || t.Kind == MasterTokenKind || t.Service == stagingService
	})
}

// Bytes returns the file.
func (c *Credentials) Bytes() []byte {
	file := AppendVInt([]byte(credentialsHeader), len(c.tokens))
	for _, t := range c.tokens {
		file = appendFields(file, []byte(t.alias), t.Identifier, t.Password, []byte(t.Kind), []byte(t.Service))
	}
	return appendFields(AppendVInt(file, len(c.secrets)/2), c.secrets...)
}

// Hadoop writes a size above 127 as the byte longSize less its width, then its bytes from the highest.
const longSize = 0x90

// AppendVInt appends a number of -112 or more, as Hadoop's writables do.
func AppendVInt(b []byte, size int) []byte {
	if size <= 127 {
		return append(b, byte(size))
	}
	width := (bits.Len(uint(size)) + 7) / 8
	return append(append(b, byte(longSize-width)), binary.BigEndian.AppendUint64(nil, uint64(size))[8-width:]...)
}

func appendFields(b []byte, fields ...[]byte) []byte {
	for _, field := range fields {
		b = append(AppendVInt(b, len(field)), field...)
	}
	return b
}

type writableReader struct {
	rest   []byte
	failed bool
}

func (r *writableReader) take(n int) []byte {
	if r.failed = r.failed || n > len(r.rest); r.failed {
		return []byte{0}
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *writableReader) size() int { return r.number(4) }

// number reads one that is not negative, of up to widest bytes.
func (r *writableReader) number(widest int) (number int) {
	first := int(r.take(1)[0])
	if first <= 127 {
		return first
	}
	width := longSize - first
	r.failed = r.failed || width < 1 || width > widest
	for _, b := range r.take(width) {
		number = number<<8 | int(b)
	}
	return number
}

func (r *writableReader) bytes() []byte { return r.take(r.size()) }

func (r *writableReader) token() Token {
	return Token{auth.Token{Identifier: r.bytes(), Password: r.bytes()}, string(r.bytes()), string(r.bytes())}
}
