// Command scheduler measures bobbin's scheduler and YARN's CapacityScheduler on the same workloads.
//
//	go run ./test/bench/scheduler [-only churn] [-yarn=false] [-cpuprofile FILE]
//
// YARN's side needs a JDK and Maven. Run it from the repository's root.
package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"slices"
	"strings"
	"time"
)

const harness = "test/bench/scheduler/yarn"

var (
	only     = flag.String("only", "", "run the workloads whose names match this `regexp`")
	scale    = flag.Int("scale", 1, "make the cluster and the work this many times larger")
	runs     = flag.Int("runs", 5, "runs of bobbin's scheduler, of which the median is shown")
	withYARN = flag.Bool("yarn", true, "run YARN too")
	yarnTime = flag.Duration("yarn-time", 12*time.Second, "how long YARN repeats each workload; its best run is shown")
	profile  = flag.String("cpuprofile", "", "write a CPU profile to this `file`")
)

type result struct {
	grants int
	took   time.Duration
	// full is the part of the cluster's cores in use at the end.
	full    float64
	longest time.Duration
}

func (r result) rate() float64 { return float64(r.grants) / r.took.Seconds() }

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	chosen, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	var classPath string
	if *withYARN {
		dir, err := os.MkdirTemp("", "bobbin-bench")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		if classPath, err = buildHarness(ctx, dir); err != nil {
			return err
		}
	}
	for _, w := range workloads() {
		if chosen.MatchString(w.name) {
			if err := compare(ctx, w, classPath); err != nil {
				return fmt.Errorf("%s: %w", w.name, err)
			}
		}
	}
	return nil
}

func compare(ctx context.Context, w *workload, classPath string) error {
	results := make([]result, max(*runs, 1))
	for i := range results {
		var err error
		if results[i], err = runBobbin(w); err != nil {
			return err
		}
	}
	slices.SortFunc(results, func(a, b result) int { return cmp.Compare(a.rate(), b.rate()) })
	ours := results[len(results)/2]
	fmt.Printf("%-11s bobbin %8.0f grants/s (%.0f to %.0f; %.0f%% full; longest call %v)\n", w.name, ours.rate(),
		results[0].rate(), results[len(results)-1].rate(), 100*ours.full, ours.longest.Round(100*time.Microsecond))
	if !*withYARN {
		return nil
	}
	theirs, err := runYARN(ctx, w, classPath)
	if err == nil {
		fmt.Printf("%-11s YARN   %8.0f grants/s (%d grants; %.0f%% full)  %.0fx\n", "", theirs.rate(), theirs.grants,
			100*theirs.full, ours.rate()/theirs.rate())
	}
	return err
}

func command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stderr = os.Stderr
	return cmd
}

func buildHarness(ctx context.Context, dir string) (classPath string, err error) {
	listing := filepath.Join(dir, "jars")
	maven := command(ctx, "mvn", "-B", "-q", "-f", harness+"/pom.xml", "dependency:build-classpath", "-Dmdep.outputFile="+listing)
	if out, err := maven.Output(); err != nil {
		return "", fmt.Errorf("fetch YARN's jars: %w\n%s", err, out)
	}
	jars, err := os.ReadFile(listing)
	if err != nil {
		return "", err
	}
	classPath = dir + ":" + strings.TrimSpace(string(jars))
	sources, _ := filepath.Glob(harness + "/*.java")
	return classPath, command(ctx, "javac", append([]string{"-proc:none", "-nowarn", "-cp", classPath, "-d", dir}, sources...)...).Run()
}

func runYARN(ctx context.Context, w *workload, classPath string) (r result, err error) {
	var input bytes.Buffer
	if err := w.write(&input); err != nil {
		return r, err
	}
	java := command(ctx, "java", "-Xms3g", "-Xmx3g", "-XX:+UseParallelGC", "-cp", classPath, "Bench", fmt.Sprint(yarnTime.Milliseconds()))
	java.Stdin = &input
	out, err := java.Output()
	if err == nil {
		_, err = fmt.Sscan(string(out), &r.grants, &r.took, &r.full)
	}
	if err == nil && r.grants == 0 {
		err = errors.New("YARN granted nothing; give it a longer -yarn-time")
	}
	return r, err
}
