package localize

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"testing"

	"github.com/bobbin/bobbin/nodeagent/keeper"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

// oneBlob is a node for which every blob has this content.
type oneBlob struct {
	Node
	content string
}

func (oneBlob) MakeUserDir(_ context.Context, place keeper.Place, _ string) error {
	return os.MkdirAll(place.String(), 0o700)
}

func (oneBlob) Discard(keeper.Place) {}

func (n oneBlob) FetchBlob(_ context.Context, _ string, _ *pb.LocalResource, save Save) error {
	return save(func(to io.Writer) error {
		_, err := io.WriteString(to, n.content)
		return err
	})
}

func TestABlobIsSharedForItsOwnerUntilItsLastEntryGoes(t *testing.T) {
	cache, disk, hash := must.Get(New(oneBlob{content: "program"}, Limits{})), t.TempDir(), fmt.Sprintf("%x", sha256.Sum256([]byte("program")))
	var keys []string
	for _, name := range []string{"one", "two", "two"} {
		_, key, err := cache.Get(t.Context(), Request{User: "ada", Disk: disk, File: &pb.LocalResource{Name: name, Blob: hash}})
		must.Succeed(t, err)
		keys = append(keys, key)
	}
	if _, err := cache.OpenBlob(t.Context(), "bob", hash); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("another user got %v", err)
	}
	for _, key := range keys {
		file := must.Get(cache.OpenBlob(t.Context(), "ada", hash))
		if got := string(must.Get(io.ReadAll(file))); got != "program" {
			t.Errorf("got %q", got)
		}
		must.Do(file.Close())
		cache.Release(key)
	}
	if _, err := cache.OpenBlob(t.Context(), "ada", hash); !errors.Is(err, fs.ErrNotExist) || len(cache.blobs) > 0 {
		t.Errorf("got %v, and the index has %v", err, cache.blobs)
	}
}
