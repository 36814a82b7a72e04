//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/grpc"

	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	userCount = 100
	bulkAsk   = 100
	// While the cluster is set up, no more than this many connections or containers are outstanding.
	connecting, filling = 200, 20_000
)

// turnstile bounds the streams that are being opened at once. Each real client would have a machine of its own for its
// half of a handshake; here all share the rm's cores, and 11,000 at once would time each other out.
type turnstile chan struct{}

// enter waits for a turn, and returns the function that ends it, which may be called again.
func (t turnstile) enter() func() {
	t <- struct{}{}
	return sync.OnceFunc(func() { <-t })
}

type simulation struct {
	agentsOpening, mastersOpening turnstile

	cluster *cluster
	fail    context.CancelCauseFunc
	users   []*rpc.Managers
	masters []*master

	attached, registered atomic.Int64
	grants               delays
	// exits counts those that app masters got, and lost those among them that didn't end by themselves.
	exits, lost atomic.Int64
}

func (s *simulation) spawn(ctx context.Context, what string, run func() error) {
	go func() {
		if err := run(); ctx.Err() == nil {
			s.fail(fmt.Errorf("%s: %w", what, err))
		}
	}()
}

// rampUp starts things one by one, and waits until up has counted them all.
func rampUp(ctx context.Context, total int, up *atomic.Int64, start func(int)) error {
	for n := range total {
		if err := await(ctx, "connections are made", func() bool { return n-int(up.Load()) < connecting }); err != nil {
			return err
		}
		start(n)
	}
	return await(ctx, "all are connected", func() bool { return int(up.Load()) == total })
}

func (s *simulation) addUsers(ctx context.Context) error {
	var list pb.UserList
	for n := range userCount {
		list.Users = append(list.Users, &pb.User{Name: fmt.Sprintf("user%d", n)})
	}
	added, err := s.cluster.admin.Admin.PutUsers(ctx, &list)
	for _, token := range added.GetTokens() {
		user, err := s.cluster.dial(rpc.FixedToken(token))
		if err != nil {
			return err
		}
		s.users = append(s.users, user)
	}
	return err
}

func (s *simulation) join(ctx context.Context) error {
	start := time.Now()
	err := errors.Join(s.addUsers(ctx), rampUp(ctx, *nodes, &s.attached, func(n int) {
		s.spawn(ctx, "an agent", func() error { return s.runAgent(ctx, n) })
	}))
	if err != nil {
		return err
	}
	err = rampUp(ctx, *masters, &s.registered, func(n int) {
		m := &master{sim: s, held: map[string]string{}}
		s.masters = append(s.masters, m)
		s.spawn(ctx, "an app master", func() error { return m.run(ctx, s.users[n%len(s.users)]) })
	})
	fmt.Printf("join: %d nodes and %d app masters in %.1f s\n", s.attached.Load(), s.registered.Load(), time.Since(start).Seconds())
	return err
}

func (s *simulation) fill(ctx context.Context) error {
	return s.measure(ctx, func() error {
		start := time.Now()
		for asked, n := 0, 0; asked < *containers; n++ {
			if err := await(ctx, "asks are granted", func() bool { return asked-s.grants.count() < filling }); err != nil {
				return err
			}
			count := min(*containers / *masters + 1, *containers-asked)
			s.masters[n].ask(longAsk, count, start)
			asked += count
		}
		err := await(ctx, "the cluster is filled", func() bool { return s.grants.count() == *containers })
		fmt.Printf("fill: %d containers in %.1f s\n", s.grants.count(), time.Since(start).Seconds())
		s.grants.take()
		return err
	})
}

func (s *simulation) bulk(ctx context.Context) error {
	return s.offerAsks(ctx, "bulk", *bulkRate/bulkAsk, bulkAsk)
}

func (s *simulation) single(ctx context.Context) error {
	return s.offerAsks(ctx, "single", *singleRate, 1)
}

