package rm

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/logbundle"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
)

// However many nodes print, and however much, the leader takes no more calls or text a second than this.
const (
	copyCallsASecond = 1000
	copyBytesASecond = 128 * conf.MiB
	leastCopyPause   = time.Second
	mostInACopyCall  = 8 * conf.MiB
	// A copy may grow to its share of rm.blobSpace, or of its user's quota if that is less, within these bounds.
	leastCopyRoom, mostCopyRoom = 64 * conf.KiB, 256 * conf.MiB
)

// logCopies are the copies that one node has begun on this leader, by application. They have a lock of their own,
// which is held while their files are written, since the loop must not wait for a disk.
type logCopies struct {
	mu    sync.Mutex
	begun map[string]bool
}

func logAllowance(nodes int) *pb.LogAllowance {
	pauseMs := max(leastCopyPause.Milliseconds(), int64(nodes)*1000/copyCallsASecond)
	return &pb.LogAllowance{PauseMs: pauseMs, Bytes: min(int64(mostInACopyCall), int64(copyBytesASecond)*pauseMs/1000/int64(nodes))}
}

func (s blobService) CopyLogs(ctx context.Context, request *pb.LogCopies) (*pb.LogAllowance, error) {
	id, err := rpc.Caller(ctx, pb.Identity_KIND_NODE)
	if err != nil {
		return nil, err
	}
	type terms struct {
		copies        *logCopies
		wanted        []*pb.LogCopy
		nodes, hosted int
	}
	t, err := query(ctx, s.m, func(l *leader) (terms, error) {
		n := l.nodes[id.Node]
		if n == nil || n.link == nil || id.IssuedMs <= n.record.RemovedMs {
			return terms{}, status.Errorf(codes.Unavailable, "node %s is not attached to this leader", id.Node)
		}
		t := terms{copies: &n.logCopies, nodes: len(l.nodes), hosted: len(n.applications)}
		for _, c := range request.Copies {
			if _, hosted := n.applications[l.applications[c.Application]]; hosted && len(c.Bundle) > 0 {
				t.wanted = append(t.wanted, c)
			}
		}
		return t, nil
	})
	if err != nil {
		return nil, err
	}
	for _, c := range t.wanted {
		space := min(s.m.config.BlobSpace, conf.Size(s.m.blobs.Quota(blobs.CopiedLogs(c.Application, id.Node))))
		room := min(max(space/2/conf.Size(t.nodes*t.hosted), leastCopyRoom), mostCopyRoom)
		err = errors.Join(err, t.copies.add(s.m.blobs, id.Node, c, min(int64(room), c.Cap)))
	}
	return logAllowance(t.nodes), err
}

// add extends a copy, and cuts it to half of its room when that is full. One that the disk has no room for
// keeps only its end, and fails nothing: the node has the whole, and the others in the call must go on.
func (c *logCopies) add(store *blobs.Store, node string, more *pb.LogCopy, room int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := blobs.CopiedLogs(more.Application, node)
	trim := func(limit int64) error {
		err := store.Rewrite(name, func(to io.Writer, from io.ReaderAt) error { return logbundle.Trim(to, limit, from) })
		if status.Code(err) == codes.ResourceExhausted {
			store.Abandon(name)
			return nil
		}
		return err
	}
	if c.begun == nil {
		c.begun = map[string]bool{}
	}
	// A crash or a full disk may have left half a piece at the end.
	if !c.begun[more.Application] {
		if err := trim(room); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	size, err := store.Append(name, blobs.AtEnd, more.Bundle)
	if status.Code(err) == codes.ResourceExhausted {
		err = store.Rewrite(name, func(to io.Writer, from io.ReaderAt) error {
			return logbundle.Trim(to, int64(leastCopyRoom)/2, from, bytes.NewReader(more.Bundle))
		})
		if c.begun[more.Application] = err == nil; status.Code(err) == codes.ResourceExhausted {
			return nil
		}
		return err
	}
	if c.begun[more.Application] = err == nil; err == nil && size > room {
		return trim(room / 2)
	}
	return err
}

// drop removes a copy, once the node has handed in the whole.
func (c *logCopies) drop(store *blobs.Store, application, node string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.begun, application)
	store.Abandon(blobs.CopiedLogs(application, node))
}

// spreading keeps the loss of a thousand nodes from opening all their files at once.
var spreading = make(chan struct{}, 4)

// spreadLogCopies gives the other managers what this one has of a lost node's logs, which may be all that there will ever be.
func (l *leader) spreadLogCopies(n *node) {
	go func() {
		spreading <- struct{}{}
		defer func() { <-spreading }()
		n.logCopies.mu.Lock()
		begun := maps.Clone(n.logCopies.begun)
		n.logCopies.mu.Unlock()
		for id := range begun {
			if err := l.blobs.Publish(l.term.Context(), blobs.CopiedLogs(id, n.name)); err != nil && l.term.Context().Err() == nil {
				l.log.Warn("a lost node's logs couldn't be copied to the other managers", zap.String("node", n.name), zap.String("application", id), zap.Error(err))
			}
		}
	}()
}
