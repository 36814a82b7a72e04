package rm

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/storage"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/records"
	"github.com/bobbin/bobbin/rm/store"
	"github.com/bobbin/bobbin/test/must"
)

// nameNode keeps tokens as HDFS does, which looks at a password to renew one and not to cancel it.
type nameNode struct {
	mu               sync.Mutex
	passwords        map[string]string
	down, hasRefused bool
}

func (n *nameNode) issue(owner, renewer string) yarnwire.Token {
	identifier := yarnwire.Delegation{Owner: owner, Renewer: renewer, Issued: time.Now(), MaxLife: time.Now().Add(7 * day), Sequence: 7}.Bytes()
	n.with(func() { n.passwords[string(identifier)] = "password of " + owner })
	return yarnwire.Token{Token: auth.Token{Identifier: identifier, Password: []byte("password of " + owner)}, Kind: yarnwire.HDFSTokenKind, Service: "ha-hdfs:lake"}
}

func (n *nameNode) with(do func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	do()
}

func (n *nameNode) has(token yarnwire.Token) (has bool) {
	n.with(func() { has = n.passwords[string(token.Identifier)] != "" })
	return has
}

func (n *nameNode) RenewToken(_ context.Context, token yarnwire.Token) (time.Time, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.down:
		return time.Time{}, errors.New("no KDC answered")
	case n.passwords[string(token.Identifier)] != string(token.Password):
		n.hasRefused = true
		return time.Time{}, storage.ErrTokenInvalid
	case must.Get(yarnwire.ParseDelegation(token.Identifier)).Renewer != "rm":
		return time.Time{}, storage.ErrNotRenewer
	}
	return time.Now().Add(day), nil
}

func (n *nameNode) CancelToken(_ context.Context, token yarnwire.Token) error {
	n.with(func() { delete(n.passwords, string(token.Identifier)) })
	return nil
}

func startWithNameNode(t *testing.T) (*testCluster, *nameNode) {
	n := &nameNode{passwords: map[string]string{}}
	return startCluster(t, func(c *Config) { c.NameNodes, c.TokenLinger = n, time.Millisecond }), n
}

func withTokens(tokens ...yarnwire.Token) *pb.Submission {
	file, s := new(yarnwire.Credentials), managed()
	for _, token := range tokens {
		file.Add(token)
	}
	s.Master.Yarn = &pb.YarnLaunch{Tokens: file.Bytes()}
	return s
}

func (c *testCluster) submitWith(tokens ...yarnwire.Token) string {
	return must.Get(c.Submit(c.ctx, withTokens(tokens...))).Application
}

func (c *testCluster) end(id string) {
	must.Get(c.applications().Kill(c.ctx, &pb.KillApplication{Application: id}))
}

func TestBadTokensRefuseASubmission(t *testing.T) {
	c, n := startWithNameNode(t)
	expired, damaged := n.issue("ada", "rm"), n.issue("bob", "rm")
	must.Do(n.CancelToken(c.ctx, expired))
	damaged.Identifier = damaged.Identifier[:5]
	var many []yarnwire.Token
	for i := range 101 {
		many = append(many, n.issue(strings.Repeat("a", i), "rm"))
	}
	_, err := c.Submit(c.ctx, withTokens(expired))
	wantError(t, err, codes.FailedPrecondition, `token 7 of "ada" for "ha-hdfs:lake" has expired`)
	_, err = c.Submit(c.ctx, withTokens(n.issue("ada", "yarn")))
	wantError(t, err, codes.FailedPrecondition, `is for "yarn" to renew`)
	_, err = c.Submit(c.ctx, withTokens(damaged))
	wantError(t, err, codes.InvalidArgument, "cut short")
	_, err = c.Submit(c.ctx, withTokens(many...))
	wantError(t, err, codes.InvalidArgument, "the limit is 100")

	// The name node would refuse these, were it asked.
	damaged.Kind = "HIVE_DELEGATION_TOKEN"
	c.submitWith(damaged, n.issue("ada", ""))
}

func TestTokensAreSealedAndANewLeaderGoesOnWithThem(t *testing.T) {
	c, n := startWithNameNode(t)
	live, ended, kept, notebooks := n.issue("ada", "rm"), n.issue("bob", "rm"), n.issue("cy", "rm"), n.issue("di", "rm")
	liveID, endedID := c.submitWith(live), c.submitWith(ended)
	keeper := withTokens(kept)
	keeper.KeepTokens, keeper.Secrets, keeper.Master.Yarn = true, &pb.LaunchSecrets{HadoopCredentials: keeper.Master.Yarn.Tokens}, nil
	keeperID := must.Get(c.Submit(c.ctx, keeper)).Application
	c.end(must.Get(c.Submit(c.ctx, &pb.Submission{UnmanagedTokens: withTokens(notebooks).Master.Yarn.Tokens})).Application)
	n.with(func() { n.down = true })
	c.end(endedID)

	c.managers[0].stop()
	config := c.managers[0].config
	state := must.Get(store.ReadStopped(config.Etcd, config.etcdDir()))
	stored := slices.Concat(records.Encode(state.Submissions[liveID]), records.Encode(state.Submissions[keeperID]), state.EndedTokens[endedID])
	if len(state.Submissions) != 2 || len(state.EndedTokens) != 2 || bytes.Contains(stored, []byte("password of")) {
		t.Fatalf("etcd has %v", state)
	}
	c.start(c.managers[0])
	eventually(t, "the application says what is wrong", func() bool { return strings.Contains(c.get(liveID).TokenWarning, "can't be renewed: no KDC answered") })
	n.with(func() { n.down = false })
	eventually(t, "the token is renewed", func() bool { return c.get(liveID).TokenWarning == "" })
	eventually(t, "the ended application's token is cancelled", func() bool { return !n.has(ended) })
	if got := c.attach("n1", nil).launch(1).Spec.GetYarn().GetTokens(); !bytes.Equal(got, withTokens(live).Master.Yarn.Tokens) || !n.has(live) {
		t.Fatalf("the app master is given %q", got)
	}

	c.end(keeperID)
	c.end(liveID)
	eventually(t, "the last token is cancelled", func() bool { return !n.has(live) })
	if !n.has(kept) || !n.has(notebooks) {
		t.Error("a token that was to be kept, or to linger, was cancelled")
	}
}

func TestNobodyCancelsATokenByItsIdentifier(t *testing.T) {
	c, n := startWithNameNode(t)
	adas := n.issue("ada", "rm")
	forged := adas
	forged.Password = []byte("a guess")
	// It gets in unchecked, and is cancelled before any renewal has been answered.
	n.with(func() { n.down = true })
	c.end(c.submitWith(forged))
	c.managers[0].stop()
	n.with(func() { n.down = false })
	c.start(c.managers[0])
	eventually(t, "the name node is called", func() (called bool) {
		n.with(func() { called = n.hasRefused || len(n.passwords) == 0 })
		return called
	})
	if !n.has(adas) {
		t.Error("ada's token was cancelled")
	}
}

func TestManagersWithoutAKeytabSaySo(t *testing.T) {
	c := startCluster(t, nil)
	id := c.submitWith((&nameNode{passwords: map[string]string{}}).issue("ada", "rm"))
	eventually(t, "the application says so", func() bool { return strings.Contains(c.get(id).TokenWarning, "the managers have no keytab") })
	c.end(id)
	if c.get(id).TokenWarning == "" {
		t.Error("the warning went with the application's end")
	}
}
