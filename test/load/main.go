//go:build linux

// Command load measures a real rm, over gRPC and TLS, under simulated agents and app masters with a connection each.
// It is open-loop: work is offered on a fixed schedule, and each delay counts from when the work was due.
//
//	go run ./test/load [-phases bulk,single,submit] [-nodes 10000] [-masters 1000] [-containers 1000000]
//	go run ./test/load -managers 3 -phases failover
//
// Run it from the repository's root, with a limit on open files above the number of connections.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"
)

var (
	binary     = flag.String("bobbin", "", "the `binary` to measure; built from this tree if not given")
	settings   = flag.String("set", "", "KEY=VALUE `settings` for the managers, with spaces between")
	managers   = flag.Int("managers", 1, "managers")
	nodes      = flag.Int("nodes", 10_000, "simulated agents")
	masters    = flag.Int("masters", 1000, "simulated app masters")
	containers = flag.Int("containers", 1_000_000, "containers that run throughout")
	phases     = flag.String("phases", "bulk,single,submit", "which of bulk, single, submit, failover and pages to run, in `order`")
	length     = flag.Duration("time", 15*time.Second, "how long each phase offers work")
	bulkRate   = flag.Float64("bulk-rate", 20_000, "containers asked for a second, in asks of 100")
	singleRate = flag.Float64("single-rate", 2000, "asks for one container a second")
	submitRate = flag.Float64("submit-rate", 2000, "submissions a second")
	listings   = flag.Bool("listings", true, "list applications, queues and nodes throughout each phase")
)

const generatorMemory = 6 << 30

func main() {
	flag.Parse()
	log.SetFlags(0)
	// The generator shares its cores with the rm, so it spends memory to keep its own collector out of the figures.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(generatorMemory)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	known := map[string]func(*simulation, context.Context) error{
		"bulk": (*simulation).bulk, "single": (*simulation).single, "submit": (*simulation).submit, "failover": (*simulation).failover,
		"pages": (*simulation).pages,
	}
	steps := []func(*simulation, context.Context) error{(*simulation).join, (*simulation).fill}
	for name := range strings.SplitSeq(*phases, ",") {
		if known[name] == nil {
			return fmt.Errorf("-phases: %q is not one of bulk, single, submit, failover and pages", name)
		}
		steps = append(steps, known[name])
	}
	cluster, err := startCluster(ctx)
	if err != nil {
		return err
	}
	defer cluster.stop()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	sim := &simulation{cluster: cluster, fail: fail, agentsOpening: make(turnstile, 64), mastersOpening: make(turnstile, 16)}
	for _, step := range steps {
		if err := step(sim, ctx); err != nil {
			return err
		}
	}
	return sim.check(ctx)
}
