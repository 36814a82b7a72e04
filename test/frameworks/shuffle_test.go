package frameworks_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/hadoop"
	"github.com/bobbin/bobbin/test/must"
)

func TestAReducerBlamesOnlyTheMapWhoseOutputIsDamaged(t *testing.T) {
	c := hadoop.Start(t, "--nodes", "1")
	u := hadoop.NewUser(t, c.Shell)
	u.Set("mapred-site.xml", hadoop.Site{
		"mapreduce.job.reduce.slowstart.completedmaps": "1", "mapreduce.map.speculative": "false", "mapreduce.job.encrypted-intermediate-data": "true",
		"mapreduce.reduce.shuffle.max-fetch-failures-notifications": "1", "mapreduce.reduce.shuffle.retry-delay.max.ms": "500",
	})
	// The second map ends only once the first one's output has been damaged.
	const mapper = "cat; while [ $mapreduce_task_partition = 1 ] && [ ! -e $1 ]; do sleep 0.1; done"
	for name, text := range map[string]string{"in-1": "b\n", "in-2": "a\n", "mapper": mapper} {
		must.Do(os.WriteFile(filepath.Join(u.Dir, name), []byte(text), 0o644))
	}
	job := u.Start("mapred", "streaming", "-input", "in-*", "-output", "out", "-mapper", "sh "+u.Dir+"/mapper "+u.Dir+"/gate", "-reducer", "cat")
	var indexes []string
	cluster.Eventually(t, "the first map has written its index", func() bool {
		indexes = must.Get(filepath.Glob(c.State + "/node-1/work/apps/*/output/*_m_000000_0/file.out.index"))
		return len(indexes) == 1 && must.Get(os.Stat(indexes[0])).Size() > 0
	})
	must.Do(os.Truncate(indexes[0], 10))
	must.Do(os.WriteFile(u.Dir+"/gate", nil, 0o644))
	job.Wait().Expect(0, "Launched map tasks=3", "Failed map tasks=1")
	if got := string(must.Get(os.ReadFile(u.Dir + "/out/part-00000"))); got != "a\t\nb\t\n" {
		t.Errorf("the output is %q", got)
	}
}

func TestAJobThatWouldFetchByTLSIsToldSo(t *testing.T) {
	u := hadoop.NewUser(t, hadoop.Start(t, "--nodes", "1").Shell)
	u.Start("hadoop", "jar", hadoop.Jar(t, "hadoop-mapreduce-examples"), "wordcount", "-Dmapreduce.shuffle.ssl.enabled=true", u.Conf, "out").
		Wait().Expect(1, "the job sets mapreduce.shuffle.ssl.enabled, but")
}

func TestTezFetchesRangesFromItsOwnKindOfShuffle(t *testing.T) {
	c := hadoop.Start(t, "--nodes", "1")
	u := hadoop.NewUser(t, c.Shell)
	w := writeWords(t, u.Dir, storage.Config{}, 2)
	// Tez finds that one task will do for the 4 partitions.
	u.Set("tez-site.xml", hadoop.Site{
		"tez.am.shuffle.auxiliary-service.id": "tez_shuffle", "tez.shuffle-vertex-manager.enable.auto-parallel": "true", "tez.am.dag.cleanup.on.completion": "true",
	})
	id := u.Do(append(orderedWordCount(u, w), "4")...).ApplicationID()
	w.check(w.out)
	c.Go("app", "logs", "-f", id).Await("&reduce=0-3&")
}
