package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/encrypt"
)

// bucket is one S3 bucket. A folder is a prefix of keys.
type bucket struct {
	name       string
	origin     string // of its keys
	encryption encrypt.ServerSide
	headers    map[string]string // for each new object
	core       *minio.Core
	transport  *http.Transport
	wantsMD5   atomic.Bool // it has refused an upload without one
}

// maxTries of a request, with the client's pauses of up to a second, outlast about ten seconds of throttling.
const maxTries = 20

func newBucket(name string, config Config) (*bucket, error) {
	setting := func(key string) string { return config.s3Setting(name, key) }
	env := config.Env
	address := cmp.Or(setting("endpoint"), env["AWS_ENDPOINT_URL_S3"], env["AWS_ENDPOINT_URL"], "s3.amazonaws.com")
	if !strings.Contains(address, "://") {
		scheme := "https://"
		if strings.EqualFold(setting("connection.ssl.enabled"), "false") {
			scheme = "http://"
		}
		address = scheme + address
	}
	endpoint, err := url.Parse(address)
	if err != nil {
		return nil, fmt.Errorf("fs.s3a.endpoint is not an address: %w", err)
	}
	if strings.Contains(setting("aws.credentials.provider"), "AssumedRole") {
		return nil, errors.New("fs.s3a.aws.credentials.provider assumes a role, which bobbin can't do; unset it, and give that role's keys " +
			"as AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN")
	}
	keys, given := config.givenKeys(name)
	if !given {
		keys = config.Own
	}
	encryption, err := encryptionOf(setting)
	if err != nil {
		return nil, err
	}
	headers, err := aclHeaders(setting("acl.default"))
	if err != nil {
		return nil, err
	}
	secure := endpoint.Scheme != "http"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	options := &minio.Options{
		Creds: credentials.New(&provider{keys}), Secure: secure, Transport: transport, MaxRetries: maxTries,
		Region: cmp.Or(setting("endpoint.region"), env["AWS_REGION"], env["AWS_DEFAULT_REGION"]),
	}
	if strings.EqualFold(setting("path.style.access"), "true") {
		options.BucketLookup = minio.BucketLookupPath
	}
	core, err := minio.NewCore(endpoint.Host, options)
	return &bucket{name: name, origin: cmp.Or(keys.Origin, "no keys"), encryption: encryption, headers: headers, core: core, transport: transport}, err
}

// encryptionOf refuses what it can't do, since the data would be stored with less protection than was asked for.
func encryptionOf(setting func(string) string) (encrypt.ServerSide, error) {
	switch algorithm := setting("encryption.algorithm"); algorithm {
	case "":
		return nil, nil
	case "AES256":
		return encrypt.NewSSE(), nil
	case "SSE-KMS":
		return encrypt.NewSSEKMS(setting("encryption.key"), nil)
	default:
		return nil, fmt.Errorf("fs.s3a.encryption.algorithm is %s, which is not supported; use AES256 or SSE-KMS", algorithm)
	}
}

var cannedACLs = []string{
	"private", "public-read", "public-read-write", "authenticated-read", "aws-exec-read", "log-delivery-write",
	"bucket-owner-read", "bucket-owner-full-control",
}

// aclHeaders takes Hadoop's spelling of a canned ACL, such as BucketOwnerFullControl, or S3's.
func aclHeaders(name string) (map[string]string, error) {
	for _, acl := range cannedACLs {
		if name == acl || strings.EqualFold(name, strings.ReplaceAll(acl, "-", "")) {
			return map[string]string{"x-amz-acl": acl}, nil
		}
	}
	if name != "" {
		return nil, fmt.Errorf("fs.s3a.acl.default is %s, which is no canned ACL; use one of %s", name, strings.Join(cannedACLs, ", "))
	}
	return nil, nil
}

func keyOf(path string) string { return path[1:] }

func prefixOf(dir string) string { return strings.TrimPrefix(keyOf(dir)+"/", "/") }

// explain gives S3's errors the meaning that callers test for, and a way out.
func (b *bucket) explain(err error) error {
	switch response := minio.ToErrorResponse(err); {
	case response.Code == minio.NoSuchBucket:
		return fmt.Errorf("there is no bucket %q at %s", b.name, b.core.EndpointURL())
	case response.StatusCode == http.StatusNotFound:
		return fs.ErrNotExist
	case response.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%w by S3 (%s), using %s; give others with spark.hadoop.fs.s3a.access.key and secret.key, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
			fs.ErrPermission, response.Code, b.origin)
	case response.Region != "" && (response.StatusCode == http.StatusMovedPermanently || response.Code == minio.AuthorizationHeaderMalformed):
		return fmt.Errorf("the bucket is in the region %s; set spark.hadoop.fs.s3a.bucket.%s.endpoint.region to that", response.Region, b.name)
	case response.StatusCode == http.StatusPreconditionFailed:
		return errors.New("the object was replaced while it was read")
	}
	return err
}

