package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/bobbin/bobbin/proto"
)

const (
	usualTail    = 200
	maxTail      = 10_000
	maxShownLogs = 16
	maxShownText = 256 << 10
	// A node that doesn't answer holds the page up for no longer than this.
	logTimeout = 5 * time.Second
)

var errPageFull = errors.New("the page is full")

var logParameters = []string{"container", "label", "stream", "tail"}

func logRequest(r *request, tail int) *pb.LogRequest {
	streams := map[string]pb.Stream{"": pb.Stream_STREAM_BOTH, "stdout": pb.Stream_STREAM_STDOUT, "stderr": pb.Stream_STREAM_STDERR}
	return &pb.LogRequest{
		Application: r.Param("id"), Container: r.Param("container"), Label: r.Param("label"),
		Stream: choice(r, "stream", r.Param("stream"), streams), TailLines: int32(tail),
	}
}

func (s *Site) logs(r *request) (proto.Message, error) {
	app, err := s.application(r)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), logTimeout)
	defer cancel()
	view := new(pb.LogsView)
	err = s.cluster.ReadLogs(ctx, logRequest(r, r.number("tail", usualTail, 1, maxTail)), func(batch *pb.LogChunks) error {
		view.Notices = append(view.Notices, batch.Notices...)
		for _, chunk := range batch.Chunks {
			if view.More = view.More || !addChunk(view, chunk); view.More {
				return errPageFull
			}
		}
		return nil
	})
	if view.More = view.More || ctx.Err() != nil; err != nil && !view.More {
		return nil, err
	}
	slices.SortFunc(view.Logs, func(a, b *pb.LogsView_Log) int {
		return cmp.Or(cmp.Compare(a.Container, b.Container), cmp.Compare(a.Stream, b.Stream))
	})
	for _, log := range view.Logs {
		log.Text = strings.ToValidUTF8(log.Text, "\uFFFD")
	}
	return &pb.ApplicationPage{Application: app, Logs: view}, nil
}

// addChunk keeps the end of each log, as far back as it has no gap. It reports false if there is no room for another log.
func addChunk(view *pb.LogsView, chunk *pb.LogChunk) bool {
	i := slices.IndexFunc(view.Logs, func(log *pb.LogsView_Log) bool { return log.Container == chunk.Container && log.Stream == chunk.Stream })
	switch {
	case len(chunk.Data) == 0:
		return true
	case i < 0 && len(view.Logs) == maxShownLogs:
		return false
	case i < 0:
		i = len(view.Logs)
		view.Logs = append(view.Logs, &pb.LogsView_Log{Container: chunk.Container, Label: chunk.Label, Node: chunk.Node, Stream: chunk.Stream})
	}
	log := view.Logs[i]
	if log.Offset+int64(len(log.Text)) != chunk.Offset {
		log.Text = ""
	}
	log.Text += string(chunk.Data)
	log.Text = log.Text[max(0, len(log.Text)-maxShownText):]
	log.Offset = chunk.Offset + int64(len(chunk.Data)-len(log.Text))
	return true
}

// downloadLogs sends logs byte for byte, under a heading wherever another starts or the log cap has left a gap.
func (s *Site) downloadLogs(w http.ResponseWriter, r *request) error {
	asked := logRequest(r, int(r.index("tail", 0)))
	if r.problem != nil {
		return r.problem
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	var last *pb.LogChunk
	err := s.cluster.ReadLogs(r.Context(), asked, func(batch *pb.LogChunks) error {
		for _, chunk := range slices.DeleteFunc(batch.Chunks, func(chunk *pb.LogChunk) bool { return len(chunk.Data) == 0 }) {
			var heading string
			if last == nil || last.Container != chunk.Container || last.Stream != chunk.Stream || last.Offset+int64(len(last.Data)) != chunk.Offset {
				heading = fmt.Sprintf("\n==> %q on %s, %s (%s), from byte %d <==\n", chunk.Label, chunk.Node, word(chunk.Stream), chunk.Container, chunk.Offset)
			}
			if _, err := w.Write(append([]byte(heading), chunk.Data...)); err != nil {
				return err
			}
			last = chunk
		}
		for _, notice := range batch.Notices {
			if _, err := fmt.Fprintf(w, "\n==> bobbin: %s <==\n", notice); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil && last != nil {
		panic(http.ErrAbortHandler) // The only way left to tell the client that it doesn't have it all.
	}
	return err
}
