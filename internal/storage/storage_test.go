package storage_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/internal/storage/storagetest"
	"github.com/bobbin/bobbin/test/must"
)

func TestFiles(t *testing.T) {
	storagetest.Each(t, func(t *testing.T, root string, config storage.Config) {
		t.Helper()
		store := storage.New(config)
		defer func() { must.Succeed(t, store.Close()) }()
		checkLargeFile(t, store, root+"/large é+%20.bin")
		checkFolders(t, store, root)
		if !storage.IsLocal(root) {
			checkPages(t, store, root+"/many")
		}
		if strings.HasPrefix(root, "hdfs") {
			t.Run("failover", func(t *testing.T) { checkFailover(t, root, config) })
			t.Run("fallback", func(t *testing.T) { checkNoFallback(t, root, config) })
		}
		if strings.HasPrefix(root, "s3") {
			checkCredentials(t, root, config)
		}
	})
}

// checkLargeFile crosses S3's parts and HDFS's blocks.
func checkLargeFile(t *testing.T, store *storage.Store, location string) {
	t.Helper()
	ctx, data := t.Context(), make([]byte, 9<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	w, err := store.Create(ctx, location)
	must.Succeed(t, err)
	_, err = io.Copy(w, io.LimitReader(bytes.NewReader(data), int64(len(data))))
	must.Succeed(t, errors.Join(err, w.Close()))
	w.Abort()

	file, err := store.Open(ctx, location)
	must.Succeed(t, err)
	tail := make([]byte, 20)
	if n, err := file.ReadAt(tail, file.Size()-10); !errors.Is(err, io.EOF) || !bytes.Equal(tail[:n], data[len(data)-10:]) {
		t.Errorf("the tail is %x, %v", tail[:n], err)
	}
	stream, err := file.From(3)
	must.Succeed(t, err)
	if got, err := io.ReadAll(stream); err != nil || !bytes.Equal(got, data[3:]) {
		t.Errorf("read %d other bytes, %v", len(got), err)
	}
	must.Succeed(t, errors.Join(stream.Close(), file.Close(), store.RemoveAll(ctx, location)))

	w, err = store.Create(ctx, location)
	must.Succeed(t, err)
	_, err = w.Write(data)
	must.Succeed(t, err)
	w.Abort()
	if _, err := store.Read(ctx, location); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), location) {
		t.Errorf("an aborted file: %v", err)
	}
}

func checkFolders(t *testing.T, store *storage.Store, root string) {
	t.Helper()
	ctx := t.Context()
	must.Succeed(t, errors.Join(store.MkdirAll(ctx, root+"/a/b"), store.WriteFile(ctx, root+"/a/b/1", []byte("one")),
		store.WriteFile(ctx, root+"/a/b/2", nil), store.WriteFile(ctx, root+"/ab", nil), store.Rename(ctx, root+"/a/b/1", root+"/a/c")))
	entries, err := store.List(ctx, root+"/a")
	if err != nil || len(entries) != 2 || entries[0].Location != root+"/a/b" || !entries[0].Dir || entries[1].Name() != "c" || entries[1].Size != 3 {
		t.Errorf("listed %+v, %v", entries, err)
	}
	if entry, err := store.Stat(ctx, root+"/a"); err != nil || !entry.Dir {
		t.Errorf("a folder is %+v, %v", entry, err)
	}
	opened, err := store.Open(ctx, root+"/a/c")
	must.Succeed(t, err)
	defer opened.Close()
	must.Succeed(t, errors.Join(store.RemoveAll(ctx, root+"/a"), store.RemoveAll(ctx, root+"/never")))
	if _, err := opened.ReadAt(make([]byte, 1), 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a file that was removed once it was open: %v", err)
	}
	if _, err := store.Stat(ctx, root+"/a/c"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a removed file: %v", err)
	}
	_, err = store.Stat(ctx, root+"/ab")
	must.Succeed(t, err)
}

// checkPages passes the 1,000 names that S3 and HDFS list at a time.
func checkPages(t *testing.T, store *storage.Store, dir string) {
	t.Helper()
	ctx, files := t.Context(), make([]struct{}, 1010)
	must.Succeed(t, store.MkdirAll(ctx, dir))
	must.Succeed(t, storage.InParallel(ctx, files, func(ctx context.Context, i int, _ struct{}) error {
		return store.WriteFile(ctx, fmt.Sprint(dir, "/", i), nil)
	}))
	if entries, err := store.List(ctx, dir); err != nil || len(entries) != len(files) {
		t.Errorf("listed %d, %v", len(entries), err)
	}
	empty, err := store.Open(ctx, dir+"/0")
	if must.Succeed(t, err); empty.Size() != 0 {
		t.Errorf("an empty file has %d bytes", empty.Size())
	}
	must.Succeed(t, errors.Join(empty.Close(), store.RemoveAll(ctx, dir)))
	if entries, _ := store.List(ctx, dir); len(entries) > 0 {
		t.Errorf("%d were not removed", len(entries))
	}
}

// checkCredentials shows that a Store has the keys of its Config, and never those of its process.
func checkCredentials(t *testing.T, root string, config storage.Config) {
	t.Helper()
	keys := map[string]string{"AWS_ACCESS_KEY_ID": config.Hadoop["fs.s3a.access.key"], "AWS_SECRET_ACCESS_KEY": config.Hadoop["fs.s3a.secret.key"]}
	for name, value := range keys {
		t.Setenv(name, value)
	}
	config.Hadoop = maps.Clone(config.Hadoop)
	delete(config.Hadoop, "fs.s3a.access.key")
	if _, err := storage.New(config).Read(t.Context(), root+"/ab"); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("with no keys: %v", err)
	}
	config.Env = keys
	_, err := storage.New(config).Stat(t.Context(), root+"/ab")
	must.Succeed(t, err)
}

func TestResolve(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	for typed, want := range map[string]string{
		"a/../b.csv": dir + "/b.csv", "file:///x//y/": "/x/y", "file:/x": "/x", "S3A://bucket/a b/": "s3a://bucket/a b", "s3://bucket": "s3://bucket/",
		"hdfs:///x": "hdfs:///x", "": "", "file://x/y": "", "s3:///x": "", "ftp://x/y": "",
	} {
		if got, err := storage.Resolve(typed); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v; want %q", typed, got, err, want)
		}
	}
}
