package nodeagent_test

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/conf"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

func tarOf(files map[string]string) []byte {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for name, text := range files {
		must.Do(archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(text))}))
		must.Get(archive.Write([]byte(text)))
	}
	must.Do(archive.Close())
	return buffer.Bytes()
}

func sizeOf(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

func TestFilesAreFetchedOnce(t *testing.T) {
	n := newNode(t)
	program := n.blob("bin/job", pb.LocalResource_KIND_EXECUTABLE, []byte("#!/bin/sh\ncat env/a data; stat -Lc %i env/a\n"))
	archive := n.blob("env", pb.LocalResource_KIND_ARCHIVE, tarOf(map[string]string{"a": "packed\n"}))
	archive.SourceName = "env.tar"
	must.Do(os.WriteFile(n.path("data"), []byte("shared\n"), 0o600))
	spec := with(&pb.LaunchSpec{Command: words("bin/job")}, program, archive, &pb.LocalResource{Name: "data", Url: "file://" + n.path("data")})
	a := n.app(1, alice)
	together := []string{a.start(spec), a.start(spec), a.start(spec)}
	want := a.run(spec)
	expect(t, "stdout", strings.HasPrefix(want, "packed\nshared\n"), true)
	for _, id := range together {
		a.exit(id)
		expect(t, "stdout", a.stdout(id), want)
	}
	must.Do(os.WriteFile(n.path("data"), []byte("edited\n"), 0o600))
	n.restartAgent(func() {})
	expect(t, "in the next application", n.app(2, alice).run(spec), strings.Replace(want, "shared", "edited", 1))
	n.locked(func() { expect(t, "blob reads", n.blobReads, 2) })

	must.Do(os.RemoveAll(n.path("work/cache/" + alice)))
	expect(t, "after someone empties the cache", strings.HasPrefix(a.run(spec), "packed\n"), true)
}

func TestCacheIsBoundedAndSparesWhatIsInUse(t *testing.T) {
	n := newNode(t, func(n *node) { n.agentConfig.Cache.Size = conf.MiB })
	a := n.app(1, alice)
	file := func(i int) *pb.LocalResource { return n.blob("f", 0, bytes.Repeat([]byte{byte(i)}, 300<<10)) }
	holder := a.start(with(shell("echo $$ >%s; %s; wc -c <f", n.path("pid"), n.gate("go")), file(0)))
	n.awaitPID("pid")
	n.restartAgent(func() {})
	for i := range 8 {
		a.run(with(shell("test -s f"), file(i+1)))
	}
	eventually(t, "the cache is within its size", func() bool { return sizeOf(n.path("work/cache")) <= 1<<20 })
	n.open("go")
	a.exit(holder)
	expect(t, "the oldest file, still in use", a.stdout(holder), "307200\n")
}

func TestLogsStayUnderTheirCap(t *testing.T) {
	const logCap = 2 << 20
	n := newNode(t, func(n *node) {
		n.agentConfig.Containers.LogCap, n.agentConfig.Containers.ApplicationLogCap = logCap, logCap
	})
	a := n.app(1, alice)
	id := a.start(shell("yes 0123456789abcde | head -c 41943040; echo newest; %s", n.gate("go")))
	lastLines := func() string { return text(must.Get(a.logs(&pb.LogRequest{Container: id, TailLines: 2}))) }
	eventually(t, "the newest lines are readable", func() bool {
		if size := sizeOf(n.path("work/logs")); size > logCap {
			t.Fatalf("the logs take %d bytes", size)
		}
		return lastLines() == "0123456789abcde\nnewest\n"
	})
	n.open("go")
	a.exit(id)
	chunks := must.Get(a.logs(&pb.LogRequest{Container: id}))
	expect(t, "the loss and what is kept", chunks[0].GetOffset()+int64(len(text(chunks))), 41943040+7)
	expect(t, "a quarter of the cap is kept", len(text(chunks)) >= logCap/4, true)

	for range 6 {
		a.run(shell("head -c 500000 /dev/zero"))
	}
	expect(t, "the application's logs are within their cap", sizeOf(n.path("work/logs")) <= logCap+4096, true)
	dropped := must.Get(a.logs(&pb.LogRequest{Container: id}))[0]
	expect(t, "the oldest container's log", fmt.Sprint(dropped.GetOffset(), len(dropped.GetData()), dropped.GetEnd()), "41943047 0 true")
}

func TestPacedReaderLosesNothing(t *testing.T) {
	n := newNode(t, func(n *node) { n.agentConfig.Containers.LogCap = 4 * conf.MiB })
	a := n.app(1, alice)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	reader := must.Get(n.client.Logs(ctx, &pb.LogRequest{Application: a.id.String(), Follow: true, Pace: true}, a.token()))
	const size = 40 << 20
	id := a.start(shell("echo; %s; head -c %d /dev/zero", n.gate("go"), 2*size))
	read := int64(len(text(must.Get(reader.Recv()).GetChunks())))
	a.run(shell("true")) // by its end the keeper has heard of the reader
	n.open("go")
	for read < size {
		time.Sleep(time.Millisecond) // slower than the container
		for _, chunk := range must.Get(reader.Recv()).GetChunks() {
			if chunk.GetOffset() != read {
				t.Fatalf("bytes %d to %d were lost", read, chunk.GetOffset())
			}
			read += int64(len(chunk.GetData()))
		}
	}
	leave()
	a.expectExit(id, pb.Exit_CAUSE_EXITED, 0, "")
}
