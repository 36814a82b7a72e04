package client

import (
	"context"
	"net"
	"slices"

	pb "github.com/bobbin/bobbin/proto"
)

// HadoopToken returns a token for Hadoop's clients on this machine. It is good only for YARN's protocols, for the user's
// own applications, and from this machine or alsoFrom, which has addresses and networks in CIDR form.
func (c *Client) HadoopToken(ctx context.Context, alsoFrom ...string) (string, error) {
	from := slices.Clone(alsoFrom)
	// The leader adds the address that it sees. Java may take another route: to the next leader, or over IPv4.
	for _, manager := range c.Profile.Managers {
		for _, network := range []string{"udp4", "udp6"} {
			if route, err := new(net.Dialer).DialContext(ctx, network, manager); err == nil {
				from = append(from, route.LocalAddr().(*net.UDPAddr).IP.String())
				_ = route.Close() // Nothing was sent.
			}
		}
	}
	slices.Sort(from)
	token, err := c.Applications.CreateHadoopToken(ctx, &pb.HadoopTokenRequest{From: slices.Compact(from)})
	return token.GetText(), err
}
