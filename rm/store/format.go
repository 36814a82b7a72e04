package store

import (
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/version"
	"github.com/bobbin/bobbin/rm/records"
)

// Format is the cluster's, as stored.
func (t *Term) Format() int32 { return t.format.Load() }

// Finalized reports whether the cluster may store what the release before refuses, and depend on what that would drop.
// Once true, it stays so.
func (t *Term) Finalized() bool { return t.Format() >= version.Format }

// Finalize raises the cluster's format to this release's, after which no earlier one opens it. done is as for Try.
func (t *Term) Finalize(done func(error)) {
	meta := proto.CloneOf(t.Meta)
	meta.Format = version.Format
	t.Try(func(err error) {
		if err == nil {
			t.format.Store(meta.Format)
		}
		done(err)
	}, records.Put(metaKey, meta))
}
