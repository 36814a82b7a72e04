package sparkapi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/hadoop/sasl"
	"github.com/bobbin/bobbin/internal/spark"
	"github.com/bobbin/bobbin/test/must"
)

const (
	mine   = "application_1767225600000_0001"
	theirs = "application_1767225600000_0002"
)

var large = strings.Repeat("L", 3<<20)

func secretOf(app string) []byte { return []byte(strings.Repeat(app[len(app)-1:], 64)) }

// newDisk has two applications, each with one map output. The subfolders are those that Spark picks for these names.
func newDisk(t testing.TB) string {
	disk := t.TempDir()
	for _, app := range []string{mine, theirs} {
		for name, content := range map[string][]byte{
			"shuffle/" + spark.ShuffleSecretFile: secretOf(app),
			"blocks/0c/shuffle_0_0_0.data":       []byte("ab" + "cde" + large),
			"blocks/30/shuffle_0_0_0.index":      appendInt64(appendInt64(appendInt64(appendInt64(nil, 0), 2), 5), 5+int64(len(large))),
		} {
			path := filepath.Join(disk, "apps", app, name)
			must.Do(errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)))
		}
	}
	return disk
}

type client struct{ net.Conn }

func dial(t *testing.T, disks ...string) client {
	listener := must.Get(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	go func() { must.Do(Serve(t.Context(), listener, disks)) }()
	conn := must.Get(new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String()))
	t.Cleanup(func() { _ = conn.Close() })
	return client{conn}
}

func (c client) read(n int64) []byte { return must.Get(io.ReadAll(io.LimitReader(c, n))) }

func (c client) exchange(kind byte, fields []byte) *reader {
	must.Get(c.Write(appendFrame(nil, kind, fields)))
	return &reader{rest: c.read(int64(be.Uint64(c.read(8))) - 8)}
}

func callFrame(kind byte, app string, fields []byte) []byte {
	return appendString(appendInt64(nil, 1), string(append(appendString([]byte{kind}, app), fields...)))
}

func (c client) call(kind byte, app string, fields []byte) ([]byte, error) {
	r := c.exchange(frameCall, callFrame(kind, app, fields))
	answer, _, body := r.byte(), r.int64(), r.bytes()
	if answer != frameAnswer {
		return nil, errors.New(string(body))
	}
	return body, nil
}

func (c client) signIn(app string, secret []byte) error {
	challenge, err := c.call(callSASL, app, appendString(nil, ""))
	if err == nil {
		response, _ := (&sasl.Digest{User: "user", Password: password(secret), Least: sasl.Plain}).Respond(challenge)
		_, err = c.call(callSASL, app, appendString(nil, string(response)))
	}
	return err
}

func registerFields(dir string) []byte {
	return appendInt32(appendStrings(appendString(nil, "1"), []string{dir}), 64)
}

func fetchFields(ranges byte, partitions ...int) []byte {
	b := appendInt32(appendInt32(appendInt64(appendInt32(appendInt32(appendString(nil, "1"), 0), 1), 0), 1), len(partitions))
	for _, partition := range partitions {
		b = appendInt32(b, partition)
	}
	return append(b, ranges)
}

func (c client) chunk(handle []byte, index int) string {
	r := c.exchange(frameChunkRequest, appendInt32(bytes.Clone(handle[1:9]), index))
	if r.take(13)[0] != frameChunk {
		return "failure: " + r.string()
	}
	return string(r.rest)
}

