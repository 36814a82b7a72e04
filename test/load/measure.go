//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
)

// delays collects every measurement, so that its percentiles are exact.
type delays struct {
	mu  sync.Mutex
	all []time.Duration
}

func (d *delays) add(delay time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.all = append(d.all, delay)
}

func (d *delays) count() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.all)
}

// take describes the measurements, and forgets them.
func (d *delays) take() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	all := d.all
	if d.all = nil; len(all) == 0 {
		return "none"
	}
	slices.Sort(all)
	at := func(part float64) float64 { return all[int(part*float64(len(all)-1))].Seconds() * 1000 }
	return fmt.Sprintf("p50 %.1f ms, p90 %.1f ms, p99 %.1f ms, max %.1f ms", at(0.5), at(0.9), at(0.99), at(1))
}

// offer calls work rate times a second for the length of a phase, with the time at which each call was due.
// It never waits for the work, and returns how many calls it made.
func offer(ctx context.Context, rate float64, work func(n int, due time.Time)) (n int) {
	for start := time.Now(); n < int(rate*length.Seconds()) && ctx.Err() == nil; n++ {
		due := start.Add(time.Duration(float64(n) / rate * float64(time.Second)))
		time.Sleep(time.Until(due))
		work(n, due)
	}
	return n
}

func await(ctx context.Context, what string, condition func() bool) error {
	const patience = time.Minute
	for start := time.Now(); !condition(); time.Sleep(2 * time.Millisecond) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if time.Since(start) > patience {
			return fmt.Errorf("gave up waiting until %s", what)
		}
	}
	return nil
}

// measure runs a phase with listings beside it, and prints what it cost.
func (s *simulation) measure(ctx context.Context, phase func() error) error {
	leader, err := s.cluster.leader(ctx)
	if err != nil {
		return err
	}
	runtime.GC()
	self := process(os.Getpid())
	start, rmBefore, selfBefore := time.Now(), leader.cpu(), self.cpu()
	stop, listed := make(chan struct{}), make(chan string, 1)
	go func() { listed <- s.keepListing(ctx, stop) }()
	err = phase()
	close(stop)
	took := time.Since(start).Seconds()
	fmt.Printf("  rm: %.2f cores, %v resident (peak %v); generator: %.2f cores\n%s", (leader.cpu()-rmBefore).Seconds()/took,
		leader.memory("VmRSS"), leader.memory("VmHWM"), (self.cpu()-selfBefore).Seconds()/took, <-listed)
	return err
}

// keepListing makes one listing a second, each kind in turn, and returns how long they took.
func (s *simulation) keepListing(ctx context.Context, stop <-chan struct{}) (report string) {
	admin := s.cluster.admin
	kinds := []struct {
		name string
		list func() error
	}{
		{"applications", func() error { _, err := admin.Applications.List(ctx, &pb.ListApplications{}); return err }},
		{"queues", func() error { _, err := pb.NewQueuesClient(admin).List(ctx, &pb.Empty{}); return err }},
		{"nodes", func() error {
			stream, err := admin.Admin.ListNodes(ctx, &pb.Empty{})
			if err != nil {
				return err
			}
			return rpc.Each(stream.Recv, func(*pb.NodeList) error { return nil })
		}},
	}
	took := make([]delays, len(kinds))
	for turn := 0; *listings; turn = (turn + 1) % len(kinds) {
		select {
		case <-stop:
			for i, kind := range kinds {
				report += fmt.Sprintf("  listing %s: %s\n", kind.name, took[i].take())
			}
			return report
		case <-time.After(time.Second):
		}
		start := time.Now()
		if err := kinds[turn].list(); err != nil {
			s.fail(fmt.Errorf("list %s: %w", kinds[turn].name, err))
		}
		took[turn].add(time.Since(start))
	}
	return ""
}
