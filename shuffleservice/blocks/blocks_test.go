package blocks

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/test/must"
)

var first = Shuffle{AppAttempt: 1}

func noise(seed, size int) []byte {
	data := make([]byte, size)
	must.Get(rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data))
	return data
}

// node is a store that is served, and a client for it.
type node struct {
	dir    string
	store  *Store
	source *Source
	client *Client
	serve  func() (stop func())
	stop   func()
}

func newNode(t *testing.T, config ClientConfig) *node {
	authority := must.Get(auth.NewAuthority("owner"))
	pair := must.Get(auth.KeyPair(must.Get(authority.ApplicationCertificate("app"))))
	n := &node{dir: t.TempDir(), source: &Source{Address: fmt.Sprintf("127.%d.%d.9:0", 1+rand.N(250), rand.N(250)), Token: "good"}}
	n.store = NewStore(n.dir)
	config.TLS, config.Local = must.Get(auth.NewTrust(authority.Secrets.Ca.Chain)).ClientTLS(auth.ApplicationServer("app")), n.store
	n.client = NewClient(config)
	n.serve = func() func() {
		listener := must.Get(new(net.ListenConfig).Listen(t.Context(), "tcp", n.source.Address))
		if strings.HasSuffix(n.source.Address, ":0") {
			n.source.Address = listener.Addr().String()
		}
		ctx, cancel := context.WithCancel(t.Context())
		var serving sync.WaitGroup
		serving.Go(func() {
			must.Do(Serve(ctx, listener, auth.ServerTLS(func() *tls.Certificate { return pair }), func(token string) (*Store, error) {
				if token != "good" {
					return nil, errors.New("no such token")
				}
				return n.store, nil
			}))
		})
		return func() { cancel(); serving.Wait() }
	}
	n.stop = n.serve()
	t.Cleanup(func() { n.client.Close(); n.stop() })
	return n
}

func (n *node) write(shuffle Shuffle, mapID int, partitions ...[]byte) Input {
	output := Output{Map: uint32(mapID)}
	w := n.store.Create(shuffle, output, 1<<20)
	for partition, data := range partitions {
		must.Do(w.Write(partition, data))
	}
	must.Get(w.Commit())
	return Input{output, n.source}
}

func (n *node) path(input Input) string {
	return filepath.Join(n.dir, folder, first.fileName(input.Output))
}

func (n *node) read(ctx context.Context, from, to int, inputs ...Input) (data []byte, err error) {
	err = n.client.Fetch(ctx, Request{first, inputs, from, to}, func(b Block) error {
		data = append(data, b.Data...)
		return nil
	})
	return data, err
}

func lostMaps(t *testing.T, err error) (maps []uint32) {
	t.Helper()
	failure, ok := errors.AsType[*FetchError](err)
	if !ok {
		t.Fatalf("got %v, want a FetchError", err)
	}
	for _, loss := range failure.Lost {
		maps = append(maps, loss.Map)
	}
	return maps
}

