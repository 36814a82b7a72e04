// Package shuffle_test measures the shuffle service beside Spark's.
//
// Four reducers each fetch one partition of every map at a time, over loopback and from the page cache, for 3 s after
// warming up. Spark's service is 4.1's, with its usual heap and no authentication. bobbin's authenticates Spark's client,
// and on its own protocol adds TLS and checksums, so large blocks are set beside TLS that carries nothing else.
// In the rows that name a cipher, both services authenticate and encrypt, and Spark's client decrypts on the same cores.
package shuffle_test

import (
	"context"
	"crypto/tls"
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

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/spark"
	"github.com/bobbin/bobbin/internal/storage/storagetest"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/shuffleservice/blocks"
	"github.com/bobbin/bobbin/test/bench/figure"
	"github.com/bobbin/bobbin/test/bench/peers"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

const (
	application = "application_1767225600000_0001"
	reducers    = 4
	measured    = 3 * time.Second
)

var secret = strings.Repeat("s", 64)

// load is a shuffle whose blocks are all of one size.
type load struct {
	shuffle, maps, partitions, block int
	// warmUp lets the JVMs compile.
	warmUp time.Duration
}

var (
	small = load{0, 200, 200, 1 << 10, 8 * time.Second}
	many  = load{1, 2000, 200, 1 << 10, 3 * time.Second}
	large = load{2, 16, 16, 1 << 20, 2 * time.Second}
)

func (l load) String() string {
	return fmt.Sprintf("%s maps x %d blocks of %v", humanize.Comma(int64(l.maps)), l.partitions, conf.Size(l.block))
}

func TestMain(m *testing.M) { cluster.Main(m) }

func put(path string, content []byte) {
	must.Do(os.MkdirAll(filepath.Dir(path), 0o700))
	must.Do(os.WriteFile(path, content, 0o600))
}

type service struct {
	dir      string
	pid      int
	nodeFile *auth.NodeFile
	node     *auth.Node
	source   *blocks.Source
}

func start(b testing.TB, loads ...load) service {
	c := cluster.Start(b, "--nodes", "1")
	s := service{dir: filepath.Join(c.State, "node-1/work/apps", application), pid: c.PID("shuffle-1")}
	s.nodeFile = must.Get(auth.OpenNodeFile(filepath.Join(c.State, "node-1/credentials.json")))
	s.node = s.nodeFile.Current()
	s.source = &blocks.Source{Token: s.node.Keyring.Sign(&pb.Identity{Kind: pb.Identity_KIND_APPLICATION, Application: application}).String()}
	cluster.Eventually(b, "the node has joined", func() bool {
		node, _ := c.Client().Admin.GetNode(b.Context(), &pb.NodeRef{Node: "node-1"})
		s.source.Address = node.GetEndpoint().GetShuffleAddress()
		return s.source.Address != ""
	})
	put(filepath.Join(s.dir, "shuffle", spark.ShuffleSecretFile), []byte(secret))
	for _, l := range loads {
		for m := range l.maps {
			w, index := blocks.NewStore(s.dir).Create(blocks.Shuffle{ID: uint32(l.shuffle)}, blocks.Output{Map: uint32(m)}, 32<<20), make([]byte, 8)
			for partition := range l.partitions {
				must.Do(w.Write(partition, make([]byte, l.block)))
				index = binary.BigEndian.AppendUint64(index, uint64((partition+1)*l.block))
			}
			must.Get(w.Commit())
			s.putSparkFile(fmt.Sprintf("shuffle_%d_%d_0.index", l.shuffle, m), index)
			s.putSparkFile(fmt.Sprintf("shuffle_%d_%d_0.data", l.shuffle, m), make([]byte, l.partitions*l.block))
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
	client := blocks.NewClient(blocks.ClientConfig{
		TLS: s.node.Trust.ClientTLS(auth.NodeServer("node-1")), MaxInFlight: (192 << 20) / n, RetryFor: 15 * time.Second,
	})
	defer client.Close()
	var inputs []blocks.Input
	for m := range l.maps {
		inputs = append(inputs, blocks.Input{Output: blocks.Output{Map: uint32(m)}, Source: s.source})
	}
	var count atomic.Int64
	var group errgroup.Group
	end := time.Now().Add(d)
	for reducer := range n {
		group.Go(func() (err error) {
			for p := reducer; err == nil && (p == reducer || time.Now().Before(end)); p += n {
				request := blocks.Request{Shuffle: blocks.Shuffle{ID: uint32(l.shuffle)}, Inputs: inputs, From: p % l.partitions, To: p%l.partitions + 1}
				got := 0
				if err = client.Fetch(ctx, request, func(b blocks.Block) error { got += len(b.Data); return nil }); err == nil && got != l.maps*l.block {
					err = fmt.Errorf("a partition of %v came to %d bytes", l, got)
				}
				count.Add(int64(l.maps))
			}
			return err
		})
	}
	must.Do(group.Wait())
	return int(count.Load())
}

// measure returns small blocks per second of the server's CPU time, or the throughput of large ones.
func measure(pid int, l load, warmUp time.Duration, fetch func(time.Duration) int) figure.Amount {
	perCPU, throughput := measureBoth(pid, l, warmUp, fetch)
	if l == large {
		return throughput
	}
	return perCPU
}

func measureBoth(pid int, l load, warmUp time.Duration, fetch func(time.Duration) int) (perCPU, throughput figure.Amount) {
	fetch(warmUp)
	cpu, began := cluster.CPUTime(pid), time.Now()
	count := float64(fetch(measured))
	return figure.Rate(count/(cluster.CPUTime(pid)-cpu).Seconds(), "blocks per server CPU-second"),
		figure.Rate(count*float64(l.block)/time.Since(began).Seconds()/1e9, "GB/s")
}

func startSparksService(b *testing.B, jars string, options ...string) (pid int, address string) {
	address = "127.0.0.1:" + storagetest.FreePorts(b, 1)[0]
	service := cluster.Launch(b, exec.Command("java", append(options, "-Xmx1g", "-cp", jars, "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
		"--add-opens=java.base/java.nio=ALL-UNNAMED", "-Dio.netty.tryReflectionSetAccessible=true",
		"-Dspark.shuffle.service.port="+strings.TrimPrefix(address, "127.0.0.1:"), "org.apache.spark.deploy.ExternalShuffleService")...))
	cluster.Eventually(b, "Spark's service listens", func() bool {
		conn, err := new(net.Dialer).DialContext(b.Context(), "tcp", address)
		return err == nil && conn.Close() == nil
	})
	return service.PID(), address
}

// security is how Spark's client connects. Each "-" is none.
type security struct {
	secret, cipher string
	keyVersion     int
}

var anonymous, authenticated = security{"-", "-", 1}, security{secret, "-", 1}

// startSparksClient returns what makes a function for measure.
func (s service) startSparksClient(b testing.TB, jars string) func(address string, how security, l load) func(time.Duration) int {
	cmd := exec.Command("java", "-cp", jars, cluster.Root("test/bench/shuffle/Fetch.java"), application, s.dir+"/spark")
	input, rounds := must.Get(cmd.StdinPipe()), 0
	client := cluster.Launch(b, cmd)
	return func(address string, how security, l load) func(time.Duration) int {
		return func(d time.Duration) (count int) {
			must.Get(fmt.Fprintln(input, strings.Replace(address, ":", " ", 1), how.secret, how.cipher, how.keyVersion, l.shuffle, l.maps, l.partitions, l.block, d.Milliseconds()))
			time.Sleep(d)
			rounds++
			lines := client.Await(fmt.Sprintf(`(blocks \d+\n){%d}`, rounds))
			must.Get(fmt.Sscan(lines[strings.LastIndexByte(lines, ' '):], &count))
			return count
		}
	}
}

func BenchmarkFetch(b *testing.B) {
	loads, jars := []load{small, many, large}, filepath.Join(peers.SparkHome(b), "jars", "*")
	s := start(b, loads...)
	sparksPID, sparksAddress := startSparksService(b, jars)
	sparksClient := s.startSparksClient(b, jars)
	const peer = "Spark's service"
	theirs := map[load]figure.Amount{}
	for _, l := range loads {
		theirs[l] = measure(sparksPID, l, l.warmUp, sparksClient(sparksAddress, anonymous, l))
		ours := measure(s.pid, l, time.Second, sparksClient(s.source.Address, authenticated, l))
		figure.Row{Feature: "Serving blocks", Via: figure.Spark, Size: l.String(), Bobbin: ours, Peer: peer, Theirs: theirs[l]}.Report()
	}
	figure.Row{
		Feature: "The service's peak memory", Via: figure.Spark, Size: "all of the above",
		Bobbin: figure.Memory(cluster.MemoryMiB(s.pid, "VmHWM")), Peer: peer, Theirs: figure.Memory(cluster.MemoryMiB(sparksPID, "VmHWM")),
	}.Report()
	for _, l := range loads {
		row := figure.Row{Feature: "Serving blocks", Via: figure.GoAPI, Size: l.String(), Peer: peer, Theirs: theirs[l]}
		row.Bobbin = measure(s.pid, l, time.Second/2, func(d time.Duration) int { return s.fetch(b.Context(), l, reducers, d) })
		if l == large {
			row.Peer, row.Theirs = "Go's TLS alone", s.tlsAlone(b)
		}
		row.Report()
	}
}

// tlsAlone is the throughput of as many connections as there are reducers, which do nothing but encrypt and decrypt.
func (s service) tlsAlone(b *testing.B) figure.Amount {
	const each = 1 << 30
	listener := must.Get(tls.Listen("tcp", "127.0.0.1:0", s.nodeFile.ServerTLS()))
	defer listener.Close()
	dialer := tls.Dialer{Config: s.node.Trust.ClientTLS(auth.NodeServer("node-1"))}
	var group errgroup.Group
	began := time.Now()
	for range reducers {
		group.Go(func() (err error) {
			conn, block := must.Get(listener.Accept()), make([]byte, large.block)
			defer conn.Close()
			for sent := 0; sent < each && err == nil; sent += len(block) {
				_, err = conn.Write(block)
			}
			return err
		})
		group.Go(func() error {
			conn := must.Get(dialer.DialContext(b.Context(), "tcp", listener.Addr().String()))
			defer conn.Close()
			_, err := io.CopyN(io.Discard, conn, each)
			return err
		})
	}
	must.Do(group.Wait())
	return figure.Rate(reducers*each/time.Since(began).Seconds()/1e9, "GB/s")
}

func BenchmarkManyAtOnce(b *testing.B) {
	s := start(b, small)
	for _, n := range []int{500, 5000} {
		s.fetch(b.Context(), small, n, 2*time.Second)
		figure.Row{
			Feature: "The service's peak memory", Via: figure.GoAPI, Size: humanize.Comma(int64(n)) + " reducers at once",
			Bobbin: figure.Memory(cluster.MemoryMiB(s.pid, "VmHWM")),
		}.Report()
	}
}
