package format

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/internal/storage"
)

func init() {
	gob.Register(&summaryJob{})
	gob.Register(&scan{})
	gob.Register(&write{})
}

// summarizeOnDriver is the most bytes that the driver reads itself, which takes about as long as a round of tasks.
const summarizeOnDriver = 2 << 20

// Input is the files that a Format inspects.
type Input struct {
	Files []File   // at least one, unless a log has given the schema
	Keys  []string // the columns that key=value folders give, whether or not the files have them too
	Zone  string   // the session's time zone

	format  Format
	access  storage.Config
	cluster source.Cluster
}

// Of returns an input of other files on the same storage.
func (in *Input) Of(files []File) *Input {
	other := *in
	other.Files, other.Keys = files, nil
	return &other
}

// Bytes is the size of all files.
func (in *Input) Bytes() int64 { return sizeOf(in.Files) }

func sizeOf(files []File) (size int64) {
	for _, file := range files {
		size += file.Size
	}
	return size
}

// Peek opens some of the files on the driver, each as one piece, and returns what look makes of each.
func Peek[R any](ctx context.Context, in *Input, files []File, look func(*Piece) (R, error)) ([]R, error) {
	store := storeFor(in.access)
	return inParallel(ctx, files, func(ctx context.Context, file File) (result R, err error) {
		data, err := file.open(ctx, store)
		if err != nil {
			return result, err
		}
		defer data.Close()
		if result, err = look(&Piece{File: file, Data: data, End: file.Size}); err != nil {
			err = cmp.Or(file.checkUnchanged(ctx, store), err) // Otherwise the scan will find the change.
		}
		return result, err
	})
}

// A Summarizer sums up pieces, as when it infers types. It travels to executors, so it is registered with gob, as are
// its findings.
type Summarizer interface {
	Summarize(piece *Piece) (finding any, err error)
}

// Summarize shows every piece of the input to a summarizer, in tasks unless there is little, and returns the findings.
func Summarize[R any](ctx context.Context, in *Input, name string, summarizer Summarizer) ([]R, error) {
	if in.Bytes() <= summarizeOnDriver {
		return Peek(ctx, in, in.Files, func(piece *Piece) (R, error) {
			finding, err := summarizer.Summarize(piece)
			typed, _ := finding.(R)
			return typed, err
		})
	}
	job := &summaryJob{Work: in.divide(in.cluster, in.Files), Summarizer: summarizer}
	results, err := in.cluster.Run(ctx, name, job, len(job.Work.Tasks))
	if err != nil {
		return nil, err
	}
	var findings []R
	for _, result := range results {
		var batch []any
		if err := gob.NewDecoder(bytes.NewReader(result)).Decode(&batch); err != nil {
			return nil, err
		}
		for _, finding := range batch {
			typed, _ := finding.(R)
			findings = append(findings, typed)
		}
	}
	return findings, nil
}

type summaryJob struct {
	Work       work
	Summarizer Summarizer
}

func (s *summaryJob) RunTask(ctx context.Context, env *task.Env) ([]byte, error) {
	var findings []any
	err := s.Work.eachPiece(ctx, env, env.Index, func(_ int, piece *Piece) error {
		finding, err := s.Summarizer.Summarize(piece)
		findings = append(findings, finding)
		return err
	})
	if err != nil {
		return nil, err
	}
	var result bytes.Buffer
	err = gob.NewEncoder(&result).Encode(findings)
	return result.Bytes(), err
}

// work is files, cut into pieces and dealt to tasks.
type work struct {
	Access storage.Config
	Files  []File
	Tasks  [][]cut
}

// cut is a range of one of a work's files.
type cut struct {
	File       int
	Start, End int64
}

// divide sizes tasks as Spark does. Unlike Spark it cuts a file into equal pieces, and into whole waves of them, so
// that no core idles at the end, and it keeps the rows in order.
func (in *Input) divide(cluster source.Cluster, files []File) work {
	values, cores := cluster.Settings(), int64(cluster.Parallelism())
	openCost, largest := int64(settings.OpenCostInBytes.Get(values)), int64(settings.MaxPartitionBytes.Get(values))
	total := sizeOf(files) + openCost*int64(len(files))
	size := max(1, min(largest, max(openCost, total/cores)))

	w := work{Access: in.access, Files: files}
	var filled int64
	for i, file := range files {
		pieces := int64(1)
		if in.format.Splittable(file.Location) {
			pieces = max(1, (file.Size+size-1)/size)
		}
		if pieces > cores && len(files) == 1 {
			pieces = min(file.Size, (pieces+cores-1)/cores*cores)
		}
		step := (file.Size + pieces - 1) / pieces
		for start := int64(0); start < file.Size; start += step {
			piece := cut{i, start, min(start+step, file.Size)}
			if len(w.Tasks) == 0 || start > 0 || filled+piece.End-piece.Start > size {
				w.Tasks, filled = append(w.Tasks, nil), 0
			}
			last := &w.Tasks[len(w.Tasks)-1]
			*last, filled = append(*last, piece), filled+piece.End-piece.Start+openCost
		}
	}
	return w
}

// eachPiece opens remote files several at a time, since for small ones that is most of the wait.
func (w *work) eachPiece(ctx context.Context, env *task.Env, index int, use func(file int, piece *Piece) error) error {
	store, together := storeFor(w.Access), storage.ParallelCalls
	if storage.IsLocal(w.Files[0].Location) {
		together = 1
	}
	for cuts := range slices.Chunk(w.Tasks[index], together) {
		opened, err := inParallel(ctx, cuts, func(_ context.Context, c cut) (storage.File, error) { return w.Files[c.File].open(ctx, store) })
		for i, data := range opened {
			if c := cuts[i]; err == nil {
				piece := &Piece{File: w.Files[c.File], Data: data, Start: c.Start, End: c.End}
				err = use(c.File, piece)
				err = cmp.Or(piece.checkUnchanged(ctx, store), err)
				env.Metrics.InputBytes += piece.BytesRead
			}
			if data != nil {
				_ = data.Close()
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