func (s *simulation) offerAsks(ctx context.Context, name string, rate float64, size int) error {
	return s.measure(ctx, func() error {
		s.exits.Store(0)
		start := time.Now()
		total := size * offer(ctx, rate, func(n int, due time.Time) { s.masters[n%len(s.masters)].ask(shortAsk, size, due) })
		err := await(ctx, "all are granted", func() bool { return s.grants.count() == total })
		granting := time.Since(start)
		if err == nil {
			err = await(ctx, "all have ended", func() bool { return int(s.exits.Load()) == total })
		}
		fmt.Printf("%s: %.0f grants/s and %.0f exits/s, of %.0f offered in asks of %d\n", name, float64(s.grants.count())/granting.Seconds(),
			float64(s.exits.Load())/(time.Since(start)-lifetime).Seconds(), rate*float64(size), size)
		fmt.Printf("  ask to grant: %s\n", s.grants.take())
		return err
	})
}

// submit offers cluster-mode applications. Each gets its app master, which ends after a second and fails it.
func (s *simulation) submit(ctx context.Context) error {
	return s.measure(ctx, func() error {
		var answers delays
		start := time.Now()
		total := offer(ctx, *submitRate, func(n int, due time.Time) {
			go func() {
				submission := &pb.Submission{Key: rand.Text(), Name: "load", Type: "load", MasterResources: shape,
					Master: &pb.LaunchSpec{Command: [][]byte{[]byte("true")}}}
				if err := s.users[n%len(s.users)].Do(ctx, time.Minute, func(conn *grpc.ClientConn) error {
					_, err := pb.NewApplicationsClient(conn).Submit(ctx, submission)
					return err
				}); err != nil {
					s.fail(fmt.Errorf("submit: %w", err))
					return
				}
				answers.add(time.Since(due))
			}()
		})
		err := await(ctx, "all are answered", func() bool { return answers.count() == total })
		fmt.Printf("submit: %.0f stored/s, of %.0f offered\n", float64(answers.count())/time.Since(start).Seconds(), *submitRate)
		fmt.Printf("  submit to answer: %s\n", answers.take())
		return err
	})
}

// failover kills the leader, and times the next grant and the return of every node and app master.
func (s *simulation) failover(ctx context.Context) error {
	var status *pb.ClusterStatus
	if err := await(ctx, "the leader also leads etcd", func() bool {
		status, _ = s.cluster.admin.Admin.Status(ctx, &pb.Empty{})
		return status != nil && status.Leader == status.EtcdLeader
	}); err != nil {
		return err
	}
	leader, err := s.cluster.leader(ctx)
	if err != nil {
		return err
	}
	runtime.GC()
	start := time.Now()
	if err := syscall.Kill(int(leader), syscall.SIGKILL); err != nil {
		return err
	}
	if err := await(ctx, "the leader is missed", func() bool { return s.registered.Load() < int64(*masters) }); err != nil {
		return err
	}
	for _, m := range s.masters {
		m.ask(shortAsk, 1, start)
	}
	milestones := map[string]func() bool{
		"the first grant":      func() bool { return s.grants.count() > 0 },
		"a grant for everyone": func() bool { return s.grants.count() == *masters },
		"every node back":      func() bool { return s.grants.count() > 0 && s.attached.Load() == int64(*nodes) },
	}
	fmt.Printf("failover: SIGKILL to %s, which leads etcd too\n", status.Leader)
	defer s.grants.take()
	const reportEvery = 5 * time.Second
	nextReport := reportEvery
	return await(ctx, "the cluster has recovered", func() bool {
		if time.Since(start) > nextReport {
			fmt.Printf("  at %v: %d nodes, %d app masters, %d grants\n", nextReport, s.attached.Load(), s.registered.Load(), s.grants.count())
			nextReport += reportEvery
		}
		for name, reached := range milestones {
			if reached() {
				fmt.Printf("  %s after %.1f s\n", name, time.Since(start).Seconds())
				delete(milestones, name)
			}
		}
		return len(milestones) == 0
	})
}

// check makes sure that the rm ends up counting exactly the long containers, and that none was lost.
func (s *simulation) check(ctx context.Context) error {
	var counted int64
	err := await(ctx, "the rm counts only the long containers", func() bool {
		time.Sleep(100 * time.Millisecond)
		status, _ := s.cluster.admin.Admin.Status(ctx, &pb.Empty{})
		counted = status.GetContainers()
		return counted == int64(*containers)
	})
	fmt.Printf("end: %d containers run, %d were lost\n", counted, s.lost.Load())
	if err == nil && s.lost.Load() > 0 {
		err = errors.New("containers were lost")
	}
	return err
}
