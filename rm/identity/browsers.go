package identity

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/records"
	"github.com/bobbin/bobbin/rm/store"
)

// A browser's session is a signed identity, known by when it expires. Only its end is stored, so that people can
// still sign in while etcd is full.

const (
	// SessionLifetime is how long a browser stays signed in.
	SessionLifetime = 12 * time.Hour
	ticketLifetime  = 5 * time.Minute
	maxUserTickets  = 100
	// maxSignOuts are remembered for each user. Beyond that, sessions that are older than all of them end too.
	maxSignOuts = 32
)

// Browsers signs people in to the pages, and out.
type Browsers struct {
	users *Users

	mu sync.Mutex
	// tickets have yet to sign a browser in. Being good only once, they can go in a URL.
	tickets map[string]ticket
}

type ticket struct {
	user, serial string
	issued       time.Time
}

func (t ticket) expired() bool { return time.Since(t.issued) > ticketLifetime }

// NewBrowsers returns the one that a manager should have.
func NewBrowsers(users *Users) *Browsers {
	return &Browsers{users: users, tickets: map[string]ticket{}}
}

// NewTicket is for the calling user.
func (b *Browsers) NewTicket(ctx context.Context) (string, error) {
	if _, err := b.users.User(ctx); err != nil {
		return "", err
	}
	id, _ := rpc.Caller(ctx, pb.Identity_KIND_USER)
	b.mu.Lock()
	defer b.mu.Unlock()
	own := 0
	maps.DeleteFunc(b.tickets, func(_ string, other ticket) bool {
		if other.user == id.User {
			own++
		}
		return other.expired() || other.user == id.User && own >= maxUserTickets
	})
	text := rand.Text()
	b.tickets[text] = ticket{id.User, id.Serial, time.Now()}
	return text, nil
}

// Redeem trades a ticket for a session.
func (b *Browsers) Redeem(text string) (session string, _ error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	found := b.tickets[text]
	if delete(b.tickets, text); found.expired() {
		return "", status.Errorf(codes.Unauthenticated, "this link has been used, or is over %v minutes old", ticketLifetime.Minutes())
	}
	return b.sign(&pb.Identity{
		Kind: pb.Identity_KIND_USER, User: found.user, Serial: found.serial, ExpiresMs: time.Now().Add(SessionLifetime).UnixMilli(),
	}), nil
}

func (b *Browsers) sign(id *pb.Identity) string {
	return b.users.store.Directory().Keys.ForPages().Sign(id).String()
}

// Credentials are a user's token, or else a session.
type Credentials struct {
	Token, Session string
	// Application is the one that the session must have been narrowed to, if any.
	Application string
}

// Narrow returns a session that shows only one application's own UI, and ends with the caller's. A caller with a token gets none.
func (b *Browsers) Narrow(ctx context.Context, application string) string {
	id, _ := rpc.Caller(ctx, pb.Identity_KIND_USER) // Authenticate has put it there.
	if id.ExpiresMs == 0 {
		return ""
	}
	id = proto.CloneOf(id)
	id.Application = application
	return b.sign(id)
}

// Authenticate returns a context that has the caller, and their name.
func (b *Browsers) Authenticate(ctx context.Context, credentials Credentials) (context.Context, string, error) {
	if _, err := b.users.role.Leading(); err != nil {
		return nil, "", status.Error(codes.Unavailable, "no manager leads the cluster just now")
	}
	directory := b.users.store.Directory()
	keys, token := directory.Keys, credentials.Token
	if token == "" {
		keys, token = keys.ForPages(), credentials.Session
	}
	if token == "" {
		return nil, "", status.Error(codes.Unauthenticated, "you are not signed in")
	}
	id, err := keys.Verify(token)
	switch {
	case err != nil:
		return nil, "", status.Error(codes.Unauthenticated, err.Error())
	case credentials.Token != "":
	case id.Application != credentials.Application:
		return nil, "", status.Error(codes.Unauthenticated, "you are not signed in to this page")
	case signedOut(directory.Users[id.User].GetSignedOut(), id.ExpiresMs):
		return nil, "", status.Error(codes.Unauthenticated, "you have signed out")
	}
	ctx = rpc.WithCaller(ctx, id)
	user, err := b.users.User(ctx)
	return ctx, user.GetName(), err
}

func signedOut(sessions []int64, session int64) bool {
	return slices.Contains(sessions, session) || len(sessions) == maxSignOuts && session < sessions[0]
}

// SignOut ends the caller's session.
func (b *Browsers) SignOut(ctx context.Context) error {
	id, _ := rpc.Caller(ctx, pb.Identity_KIND_USER)
	return b.users.change(ctx, b.users.User, func(_ *pb.User, directory *store.Directory) ([]records.Change, error) {
		record, now := proto.CloneOf(directory.Users[id.User]), time.Now().UnixMilli()
		sessions := slices.DeleteFunc(append(record.SignedOut, id.ExpiresMs), func(expires int64) bool { return expires < now })
		slices.Sort(sessions)
		record.SignedOut = sessions[max(0, len(sessions)-maxSignOuts):]
		return []records.Change{store.PutUser(record)}, nil
	})
}