func (b *bucket) stat(ctx context.Context, path string) (Entry, error) {
	otherwise, missing := Entry{Dir: true}, error(nil)
	if path != "/" {
		info, err := b.core.StatObject(ctx, b.name, keyOf(path), minio.StatObjectOptions{})
		if missing = b.explain(err); missing != nil && !errors.Is(missing, fs.ErrNotExist) {
			return Entry{}, missing
		}
		// Some servers and tools have an empty object for a folder.
		if otherwise = (Entry{Size: info.Size, Modified: info.LastModified, Version: info.ETag}); strings.Contains(info.ContentType, "directory") {
			missing = fs.ErrNotExist
		} else if info.Size > 0 {
			return otherwise, nil
		}
	}
	for object := range b.core.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefixOf(path), MaxKeys: 1}) {
		return Entry{Dir: true}, b.explain(object.Err)
	}
	return otherwise, cmp.Or(ctx.Err(), missing)
}

func (b *bucket) list(ctx context.Context, dir, prefix string) ([]Entry, error) {
	var entries []Entry
	folders := map[string]bool{}
	for object := range b.core.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefixOf(dir) + prefix}) {
		if object.Err != nil {
			return nil, b.explain(object.Err)
		}
		if object.Key != prefixOf(dir) {
			key, isDir := strings.CutSuffix(object.Key, "/")
			entries = append(entries, Entry{Location: "/" + key, Size: object.Size, Modified: object.LastModified, Version: strings.Trim(object.ETag, `"`), Dir: isDir})
			if isDir {
				folders["/"+key] = true
			}
		}
	}
	standsForFolder := func(e Entry) bool {
		return !e.Dir && e.Size == 0 && (folders[e.Location] || strings.HasSuffix(e.Location, "_$folder$"))
	}
	return slices.DeleteFunc(entries, standsForFolder), ctx.Err()
}

func (b *bucket) create(ctx context.Context, path string) (Writer, error) {
	return &upload{ctx: ctx, bucket: b, key: keyOf(path)}, nil
}

func (b *bucket) mkdir(context.Context, string) error { return nil }

func (b *bucket) mkdirAll(context.Context, string) error { return nil }

func (b *bucket) rename(ctx context.Context, from, to string, size int64) (err error) {
	const largestCopy = 5 << 30 // in one request
	if size == 0 {
		entry, err := b.stat(ctx, from)
		if err != nil {
			return err
		}
		size = entry.Size
	}
	src := minio.CopySrcOptions{Bucket: b.name, Object: keyOf(from)}
	dst := minio.CopyDestOptions{Bucket: b.name, Object: keyOf(to), Encryption: b.encryption, UserMetadata: b.headers, ReplaceMetadata: b.headers != nil}
	if size < largestCopy {
		_, err = b.core.Client.CopyObject(ctx, dst, src)
	} else {
		_, err = b.core.ComposeObject(ctx, dst, src)
	}
	if err != nil {
		return b.explain(err)
	}
	return b.remove(ctx, from)
}

func (b *bucket) remove(ctx context.Context, path string) error {
	return b.explain(b.core.RemoveObject(ctx, b.name, keyOf(path), minio.RemoveObjectOptions{}))
}

// keys returns those below a folder, without its prefix.
func (b *bucket) keys(ctx context.Context, dir string) (keys []string, err error) {
	for object := range b.core.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefixOf(dir), Recursive: true}) {
		if object.Err != nil {
			return nil, b.explain(object.Err)
		}
		keys = append(keys, strings.TrimPrefix(object.Key, prefixOf(dir)))
	}
	return keys, ctx.Err() // The listing may have been cut short.
}

func (b *bucket) tree(ctx context.Context, dir string) ([]string, error) {
	keys, err := b.keys(ctx, dir)
	return slices.DeleteFunc(keys, func(key string) bool { return key == "" || strings.HasSuffix(key, "/") }), err
}

func (b *bucket) removeAll(ctx context.Context, path string) error {
	keys, err := b.keys(ctx, path)
	if err == nil {
		err = InParallel(ctx, keys, func(ctx context.Context, _ int, key string) error { return b.remove(ctx, "/"+prefixOf(path)+key) })
	}
	if err != nil || path == "/" {
		return err
	}
	return b.remove(ctx, path)
}

func (b *bucket) close() error {
	b.transport.CloseIdleConnections()
	return nil
}