func TestFetchReturnsWholeWritesInOrder(t *testing.T) {
	n := newNode(t, ClientConfig{})
	type write struct {
		mapID, partition int
		data             []byte
	}
	rapid.Check(t, func(t *rapid.T) {
		n.client.config.MaxInFlight = rapid.SampledFrom([]int{1, 100_000, 48 << 20}).Draw(t, "in flight")
		partitions := rapid.SampledFrom([]int{1, 5, 100_000}).Draw(t, "partitions")
		from := rapid.IntRange(0, partitions).Draw(t, "from")
		to := rapid.IntRange(from, partitions).Draw(t, "to")
		sources := []*Source{n.source, {Local: true}}
		var want []write
		var inputs []Input
		for mapID := range rapid.IntRange(0, 4).Draw(t, "maps") {
			output, total := Output{uint32(mapID), 7}, int64(0)
			w := n.store.Create(first, output, rapid.SampledFrom([]int{1, 5000, 1 << 20}).Draw(t, "memory"))
			random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
			for i := range rapid.SampledFrom([]int{0, 1, 20, 600}).Draw(t, "writes") {
				size := 1 + random.IntN(50)
				if i < 20 && random.IntN(6) == 0 {
					size = random.IntN(300_000) + 1
				}
				one := write{mapID, random.IntN(partitions), noise(i, size)}
				must.Do(w.Write(one.partition, one.data))
				if total += int64(size); one.partition >= from && one.partition < to {
					want = append(want, one)
				}
			}
			for _, size := range must.Get(w.Commit()) {
				total -= size.Bytes
			}
			if total != 0 {
				t.Fatalf("the sizes are off by %d", total)
			}
			inputs = append(inputs, Input{output, sources[random.IntN(2)]})
		}
		slices.SortStableFunc(want, func(a, b write) int { return cmp.Or(a.mapID-b.mapID, a.partition-b.partition) })
		must.Do(n.client.Fetch(t.Context(), Request{first, inputs, from, to}, func(b Block) error {
			var ok bool
			for rest := b.Data; len(rest) > 0; want = want[1:] {
				if rest, ok = bytes.CutPrefix(rest, want[0].data); !ok || int(b.Map) != want[0].mapID || b.Partition != want[0].partition {
					t.Fatalf("map %d, partition %d is not what comes next", b.Map, b.Partition)
				}
			}
			return nil
		}))
		if len(want) > 0 {
			t.Fatalf("%d writes never came", len(want))
		}
	})
}

func TestEveryDamagedByteIsNoticed(t *testing.T) {
	n := newNode(t, ClientConfig{})
	good, bad := n.write(first, 0, []byte("fine")), n.write(first, 1, []byte("one"), nil, []byte("three"))
	whole := must.Get(os.ReadFile(n.path(bad)))
	for at := range whole {
		flipped := slices.Clone(whole)
		flipped[at] ^= 0x40
		for _, damaged := range [][]byte{flipped, whole[:at]} {
			must.Do(os.WriteFile(n.path(bad), damaged, 0o600))
			openFiles.Clear()
			_, err := n.read(t.Context(), 0, 3, bad, good, Input{Output{Map: 9}, n.source})
			if lost := lostMaps(t, err); !slices.Equal(lost, []uint32{1, 9}) {
				t.Fatalf("with byte %d damaged, maps %v are lost", at, lost)
			}
		}
	}
}

func TestAFileCutShortDuringAFetchLosesOnlyThatOutput(t *testing.T) {
	n := newNode(t, ClientConfig{MaxInFlight: 1})
	inputs := []Input{n.write(first, 0, []byte("small"), noise(0, 1<<20)), n.write(first, 1, noise(1, 1<<20))}
	err := n.client.Fetch(t.Context(), Request{first, inputs, 0, 2}, func(Block) error { return os.Truncate(n.path(inputs[0]), 500_000) })
	if lost := lostMaps(t, err); !slices.Equal(lost, []uint32{0}) {
		t.Fatalf("maps %v are lost: %v", lost, err)
	}
}

func TestFetchOutlivesARestartButNotARefusal(t *testing.T) {
	n := newNode(t, ClientConfig{MaxInFlight: 1, RetryFor: time.Hour})
	data := noise(0, 200_000)
	input := n.write(first, 0, data[:10], data[10:])
	var got []byte
	must.Do(n.client.Fetch(t.Context(), Request{first, []Input{input}, 0, 2}, func(b Block) error {
		n.stop()
		n.stop, got = n.serve(), append(got, b.Data...)
		return nil
	}))
	if !bytes.Equal(got, data) {
		t.Error("the data differs")
	}
	input.Source = &Source{Address: n.source.Address, Token: "bad"}
	_, err := n.read(t.Context(), 0, 2, input)
	if failure, ok := errors.AsType[*FetchError](err); !ok || !failure.Lost[0].Unreachable || !strings.Contains(err.Error(), "no such token") {
		t.Errorf("got %v", err)
	}
}

