package nodeagent

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"go.uber.org/zap"
	"go.yaml.in/yaml/v3"

	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/nodeagent/keeper"
)

// An upgrade or a restart takes the keeper away for less than this, and the node stays healthy meanwhile.
const keeperTimeout = 3 * time.Second

// keeperLink keeps the agent connected to its keeper.
type keeperLink struct {
	agent    *daemon
	listener keeperListener

	// mu guards the rest. No other lock is taken while it is held.
	mu sync.Mutex
	// client is nil until the first connection. One that has broken drops what it is sent.
	client *keeper.Client
	// calls and jobs are those that are yet to be answered. Each new connection gets them again.
	calls map[uint64]pendingCall
	jobs  map[string]pendingJob
	// called is the number of the last call.
	called uint64
}

// keeperListener is called by one goroutine, in the order of the keeper's events.
type keeperListener interface {
	// greet begins each connection, and must call use.
	greet(*keeper.Client, *keeper.Hello)
	hear(keeper.Event)
	// missKeeper is called while there has been no connection for keeperTimeout.
	missKeeper(error)
}

type pendingCall struct {
	call  *keeper.Call
	reply chan *keeper.Reply
}

// pendingJob is a container of the agent's own.
type pendingJob struct {
	launch *keeper.Launch
	exit   chan *keeper.Exit
}

func newKeeperLink(agent *daemon, listener keeperListener) *keeperLink {
	return &keeperLink{agent: agent, listener: listener, calls: map[uint64]pendingCall{}, jobs: map[string]pendingJob{}}
}

// send drops the request if there is no keeper; Agent.greet makes up for that.
func (l *keeperLink) send(request keeper.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sendLocked(request)
}

func (l *keeperLink) sendLocked(request keeper.Request) {
	if l.client != nil {
		l.client.Send(request)
	}
}

// use takes up a new connection, and repeats the calls and jobs that the last one may have dropped.
func (l *keeperLink) use(client *keeper.Client) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.client = client
	for _, pending := range l.calls {
		client.Send(keeper.Request{Call: pending.call})
	}
	for _, pending := range l.jobs {
		client.Send(keeper.Request{Launch: pending.launch})
	}
}

func (l *keeperLink) connected() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.client != nil
}

func (l *keeperLink) answer(reply *keeper.Reply) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if pending, ok := l.calls[reply.Number]; ok {
		delete(l.calls, reply.Number)
		pending.reply <- reply
	}
}

func (l *keeperLink) isJob(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, is := l.jobs[id]
	return is
}

// endJob does nothing for a container that is no job.
func (l *keeperLink) endJob(exit *keeper.Exit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if job, ok := l.jobs[exit.ID]; ok {
		delete(l.jobs, exit.ID)
		job.exit <- exit
	}
}

func (l *keeperLink) call(ctx context.Context, call *keeper.Call) error {
	reply, err := l.ask(ctx, call)
	if err == nil && reply.Failure != nil {
		return reply.Failure
	}
	return err
}

func (l *keeperLink) ask(ctx context.Context, call *keeper.Call) (*keeper.Reply, error) {
	pending := pendingCall{call, make(chan *keeper.Reply, 1)}
	l.mu.Lock()
	l.called++
	call.Number, l.calls[l.called] = l.called, pending
	l.sendLocked(keeper.Request{Call: call})
	l.mu.Unlock()
	select {
	case reply := <-pending.reply:
		return reply, nil
	case <-ctx.Done():
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.calls, call.Number)
		return nil, context.Cause(ctx)
	}
}

func (l *keeperLink) runJob(ctx context.Context, launch *keeper.Launch) (*keeper.Exit, error) {
	pending := pendingJob{launch, make(chan *keeper.Exit, 1)}
	l.mu.Lock()
	l.jobs[launch.ID] = pending
	l.sendLocked(keeper.Request{Launch: launch})
	l.mu.Unlock()
	defer context.AfterFunc(ctx, func() { l.send(keeper.Request{Stop: &keeper.Stop{ID: launch.ID}}) })()
	select {
	case exit := <-pending.exit:
		return exit, nil
	case <-l.agent.life.Done():
		return nil, context.Cause(l.agent.life)
	}
}

func (l *keeperLink) run(ctx context.Context) {
	for {
		client, hello := l.connect()
		if client == nil {
			return
		}
		stop := context.AfterFunc(ctx, client.Close)
		l.listener.greet(client, hello)
		for events, err := client.Receive(); err == nil; events, err = client.Receive() {
			for _, event := range events {
				l.listener.hear(event)
			}
		}
		stop()
		client.Close()
	}
}

func (l *keeperLink) connect() (*keeper.Client, *keeper.Hello) {
	a := l.agent
	var started time.Time
	for since := time.Now(); a.life.Err() == nil; pause.For(a.life, min(time.Millisecond+time.Since(since)/10, time.Second)) {
		client, hello, err := keeper.Dial(a.cfg.KeeperDir)
		if err == nil {
			return client, hello
		}
		absent := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED)
		if absent && a.cfg.StartKeeper && time.Since(started) > keeperTimeout {
			started = time.Now()
			if err := l.startKeeper(); err != nil {
				a.log.Error("can't start the keeper", zap.Error(err))
			}
		}
		if time.Since(since) > keeperTimeout {
			l.listener.missKeeper(err)
		}
	}
	return nil, nil
}

// startKeeper gives the keeper a session and a log of its own, so that it outlives the agent.
func (l *keeperLink) startKeeper() error {
	cfg := l.agent.cfg
	if cfg.KeeperConfig == "" {
		keeperCfg := keeper.DefaultConfig()
		keeperCfg.Dir, cfg.KeeperConfig = cfg.KeeperDir, filepath.Join(cfg.Dir, "keeper.yaml")
		text, err := yaml.Marshal(map[string]keeper.Config{"keeper": keeperCfg})
		if err = errors.Join(err, os.WriteFile(cfg.KeeperConfig, text, 0o600)); err != nil {
			return err
		}
	}
	log, err := os.OpenFile(filepath.Join(cfg.Dir, "keeper.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	command := exec.Command(l.agent.binary, "keeper", "--config", cfg.KeeperConfig)
	command.Stdout, command.Stderr, command.SysProcAttr = log, log, &syscall.SysProcAttr{Setsid: true}
	if err := errors.Join(command.Start(), log.Close()); err != nil {
		return err
	}
	go func() {
		l.agent.log.Warn("the keeper has ended", zap.String("log", log.Name()), zap.Error(command.Wait()))
	}()
	return nil
}
