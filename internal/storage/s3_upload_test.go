package storage

import (
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

func TestABucketWithObjectLockGetsChecksums(t *testing.T) {
	var stored atomic.Int64
	config := mockS3(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch sum := md5.Sum(body); {
		case r.URL.Query().Has("uploads"):
			fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
		case r.Method == http.MethodPost:
			fmt.Fprint(w, "<CompleteMultipartUploadResult><Bucket>bucket</Bucket></CompleteMultipartUploadResult>")
		case r.Header.Get("Content-Md5") != base64.StdEncoding.EncodeToString(sum[:]):
			http.Error(w, "<Error><Code>InvalidRequest</Code><Message>Content-MD5 OR x-amz-checksum- HTTP header is required</Message></Error>", http.StatusBadRequest)
		default:
			stored.Add(int64(len(body)))
		}
	})
	for _, size := range []int64{10, 9 << 20} {
		if err := New(config).WriteFile(t.Context(), "s3://bucket/key", make([]byte, size)); err != nil || stored.Swap(0) != size {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

func TestAConditionalWriteThatMeetsAnotherIsTriedAgain(t *testing.T) {
	var requests atomic.Int32
	store := New(mockS3(t, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			http.Error(w, "<Error><Code>ConditionalRequestConflict</Code></Error>", http.StatusConflict)
		} else if r.Header.Get("If-Match") != `"one"` {
			http.Error(w, "<Error><Code>PreconditionFailed</Code></Error>", http.StatusPreconditionFailed)
		}
	}))
	for _, version := range []string{"one", "two"} {
		if _, err := store.WriteFileIf(t.Context(), "s3://bucket/key", nil, version); (err == nil) != (version == "one") || err != nil && !errors.Is(err, ErrChanged) {
			t.Errorf("%s: %v", version, err)
		}
	}
}

func TestAnUnknownACLIsRefused(t *testing.T) {
	config := mockS3(t, func(http.ResponseWriter, *http.Request) { t.Error("it was written") })
	config.Hadoop["fs.s3a.acl.default"] = "Everyone"
	if err := New(config).WriteFile(t.Context(), "s3://bucket/key", nil); err == nil || !strings.Contains(err.Error(), "fs.s3a.acl.default is Everyone") {
		t.Error(err)
	}
}
