package clientconf

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/child"
	"github.com/bobbin/bobbin/internal/conf"
	pb "github.com/bobbin/bobbin/proto"
)

const protectionKey = "hadoop.rpc.protection"

var errNotFinalized = errors.New("your core-site.xml turns on Kerberos: " + pb.TokensTooEarly)

// CheckTicketCommand is bobbin's hidden one that warns of an expired ticket. Hadoop says only that it found none.
const CheckTicketCommand = "check-ticket"

// TicketCheck is the line that runs it in a framework's scripts, where bobbin is this program.
func TicketCheck(bobbin string) string {
	return "\n" + child.ShellWord(bobbin) + " " + CheckTicketCommand + " </dev/null || true\n"
}

// Protection returns a hadoop.rpc.protection that suits both bobbin's ports, which offer only privacy, and the services
// that theirs was written for. A client takes the first that a server offers, so none gets less than it did.
func Protection(theirs string) string {
	others := slices.DeleteFunc(conf.CommaList(cmp.Or(theirs, "authentication")), func(p string) bool { return strings.EqualFold(p, "privacy") })
	return strings.Join(append([]string{"privacy"}, others...), ",")
}

// renewer is what clients ask HDFS to name in their tokens. They fail without one, so where no manager can renew it is the user.
func renewer(managers []*pb.Manager) string { return cmp.Or(pb.TokenRenewer(managers), "${user.name}") }
