package keeper

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/sys/unix"
)

const accountLifetime = time.Minute

type account struct {
	name, home string
	uid, gid   int
	// credential is nil where containers run as the keeper does.
	credential *syscall.Credential
	expires    time.Time
}

// accounts decides which Unix account runs a user's containers. It asks getent, since pure Go misses LDAP.
type accounts struct {
	cfg       Config
	children  *children
	switching bool
	own       *account
	agent     *account
	lookups   singleflight.Group
	known     sync.Map
}

// newAccounts must be called before children.reap runs.
func newAccounts(cfg Config, children *children) (*accounts, error) {
	own := &account{name: strconv.Itoa(os.Geteuid()), home: cmp.Or(os.Getenv("HOME"), "/"), uid: os.Geteuid(), gid: os.Getegid()}
	if current, err := user.Current(); err == nil {
		own.name = current.Username
	}
	a := &accounts{cfg: cfg, children: children, switching: own.uid == 0 && !cfg.Local, own: own, agent: own}
	if !a.switching || cfg.AgentAccount == "" {
		return a, nil
	}
	line, err := exec.Command("getent", "passwd", "--", cfg.AgentAccount).Output()
	if err == nil {
		a.agent, err = parseAccount(string(line))
	}
	if err != nil {
		return nil, fmt.Errorf("agentAccount: can't find the Unix account %q: %w", cfg.AgentAccount, err)
	}
	return a, nil
}

func (a *accounts) of(user string) (*account, error) {
	if !a.switching {
		return a.own, nil
	}
	name := cmp.Or(a.cfg.SharedAccount, user)
	if known, ok := a.known.Load(name); ok && time.Now().Before(known.(*account).expires) {
		return known.(*account), nil
	}
	found, err, _ := a.lookups.Do(name, func() (any, error) { return a.lookUp(name) })
	if err != nil {
		return nil, err
	}
	a.known.Store(name, found)
	return found.(*account), nil
}

var accountName = regexp.MustCompile(`^[\w.@][\w.@$-]*$`)

func (a *accounts) lookUp(name string) (*account, error) {
	const notFound = exitError(2)
	line, err := "", error(notFound)
	if accountName.MatchString(name) {
		line, err = a.children.output("getent", "passwd", name)
	}
	if errors.Is(err, notFound) || err == nil && !strings.EqualFold(strings.Split(line, ":")[0], name) {
		return nil, BadLaunchf("this node has no Unix account %q; create it, or set sharedAccount in the keeper's configuration", name)
	} else if err != nil {
		return nil, fmt.Errorf("getent passwd %s: %w", name, err)
	}
	found, err := parseAccount(line)
	if err != nil {
		return nil, err
	}
	// The agent's account holds the node's keys, and its group reads every application's files.
	if found.uid == 0 || found.uid == a.agent.uid || found.gid == a.agent.gid || found.uid < a.cfg.MinUID && a.cfg.SharedAccount == "" {
		return nil, BadLaunchf("containers may not run as %s (uid %d): root, the agent's account and group, and uids below "+
			"minUid (%d) are refused; submit as an ordinary user, or set sharedAccount in the keeper's configuration", name, found.uid, a.cfg.MinUID)
	}
	groups, err := a.children.output("id", "-G", name)
	if err != nil {
		return nil, fmt.Errorf("id -G %s: %w", name, err)
	}
	found.credential = &syscall.Credential{Uid: uint32(found.uid), Gid: uint32(found.gid)}
	for field := range strings.FieldsSeq(groups) {
		if gid, err := strconv.Atoi(field); err == nil && gid != a.agent.gid {
			found.credential.Groups = append(found.credential.Groups, uint32(gid))
		}
	}
	found.expires = time.Now().Add(accountLifetime)
	return found, nil
}

func parseAccount(line string) (*account, error) {
	fields := strings.Split(strings.TrimSpace(line), ":")
	if len(fields) < 7 {
		return nil, fmt.Errorf("getent printed %q, which is no account", line)
	}
	uid, uidErr := strconv.Atoi(fields[2])
	gid, gidErr := strconv.Atoi(fields[3])
	return &account{name: fields[0], home: fields[5], uid: uid, gid: gid}, errors.Join(uidErr, gidErr)
}

// access runs f with no more access to files than the account has. It must run inside isolate.OnOwnThread.
func (a *account) access(f func() error) error {
	if a.credential == nil {
		return f()
	}
	own, err := unix.Getgroups()
	if err != nil {
		return err
	}
	groups := make([]int, len(a.credential.Groups))
	for i, gid := range a.credential.Groups {
		groups[i] = int(gid)
	}
	// Unlike package syscall's, these three change only the calling thread.
	become := func(uid, gid int, groups []int) error {
		return errors.Join(unix.Setgroups(groups), unix.Setfsgid(gid), unix.Setfsuid(uid))
	}
	if err = become(a.uid, a.gid, groups); err == nil {
		err = f()
	}
	if err := become(0, os.Getegid(), own); err != nil {
		panic(fmt.Sprintf("a thread can't become root again: %v", err))
	}
	return err
}
