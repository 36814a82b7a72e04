// Package keeper is the parent of every container on a node. It is the only part of bobbin that needs root, has no
// network, and outlives the agent, which gives it orders over a Unix socket (see Dial).
//
// It journals a launch before the fork and an exit before anyone hears of it, and remembers a container until the
// agent says to forget it. On SIGHUP it executes its binary anew in place, keeping its children and their pipes.
// When it stops, its containers are killed; when it is killed, the next keeper kills them. Both report them lost.
//
// Run takes over the process: it reaps every child and sets the umask.
package keeper

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/nodeagent/keeper/isolate"
)

const (
	shutdownGrace = 250 * time.Millisecond
	// A process in uninterruptible sleep can't be killed, and must not hold the keeper for ever.
	killTimeout = 10 * time.Second
)

type keeper struct {
	cfg      Config
	log      *zap.Logger
	accounts *accounts
	children *children
	home     isolate.Home
	spares   isolate.Spares
	surveyor surveyor
	forks    chan struct{} // bounds the threads that launches use

	// steady is held shared through every step that leaves something only in this process's memory, such as bytes
	// read from a pipe or a reaped status. An upgrade holds it alone. Take it before mu, and never twice.
	steady sync.RWMutex
	owners sync.WaitGroup

	mu         sync.Mutex
	journal    *journal
	containers map[string]*container
	agent      *link[Event, Request]
	outputNews map[string]bool
	readOn     sync.Cond // a reader that paces a container has moved on, or gone
	closing    bool
}

// Run serves until ctx ends, then kills every container and removes every cgroup.
func Run(ctx context.Context, cfg Config, log *zap.Logger, ready func()) error {
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	syscall.Umask(0o027)
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("become a subreaper: %w", err)
	}
	self, err := describeSelf()
	if err != nil {
		return err
	}
	lock, err := LockDir(cfg.Dir)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()

	k := &keeper{
		cfg: cfg, log: log, forks: make(chan struct{}, 2*runtime.GOMAXPROCS(0)),
		containers: map[string]*container{}, outputNews: map[string]bool{},
	}
	k.readOn.L = &k.mu
	k.children = newChildren(&k.steady)
	if k.accounts, err = newAccounts(cfg, k.children); err != nil {
		return err
	}
	if err := k.recover(&self); err != nil {
		return err
	}
	listener, err := k.listen()
	if err != nil {
		return errors.Join(err, k.shutDown())
	}
	go k.accept(listener)
	log.Info("keeper ready", zap.String("isolation", string(k.home.Kind)))
	ready()
	for {
		select {
		case <-reload:
			log.Error("not upgraded; carrying on as before", zap.Error(k.upgrade(self)))
			signal.Notify(reload, syscall.SIGHUP)
		case <-ctx.Done():
			return errors.Join(listener.Close(), k.shutDown())
		}
	}
}

// LockDir makes a daemon's folder if need be, and holds it against a second daemon until the file is closed.
func LockDir(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	// A killed daemon's lock lives on for a moment in a child that it was just starting.
	for deadline := time.Now().Add(time.Second); unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return nil, errors.Join(fmt.Errorf("%s is in use by another process; stop that, or set another dir", dir), file.Close())
		}
	}
	return file, nil
}

// recover carries on from the journal: with the containers themselves after an upgrade, else with their remains.
func (k *keeper) recover(self *process) error {
	k.journal = &journal{path: filepath.Join(k.cfg.Dir, "journal")}
	past, err := k.journal.read()
	if err != nil {
		return err
	}
	upgraded := past.HandedTo == self.identity
	k.home = past.Home
	remains := k.home.Groups()
	var unstarted, lost []*container
	for id, r := range past.records {
		c := k.newContainer(*r)
		switch {
		case r.Exit != nil:
		case !upgraded:
			c.Exit = &Exit{ID: id, Cause: Lost, Message: "its keeper was killed, or its machine restarted", Printed: true}
			remains, lost = append(remains, id), append(lost, c)
		case r.PID == 0:
			remains, unstarted = append(remains, id), append(unstarted, c)
			continue // the agent will send it again
		}
		k.containers[id] = c
	}
	k.killGroups(slices.DeleteFunc(remains, func(id string) bool { return k.containers[id] != nil && k.containers[id].Exit == nil })...)
	for _, c := range unstarted {
		c.removeScratch()
	}
	// The disk on which a process is stuck would hold up the start too.
	for _, c := range lost {
		k.owners.Go(c.removeScratch)
	}
	if !upgraded {
		k.moveHome()
	} else if err := k.home.MakeReadable(); err != nil {
		k.log.Warn("containers can't read their limits", zap.Error(err))
	}
	// With no journal, only the home's name leads to what a killed keeper left, which the agent will report as lost.
	if past.Version == 0 {
		k.killGroups(k.home.Groups()...)
	}
	if err := k.compact(""); err != nil {
		return errors.Join(err, k.home.Remove())
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, c := range k.containers {
		if c.Exit == nil {
			self.inherited = slices.DeleteFunc(self.inherited, func(fd int) bool { return fd == c.Pipes[0].FD || fd == c.Pipes[1].FD })
			c.adopt()
		}
	}
	go k.children.reap()
	return nil
}

// moveHome makes a new home, since a restarted keeper need not be in the cgroup that the last one was in.
func (k *keeper) moveHome() {
	dir, _ := filepath.Abs(k.cfg.Dir) // LockDir has opened it
	name := fmt.Sprintf("bobbin-%.6x", sha256.Sum256([]byte(dir)))
	if err := k.home.Remove(); err != nil {
		k.log.Warn("a cgroup is left behind", zap.Error(err))
	}
	k.home = isolate.Home{Kind: isolate.Measured, Name: name}
	if !k.cfg.Cgroups {
		return
	}
	var err error
	if k.home, err = isolate.MakeHome(name); err != nil {
		k.log.Warn("no cgroup is writable, so memory is enforced by measuring, and CPU not at all", zap.Error(err))
	}
}

// killGroups ends processes that are not this keeper's children, so no signal tells when they have gone.
// It waits killTimeout for all the groups together, and goes on trying afterwards.
func (k *keeper) killGroups(names ...string) {
	home, gone := k.home, make(chan struct{})
	go func() {
		defer close(gone)
		for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
			names = slices.DeleteFunc(names, func(name string) bool {
				group := home.Group(name, isolate.Limits{})
				busy := errors.Is(group.Remove(), isolate.ErrBusy)
				if busy {
					group.Signal(syscall.SIGKILL)
				}
				return !busy
			})
			if len(names) == 0 {
				return
			}
			time.Sleep(pause)
		}
	}()
	select {
	case <-gone:
	case <-time.After(killTimeout):
		k.log.Warn("some containers' processes won't die; look for state D in ps", zap.String("cgroup", home.Memory))
	}
}

func (k *keeper) shutDown() error {
	k.mu.Lock()
	k.closing = true
	for _, c := range k.containers {
		c.poke()
	}
	k.mu.Unlock()
	gone := make(chan struct{})
	go func() { k.owners.Wait(); close(gone) }()
	var err error
	select {
	case <-gone:
		k.spares.Clear()
		if err = k.home.Remove(); err == nil {
			return nil
		}
	case <-time.After(killTimeout):
		err = isolate.ErrBusy
	}
	// The unit does this too, for a keeper that is killed, but systemd before 240 can't run its command.
	return errors.Join(fmt.Errorf("the next keeper will try again to clear away the containers: %w", err), isolate.ReleaseControllers())
}
