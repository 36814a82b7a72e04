package storage

import (
	"context"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/minio/minio-go/v7"
)

// maxPut is the most that S3 takes in one request.
const maxPut = 5 << 30

// Presigned lets whoever has it write one object, with one content, for a short time. It has no secret key.
type Presigned struct {
	URL     string
	Headers map[string]string
}

// PresignPut signs a write of exactly the content that has this size and MD5, which is the one checksum that every
// server takes. The error matches errors.ErrUnsupported for what isn't on S3, and for a size that needs several requests.
func (s *Store) PresignPut(ctx context.Context, location string, size int64, md5 []byte, lifetime time.Duration) (Presigned, error) {
	return on(s, location, func(b backend, path string) (Presigned, error) {
		bucket, ok := b.(*bucket)
		if !ok || size > maxPut {
			return Presigned{}, errors.ErrUnsupported
		}
		header := bucket.putOptions().Header()
		header.Set("Content-Length", strconv.FormatInt(size, 10))
		header.Set("Content-MD5", base64.StdEncoding.EncodeToString(md5))
		signed, err := bucket.core.PresignHeader(ctx, http.MethodPut, bucket.name, keyOf(path), lifetime, nil, header)
		if err != nil {
			return Presigned{}, bucket.explain(err)
		}
		presigned := Presigned{URL: signed.String(), Headers: map[string]string{}}
		for name := range header {
			presigned.Headers[name] = header.Get(name)
		}
		return presigned, nil
	})
}

// CanPresign reports whether a location is on a kind of storage that PresignPut serves.
func (s *Store) CanPresign(location string) bool {
	can, _ := on(s, location, func(b backend, _ string) (bool, error) { _, ok := b.(*bucket); return ok, nil })
	return can
}

// presignedClient gives up soon on a server that can't be reached, since its caller has another way.
var presignedClient = &http.Client{
	Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSHandshakeTimeout: 5 * time.Second, ResponseHeaderTimeout: time.Minute, IdleConnTimeout: time.Minute,
	},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Put sends the content, once. Its error never quotes the URL.
func (p Presigned) Put(ctx context.Context, content io.Reader, size int64) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, p.URL, content)
	if err != nil {
		return errors.New("the presigned URL is malformed")
	}
	for name, value := range p.Headers {
		request.Header.Set(name, value)
	}
	request.ContentLength = size
	response, err := presignedClient.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("write to %s: %w", request.URL.Host, failure.Err)
	} else if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	var refusal minio.ErrorResponse
	_ = xml.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&refusal) // The status says enough without it.
	return fmt.Errorf("write to %s: %s %s", request.URL.Host, response.Status, refusal.Code)
}
