package mapreduceapi

import (
	"bufio"
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/hadoop/mapreduce"
	"github.com/bobbin/bobbin/test/must"
)

const mine, theirs = "job_1767225600000_0001", "job_1767225600000_0002"

func keyOf(job string) string { return "the key of " + job }

func pathOf(disk, job, name string) string {
	return filepath.Join(disk, "apps", strings.Replace(job, "job", "application", 1), name)
}

func put(path string, content []byte) {
	must.Do(errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)))
}

// indexOf gives each segment a raw size of twice its size.
func indexOf(segments ...string) (index []byte) {
	offset := 0
	for _, s := range segments {
		index = must.Get(binary.Append(index, binary.BigEndian, []int64{int64(offset), 2 * int64(len(s)), int64(len(s))}))
		offset += len(s)
	}
	return withChecksum(index)
}

func withChecksum(entries []byte) []byte {
	return binary.BigEndian.AppendUint64(bytes.Clone(entries), uint64(crc32.ChecksumIEEE(entries)))
}

func putOutput(folder string, segments ...string) {
	put(folder+"/file.out", []byte(strings.Join(segments, "")))
	put(folder+"/file.out.index", indexOf(segments...))
}

// newDisk has two jobs, each with the maps a and b.
func newDisk(t testing.TB) string {
	disk := t.TempDir()
	for _, job := range []string{mine, theirs} {
		put(pathOf(disk, job, "shuffle/"+mapreduce.ShuffleSecretFile), []byte(keyOf(job)))
		putOutput(pathOf(disk, job, "output/a"), "a0", "a1", job)
		putOutput(pathOf(disk, job, "output/b"), "b0", "", "b2")
	}
	return disk
}

func start(ctx context.Context, disks ...string) (address string) {
	listener := must.Get(new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0"))
	go func() { must.Do(Serve(ctx, listener, disks, zap.NewNop())) }()
	return listener.Addr().String()
}

// client is a fetcher, on one connection.
type client struct {
	net.Conn
	in  *bufio.Reader
	key string
}

func dial(t *testing.T, address string) *client {
	conn := must.Get(new(net.Dialer).DialContext(t.Context(), "tcp", address))
	t.Cleanup(func() { _ = conn.Close() })
	return &client{conn, bufio.NewReader(conn), keyOf(mine)}
}

func (c *client) sign(text string) string {
	mac := hmac.New(sha1.New, []byte(c.key))
	mac.Write([]byte(text))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func (c *client) hash(query string) string {
	return c.sign(fmt.Sprint(c.RemoteAddr().(*net.TCPAddr).Port, "/mapOutput?", query))
}

func requestText(query, hash string) string {
	return "GET /mapOutput?" + query + " HTTP/1.1\r\nUrlHash: " + hash + "\r\nname: mapreduce\r\nversion: 1.0.0\r\nHost: node\r\n\r\n"
}

func (c *client) send(query string) { must.Get(io.WriteString(c, requestText(query, c.hash(query)))) }

// receive returns a refusal's status line, or each segment as "map/partition=content". A header that blames a map is "map!".
func (c *client) receive(query string, counted bool) (got []string) {
	response, err := http.ReadResponse(c.in, nil)
	must.Do(err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return []string{response.Status}
	}
	if h := response.Header; h.Get("ReplyHash") != c.sign(c.hash(query)) || h.Get("name") != "mapreduce" || h.Get("version") != "1.0.0" {
		return []string{fmt.Sprint("bad headers: ", h)}
	}
	for body := bytes.NewBuffer(must.Get(io.ReadAll(response.Body))); body.Len() > 0; {
		count, sizes := 1, []int(nil)
		if counted {
			count = readVInt(body)
		}
		for range count {
			name, size, rawSize, partition := string(body.Next(readVInt(body))), readVInt(body), readVInt(body), readVInt(body)
			if size < 0 {
				return append(got, name+"!", body.String())
			} else if rawSize != 2*size {
				return append(got, fmt.Sprint("a raw size of ", rawSize))
			}
			got, sizes = append(got, fmt.Sprintf("%s/%d=", name, partition)), append(sizes, size)
		}
		for i, size := range sizes {
			got[len(got)-count+i] += string(body.Next(size))
		}
	}
	return got
}

func (c *client) fetch(query string) string {
	c.send(query)
	return strings.Join(c.receive(query, false), " ")
}

func readVInt(b *bytes.Buffer) (n int) {
	first := int(int8(must.Get(b.ReadByte())))
	if first >= -112 {
		return first
	}
	for _, digit := range b.Next(-112 - first) {
		n = n<<8 | int(digit)
	}
	return n
}
