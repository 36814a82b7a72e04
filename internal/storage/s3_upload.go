package storage

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/bobbin/bobbin/internal/pause"
)

// upload writes an S3 object: in one request if it is small, else in parts. The client's own streaming upload would
// take a whole part's memory for the smallest file.
type upload struct {
	ctx     context.Context //nolint:containedctx // io.Writer takes none
	bucket  *bucket
	key     string
	pending []byte
	id      string // of the multipart upload, while one is open
	parts   []minio.CompletePart
}

// partSize grows with the object, since S3 allows 10,000 parts. They so hold up to 2.4 TiB.
func (u *upload) partSize() int { return 8 << 20 << (len(u.parts) / 1250) }

func (b *bucket) putOptions() minio.PutObjectOptions {
	return minio.PutObjectOptions{ServerSideEncryption: b.encryption, UserMetadata: b.headers}
}

// send uploads data, with a checksum if the bucket demands one, as those with Object Lock do. MD5 is the one that every
// server takes, and is too slow to compute for the rest.
func (b *bucket) send(data []byte, put func(body io.Reader, md5 string) error) error {
	if !b.wantsMD5.Load() {
		err := put(bytes.NewReader(data), "")
		if refusal := minio.ToErrorResponse(err); refusal.StatusCode != http.StatusBadRequest ||
			!strings.Contains(strings.ToUpper(refusal.Code+refusal.Message), "MD5") {
			return err
		}
		b.wantsMD5.Store(true)
	}
	sum := md5.Sum(data)
	return put(bytes.NewReader(data), base64.StdEncoding.EncodeToString(sum[:]))
}

func (b *bucket) put(ctx context.Context, key string, data []byte, options minio.PutObjectOptions) (etag string, err error) {
	err = b.send(data, func(body io.Reader, md5 string) error {
		info, err := b.core.PutObject(ctx, b.name, key, body, int64(len(data)), md5, "", options)
		etag = info.ETag
		return err
	})
	return etag, err
}

func (b *bucket) writeFile(ctx context.Context, path string, data []byte) error {
	return writeThrough(&upload{ctx: ctx, bucket: b, key: keyOf(path)}, data)
}

func (b *bucket) writeFileIf(ctx context.Context, path string, data []byte, version string) (string, error) {
	options := b.putOptions()
	if version == "" {
		options.SetMatchETagExcept("*")
	} else {
		options.SetMatchETag(version)
	}
	for tries := 1; ; tries++ {
		etag, err := b.put(ctx, keyOf(path), data, options)
		switch refusal := minio.ToErrorResponse(err); {
		case refusal.StatusCode == http.StatusPreconditionFailed || refusal.Code == minio.NoSuchKey:
			return "", ErrChanged
		case refusal.StatusCode == http.StatusConflict && tries < maxTries: // It met another request, and neither may have won.
			pause.For(ctx, time.Duration(tries)*10*time.Millisecond)
		case refusal.StatusCode == http.StatusNotImplemented:
			return b.checkAndWrite(ctx, path, data, version)
		default:
			return etag, b.explain(err)
		}
	}
}

// checkAndWrite is the nearest that a server without conditional writes can come.
func (b *bucket) checkAndWrite(ctx context.Context, path string, data []byte, version string) (string, error) {
	if entry, err := b.stat(ctx, path); ignoring(fs.ErrNotExist, err) != nil {
		return "", err
	} else if entry.Version != version {
		return "", ErrChanged
	}
	etag, err := b.put(ctx, keyOf(path), data, b.putOptions())
	return etag, b.explain(err)
}

func (u *upload) Write(data []byte) (int, error) {
	// Parts are cut exactly, since some servers want them all of one size.
	for rest := data; len(rest) > 0; {
		n := min(len(rest), u.partSize()-len(u.pending))
		if u.pending, rest = append(u.pending, rest[:n]...), rest[n:]; len(u.pending) == u.partSize() {
			if err := u.sendPart(); err != nil {
				return 0, err
			}
		}
	}
	return len(data), nil
}

func (u *upload) sendPart() (err error) {
	core, name := u.bucket.core, u.bucket.name
	if u.id == "" {
		if u.id, err = core.NewMultipartUpload(u.ctx, name, u.key, u.bucket.putOptions()); err != nil {
			return u.bucket.explain(err)
		}
	}
	var part minio.ObjectPart
	err = u.bucket.send(u.pending, func(body io.Reader, md5 string) (err error) {
		part, err = core.PutObjectPart(u.ctx, name, u.key, u.id, len(u.parts)+1, body, int64(len(u.pending)), minio.PutObjectPartOptions{Md5Base64: md5})
		return err
	})
	if err != nil {
		return u.bucket.explain(err)
	}
	u.parts = append(u.parts, minio.CompletePart{PartNumber: part.PartNumber, ETag: part.ETag})
	u.pending = u.pending[:0]
	return nil
}

func (u *upload) Close() error {
	core, name := u.bucket.core, u.bucket.name
	if u.id == "" {
		_, err := u.bucket.put(u.ctx, u.key, u.pending, u.bucket.putOptions())
		return u.bucket.explain(err)
	}
	if len(u.pending) > 0 {
		if err := u.sendPart(); err != nil {
			return err
		}
	}
	if _, err := core.CompleteMultipartUpload(u.ctx, name, u.key, u.id, u.parts, minio.PutObjectOptions{}); err != nil {
		return u.bucket.explain(err)
	}
	u.id = ""
	return nil
}

func (u *upload) Abort() {
	if u.id != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), 10*time.Second)
		defer cancel()
		_ = u.bucket.core.AbortMultipartUpload(ctx, u.bucket.name, u.key, u.id)
		u.id = ""
	}
}
