package mapreduceapi

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"
	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/internal/budget"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/hadoop/mapreduce"
	"github.com/bobbin/bobbin/shuffleservice/internal/sendfile"
	"github.com/bobbin/bobbin/test/must"
)

func want(t *testing.T, got, pattern string) {
	t.Helper()
	if !regexp.MustCompile("^" + pattern + "$").MatchString(got) {
		t.Errorf("got %.500q, want %q", got, pattern)
	}
}

func TestOneConnectionServesRequestsUntilItsClientSaysClose(t *testing.T) {
	c := dial(t, start(t.Context(), newDisk(t)))
	want(t, c.fetch("job="+mine+"&reduce=1&map=b,a"), "b/1= a/1=a1")
	want(t, c.fetch("job="+mine+"&dag=3&reduce=0&map=a&keepAlive=true"), "a/0=a0")
	query := "job=" + mine + "&reduce=2&map=b"
	must.Get(io.WriteString(c, strings.Replace(requestText(query, c.hash(query)), "Host: node", "connection: Close", 1)))
	want(t, c.receive(query, false)[0], "b/2=b2")
	if _, err := c.in.ReadByte(); !errors.Is(err, io.EOF) {
		t.Errorf("after the last answer: %v", err)
	}
}

func TestRequestsMayComeInAnyPieces(t *testing.T) {
	c, query := dial(t, start(t.Context(), newDisk(t))), "job="+mine+"&reduce=0&map=a"
	text := requestText(query, c.hash(query))
	// Each write is more than one read takes, and ends at another place in a request.
	burst := maxRequest/len(text) + 1
	for _, cut := range []int{0, 1, len(text) / 2, len(text) - 3, len(text) - 1} {
		must.Get(io.WriteString(c, strings.Repeat(text, burst)+text[:cut]))
		for range burst {
			want(t, c.receive(query, false)[0], "a/0=a0")
		}
		must.Get(io.WriteString(c, text[cut:]))
		want(t, c.receive(query, false)[0], "a/0=a0")
	}
}

func TestAnswersHaveWhatMapsWrote(t *testing.T) {
	disks := []string{newDisk(t), t.TempDir()}
	c, round := dial(t, start(t.Context(), disks...)), 0
	rapid.Check(t, func(t *rapid.T) {
		round++
		tez, partitions := rapid.Bool().Draw(t, "tez"), rapid.SampledFrom([]int{1, 3, 200, 1500}).Draw(t, "partitions")
		from := rapid.IntRange(0, partitions-1).Draw(t, "from")
		to, folder, query := from, "output/", fmt.Sprintf("job=%s&dag=%d&reduce=%d", mine, round, from)
		if tez {
			to = rapid.IntRange(from, min(from+5, partitions-1)).Draw(t, "to")
			folder, query = fmt.Sprintf("dag_%d/output/", round), fmt.Sprintf("%s-%d", query, to)
		}
		var names, wanted []string
		for m := range rapid.IntRange(1, 6).Draw(t, "maps") {
			name, segments := fmt.Sprintf("attempt_%d_%d", round, m), slices.Repeat([]string{"-"}, partitions)
			for p := from; p <= to; p++ {
				size := rapid.SampledFrom([]int{0, 1, 127, 128, 256, sendfile.Worthwhile, sendfile.Worthwhile + 1, writeBuffer + 1}).Draw(t, "size")
				segments[p] = strings.Repeat(fmt.Sprint(m, p, size, ";"), size/6+1)[:size]
				wanted = append(wanted, fmt.Sprintf("%s/%d=%s", name, p, segments[p]))
			}
			put(pathOf(rapid.SampledFrom(disks).Draw(t, "disk"), mine, folder+name+"/file.out"), []byte(strings.Join(segments, "")))
			put(pathOf(rapid.SampledFrom(disks).Draw(t, "disk"), mine, folder+name+"/file.out.index"), indexOf(segments...))
			names = append(names, name)
		}
		query += "&map=" + strings.Join(names, ",")
		if c.send(query); !slices.Equal(c.receive(query, tez), wanted) {
			t.Fatalf("the answer to %s differs", query)
		}
	})
}

func TestASegmentOfSeveralPieces(t *testing.T) {
	disk, large := newDisk(t), strings.Repeat("1234567", piece/7+100)
	putOutput(pathOf(disk, mine, "output/large"), "first", large, "last")
	if dial(t, start(t.Context(), disk)).fetch("job="+mine+"&reduce=1&map=large,a") != "large/1="+large+" a/1=a1" {
		t.Error("the answer differs")
	}
}

func TestOnlyItsKeyReachesAJob(t *testing.T) {
	disk := newDisk(t)
	address, refused := start(t.Context(), disk), "401 "+errKey.reason
	for _, job := range []string{theirs, "job_1767225600000_0003", "1767225600000_0001", mine + "/../application_1767225600000_0001"} {
		for _, key := range []string{keyOf(mine), ""} {
			c := dial(t, address)
			want(t, c.fetch("job="+mine+"&reduce=0&map=a"), "a/0=a0")
			c.key = key
			want(t, c.fetch("job="+job+"&reduce=2&map=a"), refused)
		}
	}
	c, query := dial(t, address), "job="+mine+"&reduce=0&map=a"
	want(t, c.fetch(query), "a/0=a0")
	must.Get(io.WriteString(c, requestText(query+",b", c.hash(query))))
	want(t, c.receive(query, false)[0], refused)

	c = dial(t, address)
	want(t, c.fetch(query), "a/0=a0")
	c.key = "a later attempt's"
	put(pathOf(disk, mine, "shuffle/"+mapreduce.ShuffleSecretFile), []byte(c.key))
	want(t, c.fetch(query), "a/0=a0")
	c.key = keyOf(theirs)
	want(t, c.fetch("job="+theirs+"&reduce=2&map=a"), "a/2="+theirs)
}

