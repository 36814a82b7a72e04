package storage

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/kerberos"
)

// NameServicePrefix starts the service of a token that is good at each name node of a name service.
const NameServicePrefix = "ha-hdfs:"

// These errors are final. After any other, renewing or cancelling a token is worth another try.
var (
	ErrTokenInvalid = errors.New("the HDFS delegation token has expired or was cancelled")
	ErrNotRenewer   = errors.New("this principal is not the renewer of the HDFS delegation token")
)

// TokenFileVariable names a file of Hadoop's tokens.
const TokenFileVariable = "HADOOP_TOKEN_FILE_LOCATION"

// WithTokens returns c with the HDFS tokens of a file of Hadoop's tokens, which may be empty.
func (c Config) WithTokens(file []byte) (Config, error) {
	credentials, err := yarnwire.ParseCredentials(file)
	if err == nil {
		c.Tokens = credentials.Tokens(yarnwire.HDFSTokenKind)
	}
	return c, err
}

// ownTokens is the file of tokens of the application whose driver this process is.
var ownTokens atomic.Pointer[[]byte]

// SetOwnTokens gives [Config.WithOwnKeys] a file of Hadoop's tokens.
func SetOwnTokens(file []byte) { ownTokens.Store(&file) }

// WithUsersLogin returns c with what Hadoop's own commands would log in with: the user's tokens, and else their ticket.
func (c Config) WithUsersLogin() (_ Config, err error) {
	file, _ := os.ReadFile(os.Getenv(TokenFileVariable)) // Hadoop passes over a missing file too.
	c.Kerberos = kerberos.FromCache()
	if c, err = c.WithTokens(file); err != nil {
		err = fmt.Errorf("$%s: %w", TokenFileVariable, err)
	}
	return c, err
}

// GetToken returns c's delegation token for the HDFS of a location, or else asks for one. For an HDFS that has no Kerberos,
// where the settings allow that, it returns the zero Token.
func (c Config) GetToken(ctx context.Context, location, renewer string) (token yarnwire.Token, err error) {
	root, _ := split(location)
	host := strings.TrimPrefix(root, "hdfs://")
	if n, err := newNamespace(host, c); err == nil {
		if held := c.tokenFor(n.services); held != nil {
			return *held, nil
		}
	}
	err = c.callOnce(ctx, host, func(n namespace, client *hdfs.Client) error {
		if n.login == nil {
			return nil
		}
		given, err := client.GetDelegationToken(renewer)
		if err == nil {
			token = yarnwire.Token{Token: auth.Token{Identifier: given.Identifier, Password: given.Password}, Kind: given.Kind, Service: n.services[0]}
		}
		return err
	})
	return token, err
}

// RenewToken returns when the token now expires.
func (c Config) RenewToken(ctx context.Context, token yarnwire.Token) (expiry time.Time, err error) {
	err = c.manageToken(ctx, token, func(client *hdfs.Client, token *hdfs.Token) (err error) {
		expiry, err = client.RenewDelegationToken(token)
		return err
	})
	return expiry, err
}

// CancelToken is for a token's owner or its renewer.
func (c Config) CancelToken(ctx context.Context, token yarnwire.Token) error {
	return c.manageToken(ctx, token, (*hdfs.Client).CancelDelegationToken)
}

func (c Config) manageToken(ctx context.Context, token yarnwire.Token, request func(*hdfs.Client, *hdfs.Token) error) error {
	host, isService := strings.CutPrefix(token.Service, NameServicePrefix)
	if isService && len(hadoopconf.HadoopConf(c.Hadoop).NamenodesForNameservice(host)) == 0 {
		return fmt.Errorf("Hadoop's settings here have no name service %q", host)
	}
	return c.callOnce(ctx, host, func(_ namespace, client *hdfs.Client) error {
		return request(client, &hdfs.Token{Identifier: token.Identifier, Password: token.Password, Kind: token.Kind, Service: token.Service})
	})
}

// explain gives a name node's refusal the reason that the client leaves out. That never has a token's password.
func explain(err error) error {
	remote := hdfs.Error(nil)
	if !errors.As(err, &remote) {
		return err
	}
	said, _, _ := strings.Cut(remote.Message(), "\n")
	switch class := ipc.Class(remote.Exception()); {
	case class == ipc.InvalidToken, strings.HasSuffix(said, "with wrong password"):
		return ErrTokenInvalid
	case class == ipc.AccessDenied && strings.Contains(said, " token "):
		return ErrNotRenewer
	}
	return fmt.Errorf("%w: %s", err, said)
}

// callOnce logs in with Kerberos, as HDFS demands for anything to do with tokens, and keeps no connection.
func (c Config) callOnce(ctx context.Context, host string, request func(namespace, *hdfs.Client) error) error {
	c.Tokens = nil
	n, err := newNamespace(host, c)
	if err == nil {
		n.lifetime = ctx
		err = n.call(ctx, func(client *hdfs.Client) error { return request(n, client) })
		_ = n.close()
	}
	return locate("hdfs://"+host, explain(err))
}

// servicesOf returns what a token for a file system may have as its service. The first is what Hadoop would give it.
func servicesOf(host string, addresses []string, conf map[string]string) (services []string) {
	if conf["dfs.ha.namenodes."+host] != "" {
		return []string{NameServicePrefix + host}
	}
	services = []string{strings.ToLower(addresses[0])}
	if name, port, err := net.SplitHostPort(addresses[0]); err == nil {
		ctx, cancel := context.WithTimeout(context.Background(), hdfsTimeout)
		defer cancel()
		ips, _ := net.DefaultResolver.LookupIP(ctx, "ip4", name) // If it has none, connecting says so.
		for _, ip := range ips {
			services = append(services, net.JoinHostPort(ip.String(), port))
		}
	}
	if conf["hadoop.security.token.service.use_ip"] != "false" {
		services = append(services[1:], services[0])
	}
	return services
}

// tokenFor returns nil if there is none.
func (c Config) tokenFor(services []string) *yarnwire.Token {
	for _, token := range c.Tokens {
		if token.Kind == yarnwire.HDFSTokenKind && slices.Contains(services, token.Service) {
			return &token
		}
	}
	return nil
}
