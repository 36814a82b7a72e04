package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// bucket is one S3 bucket. A folder is a prefix of keys.
type bucket struct {
	name      string
	core      *minio.Core
	transport *http.Transport
}

func newBucket(name string, config Config) (*bucket, error) {
	setting := func(key string) string {
		return strings.TrimSpace(cmp.Or(config.Hadoop["fs.s3a.bucket."+name+"."+key], config.Hadoop["fs.s3a."+key]))
	}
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
	keys := credentials.NewStaticV4(env["AWS_ACCESS_KEY_ID"], env["AWS_SECRET_ACCESS_KEY"], env["AWS_SESSION_TOKEN"])
	if id := setting("access.key"); id != "" {
		keys = credentials.NewStaticV4(id, setting("secret.key"), setting("session.token"))
	}
	secure := endpoint.Scheme != "http"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	options := &minio.Options{
		Creds: keys, Secure: secure, Transport: transport, MaxRetries: 5,
		Region: cmp.Or(setting("endpoint.region"), env["AWS_REGION"], env["AWS_DEFAULT_REGION"]),
	}
	if strings.EqualFold(setting("path.style.access"), "true") {
		options.BucketLookup = minio.BucketLookupPath
	}
	core, err := minio.NewCore(endpoint.Host, options)
	return &bucket{name: name, core: core, transport: transport}, err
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
		return fmt.Errorf("%w by S3 (%s); check spark.hadoop.fs.s3a.access.key and secret.key, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
			fs.ErrPermission, response.Code)
	case response.StatusCode == http.StatusPreconditionFailed:
		return errors.New("the object was replaced while it was read")
	}
	return err
}

func (b *bucket) stat(ctx context.Context, path string) (Entry, error) {
	if path != "/" {
		info, err := b.core.StatObject(ctx, b.name, keyOf(path), minio.StatObjectOptions{})
		// Some servers answer for a folder as for an empty object.
		if err == nil && !strings.Contains(info.ContentType, "directory") {
			return Entry{Size: info.Size, Modified: info.LastModified}, nil
		}
		if err = b.explain(err); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Entry{}, err
		}
	}
	for object := range b.core.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefixOf(path), MaxKeys: 1}) {
		return Entry{Dir: true}, b.explain(object.Err)
	}
	if path == "/" {
		return Entry{Dir: true}, ctx.Err()
	}
	return Entry{}, cmp.Or(ctx.Err(), fs.ErrNotExist)
}

func (b *bucket) list(ctx context.Context, dir string) ([]Entry, error) {
	var entries []Entry
	for object := range b.core.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefixOf(dir)}) {
		if object.Err != nil {
			return nil, b.explain(object.Err)
		}
		if object.Key != prefixOf(dir) {
			key, isDir := strings.CutSuffix(object.Key, "/")
			entries = append(entries, Entry{Location: "/" + key, Size: object.Size, Modified: object.LastModified, Dir: isDir})
		}
	}
	return entries, ctx.Err()
}

func (b *bucket) open(ctx context.Context, path string) (File, error) {
	info, err := b.core.StatObject(ctx, b.name, keyOf(path), minio.StatObjectOptions{})
	if err != nil {
		return nil, b.explain(err)
	}
	// Every read names the ETag, so that the pieces of one file never come from two versions of it.
	get := func(first, last int64) (io.ReadCloser, error) {
		var options minio.GetObjectOptions
		if err := errors.Join(options.SetRange(first, last), options.SetMatchETag(info.ETag)); err != nil {
			return nil, err
		}
		body, _, _, err := b.core.GetObject(ctx, b.name, keyOf(path), options)
		return body, b.explain(err)
	}
	return object{size: info.Size, get: get}, nil
}

type object struct {
	size int64
	get  func(first, last int64) (io.ReadCloser, error)
}

func (o object) Size() int64 { return o.size }

func (o object) Close() error { return nil }

func (o object) From(offset int64) (io.ReadCloser, error) {
	if offset >= o.size {
		return http.NoBody, nil
	}
	return o.get(offset, o.size-1)
}

func (o object) ReadAt(buffer []byte, offset int64) (n int, err error) {
	if wanted := min(int64(len(buffer)), o.size-offset); wanted > 0 {
		body, err := o.get(offset, offset+wanted-1)
		if err != nil {
			return 0, err
		}
		n, err = io.ReadFull(body, buffer[:wanted])
		if err = errors.Join(err, body.Close()); err != nil {
			return n, err
		}
	}
	if n < len(buffer) {
		err = io.EOF
	}
	return n, err
}

func (b *bucket) create(ctx context.Context, path string) (Writer, error) {
	return &upload{ctx: ctx, bucket: b, key: keyOf(path)}, nil
}

func (b *bucket) mkdirAll(context.Context, string) error { return nil }

func (b *bucket) rename(ctx context.Context, from, to string) error {
	const largestCopy = 5 << 30 // in one request
	entry, err := b.stat(ctx, from)
	if err != nil {
		return err
	}
	src, dst := minio.CopySrcOptions{Bucket: b.name, Object: keyOf(from)}, minio.CopyDestOptions{Bucket: b.name, Object: keyOf(to)}
	if entry.Size < largestCopy {
		_, err = b.core.Client.CopyObject(ctx, dst, src)
	} else {
		_, err = b.core.ComposeObject(ctx, dst, src)
	}
	if err == nil {
		err = b.core.RemoveObject(ctx, b.name, src.Object, minio.RemoveObjectOptions{})
	}
	return b.explain(err)
}

func (b *bucket) removeAll(ctx context.Context, path string) error {
	var keys []string
	for object := range b.core.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefixOf(path), Recursive: true}) {
		if object.Err != nil {
			return b.explain(object.Err)
		}
		keys = append(keys, object.Key)
	}
	if path != "/" {
		keys = append(keys, keyOf(path))
	}
	for _, key := range keys {
		if err := b.core.RemoveObject(ctx, b.name, key, minio.RemoveObjectOptions{}); err != nil {
			return b.explain(err)
		}
	}
	return ctx.Err()
}

func (b *bucket) close() error {
	b.transport.CloseIdleConnections()
	return nil
}
