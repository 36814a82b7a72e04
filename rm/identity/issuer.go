package identity

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/internal/auth"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/store"
)

// RenewAfter is the age at which certificates, which last a year, are replaced.
const RenewAfter = 30 * day

// Issuer makes the credentials of nodes, app masters and containers. Any goroutine may use it.
type Issuer struct {
	Authority *auth.Authority
	store     *store.Store
	edition   atomic.Pointer[Edition]
}

// NewIssuer may be used once the store has read the directory.
func NewIssuer(authority *auth.Authority, store *store.Store) *Issuer {
	return &Issuer{Authority: authority, store: store}
}

// Edition is the keys and the managers as of one directory.
type Edition struct {
	// Serial differs if either does.
	Serial    string
	Managers  []string
	directory *store.Directory
	// nodeKeys has those that have been derived, by node.
	nodeKeys *sync.Map
}

// Edition returns the current one.
func (i *Issuer) Edition() *Edition {
	last, directory := i.edition.Load(), i.store.Directory()
	if last != nil && last.directory == directory {
		return last
	}
	next := &Edition{Managers: directory.Addresses(), directory: directory, nodeKeys: new(sync.Map)}
	if next.Serial = auth.Edition(directory.Keys, next.Managers); last != nil && last.Serial == next.Serial {
		next.nodeKeys = last.nodeKeys
	}
	i.edition.Store(next)
	return next
}

// NodeKeys sign what is meant for one node.
func (e *Edition) NodeKeys(node string) *auth.Keyring {
	keys, known := e.nodeKeys.Load(node)
	if !known {
		keys, _ = e.nodeKeys.LoadOrStore(node, e.directory.Keys.ForNode(node))
	}
	return keys.(*auth.Keyring)
}

// Cluster is how to reach and trust the managers.
func (i *Issuer) Cluster() *pb.Cluster { return i.Authority.Cluster(i.Edition().Managers) }

// NodeCredentials makes a key pair.
func (i *Issuer) NodeCredentials(node string) (*pb.NodeCredentials, error) {
	edition := i.Edition()
	return i.Authority.NodeCredentials(node, edition.directory.Keys, edition.Managers)
}

// Token signs with the root key.
func (i *Issuer) Token(id *pb.Identity) string { return i.store.Directory().Keys.Sign(id).String() }

// AttemptCredentials makes a key pair.
func (i *Issuer) AttemptCredentials(id *pb.Identity) (*pb.AttemptCredentials, error) {
	id.Serial = i.store.Cluster()
	certificate, err := i.Authority.ApplicationCertificate(id.Application)
	return &pb.AttemptCredentials{
		Format: auth.Format, Cluster: i.Cluster(), Application: id.Application, Attempt: id.Attempt, Token: i.Token(id), Certificate: certificate,
	}, err
}

// SignLeases gives an attempt's leases their tokens and, unless secrets is nil, those sealed for each one's node.
func (e *Edition) SignLeases(attempt cluster.Attempt, secrets *pb.LaunchSecrets, leases []*pb.Lease) {
	id := &pb.Identity{Application: attempt.Application, Attempt: attempt.Number}
	for i, lease := range leases {
		keys := e.NodeKeys(lease.Endpoint.Node)
		id.User, id.Kind, id.Container = lease.Grant.User, pb.Identity_KIND_GRANT, lease.Grant.Container
		lease.Signature = keys.Sign(id).String()
		if i > 0 && leases[i-1].Endpoint == lease.Endpoint {
			lease.NodeToken, lease.SealedSecrets = leases[i-1].NodeToken, leases[i-1].SealedSecrets
			continue
		}
		id.Kind, id.Container = pb.Identity_KIND_APPLICATION, ""
		if lease.NodeToken = keys.Sign(id).String(); secrets != nil {
			lease.SealedSecrets = keys.Seal(attempt.Application, secrets)
		}
	}
}

// ManagerToken is for one call to whoever checks tokens with keys, made for a user unless that is empty.
func ManagerToken(keys *auth.Keyring, user string) string {
	if keys == nil {
		return ""
	}
	return keys.Sign(&pb.Identity{Kind: pb.Identity_KIND_MANAGER, User: user, ExpiresMs: time.Now().Add(day).UnixMilli()}).String()
}
