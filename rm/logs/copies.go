package logs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/logbundle"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
)

// However many nodes print, and however much, the managers together take no more calls or text a second than this.
const (
	copyCallsASecond = 1000
	copyBytesASecond = 128 * conf.MiB
	leastCopyPause   = time.Second
	mostInACopyCall  = 8 * conf.MiB
	// A copy may grow to its share of rm.blobSpace, or of its user's quota if that is less, within these bounds.
	leastCopyRoom, mostCopyRoom = 64 * conf.KiB, 256 * conf.MiB
	// The leader's word that a node hosts an application is good for this many of the node's calls.
	callsPerCheck = 60
	// A node with nothing new calls this many times within rm.nodeTimeout, and at least this often if its pause allows.
	heartbeatsPerSilence = 3
	mostCopyHeartbeat    = 5 * time.Second
)

func logAllowance(nodes int64) *pb.LogAllowance {
	pauseMs := max(leastCopyPause.Milliseconds(), nodes*1000/copyCallsASecond)
	return &pb.LogAllowance{PauseMs: pauseMs, Bytes: min(int64(mostInACopyCall), int64(copyBytesASecond)*pauseMs/1000/nodes)}
}

// CopyLogs adds to the copies of a node's logs of live applications.
func (s *Service) CopyLogs(ctx context.Context, request *pb.LogCopies) (*pb.LogAllowance, error) {
	id, err := rpc.Caller(ctx, pb.Identity_KIND_NODE)
	if err != nil {
		return nil, err
	}
	if err := s.checkCopies(ctx, id, request.Copies); err != nil {
		return nil, err
	}
	holder, nodes := s.held.size(0)
	for _, more := range request.Copies {
		if c, checked, among := s.held.hear(more.Application, id.Node); !checked.IsZero() && len(more.Bundle) > 0 {
			space := min(s.Space, conf.Size(s.Blobs.Quota(blobs.CopiedLogs(c.application, c.node))))
			room := min(max(space/2/conf.Size(nodes*among), leastCopyRoom), mostCopyRoom)
			err = errors.Join(err, c.add(s.Blobs, more.Bundle, min(int64(room), more.Cap)))
			// A node that counts on another holder has yet to send the earlier bytes. One of the first release says neither.
			if request.Holder == holder || request.SentNs == 0 {
				s.held.stamp(c, cmp.Or(request.SentNs, time.Now().UnixNano()))
			}
		}
	}
	allowance := logAllowance(nodes)
	allowance.Holder, allowance.HeartbeatMs = holder, min(s.NodeTimeout/heartbeatsPerSilence, mostCopyHeartbeat).Milliseconds()
	return allowance, err
}

// checkCopies asks the leader about a node's applications, if it brings output of one that is new here or was checked long ago.
func (s *Service) checkCopies(ctx context.Context, id *pb.Identity, copies []*pb.LogCopy) error {
	_, nodes := s.held.size(0)
	lifetime := callsPerCheck * time.Duration(logAllowance(max(nodes, 1)).PauseMs) * time.Millisecond
	unknown, stale := nodes == 0, false
	applications := make([]string, len(copies))
	for i, more := range copies {
		applications[i] = more.Application
		if _, checked, _ := s.held.hear(more.Application, id.Node); len(more.Bundle) > 0 {
			unknown, stale = unknown || checked.IsZero(), stale || time.Since(checked) > lifetime
		}
	}
	if !unknown && !stale {
		return nil
	}
	hosting, err := s.hosting(ctx, id, applications...)
	if err == nil && !hosting.Attached {
		err = status.Errorf(codes.Unavailable, "node %s is not attached to the leader", id.Node)
	}
	if !unknown && status.Code(err) == codes.Unavailable {
		return nil // Copying goes on through a failover.
	} else if err != nil {
		return err
	}
	s.held.size(hosting.Nodes)
	for _, application := range applications {
		s.held.check(application, id.Node, slices.Contains(hosting.Here, application), hosting.Applications)
	}
	return nil
}

// add extends a copy, and cuts it to half of its room when that is full. One that the disk has no room for
// keeps only its end, and fails nothing: the node has the whole, and the others in the call must go on.
func (c *heldCopy) add(store *blobs.Store, bundle []byte, room int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.room = room
	name := blobs.CopiedLogs(c.application, c.node)
	trim := func(limit int64) error {
		err := store.Rewrite(name, func(to io.Writer, from io.ReaderAt) error { return logbundle.Trim(to, limit, from) })
		if status.Code(err) == codes.ResourceExhausted {
			store.Abandon(name)
			return nil
		}
		return err
	}
	// A crash or a full disk may have left half a piece at the end.
	if !c.intact {
		if err := trim(room); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	size, err := store.Append(name, blobs.AtEnd, bundle)
	if status.Code(err) == codes.ResourceExhausted {
		err = store.Rewrite(name, func(to io.Writer, from io.ReaderAt) error {
			return logbundle.Trim(to, int64(leastCopyRoom)/2, from, bytes.NewReader(bundle))
		})
		if c.intact = err == nil; status.Code(err) == codes.ResourceExhausted {
			return nil
		}
		return err
	}
	if c.intact = err == nil; err == nil && size > room {
		return trim(room / 2)
	}
	return err
}

// dropCopy is for when the node has handed in the whole. If another manager has the copy, it finds that out in time.
func (s *Service) dropCopy(application, node string) {
	if c, _, _ := s.held.hear(application, node); c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		s.Blobs.Abandon(blobs.CopiedLogs(application, node))
		s.held.forget(c, time.Now())
	}
}
