package translate

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/connect/datatype"
	"github.com/bobbin/bobbin/appmaster/internal/engine/arrowipc"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/datasource"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/proto/spark"
)

func (r *Request) read(m *spark.Read) *ast.Relation {
	refuseIf(m.Streaming, "streaming")
	if m.Table != nil {
		refuseIf(len(m.Table.Options) > 0, "reading a table with options")
		return must(names{Request: r}.Table(must(sql.ParseName(m.Table.Name))))
	}
	source := m.Source
	refuseIf(len(source.GetPredicates()) > 0, "JDBC")
	files := datasource.Files{Format: source.GetFormat(), Paths: source.GetPaths(), Options: source.GetOptions()}
	if source.GetSchema() != "" {
		files.Schema = toSchema(must(datatype.Parse(*source.Schema))).Schema
		refuseIf(len(files.Schema) == 0, "reading with a schema of no columns")
	}
	r.keep(0)
	r.bind()
	return ast.New(must(r.session.Read(r.ctx, files)))
}

// parallelism is how many partitions a range or a local relation has.
func (r *Request) parallelism() int {
	r.keep(0) // It changes as executors come and go, and a frame's random numbers must not.
	if n, set := settings.DefaultParallelism.Lookup(r.session.Settings()); set {
		return n
	}
	return must(r.session.Engine()).Parallelism()
}

func (r *Request) numbers(m *spark.Range) *ast.Relation {
	op := ast.Range{Start: m.GetStart(), End: m.End, Step: m.Step, Partitions: int(m.GetPartitions())}
	if m.Partitions == nil {
		op.Partitions = r.parallelism()
	}
	return ast.New(op)
}

func (r *Request) local(m *spark.LocalRelation) *ast.Relation {
	if m.Data == nil {
		return r.values(nil, m.Schema)
	}
	return r.values([][]byte{m.Data}, m.Schema)
}

func (r *Request) block(hash string) []byte {
	block := get(r.session, r.session.blocks, hash)
	require(block != nil, "the rows of a createDataFrame were sent to another session")
	return block
}

func (r *Request) cachedLocal(m *spark.CachedLocalRelation) *ast.Relation {
	var local spark.LocalRelation
	check(proto.Unmarshal(r.block(m.Hash), &local))
	return r.local(&local)
}

func (r *Request) chunkedLocal(m *spark.ChunkedLocalRelation) *ast.Relation {
	var schema *string
	if m.SchemaHash != nil {
		schema = new(string(r.block(*m.SchemaHash)))
	}
	return r.values(each(m.DataHashes, r.block), schema)
}

// values is the rows of some Arrow streams. If there is a declared type, its columns take theirs by position.
func (r *Request) values(streams [][]byte, declared *string) *ast.Relation {
	var (
		row  datatype.Type
		rows *vector.Batch
	)
	for _, stream := range streams {
		var part arrowipc.Table
		if check(part.Read(stream)); rows == nil {
			row, rows = datatype.Row(part.Schema, datatype.Flip(part.NotNull)), vector.NewBatch(part.Schema.Types())
		}
		require(row.Equal(vector.Struct(part.Schema...)), "the parts of a local relation have different columns")
		rows.Append(part.Rows, nil)
		r.keep(len(stream))
	}
	if declared == nil {
		require(rows != nil, "a local relation has neither rows nor a schema")
		return r.divide(row, rows)
	}
	want := must(datatype.Parse(*declared))
	if want.Kind != vector.KindStruct {
		want = datatype.Row(vector.Schema{{Name: "value", Type: want.Type}}, nil)
	}
	if rows == nil {
		return r.divide(want, vector.NewBatch(want.Children()))
	}
	require(len(want.Fields()) == len(rows.Columns), "the rows have %d columns, and the schema %d", len(rows.Columns), len(want.Fields()))
	for i, f := range want.Fields() {
		require(want.IsNullable(i) || !row.IsNullable(i), "the column %q is nullable, and the schema says that it isn't (NULLABLE_COLUMN_OR_FIELD)", f.Name)
	}
	if !alike(row.Type, want.Type) {
		rows = r.convert(row, rows, want)
	}
	return r.divide(want, rows)
}

// alike reports whether types differ only in the names of their fields. Frames of the one can be read as the other.
func alike(a, b vector.Type) bool {
	if a.IsNested() {
		return a.Kind == b.Kind && slices.EqualFunc(a.Children(), b.Children(), alike)
	}
	return a.Equal(b)
}

// convert casts a local relation's columns, as DataFrame.to does.
func (r *Request) convert(from datatype.Type, rows *vector.Batch, to datatype.Type) *vector.Batch {
	from.Type, to = numbered(from.Type), datatype.Row(numbered(to.Type).Fields(), to.Nullable())
	return r.rows("createDataFrame", ast.New(toSchema(to), r.divide(from, rows)))
}

// numbered names the fields of structs by their positions.
func numbered(t vector.Type) vector.Type {
	children := each(t.Children(), numbered)
	if t.Kind != vector.KindStruct {
		return t.WithChildren(children)
	}
	fields := make(vector.Schema, len(children))
	for i, child := range children {
		fields[i] = vector.Field{Name: fmt.Sprint("col_", i), Type: child}
	}
	return vector.Struct(fields...)
}

// divide partitions rows as Spark does those of a local relation.
func (r *Request) divide(row datatype.Type, rows *vector.Batch) *ast.Relation {
	partitions := 1
	if rows.Len > 1 {
		partitions = min(rows.Len, r.parallelism())
	}
	op := session.Values(row.Fields(), row.Nullable(), rows, partitions)
	op.Inside = row.Nulls.Inside
	return ast.New(op)
}

func (r *Request) checkpointed(id string) *ast.Relation {
	tree := get(r.session, r.session.checkpoints, id)
	require(tree != nil, "the checkpoint %s has been freed, or is another session's", id)
	r.making.volatile = true // The session holds it.
	return tree
}