func TestADialThatTimesOutIsTriedAgain(t *testing.T) {
	n := newNode(t, ClientConfig{Timeout: time.Nanosecond, RetryFor: 50 * time.Millisecond})
	input, began := n.write(first, 0, []byte("data")), time.Now()
	if _, err := n.read(t.Context(), 0, 1, input); !strings.Contains(fmt.Sprint(err), "dial") || time.Since(began) < n.client.config.RetryFor {
		t.Errorf("it gave up after %v: %v", time.Since(began), err)
	}
}

func TestCopyAndRemove(t *testing.T) {
	from, to := newNode(t, ClientConfig{}), newNode(t, ClientConfig{})
	data := noise(0, 400_000)
	input := from.write(first, 3, data[:5], nil, data[5:])
	from.write(Shuffle{1, 1}, 3, data)
	from.store.Create(first, Output{Map: 4}, 1).Abort()
	must.Do(from.client.Copy(t.Context(), first, input, to.store))
	must.Do(from.client.Remove(t.Context(), from.source, first))
	if !bytes.Equal(must.Get(to.read(t.Context(), 0, 3, Input{input.Output, to.source})), data) {
		t.Error("the copy differs")
	}
	if _, err := from.read(t.Context(), 0, 3, input); len(lostMaps(t, err)) != 1 || len(must.Get(os.ReadDir(filepath.Join(from.dir, folder)))) != 1 {
		t.Error("only the other shuffle's file should be left")
	}
}

func TestLinksAreNotFollowed(t *testing.T) {
	n, other := newNode(t, ClientConfig{}), newNode(t, ClientConfig{})
	theirs := other.write(first, 0, []byte("theirs"))
	mine := Input{theirs.Output, n.source}
	must.Do(os.Symlink(filepath.Join(other.dir, folder), filepath.Join(n.dir, folder)))
	_, err := n.read(t.Context(), 0, 1, mine)
	lostMaps(t, err)
	if n.client.Remove(t.Context(), n.source, first) == nil {
		t.Error("a removal went through a link")
	}
	must.Do(errors.Join(os.Remove(filepath.Join(n.dir, folder)), os.Mkdir(filepath.Join(n.dir, folder), 0o700), os.Symlink(other.path(theirs), n.path(mine))))
	_, err = n.read(t.Context(), 0, 1, mine)
	lostMaps(t, err)
}

func TestFormatOneIsReadAndANewerOneRefused(t *testing.T) {
	n := newNode(t, ClientConfig{})
	input, sample := n.write(first, 0), must.Get(os.ReadFile("testdata/format1"))
	must.Do(os.WriteFile(n.path(input), sample, 0o600))
	if got := string(must.Get(n.read(t.Context(), 0, 3, input))); got != "onethree" {
		t.Errorf("got %q", got)
	}
	sample[len(sample)-8]++
	must.Do(os.WriteFile(n.path(input), sample, 0o600))
	openFiles.Clear()
	if _, err := n.read(t.Context(), 0, 3, input); !strings.Contains(fmt.Sprint(err), "format version 2") {
		t.Errorf("got %v", err)
	}
}

// A job controls both its requests and its files.
func FuzzServe(f *testing.F) {
	dir := f.TempDir()
	must.Do(os.Mkdir(filepath.Join(dir, folder), 0o700))
	seed := fetchRequest{shuffle: first, to: 3, outputs: []Output{{}}}
	f.Add(encodeRequest(opFetch, "token", seed.words()), must.Get(os.ReadFile("testdata/format1")))
	f.Fuzz(func(t *testing.T, request, file []byte) {
		must.Do(os.WriteFile(filepath.Join(dir, folder, first.fileName(Output{})), file, 0o600))
		defer openFiles.Clear()
		raw, err := readRequest(bytes.NewReader(request))
		r, err2 := parseFetch(raw.args)
		if err != nil || err2 != nil {
			return
		}
		w := windowWriter{buffer: make([]byte, 0, r.window)}
		if at := must.Get(w.write(NewStore(dir), r)); int(at.finished) > len(r.outputs) {
			t.Fatalf("%d of %d outputs finished", at.finished, len(r.outputs))
		}
	})
}
