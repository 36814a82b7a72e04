package format_test

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/formattest"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/test/must"
)

// mockBucket keeps keys exactly as they are given, as S3 does and SeaweedFS doesn't. It has no conditional writes.
type mockBucket struct {
	mu      sync.Mutex
	objects map[string][]byte
	headers map[string]http.Header // of the request that made each
}

func (b *mockBucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	key := strings.TrimPrefix(r.URL.Path, "/lake/")
	data, exists := b.objects[key]
	switch source := must.Get(url.PathUnescape(r.Header.Get("X-Amz-Copy-Source"))); {
	case r.URL.Query().Has("list-type"):
		b.list(w, r.URL.Query().Get("prefix"), r.URL.Query().Get("delimiter") != "")
	case r.Header.Get("If-Match")+r.Header.Get("If-None-Match") != "" && r.Method == http.MethodPut:
		http.Error(w, "<Error><Code>NotImplemented</Code></Error>", http.StatusNotImplemented)
	case source != "":
		b.objects[key], b.headers[key] = b.objects[strings.TrimPrefix(source, "lake/")], r.Header
		fmt.Fprint(w, "<CopyObjectResult/>")
	case r.Method == http.MethodPut:
		b.objects[key], b.headers[key] = must.Get(io.ReadAll(r.Body)), r.Header
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, md5.Sum(b.objects[key])))
	case r.Method == http.MethodDelete:
		delete(b.objects, key)
		w.WriteHeader(http.StatusNoContent)
	case exists:
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, md5.Sum(data)))
		http.ServeContent(w, r, "", time.Now(), bytes.NewReader(data))
	default:
		http.Error(w, "<Error><Code>NoSuchKey</Code></Error>", http.StatusNotFound)
	}
}

func (b *mockBucket) list(w io.Writer, prefix string, folders bool) {
	items := map[string]bool{}
	for key, data := range b.objects {
		rest, ok := strings.CutPrefix(key, prefix)
		if folder, _, below := strings.Cut(rest, "/"); ok && below && folders {
			items["<CommonPrefixes><Prefix>"+prefix+folder+"/</Prefix></CommonPrefixes>"] = true
		} else if ok {
			items[fmt.Sprintf(`<Contents><Key>%s</Key><Size>%d</Size><ETag>"%x"</ETag></Contents>`, key, len(data), md5.Sum(data))] = true
		}
	}
	fmt.Fprintf(w, "<ListBucketResult>%s</ListBucketResult>", strings.Join(slices.Sorted(maps.Keys(items)), ""))
}

// overwriteOnMock overwrites s3://lake/t, and returns the keys that are left.
func overwriteOnMock(t *testing.T, bucket *mockBucket) []string {
	t.Helper()
	bucket.headers = map[string]http.Header{}
	server := httptest.NewServer(bucket)
	defer server.Close()
	cluster := &formattest.Cluster{Values: settings.Values{
		"spark.hadoop.fs.s3a.endpoint": server.URL, "spark.hadoop.fs.s3a.endpoint.region": "us-east-1",
		"spark.hadoop.fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider",
	}}
	schema, batch := numbers(t, "1")
	must.Do(cluster.Write(t.Context(), sink("s3://lake/t", format.Overwrite), schema, batch))
	return slices.Sorted(maps.Keys(bucket.objects))
}

func TestOverwriteRemovesKeysThatAreNoPaths(t *testing.T) {
	old := []byte("n\n0\n")
	left := overwriteOnMock(t, &mockBucket{objects: map[string][]byte{"t//a.csv": old, "t/d//b.csv": old, "t/d/./c.csv": old, "t2/d.csv": old}})
	if got := writeID.ReplaceAllString(fmt.Sprint(left), ""); got != "[t/_SUCCESS t/part-00000-c000.csv t2/d.csv]" {
		t.Error(got)
	}
}

func TestSiteFilesChooseEncryptionAndACL(t *testing.T) {
	t.Setenv("KMS_KEY", "the bucket's")
	t.Setenv("HADOOP_CONF_DIR", formattest.Files(t,
		"core-site.xml", `<configuration><xi:include href="s3.xml"/><property name="fs.s3a.encryption.key" value="global"/></configuration>`,
		"s3.xml", `<configuration><property name="fs.s3a.server-side-encryption-algorithm" value="SSE-KMS"/>
			<property name="fs.s3a.bucket.lake.server-side-encryption.key" value="${env.KMS_KEY}"/>
			<property name="fs.s3a.acl.default" value="BucketOwnerFullControl"/></configuration>`))
	bucket := &mockBucket{objects: map[string][]byte{}}
	if left := overwriteOnMock(t, bucket); len(left) != 2 {
		t.Errorf("left %q", left)
	}
	for key, header := range bucket.headers {
		if header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id") != "the bucket's" || header.Get("X-Amz-Acl") != "bucket-owner-full-control" {
			t.Errorf("%s was made with %v", key, header)
		}
	}
}
