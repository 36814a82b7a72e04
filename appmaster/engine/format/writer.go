package format

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/internal/storage"
)

// Rows for key=value folders wait in memory, so that mixed input makes few files without keeping many open.
const (
	maxWaitingBytes = 32 << 20
	maxOpenFiles    = 4
)

// staged is a file that a task attempt has written.
type staged struct {
	Name string // in the attempt's folder
	Path string // below the target
}

// receipt is what a task attempt hands to the commit.
type receipt struct {
	Folder string // below the staging folder
	Files  []staged
}

type attemptWriter struct {
	ctx     context.Context //nolint:containedctx // source.Writer's methods take none
	write   *write
	env     *task.Env
	receipt receipt
	open    map[string]*outputFile // by key=value folder

	waiting      map[string]*waitingRows
	waitingBytes int64
	stored       vector.Batch
}

type waitingRows struct {
	batch *vector.Batch
	rows  []int32 // of the batch being written
}

// Open implements source.Write.
func (w *write) Open(ctx context.Context, env *task.Env) (source.Writer, error) {
	if _, err := w.store().Stat(ctx, storage.Join(w.Staging, sharedMarker)); errors.Is(err, fs.ErrNotExist) {
		return nil, task.Fatal(fmt.Errorf("%s on %s is not the folder that the driver sees; write where all nodes share: "+
			"a shared disk, s3:// or hdfs://", w.Target, env.Node))
	} else if err != nil {
		return nil, err
	}
	return w.newAttempt(ctx, env), nil
}

func (w *write) newAttempt(ctx context.Context, env *task.Env) *attemptWriter {
	return &attemptWriter{
		ctx: ctx, write: w, env: env, receipt: receipt{Folder: fmt.Sprintf("attempt-%d-%d", env.Index, env.ID)},
		open: map[string]*outputFile{}, waiting: map[string]*waitingRows{},
	}
}

func (a *attemptWriter) Write(batch *vector.Batch) error {
	if batch.Len == 0 {
		return nil
	}
	a.env.Metrics.OutputRows += int64(batch.Len)
	if len(a.write.Keys) == 0 {
		return a.writeTo("", batch)
	}
	a.stored = vector.Batch{Columns: a.stored.Columns[:0], Len: batch.Len}
	for _, column := range a.write.Stored {
		a.stored.Columns = append(a.stored.Columns, batch.Columns[column])
	}
	for _, group := range a.groupByFolder(batch) {
		before := group.batch.Footprint()
		group.batch.Append(&a.stored, group.rows)
		a.waitingBytes, group.rows = a.waitingBytes+group.batch.Footprint()-before, nil
	}
	if a.waitingBytes > maxWaitingBytes {
		return a.flush()
	}
	return nil
}

func (a *attemptWriter) groupByFolder(batch *vector.Batch) (groups []*waitingRows) {
	var folder, text []byte
	for row := range batch.Len {
		folder = folder[:0]
		for _, key := range a.write.Keys {
			if text = text[:0]; !batch.Columns[key].IsNull(row) {
				text = batch.Columns[key].AppendText(text, row)
			}
			if len(text) == 0 {
				text = append(text, nullFolder...)
			}
			folder = append(appendEscaped(folder, []byte(a.write.Schema[key].Name)), '=')
			folder = append(appendEscaped(folder, text), '/')
		}
		group := a.waiting[string(folder)]
		if group == nil {
			group = &waitingRows{batch: vector.NewBatch(a.stored.Types())}
			a.waiting[string(folder)] = group
		}
		if len(group.rows) == 0 {
			groups = append(groups, group)
		}
		group.rows = append(group.rows, int32(row))
	}
	return groups
}

func (a *attemptWriter) flush() error {
	for _, folder := range slices.Sorted(maps.Keys(a.waiting)) {
		err := a.waiting[folder].batch.Each(func(batch *vector.Batch) error { return a.writeTo(folder, batch) })
		if err == nil && len(a.open) > maxOpenFiles {
			err = a.closeFile(folder)
		}
		if err != nil {
			return err
		}
		delete(a.waiting, folder)
	}
	a.waitingBytes = 0
	return nil
}

// outputFile counts the bytes on their way to storage.
type outputFile struct {
	storage.Writer
	encoder Encoder
	metrics *task.Metrics
}

func (f *outputFile) Write(data []byte) (int, error) {
	f.metrics.OutputBytes += int64(len(data))
	return f.Writer.Write(data)
}

func (a *attemptWriter) writeTo(folder string, batch *vector.Batch) error {
	if a.open[folder] == nil {
		if err := a.createFile(folder); err != nil {
			return err
		}
	}
	return a.open[folder].encoder.Write(batch)
}

func (a *attemptWriter) folder() string { return storage.Join(a.write.Staging, a.receipt.Folder) }

func (a *attemptWriter) createFile(folder string) error {
	w := a.write
	if len(a.receipt.Files) == 0 {
		if err := w.store().MkdirAll(a.ctx, a.folder()); err != nil {
			return err
		}
	}
	name := fmt.Sprintf("part-%05d-%s-c%03d%s", a.env.Index, w.ID, len(a.receipt.Files), w.Extension)
	out, err := w.store().Create(a.ctx, storage.Join(a.folder(), name))
	if err != nil {
		return err
	}
	file := &outputFile{Writer: out, metrics: &a.env.Metrics}
	a.open[folder], a.receipt.Files = file, append(a.receipt.Files, staged{name, path.Join(folder, name)})
	file.encoder, err = w.Encoding.NewEncoder(file, w.storedSchema())
	return err
}

func (a *attemptWriter) closeFile(folder string) error {
	file := a.open[folder]
	if err := file.encoder.Close(); err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	delete(a.open, folder)
	return nil
}

func (a *attemptWriter) Close() ([]byte, error) {
	written, err := a.finish()
	if err != nil {
		return nil, err
	}
	return written, a.env.PermitCommit(a.ctx)
}

// finish stores all rows, and returns the receipt.
func (a *attemptWriter) finish() ([]byte, error) {
	if err := a.flush(); err != nil {
		return nil, err
	}
	for folder := range a.open {
		if err := a.closeFile(folder); err != nil {
			return nil, err
		}
	}
	return json.Marshal(a.receipt)
}

func (a *attemptWriter) Abort() {
	for _, file := range a.open {
		file.Abort()
	}
	ctx, store, leftover := context.WithoutCancel(a.ctx), a.write.store(), a.folder()
	// An attempt that outlived its write has made the staging folder anew.
	if _, err := store.Stat(ctx, storage.Join(a.write.Staging, sharedMarker)); errors.Is(err, fs.ErrNotExist) {
		leftover = a.write.Staging
	}
	_ = store.RemoveAll(ctx, leftover)
}
