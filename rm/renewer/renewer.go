// Package renewer keeps applications' HDFS delegation tokens good while they live, and cancels them afterwards.
//
//	err := r.Admit(ctx, loop, user, submission) // before the cluster is given it
//	r.Follow(loop, effects)                     // after each step of the leader's loop
//
// Each term has one goroutine, which owns a schedule and starts another for each call to a name node. The schedule is
// built from the cluster's announcements alone. No time is stored, so a new leader begins by renewing every token.
//
// An application's tokens are stored sealed, in its submission. The transaction that ends it moves them to a record of their
// own, which is deleted here once they are cancelled.
package renewer

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/mailbox"
	"github.com/bobbin/bobbin/internal/storage"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/internal/invalid"
	"github.com/bobbin/bobbin/rm/internal/vault"
	"github.com/bobbin/bobbin/rm/leader"
	"github.com/bobbin/bobbin/rm/records"
)

const (
	// checkTimeout is how long a submission waits for name nodes. It is taken without their word after that.
	checkTimeout = 10 * time.Second
	// callTimeout leaves time to find one name node of a pair frozen, and to ask the other.
	callTimeout = 3 * time.Minute
	// A notebook that starts another Spark session brings the last one's tokens. YARN, if it gathers logs, leaves it this long.
	submitterLinger = 10 * time.Minute
)

// Renewer is a manager's. Any goroutine may use it.
type Renewer struct {
	NameNodes NameNodes
	// Linger is how long a token stays good after its last application ends.
	Linger time.Duration
	Vault  vault.Vault
	Log    *zap.Logger

	mu     sync.Mutex
	latest *term
}

// term is the renewer while one leader's loop runs.
type term struct {
	*Renewer
	loop  *leader.Loop
	inbox *mailbox.Box[[]func(*schedule)]
}

func (r *Renewer) termOf(l *leader.Loop) *term {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.latest
	if t == nil || t.loop != l {
		t = &term{r, l, mailbox.New[[]func(*schedule)]()}
		go t.run()
		// A caller that was slow may bring a term that is over.
		if r.latest == nil || l.Term.Meta.Epoch > r.latest.loop.Term.Meta.Epoch {
			r.latest = t
		}
	}
	return t
}

// Admit renews a submission's tokens, refuses it if a name node does, and seals its secrets.
func (r *Renewer) Admit(ctx context.Context, l *leader.Loop, user string, s *pb.Submission) error {
	s.SealedTokens, s.SealedRenewals = nil, nil
	if !l.Term.Finalized() {
		if s.UnmanagedTokens = nil; len(s.Secrets.GetHadoopCredentials()) > 0 {
			return status.Error(codes.FailedPrecondition, pb.TokensTooEarly)
		}
		return nil
	}
	tokens, err := renewable(s)
	if err != nil {
		return invalid.Err(err)
	}
	if len(tokens) > 0 {
		if err := r.termOf(l).check(ctx, tokens); err != nil {
			return err
		}
		stored := &pb.DelegationTokens{User: user, WithSubmitter: len(s.UnmanagedTokens) > 0 && s.Driver == ""}
		for _, t := range tokens {
			stored.Tokens = append(stored.Tokens, t.stored())
		}
		s.SealedRenewals = r.Vault.Seal(stored)
	}
	s.UnmanagedTokens = nil
	r.Vault.SealSubmission(s)
	return nil
}

func (t *term) check(ctx context.Context, tokens []token) error {
	const again = "get a new one, with `kinit` and no old file in $HADOOP_TOKEN_FILE_LOCATION, and submit again"
	cancelling := make(chan *token, 1)
	t.post(func(s *schedule) { cancelling <- s.expect(time.Now().Add(checkTimeout+t.Linger), tokens) })
	select {
	case gone := <-cancelling:
		if gone != nil {
			return status.Errorf(codes.FailedPrecondition, "%v is being cancelled, as its last application has ended; %s", gone, again)
		}
	case <-t.loop.Term.Context().Done():
		return leader.ErrStepDown
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	for _, token := range tokens {
		switch _, err := t.NameNodes.RenewToken(ctx, token.Token); {
		case errors.Is(err, storage.ErrTokenInvalid):
			return status.Errorf(codes.FailedPrecondition, "%v has expired or was cancelled; %s", token, again)
		case errors.Is(err, storage.ErrNotRenewer):
			return status.Errorf(codes.FailedPrecondition, "%v is for %.100q to renew, and not for this cluster's managers; run `bobbin env`, %s", token, token.Renewer, again)
		}
	}
	return nil
}

// Follow takes what the cluster announces. It doesn't wait.
func (r *Renewer) Follow(l *leader.Loop, effects *cluster.Effects) {
	for _, use := range effects.Tokens {
		r.termOf(l).post(func(s *schedule) {
			switch stored, tokens := r.open(use); {
			case !use.Ended:
				s.start(use.Application, stored.User, tokens)
			case stored.WithSubmitter:
				s.end(time.Now().Add(submitterLinger), use.Application, stored.User, tokens)
			default:
				s.end(time.Now().Add(r.Linger), use.Application, stored.User, tokens)
			}
		})
	}
}

func (r *Renewer) open(use cluster.TokenUse) (stored *pb.DelegationTokens, tokens []token) {
	stored = new(pb.DelegationTokens)
	if err := r.Vault.Unseal(use.Sealed, stored); err != nil {
		r.Log.Error("delegation tokens can't be read, so they are left to expire", zap.String("application", use.Application), zap.Error(err))
	}
	for _, one := range stored.Tokens {
		t, _ := newToken(one) // Admit has checked it.
		tokens = append(tokens, t)
	}
	return stored, tokens
}

func (t *term) post(change func(*schedule)) {
	t.inbox.Put(func(changes *[]func(*schedule)) { *changes = append(*changes, change) })
}

func (t *term) run() {
	ctx, s := t.loop.Term.Context(), newSchedule()
	for wake := time.Now(); ctx.Err() == nil; {
		waiting, cancel := context.WithDeadline(ctx, wake)
		if changes, err := t.inbox.Take(waiting); err == nil {
			for _, change := range *changes {
				change(s)
			}
		}
		cancel()
		var calls []*call
		calls, wake = s.next(time.Now())
		for _, c := range calls {
			go t.make(ctx, c)
		}
		warnings, settled := s.takeNews()
		for id, warning := range warnings {
			t.loop.Post(cluster.WarnOfTokens{Application: id, Warning: warning})
		}
		for _, id := range settled {
			t.loop.Term.Write(nil, records.DeleteEndedTokens(id))
		}
	}
}

func (t *term) make(ctx context.Context, c *call) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// A name node cancels for the renewer without looking at the password, and a user can make up another's identifier.
	// So a renewal, which does look, comes first.
	expiry, err := t.NameNodes.RenewToken(ctx, c.Token)
	// After a pause, another leader may have given the token to a new application.
	if c.cancel && err == nil && !t.loop.Term.Leading() {
		err = leader.ErrStepDown
	} else if c.cancel && err == nil {
		err = t.NameNodes.CancelToken(ctx, c.Token)
	}
	if err == nil && c.cancel {
		t.Log.Info("cancelled a token", zap.Stringer("token", c.token))
	} else if err != nil && c.first && !errors.Is(err, errNotOurs) {
		t.Log.Warn("a token couldn't be renewed or cancelled", zap.Stringer("token", c.token), zap.Error(err))
	}
	t.post(func(s *schedule) { s.answer(time.Now(), c, expiry, err) })
}