func TestOnlyTheMapThatCannotBeServedIsBlamed(t *testing.T) {
	disk := newDisk(t)
	output, theirOutput := pathOf(disk, mine, "output")+"/", pathOf(disk, theirs, "output/a")
	replace := func(name, file string, create func(path string) error) {
		putOutput(output+name, "0", "1", "2")
		path := filepath.Join(output, name, file)
		must.Do(errors.Join(os.RemoveAll(path), create(path)))
	}
	content := func(data []byte) func(string) error {
		return func(path string) error { return os.WriteFile(path, data, 0o600) }
	}
	replace("linked_folder", "", func(path string) error { return os.Symlink(theirOutput, path) })
	replace("linked_file", "file.out", func(path string) error { return os.Symlink(theirOutput+"/file.out", path) })
	replace("pipe", "file.out.index", func(path string) error { return syscall.Mkfifo(path, 0o600) })
	replace("short_file", "file.out", content([]byte("01")))
	replace("short_index", "file.out.index", content(indexOf("0", "1", "2")[:3*entrySize]))
	replace("few", "file.out.index", content(indexOf("0", "1")))
	replace("damaged", "file.out.index", content(slices.Replace(indexOf("0", "1", "2"), 7, 8, 1)))
	c := dial(t, start(t.Context(), disk))
	for name, why := range map[string]string{
		"absent": "no such file", "linked_folder": "not a directory", "linked_file": "symbolic links", "pipe": "not a regular file",
		"short_file": "not within its file", "short_index": "cut short", "few": "only 2 partitions", "damaged": "wrong checksum",
	} {
		want(t, c.fetch("job="+mine+"&reduce=2&map=b,"+name+",a"), "b/2=b2 "+name+"! .*"+why+".*")
	}
	want(t, c.fetch("job="+mine+"&dag=1&reduce=0&map=b,absent"), "b/0=b0 DISK_ERROR_EXCEPTION: the output of absent .*")
	want(t, c.fetch("job="+mine+"&dag=1&reduce=0-1&map=a"), "DISK_ERROR_EXCEPTION: .* in ranges.*")

	// The folder that was absent a moment ago now sets the format.
	putOutput(pathOf(disk, mine, "dag_1/output/a"), "x", "y")
	query := "job=" + mine + "&dag=1&reduce=0-1&map=a,absent"
	c.send(query)
	want(t, strings.Join(c.receive(query, true), " "), "a/0=x a/1=y DISK_ERROR_EXCEPTION: the output of absent .*")
}

func TestRefusals(t *testing.T) {
	address := start(t.Context(), newDisk(t))
	for query, status := range map[string]string{
		"&reduce=0&map=../../application_1767225600000_0002/output/a": "400 a request names .*",
		"&reduce=0&dag=1/..&map=a":                                    "400 a request names .*",
		"&reduce=0&map=a" + strings.Repeat(",a", maxMaps):             "400 a request names .*",
		"&reduce=0&map=a,":                                            "400 a request names .*",
		"&reduce=1-0&map=a":                                           "400 a request names .*",
		"&map=a":                                                      "400 a request names .*",
		"&dag=1&dagAction=delete":                                     "501 .* when its application ends.*",
		"&reduce=0&map=" + strings.Repeat("a", maxRequest):            "431 a request may have 8192 bytes",
	} {
		want(t, dial(t, address).fetch("job="+mine+query), status)
	}
	c := dial(t, address)
	must.Get(io.WriteString(c, "GET / HTTP/1.1\r\n\r\n"))
	want(t, c.receive("", false)[0], "400 this port takes only .*")
}

func TestAUserWhoseFetchersStallPaysForThem(t *testing.T) {
	disk := newDisk(t)
	put(filepath.Join(disk, "logs/application_1767225600000_0001/user"), []byte("ann"))
	putOutput(pathOf(disk, mine, "output/large"), strings.Repeat("L", 1<<20))
	// There is room for the answers of three connections.
	pool := budget.New("the service", 5*conf.Size(budget.Connection+writeBuffer), "", zap.NewNop())
	address := start(budget.WithPool(t.Context(), pool), disk)
	for range 3 {
		c := dial(t, address)
		c.send("job=" + mine + "&reduce=0&map=large" + strings.Repeat(",large", maxMaps-1))
		must.Do(c.SetDeadline(time.Now().Add(time.Minute)))
		want(t, must.Get(c.in.ReadString('\r')), "HTTP/1.1 200 OK\r")
	}
	want(t, dial(t, address).fetch("job="+mine+"&reduce=0&map=a"), "429 .*")
	other := dial(t, address)
	other.key = keyOf(theirs)
	want(t, other.fetch("job="+theirs+"&reduce=0&map=a"), "a/0=a0")
	want(t, fmt.Sprint(pool.Warnings()), ".* ann held the most.* 1 of their connections closed.")
}
