package storage_test

import (
	"crypto/md5"
	"errors"
	"io"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/internal/storage/storagetest"
	"github.com/bobbin/bobbin/test/must"
)

func TestOnlyS3Presigns(t *testing.T) {
	store, location := storage.New(storage.Config{}), t.TempDir()+"/file"
	if _, err := store.PresignPut(t.Context(), location, 1, nil, time.Minute); !errors.Is(err, errors.ErrUnsupported) || store.CanPresign(location) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyWhatWasPresignedReachesStorage(t *testing.T) {
	root, config := storagetest.S3(t)
	store, sum := storage.New(config), md5.Sum([]byte("right"))
	defer func() { must.Do(store.Close()) }()
	put := func(p storage.Presigned, content string) error {
		return p.Put(t.Context(), strings.NewReader(content), int64(len(content)))
	}
	signed := must.Get(store.PresignPut(t.Context(), root+"/one", 5, sum[:], time.Minute))
	if strings.Contains(signed.URL, config.Hadoop["fs.s3a.secret.key"]) {
		t.Errorf("%s has the secret", signed.URL)
	}
	for what, err := range map[string]error{
		"other bytes":    put(signed, "wrong"),
		"another size":   put(must.Get(store.PresignPut(t.Context(), root+"/one", 4, sum[:], time.Minute)), "right"),
		"no checksum":    put(storage.Presigned{URL: signed.URL}, "wrong"),
		"another object": put(storage.Presigned{URL: strings.Replace(signed.URL, "/one", "/two", 1), Headers: signed.Headers}, "right"),
	} {
		if err == nil || strings.Contains(err.Error(), "X-Amz-") {
			t.Errorf("%s: got %v", what, err)
		}
	}
	if _, err := store.Stat(t.Context(), root+"/one"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after the refusals: %v", err)
	}
	must.Succeed(t, put(signed, "right"))
	stored := must.Get(store.Read(t.Context(), root+"/one"))
	defer func() { _ = stored.Close() }()
	if got := string(must.Get(io.ReadAll(stored))); got != "right" {
		t.Errorf("got %q", got)
	}
}
