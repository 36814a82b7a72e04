package yarn_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/hadoop/mapreduce"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/bench/figure"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/hadoop"
	"github.com/bobbin/bobbin/test/must"
)

// bestShuffle has the settings with which YARN's ShuffleHandler spends least.
var bestShuffle = hadoop.Site{
	"mapreduce.shuffle.connection-keep-alive.enable": "true", "mapreduce.shuffle.connection-keep-alive.timeout": "60",
	"mapreduce.shuffle.manage.os.cache": "false", "mapreduce.shuffle.readahead.bytes": "0", "mapreduce.shuffle.port": "0",
}

type segments struct{ maps, partitions, size, atOnce, reducers int }

func BenchmarkSegments(b *testing.B) {
	const key, warmUp, round, rounds = "key", 15 * time.Second, 2 * time.Second, 3
	type service struct {
		pid     int
		address string
	}
	c := cluster.Start(b, "--nodes", "1")
	folder, ours := filepath.Join(c.State, "node-1/work/apps/application_1767225600000_0001"), service{pid: c.PID("shuffle-1")}
	cluster.Eventually(b, "the node has joined", func() bool {
		node, _ := c.Client().Admin.GetNode(b.Context(), &pb.NodeRef{Node: "node-1"})
		ours.address = node.GetEndpoint().GetShuffleAddress()
		return ours.address != ""
	})
	must.Do(os.MkdirAll(folder+"/shuffle", 0o700))
	must.Do(os.WriteFile(folder+"/shuffle/"+mapreduce.ShuffleSecretFile, []byte(key), 0o600))

	dir := b.TempDir()
	logOnlyWarnings(dir)
	bestShuffle.Write(dir, "mapred-site.xml")
	java := func(role string) *exec.Cmd {
		return exec.Command("java", "-XX:+UseParallelGC", "-cp", dir+":"+hadoop.Folder(b, "hadoop")+"/*", cluster.Root("test/bench/yarn/Segments.java"), role, folder, key)
	}
	handler, cmd := cluster.Launch(b, java("serve")), java("fetch")
	input, asked := must.Get(cmd.StdinPipe()), 0
	client := cluster.Launch(b, cmd)
	theirs := service{handler.PID(), strings.Fields(handler.Await(`address \S+\n`))[1]}

	// fetch returns the segments that came for each second of the server's CPU time.
	fetch := func(s service, l segments, d time.Duration) (count float64) {
		cpu := cluster.CPUTime(s.pid)
		must.Get(fmt.Fprintln(input, s.address, l.maps, l.partitions, l.size, l.atOnce, l.reducers, d.Milliseconds()))
		time.Sleep(d)
		asked++
		lines := client.Await(fmt.Sprintf(`(blocks \d+\n){%d}`, asked))
		must.Get(fmt.Sscan(lines[strings.LastIndexByte(lines, ' '):], &count))
		return count / (cluster.CPUTime(s.pid) - cpu).Seconds()
	}
	loads := []segments{
		{200, 50, 1 << 10, 20, 4}, {200, 50, 1 << 10, 1, 4}, {200, 50, 1 << 10, 1, 32}, {200, 50, 10 << 10, 20, 4}, {200, 50, 10 << 10, 1, 4}, {200, 50, 10 << 10, 1, 32}, {20, 8, 1 << 20, 20, 4},
	}
	fetch(theirs, loads[0], warmUp)
	fetch(theirs, loads[1], warmUp)
	for _, l := range loads {
		var ourBest, theirBest float64
		for range rounds {
			ourBest, theirBest = max(ourBest, fetch(ours, l, round)), max(theirBest, fetch(theirs, l, round))
		}
		const unit = "blocks per server CPU-second"
		figure.Row{
			Feature: "Serving MapReduce's segments", Via: figure.YARN, Size: fmt.Sprintf("%v each, %d in a request, %d reducers", conf.Size(l.size), l.atOnce, l.reducers),
			Bobbin: figure.Rate(ourBest, unit), Peer: "YARN's ShuffleHandler", Theirs: figure.Rate(theirBest, unit),
		}.Report()
	}
}
