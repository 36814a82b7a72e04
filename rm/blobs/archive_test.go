package blobs

import (
	"bytes"
	"os"
	"sync"
	"testing"

	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/internal/storage/storagetest"
	"github.com/bobbin/bobbin/test/must"
)

// An event log is sealed when its application ends, and again when the last of it arrives.
func TestAFileThatIsArchivedSeveralTimesAtOnceIsAlwaysWhole(t *testing.T) {
	storagetest.Each(t, func(t *testing.T, root string, config storage.Config) {
		archive, name := &Archive{Storage: storage.New(config), Dir: root}, History("application_1_0001", 1)
		defer archive.Storage.Close()
		path, content := t.TempDir()+"/history", bytes.Repeat([]byte("event\n"), 50_000)
		must.Succeed(t, os.WriteFile(path, content, 0o600))
		var copies sync.WaitGroup
		for range 4 {
			copies.Go(func() {
				if err := archive.put(t.Context(), name, path); err != nil {
					t.Error(err)
				}
			})
		}
		copies.Wait()
		if got, _, err := archive.Storage.ReadFile(t.Context(), archive.location(name)); !bytes.Equal(got, content) {
			t.Errorf("it has %d bytes: %v", len(got), err)
		}
		if archive.put(t.Context(), name, t.TempDir()) == nil {
			t.Fatal("a folder was copied")
		}
		if left, err := archive.Storage.List(t.Context(), storage.Dir(archive.location(name))); len(left) != 1 || left[0].Size != int64(len(content)) {
			t.Errorf("a copy that failed left %v, %v", left, err)
		}
	})
}
