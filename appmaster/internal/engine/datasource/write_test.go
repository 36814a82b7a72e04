package datasource_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	spec "github.com/parquet-go/parquet-go/format"

	"github.com/bobbin/bobbin/appmaster/internal/engine/datasource"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/formattest"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/test/must"
)

func TestParquetTimestampsAreStoredAsInSpark(t *testing.T) {
	const key = "spark.sql.parquet.outputTimestampType"
	want := []string{"0001-01-01 00:00:00", "1969-12-31 23:59:59.999999", "9999-12-31 01:02:03"}
	schema, batch := formattest.Table(t, "at timestamp", want...)
	for kind, values := range map[spec.Type]settings.Values{spec.Int96: nil, spec.Int64: {key: "timestamp_micros"}} {
		files, cluster := datasource.Files{Paths: []string{t.TempDir() + "/out"}}, new(formattest.Cluster)
		must.Do(cluster.Write(t.Context(), must.Get(files.Sink(schema, format.ErrorIfExists, nil, values)), schema, batch))
		data := must.Get(os.ReadFile(must.Get(filepath.Glob(files.Paths[0] + "/*.parquet"))[0]))
		end, footer := len(data)-8, new(spec.FileMetaData)
		must.Do(thrift.Unmarshal(new(thrift.CompactProtocol), data[end-int(binary.LittleEndian.Uint32(data[end:])):end], footer))
		stored := footer.Schema[1].Type.V
		if _, rows, err := cluster.Read(t.Context(), files); err != nil || stored != kind || !slices.Equal(rows, want) {
			t.Errorf("%v: stored as %v and read as %q, %v", values, stored, rows, err)
		}
	}
	if _, err := (datasource.Files{Paths: []string{"out"}}).Sink(schema, format.ErrorIfExists, nil, settings.Values{key: "TIMESTAMP_MILLIS"}); err == nil {
		t.Error("milliseconds should be refused")
	}
}
