// Package formattest runs sources and sinks in one process, for tests. What would travel to executors goes through gob.
package formattest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/jsonvalue"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
)

// Cluster is a source.Cluster that runs tasks one after another.
type Cluster struct {
	Values settings.Values
	Denied error  // what PermitCommit returns
	Rounds int    // of tasks run so far
	Notice string // the first that a scan gave
}

// Splitting returns a Cluster that cuts files into pieces of at most that many bytes.
func Splitting(size int) *Cluster {
	return &Cluster{Values: settings.Values{settings.MaxPartitionBytes.Name: strconv.Itoa(size)}}
}

// Settings implements source.Cluster.
func (c *Cluster) Settings() settings.Values { return c.Values }

// PermitCommit implements source.Cluster.
func (c *Cluster) PermitCommit(context.Context) error { return c.Denied }

// Parallelism implements source.Cluster.
func (c *Cluster) Parallelism() int { return 2 }

// Run implements source.Cluster.
func (c *Cluster) Run(ctx context.Context, _ string, job source.Job, tasks int) ([][]byte, error) {
	c.Rounds++
	job, err := ship(job)
	results := make([][]byte, tasks)
	for i := 0; i < tasks && err == nil; i++ {
		results[i], err = job.RunTask(ctx, Env(i, i))
	}
	return results, err
}

func ship[T any](value T) (shipped T, err error) {
	var wire bytes.Buffer
	if err = gob.NewEncoder(&wire).Encode(&value); err == nil {
		err = gob.NewDecoder(&wire).Decode(&shipped)
	}
	return shipped, err
}

// IO lets a task commit.
type IO struct {
	task.IO
	Dir string // for one that spills
}

// PermitCommit implements task.IO.
func (IO) PermitCommit(context.Context) error { return nil }

// Scratch implements task.IO.
func (io IO) Scratch() (string, error) { return io.Dir, nil }

// Env is the environment of a task attempt, which may commit.
func Env(index, id int) *task.Env {
	return &task.Env{IO: IO{}, Index: index, ID: int64(id), Node: "node-1"}
}

// Scan hands every chunk of a request to emit.
func (c *Cluster) Scan(ctx context.Context, table source.Table, request source.Request, emit func(source.Chunk) error) error {
	scan, err := table.Plan(ctx, c, request)
	if err == nil {
		scan, err = ship(scan)
	}
	for i := 0; err == nil && i < scan.Partitions(); i++ {
		env := Env(i, i)
		err = scan.Read(ctx, env, i, emit)
		c.Notice = cmp.Or(c.Notice, env.Notice)
	}
	return err
}

// Read returns a source's schema, and as Lines all rows that the predicates don't skip, without unsupported columns.
func (c *Cluster) Read(ctx context.Context, src source.Source, predicates ...source.Predicate) (vector.Schema, []string, error) {
	table, err := src.Open(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	request := source.Request{Predicates: predicates}
	for i, field := range table.Schema() {
		if !field.Type.Has(vector.KindUnsupported) {
			request.Columns = append(request.Columns, i)
		}
	}
	var lines []string
	err = c.Scan(ctx, table, request, func(chunk source.Chunk) (err error) {
		batch := &vector.Batch{Columns: make([]*vector.Vector, len(request.Columns)), Len: chunk.Len()}
		for i := range batch.Columns {
			if batch.Columns[i], err = chunk.Column(i, nil); err != nil {
				return err
			}
		}
		lines = append(lines, Lines(batch)...)
		return nil
	})
	return table.Schema(), lines, err
}

// Lines has a line for each row, such as "1|NULL|paid".
func Lines(batch *vector.Batch) []string {
	lines := make([]string, batch.Len)
	for row := range lines {
		cells := make([]string, len(batch.Columns))
		for i, column := range batch.Columns {
			if cells[i] = "NULL"; !column.IsNull(row) {
				cells[i] = string(column.AppendText(nil, row))
			}
		}
		lines[row] = strings.Join(cells, "|")
	}
	return lines
}

// Table is the opposite of Lines, for a schema in DDL. A list, struct or map is written as JSON.
func Table(t testing.TB, ddl string, lines ...string) (vector.Schema, *vector.Batch) {
	t.Helper()
	schema, err := vector.ParseSchema(ddl)
	if err != nil {
		t.Fatal(err)
	}
	batch := vector.NewBatch(schema.Types())
	for _, line := range lines {
		for i, cell := range strings.Split(line, "|") {
			if cell == "NULL" {
				batch.Columns[i].AppendNull()
			} else if schema[i].Type.IsNested() {
				if err := new(jsonvalue.Decoder).Append(batch.Columns[i], []byte(cell)); err != nil {
					t.Fatalf("%s: %v", cell, err)
				}
			} else if !batch.Columns[i].AppendParsed([]byte(cell)) {
				t.Fatalf("%q is not of type %v", cell, schema[i].Type)
			}
		}
	}
	batch.Len = len(lines)
	return schema, batch
}

// Attempt writes a batch as one task attempt, and returns its receipt.
func Attempt(ctx context.Context, write source.Write, env *task.Env, batch *vector.Batch) ([]byte, error) {
	write, err := ship(write)
	if err != nil {
		return nil, err
	}
	writer, err := write.Open(ctx, env)
	if err != nil {
		return nil, err
	}
	if err := batch.Each(writer.Write); err != nil {
		writer.Abort()
		return nil, err
	}
	return writer.Close()
}

// Write runs a sink with a task for each batch.
func (c *Cluster) Write(ctx context.Context, sink source.Sink, schema vector.Schema, batches ...*vector.Batch) error {
	write, err := sink.Begin(ctx, c, schema)
	if err != nil || write == nil {
		return err
	}
	receipts := make([][]byte, len(batches))
	for i := 0; i < len(batches) && err == nil; i++ {
		receipts[i], err = Attempt(ctx, write, Env(i, i), batches[i])
	}
	if err == nil {
		err = write.Commit(ctx, receipts)
	}
	if err != nil {
		_ = write.Abort(ctx)
	}
	return err
}

// Files makes a temporary folder, given paths within it and their contents in turn.
func Files(t testing.TB, pathsAndContents ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(pathsAndContents); i += 2 {
		path := filepath.Join(dir, pathsAndContents[i])
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(pathsAndContents[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
