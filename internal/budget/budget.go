// Package budget bounds the memory that a daemon spends on its clients' connections, and makes the heaviest user pay
// when that runs short.
//
// A daemon has one Pool. Each connection has an Account in it, from which those who serve the connection take what they
// are about to hold, and to which they give it back. One user may fill an idle pool. Room for anybody lighter is made
// by closing the heaviest user's largest connections, since nothing else frees what is queued for a client that
// doesn't read. The heaviest user is refused instead.
package budget

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/conf"
)

const (
	// Connection and Call are about what an idle one holds, in goroutines and buffers.
	Connection, Call = 48 << 10, 16 << 10
	// Small is the size of a message that Call covers.
	Small = 8 << 10

	// A user who has paid is named for this long.
	namedFor = 10 * time.Minute
)

// Pool is one daemon's budget. It is safe for concurrent use.
type Pool struct {
	// daemon and setting are for messages: "manager rm-1", and the key that raises the limit, if there is one.
	daemon, setting string
	log             *zap.Logger

	mu          sync.Mutex
	limit, held int64
	// users has those who hold anything.
	users map[string]*user
	paid  map[string]*payment
}

type user struct {
	name     string
	held     int64
	accounts map[*Account]struct{}
}

type payment struct {
	last            time.Time
	held            int64
	refused, closed int
}

// New returns an empty pool of limit bytes.
func New(daemon string, limit conf.Size, setting string, log *zap.Logger) *Pool {
	return &Pool{daemon: daemon, setting: setting, log: log, limit: int64(limit), users: map[string]*user{}, paid: map[string]*payment{}}
}

// SetLimit takes effect when memory is next taken.
func (p *Pool) SetLimit(limit conf.Size) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.limit = int64(limit)
}

// Warnings names the users who have had to pay lately.
func (p *Pool) Warnings() (warnings []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.forget()
	for _, name := range slices.Sorted(maps.Keys(p.paid)) {
		paid := p.paid[name]
		warnings = append(warnings, fmt.Sprintf("%s; %d of their calls were refused and %d of their connections closed",
			p.shortage(name, paid.held), paid.refused, paid.closed))
	}
	return warnings
}

func (p *Pool) forget() {
	maps.DeleteFunc(p.paid, func(_ string, paid *payment) bool { return time.Since(paid.last) > namedFor })
}

func (p *Pool) shortage(name string, held int64) string {
	limit := conf.Size(p.limit).String()
	if p.setting != "" {
		limit += ", " + p.setting
	}
	return fmt.Sprintf("%s ran short of memory for streams (%s), and %s held the most, %v", p.daemon, limit, name, conf.Size(held))
}

func (p *Pool) pay(u *user) *payment {
	paid := p.paid[u.name]
	if paid == nil || time.Since(paid.last) > namedFor {
		p.forget()
		paid = new(payment)
		p.paid[u.name] = paid
		p.log.Warn(p.shortage(u.name, u.held))
	}
	paid.last, paid.held = time.Now(), max(paid.held, u.held)
	return paid
}

// Account is what one connection holds. A nil Account has no bound.
type Account struct {
	pool   *Pool
	hangUp func()
	// Pool.mu guards the rest.
	name   string
	held   int64
	closed bool
}

// Open starts an account for a connection from host, which pays until Claim names a user. hangUp closes the connection.
// A nil Pool gives a nil Account.
func (p *Pool) Open(host string, hangUp func()) *Account {
	if p == nil {
		return nil
	}
	return &Account{pool: p, hangUp: hangUp, name: "unnamed clients at " + host}
}

// ChargeTo makes the connection, and all that it holds, this user's.
func (a *Account) ChargeTo(name string) {
	if a == nil || name == "" {
		return
	}
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	if held := a.held; a.name != name {
		a.add(-held)
		a.name = name
		a.add(held)
	}
}

// Take is for what a connection needs to be served at all. Its error is a gRPC status that names the user.
func (a *Account) Take(bytes int64) error { return a.take(bytes, 4) }

// TakeBulk is for data on its way. It leaves a quarter of the pool, so that the heaviest user can still end their jobs.
func (a *Account) TakeBulk(bytes int64) error { return a.take(bytes, 3) }

var errClosed = status.Error(codes.Unavailable, "the connection is closed")

func (a *Account) take(bytes, quarters int64) error {
	if a == nil {
		return nil
	}
	p := a.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if a.closed {
		return errClosed
	}
	a.add(bytes)
	for asker := p.users[a.name]; asker != nil && p.held > p.limit/4*quarters; {
		heaviest := asker
		for _, u := range p.users {
			if u.held > heaviest.held {
				heaviest = u
			}
		}
		if heaviest == asker {
			p.pay(asker).refused++
			defer a.add(-bytes)
			return status.Errorf(codes.ResourceExhausted, "%s; end some of their commands that follow logs or applications, "+
				"above all those whose output nothing reads", p.shortage(asker.name, asker.held))
		}
		p.pay(heaviest).closed++
		heaviest.largest().evict()
	}
	return nil
}

func (u *user) largest() (largest *Account) {
	for a := range u.accounts {
		if largest == nil || a.held > largest.held {
			largest = a
		}
	}
	return largest
}

// evict doesn't wait for the connection to close, which may take a lock of its caller's.
func (a *Account) evict() {
	a.add(-a.held)
	a.closed = true
	go a.hangUp()
}

// Give returns what was taken.
func (a *Account) Give(bytes int64) {
	if a == nil {
		return
	}
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	if !a.closed {
		a.add(-bytes)
	}
}

// Close returns all that the account holds, and closes its connection.
func (a *Account) Close() {
	if a == nil {
		return
	}
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	if !a.closed {
		a.evict()
	}
}

func (a *Account) add(bytes int64) {
	p := a.pool
	u := p.users[a.name]
	if u == nil {
		u = &user{name: a.name, accounts: map[*Account]struct{}{}}
		p.users[a.name] = u
	}
	a.held, u.held, p.held = a.held+bytes, u.held+bytes, p.held+bytes
	if a.held > 0 {
		u.accounts[a] = struct{}{}
	} else if delete(u.accounts, a); len(u.accounts) == 0 {
		delete(p.users, a.name)
	}
}

type (
	poolKey    struct{}
	accountKey struct{}
)

// WithPool has the servers that run under ctx draw on p.
func WithPool(ctx context.Context, p *Pool) context.Context {
	return context.WithValue(ctx, poolKey{}, p)
}

// PoolOf returns what WithPool was given, or nil.
func PoolOf(ctx context.Context) *Pool {
	p, _ := ctx.Value(poolKey{}).(*Pool)
	return p
}

// With makes a the account of the calls that are served under ctx.
func With(ctx context.Context, a *Account) context.Context {
	return context.WithValue(ctx, accountKey{}, a)
}

// Of returns the account of the connection that a call came on, or nil.
func Of(ctx context.Context) *Account {
	a, _ := ctx.Value(accountKey{}).(*Account)
	return a
}
