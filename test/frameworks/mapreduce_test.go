package frameworks_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/internal/storage/storagetest"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/hadoop"
	"github.com/bobbin/bobbin/test/must"
)

func example(t *testing.T, args ...string) []string {
	return append([]string{"yarn", "jar", hadoop.Jar(t, "hadoop-mapreduce-examples")}, args...)
}

func jobID(application string) string { return strings.Replace(application, "application", "job", 1) }

// statusAfterwards returns what MapReduce's client says of a job once its app master can no longer tell it.
func statusAfterwards(u *hadoop.User, id string) string {
	cluster.Eventually(u.T, "the app master has gone", func() bool { return len(cluster.ProcessesMentioning("BOBBIN_APPLICATION="+id)) == 0 })
	// With no JobHistory server, Hadoop 3.4 prints this and then fails to close a connection that it never made.
	return u.Start("mapred", "job", "-status", jobID(id)).Wait().Stdout
}

func TestWordCount(t *testing.T) {
	c := hadoop.Start(t, "--nodes", "2")
	u := hadoop.NewUser(t, c.Shell)
	w := writeWords(t, u.Dir, storage.Config{}, 2)
	id := u.Do(example(t, "wordcount", w.in, w.out)...).ApplicationID()
	w.check(w.out)
	cluster.WantText(t, statusAfterwards(u, id), "Job state: SUCCEEDED")
	cluster.WantText(t, c.Must("app", "logs", id, "--label", "reduce 0").Stdout, "==> syslog <==", "about to shuffle output of map")
}

func TestMapReducesPrograms(t *testing.T) {
	disk := func(t testing.TB) (string, storage.Config) { return t.TempDir(), storage.Config{} }
	for name, start := range map[string]func(testing.TB) (string, storage.Config){"shared folder": disk, "hdfs": storagetest.HDFS} {
		t.Run(name, func(t *testing.T) {
			u := hadoop.NewUser(t, hadoop.Start(t, "--nodes", "2").Shell)
			root, config := start(t)
			if strings.HasPrefix(root, "hdfs:") {
				u.Set("core-site.xml", hadoop.Site{"fs.defaultFS": strings.TrimSuffix(root, "/data")})
				u.Set("hdfs-site.xml", hadoop.Site{"dfs.replication": "1"})
				u.Set("mapred-site.xml", hadoop.Site{"yarn.app.mapreduce.am.staging-dir": "/data/staging", "mapreduce.client.submit.file.replication": "1"})
			}
			w := writeWords(t, root, config, 2)

			u.Do(example(t, "teragen", "20000", root+"/rows")...)
			// With no HDFS, a task would move the local file system to the client's folder, and terasort would look for its own file there.
			u.Do(example(t, "terasort", "-Dmapreduce.job.reduces=2", "-Dfs.file.impl.disable.cache=true", root+"/rows", root+"/sorted")...)
			u.Do(example(t, "teravalidate", root+"/sorted", root+"/report")...)
			sorted := readParts(t, w.store, root+"/sorted")
			rows := slices.SortedFunc(slices.Chunk([]byte(readParts(t, w.store, root+"/rows")), 100), slices.Compare)
			if report := readParts(t, w.store, root+"/report"); strings.Contains(report, "error") || !strings.HasPrefix(report, "checksum\t") ||
				len(rows) != 20000 || sorted != string(slices.Concat(rows...)) {
				t.Errorf("%d rows aren't sorted into the %d bytes, or the report is wrong:\n%s", len(rows), len(sorted), report)
			}

			must.Do(os.WriteFile(u.Dir+"/count.sh", []byte("#!/bin/sh\nuniq -c | while read count word; do printf '%s\\t%s\\n' $word $count; done\n"), 0o700))
			u.Do("mapred", "streaming", "-files", "count.sh", "-input", w.in, "-output", w.out, "-mapper", "cat", "-reducer", "count.sh")
			w.check(w.out)

			u.Do("hadoop", "distcp", "-m", "1", w.out, root+"/copy")
			w.check(root + "/copy")
		})
	}
}

func TestAJobsEndIsKnownWithNoHistoryServer(t *testing.T) {
	c := hadoop.Start(t, "--nodes", "1")
	u := hadoop.NewUser(t, c.Shell)
	w := writeWords(t, u.Dir, storage.Config{}, 1)
	stream := func(mapper string) *cluster.Process {
		return u.Start("mapred", "streaming", "-Dmapreduce.map.maxattempts=1", "-input", w.in, "-output", t.TempDir()+"/out", "-mapper", mapper)
	}
	id := stream("false").Wait().Expect(1, "failed with state FAILED").ApplicationID()
	cluster.WantText(t, statusAfterwards(u, id), "Job state: FAILED")
	cluster.WantText(t, c.Run("app", "why", id).Stdout, "--label 'map ")

	client := stream("sleep 600")
	client.Await("Submitted application")
	id = client.ApplicationID()
	c.AwaitApp(id, "runs a map", func(app cluster.Application) bool { return app.Containers > 1 })
	cluster.WantText(t, u.Do("mapred", "job", "-status", jobID(id)).Stdout, "Job state: RUNNING", "Number of maps: ")
	u.Do("mapred", "job", "-kill", jobID(id))
	client.Wait().Expect(1, "failed with state KILLED")
	cluster.WantText(t, statusAfterwards(u, id), "Job state: KILLED")
}

func TestTheUsersOwnHistoryServerHasTheCounters(t *testing.T) {
	u := hadoop.NewUser(t, hadoop.Start(t, "--nodes", "1").Shell)
	ports := storagetest.FreePorts(t, 3)
	u.Set("mapred-site.xml", hadoop.Site{
		"mapreduce.jobhistory.address": "localhost:" + ports[0], "mapreduce.jobhistory.webapp.address": "localhost:" + ports[1],
		"mapreduce.jobhistory.admin.address": "localhost:" + ports[2],
	})
	u.Start("mapred", "historyserver").Await("Instantiated HistoryClientService")
	id := u.Do(example(t, "teragen", "-Dmapreduce.job.maps=1", "123", "rows")...).ApplicationID()
	cluster.WantText(t, statusAfterwards(u, id), "Job state: SUCCEEDED", "Map output records=123", fmt.Sprint(ports[1], "/jobhistory/job/"))
}

func TestWhyNamesAMapThatWasKilledForItsMemory(t *testing.T) {
	c := hadoop.Start(t, "--nodes", "1")
	u := hadoop.NewUser(t, c.Shell)
	w := writeWords(t, u.Dir, storage.Config{}, 1)
	job := u.Start("mapred", "streaming", "-Dmapreduce.map.maxattempts=1", "-Dmapreduce.job.maps=1", "-Dmapreduce.map.memory.mb=512",
		"-input", w.in, "-output", w.out, "-mapper", "tail /dev/zero")
	why := c.Run("app", "why", job.Wait().Expect(1).ApplicationID()).Stdout
	cluster.WantText(t, why, "the last container to fail was map 0", "mapreduce.map.memory.mb")
}
