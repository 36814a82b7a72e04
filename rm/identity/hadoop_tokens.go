package identity

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/peer"

	"github.com/bobbin/bobbin/internal/auth"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/internal/invalid"
)

// Spark sends every token that it holds to each node that starts an executor, and Hadoop's clients read theirs once
// and may run for months. So a user's token for them can be neither secret from nodes nor short-lived. It is tied
// to the submitting machine's address instead, has none of an administrator's rights, and lapses after long disuse.

const maxTokenNetworks = 16

// CreateHadoopToken makes the calling user one.
func (c *Callers) CreateHadoopToken(ctx context.Context, request *pb.HadoopTokenRequest) (*pb.HadoopToken, error) {
	user, err := c.User(ctx)
	if err != nil {
		return nil, err
	}
	l, err := c.role.Leading()
	if err != nil {
		return nil, err
	}
	if len(request.From) > maxTokenNetworks {
		return nil, invalid.Errorf("a token may be good from %d addresses or networks", maxTokenNetworks)
	}
	caller, _ := peer.FromContext(ctx) // Every gRPC call has one.
	directory := c.store.Directory()
	id := &pb.Identity{Kind: pb.Identity_KIND_USER, User: user.Name, Serial: directory.Users[user.Name].GetSerial()}
	maker, _ := UserOrParent(ctx) // It has been checked.
	id.Application, id.Attempt = maker.Application, maker.Attempt
	for _, text := range append(request.From, ipOf(caller.Addr.String()).String()) {
		network, err := netip.ParsePrefix(text)
		if address, notAddress := netip.ParseAddr(text); notAddress == nil {
			network, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return nil, invalid.Errorf("%.80q is neither an IP address nor a network such as 10.1.0.0/16", text)
		}
		id.From = append(id.From, network.String())
	}
	slices.Sort(id.From)
	id.From = slices.Compact(id.From)
	// The release before would take a lapsed token, so none can lapse until there is no going back.
	if l.Term.Finalized() {
		id.IssuedMs = time.Now().Truncate(c.uses.step()).UnixMilli()
	}
	return &pb.HadoopToken{Text: directory.Keys.ForHadoop().Sign(id).String()}, nil
}

// ipOf returns the zero address, which is in no network, if hostPort is not an IP address and a port.
func ipOf(hostPort string) netip.Addr {
	parsed, _ := netip.ParseAddrPort(hostPort)
	return parsed.Addr().Unmap().WithZone("")
}

// keysFor returns the keys that must have signed a token with these claims, if its bearer is at from.
func (c *Callers) keysFor(claims *pb.Identity, from string) (*auth.Keyring, error) {
	keys, host := c.store.Directory().Keys, ipOf(from)
	switch {
	case keys == nil:
		return nil, c.role.NotLeader()
	case len(claims.From) == 0:
		return keys, nil
	}
	for _, text := range claims.From {
		if network, err := netip.ParsePrefix(text); err == nil && network.Contains(host) {
			return keys.ForHadoop(), nil
		}
	}
	return nil, fmt.Errorf("the token is good only from %s, and this call comes from %s; run `bobbin env` here, with --token-from if this machine's address varies",
		strings.Join(claims.From, ", "), host)
}

// HadoopPassword is Keyring.Password, for a caller of Hadoop RPC at the address from.
func (c *Callers) HadoopPassword(identifier []byte, from string) (*pb.Identity, []byte, error) {
	claims, err := auth.Token{Identifier: identifier}.Claims()
	if err != nil {
		return nil, nil, err
	}
	if claims.Kind != pb.Identity_KIND_ATTEMPT && claims.Kind != pb.Identity_KIND_REPORT && len(claims.From) == 0 {
		return nil, nil, errors.New("a profile's own token is refused here, since Hadoop's clients pass theirs on to nodes; use the one that `bobbin env` writes")
	}
	keys, err := c.keysFor(claims, from)
	if err != nil {
		return nil, nil, err
	}
	return keys.Password(identifier)
}

// VerifyFrom checks the token of a caller of YARN's HTTPS at the address from. A standby refuses all.
func (c *Callers) VerifyFrom(text, from string) (*pb.Identity, error) {
	if _, err := c.role.Leading(); err != nil {
		return nil, err
	}
	token, err := auth.ParseToken(text)
	if err != nil {
		return nil, err
	}
	claims, err := token.Claims()
	if err != nil {
		return nil, err
	}
	keys, err := c.keysFor(claims, from)
	if err != nil {
		return nil, err
	}
	return keys.Verify(text)
}
