package executor

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/internal/auth"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/shuffleservice/blocks"
)

// The buffers of all slots come out of the part of the heap that is reserved from the pool.
const (
	writeBuffers = 32 << 20
	readBuffers  = 96 << 20
	// An executor that has gone doesn't come back, as a shuffle service does.
	executorRetryTime = 200 * time.Millisecond
)

// shuffle writes and reads map output. In a block, each frame follows its rows and its length, as varints.
type shuffle struct {
	executor                  *executor
	store                     *blocks.Store
	longRetries, shortRetries *blocks.Client
	writeBuffer               int
}

func newShuffle(e *executor, store *blocks.Store) *shuffle {
	slots := e.values.Slots()
	config := blocks.ClientConfig{
		TLS: e.trust.ClientTLS(""), Local: store, MaxInFlight: min(readBuffers/slots, readBuffers/2),
		RetryFor: e.values.FetchRetryTime(), Timeout: settings.NetworkTimeout.Get(e.values),
	}
	s := &shuffle{executor: e, store: store, longRetries: blocks.NewClient(config), writeBuffer: max(writeBuffers/max(slots, 2), 1<<20)}
	config.RetryFor = min(config.RetryFor, executorRetryTime)
	s.shortRetries = blocks.NewClient(config)
	return s
}

func (s *shuffle) close() {
	s.longRetries.Close()
	s.shortRetries.Close()
}

func (s *shuffle) name(stage int32) blocks.Shuffle {
	return blocks.Shuffle{AppAttempt: uint32(s.executor.welcome.Attempt), ID: uint32(stage)}
}

func (s *shuffle) source(server *pb.OutputServer) *blocks.Source {
	e := s.executor
	source := &blocks.Source{Address: server.Address, ServerName: auth.NodeServer(server.Node), Token: server.Token, Local: server.Node == e.Node}
	if server.Executor != 0 {
		source.ServerName, source.Token = auth.ApplicationServer(e.Start.Application), e.welcome.PeerToken
	}
	return source
}

// mapOutputs is a pb.MapOutputs, ready to fetch from.
type mapOutputs struct {
	*pb.MapOutputs
	client *blocks.Client
	inputs []blocks.Input // of the map tasks that wrote anything
	starts []int32        // for each map task, and the end, its place in inputs
}

func (s *shuffle) resolve(all []*pb.MapOutputs) []*mapOutputs {
	var resolved []*mapOutputs
	for _, outputs := range all {
		m := &mapOutputs{MapOutputs: outputs, client: s.longRetries, starts: make([]int32, 1, len(outputs.Server)+1)}
		var sources []*blocks.Source
		for _, server := range outputs.Servers {
			sources = append(sources, s.source(server))
			if server.Executor != 0 {
				m.client = s.shortRetries
			}
		}
		for i, server := range outputs.Server {
			if server != 0 {
				output := blocks.Output{Map: uint32(i), Attempt: uint32(outputs.Attempt[i])}
				m.inputs = append(m.inputs, blocks.Input{Output: output, Source: sources[server-1]})
			}
			m.starts = append(m.starts, int32(len(m.inputs)))
		}
		resolved = append(resolved, m)
	}
	return resolved
}

func (s *shuffle) copyOutput(ctx context.Context, order *pb.MoveOrder) error {
	input := blocks.Input{Output: blocks.Output{Map: uint32(order.Map), Attempt: uint32(order.Attempt)}, Source: s.source(order.Server)}
	if input.Source.Local {
		return nil // Every executor on a node serves the same files.
	}
	client := s.longRetries
	if order.Server.Executor != 0 {
		client = s.shortRetries
	}
	return client.Copy(ctx, s.name(order.Stage), input, s.store)
}

// fetchError is a failure to read what another task wrote, which is no fault of this one.
type fetchError struct {
	error
	losses []*pb.TaskReport_Loss
}

func (m *mapOutputs) explain(failure *blocks.FetchError) *fetchError {
	explained := &fetchError{error: failure}
	for _, lost := range failure.Lost {
		server := m.Servers[m.Server[lost.Map]-1]
		explained.losses = append(explained.losses, &pb.TaskReport_Loss{
			Stage: m.Stage, Map: int32(lost.Map), Attempt: int32(lost.Attempt),
			Node: server.Node, Executor: server.Executor, Unreachable: lost.Unreachable && !lost.Source.Local,
		})
	}
	return explained
}

func (a *attempt) Read(ctx context.Context, input int, each func(int, []byte) error) error {
	m, r, metrics := a.inputs[input], a.order.Ranges[4*input:], a.report.Metrics
	if m.Incomplete {
		return &fetchError{error: fmt.Errorf("a cached block has gone, and so has some output of stage %d, which it was made from", m.Stage)}
	}
	request := blocks.Request{
		Shuffle: a.executor.shuffle.name(m.Stage), From: int(r[0]), To: int(r[1]), Inputs: m.inputs[m.starts[r[2]]:m.starts[r[3]]],
	}
	if request.From == request.To || len(request.Inputs) == 0 {
		return nil
	}
	var stopped error
	var waited time.Duration
	since := time.Now()
	err := m.client.Fetch(ctx, request, func(block blocks.Block) error {
		waited += time.Since(since)
		metrics.ShuffleReadBytes += int64(len(block.Data))
		for data := block.Data; len(data) > 0 && stopped == nil; {
			rows, n := binary.Uvarint(data)
			size, k := binary.Uvarint(data[n:])
			end := n + k + int(size)
			metrics.ShuffleReadRows += int64(rows)
			stopped, data = each(int(block.Map), data[n+k:end:end]), data[end:]
		}
		since = time.Now()
		return stopped
	})
	metrics.FetchWaitUs += waited.Microseconds()
	if failure, ok := errors.AsType[*blocks.FetchError](err); ok && stopped == nil {
		return m.explain(failure)
	}
	return err
}

type mapWriter struct {
	*blocks.Writer
	rows   []int64
	digest uint64
	framed []byte
}

func (a *attempt) Write(partition, rows int, frame []byte) error {
	partitions := int(a.stage.order.Partitions)
	if partition < 0 || partition >= partitions {
		return fmt.Errorf("cannot write to partition %d of a stage that has %d", partition, partitions)
	}
	if a.output == nil {
		s := a.executor.shuffle
		output := blocks.Output{Map: uint32(a.Index), Attempt: uint32(a.Attempt)}
		a.output = &mapWriter{Writer: s.store.Create(s.name(a.stage.order.Stage), output, s.writeBuffer), rows: make([]int64, partitions)}
	}
	w := a.output
	w.rows[partition] += int64(rows)
	// A sum, since the order of frames changes no partition's rows.
	w.digest += xxh3.Hash(frame) * (2*uint64(partition) + 1)
	w.framed = append(binary.AppendUvarint(binary.AppendUvarint(w.framed[:0], uint64(rows)), uint64(len(frame))), frame...)
	return w.Write(partition, w.framed)
}

func (w *mapWriter) commit(report *pb.TaskReport) error {
	sizes, err := w.Commit()
	report.Digest, report.Written = w.digest, make([]int64, 0, 3*len(sizes))
	for _, size := range sizes {
		report.Written = append(report.Written, int64(size.Partition), size.Bytes, w.rows[size.Partition])
		report.Metrics.ShuffleWriteBytes += size.Bytes
		report.Metrics.ShuffleWriteRows += w.rows[size.Partition]
	}
	return err
}
