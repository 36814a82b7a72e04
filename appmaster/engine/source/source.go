// Package source is how tables get into and out of the engine: the interfaces that file formats implement.
//
// A Source is opened on the driver when a frame is made of it. The Table that results plans a Scan, which travels
// to the executors. Whatever travels (Scan, Job, Write) is encoded with gob: export its fields and gob.Register it.
package source

import (
	"context"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
)

// Source is a table that a job has named but nothing has looked at yet.
type Source interface {
	// Open lists files and finds the schema. Once it has succeeded it is not called again.
	Open(ctx context.Context, cluster Cluster) (Table, error)
}

// Cluster is what a source or sink may use on the driver.
type Cluster interface {
	Settings() settings.Values
	// PermitCommit returns nil only if this driver is still the current attempt. Call it just before a commit.
	PermitCommit(ctx context.Context) error
	// Parallelism is the number of tasks that can run at once, at least 2.
	Parallelism() int
	// Run runs job as one stage of that many tasks, and returns the result of each.
	Run(ctx context.Context, name string, job Job, tasks int) ([][]byte, error)
}

// Job is work for executors that is not a query, such as inferring a schema. Its tasks, which
// env.Index tells apart, run concurrently.
type Job interface {
	RunTask(ctx context.Context, env *task.Env) ([]byte, error)
}

// Table is an opened source. Its methods may be called concurrently.
type Table interface {
	// String describes the table in a plan, as "parquet /data/orders".
	String() string
	Schema() vector.Schema
	// Stats is cheap: it reports what Open learned.
	Stats() Stats
	// Plan divides the reading into partitions, one for each task. It is called for every query.
	Plan(ctx context.Context, cluster Cluster, request Request) (Scan, error)
}

// Stats are estimates, by which the planner orders joins and picks what to broadcast.
type Stats struct {
	Rows      int64
	Bytes     int64         // as stored
	Columns   []ColumnStats // empty, or one for each column
	FromFiles bool          // see FileColumns
}

// ColumnStats are estimates for one column. Any may be left zero.
type ColumnStats struct {
	Bounds   *vector.Vector // two rows: the least value and the greatest
	Distinct int64          // about how many different values there are
	Width    int            // a string's mean length
}

// Request says what a query needs of a table.
type Request struct {
	// Columns are positions in the table's schema, none repeated. There are none for a count.
	Columns []int
	// Types, unless nil, has a type for each of Columns: the table's, or that with fields left out of its structs, at
	// any depth. The column's vectors are of that type, and a format that can skips the other fields.
	Types []vector.Type
	// Predicates all hold for every row that the query wants. A scan may use them to skip folders, row groups or
	// pages. It needn't: the engine filters the rows in any case.
	Predicates []Predicate
}

// Type is that of the vectors for Columns[i], in a table of that schema.
func (r Request) Type(schema vector.Schema, i int) vector.Type {
	if r.Types != nil {
		return r.Types[i]
	}
	return schema[r.Columns[i]].Type
}

// Predicate compares a column with constants. A null passes only IsNull. The order is vector.Compare's.
type Predicate struct {
	Column int // position in the table's schema
	Op     Op
	Values *vector.Vector // of the column's type, never null: one row, any number for In (ascending), nil for IsNull and NotNull
}

// Op is the test that a Predicate makes.
type Op uint8

// The tests. Equality is In with one value.
const (
	In Op = iota
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
	IsNull
	NotNull
)

// Scan reads a table on executors. Tasks share one Scan and call Read concurrently.
type Scan interface {
	// Partitions is the number of tasks; it may be 0.
	Partitions() int
	// Bytes is about how much a partition reads from storage.
	Bytes(partition int) int64
	// Read hands the partition's rows to emit, in the same order on every call. It returns emit's error as it is (or
	// wrapped with %w), which is also how a query that has enough rows stops it. It adds to env.Metrics.InputBytes.
	Read(ctx context.Context, env *task.Env, partition int, emit func(Chunk) error) error
}

// Chunk is from 1 to vector.BatchRows rows whose columns need not be decoded yet. The engine asks first for the columns
// that it filters on, then for the others at the rows that are left.
type Chunk interface {
	Len() int
	// Column returns the given rows (ascending, at least one; nil means all) of the column Request.Columns[i].
	// It is called at most once for each column, in any order, and not at all once no row is left. The vector is
	// only read, and only until emit returns.
	Column(i int, rows []int32) (*vector.Vector, error)
}

// Decoded is a Chunk for a reader that has all columns at hand. Keep one, and set Batch for each chunk.
type Decoded struct {
	Batch *vector.Batch
	taken *vector.Batch
}

// Len implements Chunk.
func (d *Decoded) Len() int { return d.Batch.Len }

// Column implements Chunk.
func (d *Decoded) Column(i int, rows []int32) (*vector.Vector, error) {
	if rows == nil {
		return d.Batch.Columns[i], nil
	}
	if d.taken == nil {
		d.taken = vector.NewBatch(d.Batch.Types())
	}
	d.taken.Columns[i].Take(d.Batch.Columns[i], rows)
	return d.taken.Columns[i], nil
}
