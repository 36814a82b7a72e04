// Package shuffle_test measures the shuffle service beside Spark's, which SPARK_HOME must name:
//
//	go test ./test/bench/shuffle -bench . -benchtime 1x
package shuffle_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/shuffleservice/blocks"
	"github.com/bobbin/bobbin/test/cluster"
)

const (
	application = "application_1767225600000_0001"
	reducers    = 4
	measured    = 3 * time.Second
)

var secret = strings.Repeat("s", 64)

// load is a shuffle of side maps and side partitions.
type load struct {
	name                 string
	shuffle, side, block int
	// warmUp lets the JVMs compile.
	warmUp time.Duration
}

var loads = []load{{"1KiB", 0, 200, 1 << 10, 10 * time.Second}, {"1MiB", 1, 16, 1 << 20, 2 * time.Second}}

func TestMain(m *testing.M) { cluster.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func put(path string, content []byte) {
	must(0, os.MkdirAll(filepath.Dir(path), 0o700))
	must(0, os.WriteFile(path, content, 0o600))
}

type service struct {
	dir    string
	pid    int
	node   *auth.Node
	source *blocks.Source
}

func start(b *testing.B) service {
	c := cluster.Start(b, "--nodes", "1")
	s := service{dir: filepath.Join(c.State, "node-1/work/apps", application), pid: c.PID("shuffle-1")}
	s.node = must(auth.OpenNodeFile(filepath.Join(c.State, "node-1/credentials.json"))).Current()
	s.source = &blocks.Source{Token: s.node.Keyring.Sign(&pb.Identity{Kind: pb.Identity_KIND_APPLICATION, Application: application}).String()}
	cluster.Eventually(b, "the node has joined", func() bool {
		node, _ := c.Client().Admin.GetNode(b.Context(), &pb.NodeRef{Node: "node-1"})
		s.source.Address = node.GetEndpoint().GetShuffleAddress()
		return s.source.Address != ""
	})
	put(filepath.Join(s.dir, "shuffle", yarnwire.ShuffleSecretFile), []byte(secret))
	for _, l := range loads {
		for m := range l.side {
			w, index := blocks.NewStore(s.dir).Create(blocks.Shuffle{ID: uint32(l.shuffle)}, blocks.Output{Map: uint32(m)}, 32<<20), make([]byte, 8)
			for partition := range l.side {
				must(0, w.Write(partition, make([]byte, l.block)))
				index = binary.BigEndian.AppendUint64(index, uint64((partition+1)*l.block))
			}
			must(w.Commit())
			s.putSparkFile(fmt.Sprintf("shuffle_%d_%d_0.index", l.shuffle, m), index)
			s.putSparkFile(fmt.Sprintf("shuffle_%d_%d_0.data", l.shuffle, m), make([]byte, l.side*l.block))
		}
	}
	return s
}

func (s service) putSparkFile(name string, content []byte) {
	var hash int32
	for _, c := range name {
		hash = 31*hash + c
	}
	put(fmt.Sprintf("%s/spark/%02x/%s", s.dir, max(hash, -hash)%64, name), content)
}

// fetch has each of n reducers fetch partitions for d, and at least one. It returns how many blocks came.
func (s service) fetch(ctx context.Context, l load, n int, d time.Duration) int {
	client := blocks.NewClient(blocks.ClientConfig{TLS: s.node.Trust.ClientTLS(auth.NodeServer("node-1")), MaxInFlight: (192 << 20) / n})
	defer client.Close()
	var inputs []blocks.Input
	for m := range l.side {
		inputs = append(inputs, blocks.Input{Output: blocks.Output{Map: uint32(m)}, Source: s.source})
	}
	var count atomic.Int64
	var group errgroup.Group
	end := time.Now().Add(d)
	for reducer := range n {
		group.Go(func() (err error) {
			for p := reducer; err == nil && (p == reducer || time.Now().Before(end)); p += n {
				request := blocks.Request{Shuffle: blocks.Shuffle{ID: uint32(l.shuffle)}, Inputs: inputs, From: p % l.side, To: p%l.side + 1}
				err = client.Fetch(ctx, request, func(blocks.Block) error { count.Add(1); return nil })
			}
			return err
		})
	}
	must(0, group.Wait())
	return int(count.Load())
}

func measure(b *testing.B, name string, pid int, l load, warmUp time.Duration, fetch func(time.Duration) int) {
	b.Run(l.name+"/"+name, func(b *testing.B) {
		fetch(warmUp)
		cpu, began := cluster.CPUTime(pid), time.Now()
		count := float64(fetch(measured))
		b.ReportMetric(count*float64(l.block)/time.Since(began).Seconds()/1e9, "GB/s")
		b.ReportMetric(count/(cluster.CPUTime(pid)-cpu).Seconds(), "blocks/server-CPU-s")
		b.ReportMetric(cluster.MemoryMiB(pid, "VmHWM"), "peak-MiB")
		b.ReportMetric(0, "ns/op")
	})
}

func BenchmarkFetch(b *testing.B) {
	jars := filepath.Join(os.Getenv("SPARK_HOME"), "jars")
	if _, err := os.Stat(jars); err != nil {
		b.Skip("set SPARK_HOME")
	}
	s := start(b)
	probe := must(new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0"))
	_, sparkPort, _ := net.SplitHostPort(probe.Addr().String())
	must(0, probe.Close())
	// Spark's service runs at its cheapest: no authentication, no encryption, and its daemons' usual heap.
	spark := cluster.Launch(b, exec.Command("java", "-Xmx1g", "-cp", jars+"/*", "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
		"--add-opens=java.base/java.nio=ALL-UNNAMED", "-Dio.netty.tryReflectionSetAccessible=true",
		"-Dspark.shuffle.service.port="+sparkPort, "org.apache.spark.deploy.ExternalShuffleService"))
	cluster.Eventually(b, "Spark's service listens", func() bool {
		conn, err := new(net.Dialer).DialContext(b.Context(), "tcp", "127.0.0.1:"+sparkPort)
		return err == nil && conn.Close() == nil
	})

	cmd := exec.Command("java", "-cp", jars+"/*", cluster.Root("test/bench/shuffle/Fetch.java"), application, s.dir+"/spark")
	input, rounds := must(cmd.StdinPipe()), 0
	client := cluster.Launch(b, cmd)
	sparkClient := func(server string, l load) func(time.Duration) int {
		return func(d time.Duration) (count int) {
			must(io.WriteString(input, fmt.Sprintln(server, l.shuffle, l.side, l.block, d.Milliseconds())))
			time.Sleep(d)
			rounds++
			lines := client.Await(fmt.Sprintf(`(blocks \d+\n){%d}`, rounds))
			must(fmt.Sscan(lines[strings.LastIndexByte(lines, ' '):], &count))
			return count
		}
	}
	for _, l := range loads {
		measure(b, "spark", spark.PID(), l, l.warmUp, sparkClient("127.0.0.1 "+sparkPort+" -", l))
		measure(b, "bobbin-for-spark", s.pid, l, time.Second, sparkClient(strings.Replace(s.source.Address, ":", " ", 1)+" "+secret, l))
		measure(b, "bobbin", s.pid, l, time.Second/2, func(d time.Duration) int { return s.fetch(b.Context(), l, reducers, d) })
	}
}

func BenchmarkFiveThousandAtOnce(b *testing.B) {
	s, files := start(b), 0
	done := make(chan int)
	go func() { done <- s.fetch(b.Context(), loads[0], 5000, 4*time.Second) }()
	for {
		select {
		case count := <-done:
			b.ReportMetric(float64(count), "blocks")
			b.ReportMetric(cluster.MemoryMiB(s.pid, "VmHWM"), "peak-MiB")
			b.ReportMetric(float64(files), "peak-handles")
			return
		case <-time.After(200 * time.Millisecond):
			files = max(files, len(must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.pid)))))
		}
	}
}
