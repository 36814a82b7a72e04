package format

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/commit"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/internal/storage"
)

// staged is a file that a task attempt has written.
type staged struct {
	Name string // in the attempt's folder
	Path string // below the target
	Size int64
}

// receipt is what a task attempt hands to the commit.
type receipt struct {
	Folder string // below the staging folder
	Files  []staged
	Rows   commit.Rows // if the write hashes them
}

type attemptWriter struct {
	ctx     context.Context //nolint:containedctx // source.Writer's methods take none
	write   *write
	store   *storage.Store
	env     *task.Env
	receipt receipt
	file    *outputFile    // being written
	closing errgroup.Group // the files before it
	folders *folderRows    // nil without key=value folders
	hashes  []uint64
}

// Open implements source.Write.
func (w *write) Open(ctx context.Context, env *task.Env) (source.Writer, error) {
	if _, err := w.store().Stat(ctx, storage.Join(w.Staging, commit.Marker)); errors.Is(err, fs.ErrNotExist) {
		return nil, task.Fatal(fmt.Errorf("%s on %s is not the folder that the driver sees; write where all nodes share: "+
			"a shared disk, s3:// or hdfs://. If they do share it, another job has overwritten it since this write began", w.Target, env.Node))
	} else if err != nil {
		return nil, err
	}
	return w.newAttempt(ctx, env), nil
}

func (w *write) newAttempt(ctx context.Context, env *task.Env) *attemptWriter {
	a := &attemptWriter{ctx: ctx, write: w, store: w.store(), env: env, receipt: receipt{Folder: fmt.Sprintf("attempt-%d-%d", env.Index, env.ID)}}
	a.closing.SetLimit(storage.ParallelCalls)
	if len(w.Keys) > 0 {
		a.folders = newFolderRows(w, env)
	}
	return a
}

func (a *attemptWriter) Write(batch *vector.Batch) error {
	if batch.Len == 0 {
		return nil
	}
	a.env.Metrics.OutputRows += int64(batch.Len)
	if a.write.HashRows {
		a.hashes = batch.Hash(a.hashes)
		for _, hash := range a.hashes {
			a.receipt.Rows.Hash += hash
		}
		a.receipt.Rows.Count += int64(batch.Len)
	}
	if a.folders != nil {
		return a.folders.add(batch)
	}
	return a.encode("", batch)
}

// encode adds rows to the open file, and starts one in a folder whenever there is none or it is full.
func (a *attemptWriter) encode(folder string, batch *vector.Batch) (err error) {
	most := a.write.MaxFileRows
	for from := 0; from < batch.Len && err == nil; {
		if a.file == nil {
			if err := a.createFile(folder); err != nil {
				return err
			}
		}
		if most <= 0 {
			return a.file.encoder.Write(batch)
		}
		to := min(batch.Len, from+most-a.file.rows)
		err, a.file.rows, from = a.file.encoder.Write(batch.Slice(from, to)), a.file.rows+to-from, to
		if err == nil && a.file.rows == most {
			err = a.closeFile()
		}
	}
	return err
}

// outputFile counts the bytes on their way to storage.
type outputFile struct {
	storage.Writer
	encoder Encoder
	metrics *task.Metrics
	size    int64
	rows    int // if they are limited
}

func (f *outputFile) Write(data []byte) (int, error) {
	f.metrics.OutputBytes += int64(len(data))
	f.size += int64(len(data))
	return f.Writer.Write(data)
}

func (a *attemptWriter) folder() string { return storage.Join(a.write.Staging, a.receipt.Folder) }

func (a *attemptWriter) createFile(folder string) error {
	w := a.write
	if len(a.receipt.Files) == 0 {
		if err := a.store.Mkdir(a.ctx, a.folder()); err != nil {
			return err
		}
	}
	name := fmt.Sprintf("part-%05d-%s-c%03d%s", a.env.Index, w.ID, len(a.receipt.Files), w.Extension)
	out, err := a.store.Create(a.ctx, storage.Join(a.folder(), name))
	if err != nil {
		return err
	}
	file := &outputFile{Writer: out, metrics: &a.env.Metrics}
	a.file, a.receipt.Files = file, append(a.receipt.Files, staged{Name: name, Path: path.Join(folder, name)})
	file.encoder, err = w.Encoding.NewEncoder(file, w.storedSchema())
	return err
}

// closeFile doesn't wait for storage, which takes much longer over a small file than encoding the next does.
func (a *attemptWriter) closeFile() error {
	file := a.file
	if file == nil {
		return nil
	}
	if err := file.encoder.Close(); err != nil {
		return err
	}
	a.file, a.receipt.Files[len(a.receipt.Files)-1].Size = nil, file.size
	a.closing.Go(func() error {
		defer file.Abort()
		return file.Close()
	})
	return nil
}

func (a *attemptWriter) writeFolder(rows *waitingRows) error {
	if err := cmp.Or(a.ctx.Err(), a.closeFile()); err != nil {
		return err
	}
	return a.folders.take(rows, func(batch *vector.Batch) error { return a.encode(rows.folder, batch) })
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
	if a.folders != nil {
		defer a.folders.close()
		for _, rows := range a.folders.all {
			if err := a.writeFolder(rows); err != nil {
				return nil, err
			}
		}
	}
	if err := errors.Join(a.closeFile(), a.closing.Wait()); err != nil {
		return nil, err
	}
	return json.Marshal(a.receipt)
}

func (a *attemptWriter) Abort() {
	if a.file != nil {
		a.file.Abort()
	}
	if a.folders != nil {
		a.folders.close()
	}
	_ = a.closing.Wait()
	ctx := context.WithoutCancel(a.ctx)
	_ = a.store.RemoveAll(ctx, a.folder())
	// An attempt that outlived its write may have kept the staging folder from being removed.
	if _, err := a.store.Stat(ctx, storage.Join(a.write.Staging, commit.Marker)); errors.Is(err, fs.ErrNotExist) {
		_ = a.store.Remove(ctx, a.write.Staging)
	}
}