func signedIn(t *testing.T, disk string) client {
	c := dial(t, disk)
	must.Do(c.signIn(mine, secretOf(mine)))
	return c
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func TestBlocksAreServedByAnotherProcessThanTookTheRegistration(t *testing.T) {
	disk := newDisk(t)
	dir := filepath.Join(disk, "apps", mine, "blocks")
	must.Get(signedIn(t, disk).call(callRegister, mine, registerFields(dir)))
	c := signedIn(t, disk)
	handle := must.Get(c.call(callFetch, mine, fetchFields(0, 0, 1, 2, 3)))
	if c.chunk(handle, 1) != "cde" || c.chunk(handle, 2) != large || c.chunk(handle, 0) != "ab" || !strings.Contains(c.chunk(handle, 3), "lacks partitions") {
		t.Error("single partitions are wrong")
	}
	if got := c.chunk(must.Get(c.call(callFetch, mine, fetchFields(1, 0, 2))), 0); got != "abcde" {
		t.Errorf("a range is %q", got)
	}
	handle = must.Get(c.call(callOpenBlocks, mine, appendStrings(appendString(nil, "1"), []string{"shuffle_0_0_1"})))
	r := c.exchange(frameStreamRequest, appendString(nil, fmt.Sprintf("%d_0", be.Uint64(handle[1:]))))
	if r.byte() != frameStreamResponse || r.string() == "" || string(c.read(r.int64())) != "cde" {
		t.Error("a streamed block is wrong")
	}
	if dirs := must.Get(c.call(callLocalDirs, mine, appendStrings(nil, []string{"1"}))); !bytes.HasSuffix(dirs, []byte(dir)) {
		t.Errorf("the folders are %q", dirs)
	}
	names := []string{"shuffle_0_0_0.data", "../../shuffle/" + spark.ShuffleSecretFile}
	if removed := must.Get(c.call(callRemove, mine, appendStrings(appendString(nil, "1"), names))); removed[4] != 1 {
		t.Errorf("%d files were removed", removed[4])
	}
	if got := c.chunk(must.Get(c.call(callFetch, mine, fetchFields(0, 0))), 0); !strings.Contains(got, "no such file") {
		t.Errorf("a removed block is %q", got)
	}
}

func TestARegistrationOfFormatOneIsReadAndANewerOneRefused(t *testing.T) {
	disk := newDisk(t)
	for format, want := range map[int]string{1: "<nil>", 2: "has format 2"} {
		record := fmt.Sprintf(`{"format":%d,"dirs":[%q],"subDirs":64}`, format, filepath.Join(disk, "apps", mine, "blocks"))
		must.Do(os.WriteFile(filepath.Join(disk, "apps", mine, "shuffle", "spark-executor-1"), []byte(record), 0o600))
		_, err := signedIn(t, disk).call(callFetch, mine, fetchFields(0, 0))
		wantError(t, err, want)
	}
}

func TestOnlyAnApplicationReachesItsFiles(t *testing.T) {
	disk := newDisk(t)
	_, err := dial(t, disk).call(callFetch, mine, fetchFields(0, 0))
	wantError(t, err, "spark.authenticate=true")
	wantError(t, dial(t, disk).signIn(theirs, secretOf(mine)), "not valid")
	wantError(t, dial(t, disk).signIn("application_1767225600000_0003", nil), "brought its secret")

	c, theirDir := signedIn(t, disk), filepath.Join(disk, "apps", theirs, "blocks")
	_, err = c.call(callFetch, theirs, fetchFields(0, 0))
	wantError(t, err, "can't reach")
	_, err = c.call(callRegister, mine, registerFields(disk+"/apps/"+mine+"/../"+theirs+"/blocks"))
	wantError(t, err, "not among the folders")
	link := filepath.Join(disk, "apps", mine, "link")
	must.Do(os.Symlink(theirDir, link))
	must.Get(c.call(callRegister, mine, registerFields(link)))
	if got := c.chunk(must.Get(c.call(callFetch, mine, fetchFields(0, 0))), 0); !strings.HasPrefix(got, "failure") {
		t.Errorf("a link led to %q", got)
	}
}

// playback is a connection that says what it was given, and hears nothing.
type playback struct {
	net.Conn
	said io.Reader
}

func (p playback) Read(b []byte) (int, error) { return p.said.Read(b) }
func (playback) Write(p []byte) (int, error)  { return len(p), nil }

func FuzzFrames(f *testing.F) {
	disk := newDisk(f)
	seed := appendFrame(nil, frameCall, callFrame(callRegister, mine, registerFields(filepath.Join(disk, "apps", mine, "blocks"))))
	seed = appendFrame(seed, frameCall, callFrame(callFetch, mine, fetchFields(0, 0, 1)))
	seed = appendFrame(appendFrame(seed, frameChunkRequest, appendInt32(appendInt64(nil, 1), 0)), frameStreamRequest, appendString(nil, "1_1"))
	f.Add(seed, true)
	f.Add(appendFrame(nil, frameCall, callFrame(callSASL, mine, appendString(nil, ""))), false)
	f.Add(appendFrame(nil, frameCall, callFrame(callKeyExchange, mine, appendString(appendString(nil, "salt"), strings.Repeat("k", 60)))), false)
	f.Fuzz(func(t *testing.T, frames []byte, known bool) {
		pipe, _ := net.Pipe()
		defer func() { _ = pipe.Close() }()
		c := &connection{Conn: playback{pipe, bytes.NewReader(frames)}, disks: []string{disk}}
		if known {
			c.app = c.application(mine)
		}
		c.serve()
		if !known && c.app != nil {
			t.Fatal("a caller got in without the secret")
		}
	})
}
