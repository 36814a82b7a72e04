package keeper

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/internal/version"
)

func (k *keeper) listen() (*net.UnixListener, error) {
	path := filepath.Join(k.cfg.Dir, socketName)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := atSocket(k.cfg.Dir, func(addr *net.UnixAddr) (*net.UnixListener, error) { return net.ListenUnix("unix", addr) })
	if err != nil {
		return nil, fmt.Errorf("listen on %s: %w", path, err)
	}
	listener.SetUnlinkOnClose(false)
	if k.accounts.switching {
		err = errors.Join(os.Chown(path, k.accounts.agent.uid, -1), os.Chown(k.cfg.Dir, -1, k.accounts.agent.gid), os.Chmod(k.cfg.Dir, 0o750))
	}
	return listener, err
}

func (k *keeper) accept(listener *net.UnixListener) {
	for {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			k.log.Warn("can't accept the agent", zap.Error(err))
			time.Sleep(time.Second)
			continue
		}
		if err := k.checkPeer(conn); err != nil {
			k.log.Warn("refused a connection", zap.Error(err))
			_ = conn.Close()
			continue
		}
		go k.serve(conn)
	}
}

func (k *keeper) checkPeer(conn *net.UnixConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var peer *unix.Ucred
	if controlErr := raw.Control(func(fd uintptr) {
		peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	}); controlErr != nil || err != nil {
		return errors.Join(controlErr, err)
	}
	if int(peer.Uid) != k.accounts.agent.uid {
		return fmt.Errorf("uid %d is not the agent's account, %s; set agentAccount", peer.Uid, k.accounts.agent.name)
	}
	return nil
}

func (k *keeper) serve(conn *net.UnixConn) {
	agent := newLink[Event, Request](conn, k.sending)
	defer agent.Close()
	k.greet(agent)
	k.handOverPaces(agent)
	for {
		batch, err := agent.Receive()
		if err != nil {
			return
		}
		k.mu.Lock()
		// What a replaced agent still had in the socket would be news that the present one's Hello lacks.
		if k.agent == agent {
			k.obey(batch)
		}
		k.mu.Unlock()
	}
}

func (k *keeper) greet(agent *link[Event, Request]) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.agent != nil {
		k.agent.Close()
	}
	k.agent = agent
	clear(k.outputNews)
	hello := &Hello{Version: protocolVersion, Format: version.Format, Isolation: k.home.Kind}
	for id, c := range k.containers {
		hello.Containers = append(hello.Containers, Known{ID: id, Note: c.Note, Ran: c.ran(), Exit: c.Exit})
	}
	agent.Send(Event{Hello: hello})
}

// obey needs k.mu, and never waits.
func (k *keeper) obey(batch []Request) {
	var forgotten []entry
	for _, request := range batch {
		switch {
		case request.Launch != nil:
			k.admit(request.Launch)
		case request.Stop != nil:
			if c := k.containers[request.Stop.ID]; c != nil && c.Stop == nil {
				c.Stop = request.Stop
				c.poke()
			} else if c != nil && c.Exit == nil && request.Stop.Grace < c.Stop.Grace {
				c.Stop = &Stop{ID: c.ID, Grace: request.Stop.Grace, Status: c.Stop.Status, Message: c.Stop.Message}
				c.poke()
			}
		case request.Pace != nil:
			k.pace(request.Pace)
		case request.Watch != nil:
			k.surveyor.watch.Store(request.Watch)
		case request.Call != nil:
			go k.answer(k.agent, request.Call)
		default:
			if c := k.containers[request.Forget]; c != nil && c.Exit != nil {
				delete(k.containers, c.ID)
				forgotten = append(forgotten, entry{ID: c.ID, Forgotten: true})
			}
		}
	}
	k.note(forgotten...)
}

func (k *keeper) answer(agent *link[Event, Request], call *Call) {
	reply := &Reply{Number: call.Number}
	switch {
	case call.Survey:
		reply.Survey, _ = k.survey(call.Place.Root, call.Thorough) // the agent's own check says what is wrong
	case call.Measure:
		heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(heap)
		reply.Goroutines, reply.HeapBytes = runtime.NumGoroutine(), heap[0].Value.Uint64()
	case call.Remove:
		reply.Failure = AsFailure(k.remove(call.Place))
	default:
		reply.Failure = AsFailure(k.makeUserDir(call.Place, call.MakeFor, call.AgentWrites))
	}
	agent.Send(Event{Reply: reply})
}

// tell needs k.mu.
func (k *keeper) tell(event Event) {
	if k.agent != nil {
		k.agent.Send(event)
	}
}

// tellOutput keeps at most one event a container waiting, however slow the agent. It needs k.mu.
func (k *keeper) tellOutput(id string) {
	if !k.outputNews[id] && k.agent != nil {
		k.outputNews[id] = true
		k.agent.Send(Event{Output: id})
	}
}

func (k *keeper) sending(batch []Event) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, event := range batch {
		delete(k.outputNews, event.Output)
	}
}
