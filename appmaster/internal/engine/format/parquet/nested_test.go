package parquet

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/engine/vector/vectortest"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/formattest"
)

func TestRandomTypesReadBackAtAnyRows(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		const distinct = 20
		values := vectortest.Vector(r, vectortest.Type(r, 3), distinct)
		schema := vector.Schema{{Name: "x", Type: values.Type}}
		batch := vector.NewBatch(schema.Types())
		for range rapid.SampledFrom([]int{1, 1, 1, 1, 1, 1, 1, 1000}).Draw(r, "repeats") { // enough for several pages
			batch.Append(&vector.Batch{Columns: []*vector.Vector{values}, Len: distinct}, nil)
		}
		dir := t.TempDir() + "/out"
		if err := new(formattest.Cluster).Write(t.Context(), format.Sink{Path: dir, Encoding: Encoding{RowGroupRows: 19_000}}, schema, batch); err != nil {
			r.Fatal(schema, err)
		}
		if checkPicks(t, dir, formattest.Lines(batch)); t.Failed() {
			r.Fatal(schema)
		}
	})
}
