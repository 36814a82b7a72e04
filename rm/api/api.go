// Package api is what a manager does for its callers, whichever front door they come by.
//
// Each method finds its caller in the context, checks their rights and their request, and asks the leader's loop.
// Its errors have gRPC's codes, and messages that are fit to show. Whatever is slow is done here, and not on the loop.
package api

import (
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/budget"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/rm/identity"
	"github.com/bobbin/bobbin/rm/internal/heavy"
	"github.com/bobbin/bobbin/rm/leader"
	"github.com/bobbin/bobbin/rm/logs"
	"github.com/bobbin/bobbin/rm/renewer"
	"github.com/bobbin/bobbin/rm/store"
	"github.com/bobbin/bobbin/rm/swarm"
)

// MaxPage is the most applications or nodes in one answer.
const MaxPage = 1000

// maxTimeLimit keeps a time that a user gives from overflowing.
const maxTimeLimit = 100 * 365 * 24 * time.Hour

// Manager is the parts of one manager that its callers reach.
type Manager struct {
	// Self is its entry in the directory.
	Self    *pb.Manager
	Role    *leader.Role
	Store   *store.Store
	Blobs   *blobs.Store
	Logs    *logs.Service
	Callers *identity.Callers
	Users   *identity.Users
	Issuer  *identity.Issuer
	Renewer *renewer.Renewer
	// Browsers sign in to the pages.
	Browsers *identity.Browsers
	// Streams bounds what is held for users' connections, at every front door.
	Streams    *budget.Pool
	HeavyUsers *heavy.Users
	Log        *zap.Logger

	// changingQueues is held from reading the configuration until its successor is in force, so no change undoes another.
	changingQueues sync.Mutex
	swarm          swarm.Tracker
}
