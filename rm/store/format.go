package store

import (
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/version"
)

// Format is the cluster's, as stored.
func (t *Term) Format() int32 { return t.format.Load() }

// Finalize raises the cluster's format to this release's, after which no earlier one opens it. done is as for Try.
func (t *Term) Finalize(done func(error)) {
	meta := proto.CloneOf(t.Meta)
	meta.Format = version.Format
	t.Try(func(err error) {
		if err == nil {
			t.format.Store(meta.Format)
		}
		done(err)
	}, put(metaKey, meta))
}
