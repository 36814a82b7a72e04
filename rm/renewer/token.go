package renewer

import (
	"fmt"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	// maxTokens bounds those of one application, and maxField a token's password and its service.
	maxTokens = 100
	maxField  = 512
)

// token is one of HDFS's.
type token struct {
	yarnwire.Token
	yarnwire.Delegation
	// keep says that it is not to be cancelled.
	keep bool
}

// tokenKey has the password, so that applications share a token only if each has all of it.
type tokenKey struct{ identifier, password string }

func (t token) key() tokenKey { return tokenKey{string(t.Identifier), string(t.Password)} }

// String has nothing secret.
func (t token) String() string {
	return fmt.Sprintf("HDFS delegation token %d of %.100q for %.100q", t.Sequence, t.Owner, t.Service)
}

func newToken(stored *pb.DelegationTokens_Token) (token, error) {
	if max(len(stored.Password), len(stored.Service)) > maxField {
		return token{}, fmt.Errorf("an HDFS delegation token's password or service is over the limit of %d bytes", maxField)
	}
	delegation, err := yarnwire.ParseDelegation(stored.Identifier)
	secret := auth.Token{Identifier: stored.Identifier, Password: stored.Password}
	return token{yarnwire.Token{Token: secret, Kind: yarnwire.HDFSTokenKind, Service: stored.Service}, delegation, stored.Keep}, err
}

func (t token) stored() *pb.DelegationTokens_Token {
	return &pb.DelegationTokens_Token{Identifier: t.Identifier, Password: t.Password, Service: t.Service, Keep: t.keep}
}

// renewable returns those of a submission's tokens that are HDFS's and have a renewer, each once.
func renewable(s *pb.Submission) (tokens []token, _ error) {
	seen := map[tokenKey]bool{}
	for _, file := range [][]byte{s.Master.GetYarn().GetTokens(), s.UnmanagedTokens, s.Secrets.GetHadoopCredentials()} {
		credentials, err := yarnwire.ParseCredentials(file)
		if err != nil {
			return nil, err
		}
		for _, found := range credentials.Tokens(yarnwire.HDFSTokenKind) {
			t, err := newToken(&pb.DelegationTokens_Token{
				Identifier: found.Identifier, Password: found.Password, Service: strings.ToValidUTF8(found.Service, "?"), Keep: s.KeepTokens,
			})
			if err != nil {
				return nil, err
			}
			if t.Renewer != "" && !seen[t.key()] {
				tokens, seen[t.key()] = append(tokens, t), true
			}
		}
	}
	if len(tokens) > maxTokens {
		return nil, fmt.Errorf("the application has %d HDFS delegation tokens to renew; the limit is %d", len(tokens), maxTokens)
	}
	return tokens, nil
}

func formatTime(at time.Time) string { return at.UTC().Format("2006-01-02 15:04:05 UTC") }
