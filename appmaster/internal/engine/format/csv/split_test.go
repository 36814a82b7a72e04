package csv

import (
	"bytes"
	"cmp"
	standard "encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/formattest"
)

func TestQuotedNewlinesAtEverySplitSize(t *testing.T) {
	content, want := "id,note\n", "id string, note string"
	for i := range 1041 {
		// The second line of each note looks like a record.
		content += fmt.Sprintf("%d,\"first\n%d,second\"\n", i, i)
		want += fmt.Sprintf("\n%d|first\n%d,second", i, i)
	}
	for _, size := range []int{16, 17, 23, 64, 100, 1000, 4096, 1 << 20} {
		if got, err := read(t, formattest.Splitting(size), Format{Header: true}, content); err != nil || got != want {
			t.Errorf("pieces of %d bytes give other rows: %v", size, err)
		}
	}
}

// Far from the header, looking back must settle where a piece starts by itself.
func TestSplitsFarIntoAFile(t *testing.T) {
	for name, row := range map[string]string{
		"no quotes":             "abc,def\n",
		"empty quotes":          "\"\",def\n",
		"readings never agree":  "\"\n\",\"\n\"\n",
		"bare quotes":           "5\" disk,x\n",
		"long field of records": "1,\"" + strings.Repeat("2,3\n", 9000) + "\"\n",
	} {
		content, f := "a,b\n"+strings.Repeat(row, 600_000/len(row)), Format{Header: true, TextOptions: format.TextOptions{MaxRecord: 40_000}}
		want, err := read(t, &formattest.Cluster{}, f, content)
		if err != nil {
			t.Fatal(name, err)
		}
		if got, err := read(t, formattest.Splitting(25_013), f, content); err != nil || got != want {
			t.Errorf("%s: pieces give other rows: %v", name, err)
		}
	}
}

// agreeWithStandard checks that whatever encoding/csv accepts gives the same rows, and that splitting changes nothing.
func agreeWithStandard(t *testing.T, body string, size int) {
	t.Helper()
	content, f := "a,b\n"+body, Format{Header: true, Delimiter: ',', Escape: quote, EmptyRows: KeepEmptyRows, Totals: Keep, RepeatedHeaders: Keep}
	whole, wholeErr := read(t, &formattest.Cluster{}, f, content)
	split, splitErr := read(t, formattest.Splitting(size), f, content)
	if (wholeErr == nil) != (splitErr == nil) || wholeErr == nil && whole != split {
		t.Fatalf("%q: whole %q, %v; in pieces of %d %q, %v", body, whole, wholeErr, size, split, splitErr)
	}
	records, err := standard.NewReader(strings.NewReader(content)).ReadAll()
	if err != nil || strings.ContainsAny(body, "\r\x00") || strings.ToValidUTF8(body, "") != body {
		return
	}
	want := "a string, b string"
	for _, record := range records[1:] {
		want += "\n" + cmp.Or(record[0], "NULL") + "|" + cmp.Or(record[1], "NULL")
	}
	if wholeErr != nil || whole != want {
		t.Fatalf("%q: got %q, %v; want %q", body, whole, wholeErr, want)
	}
}

func FuzzAgainstStandard(f *testing.F) {
	f.Add("1,\"x\n\"\"y\"\n,\n\n2,3", uint8(3))
	f.Add(strings.Repeat("12345,é\n", 20)+"1,\"\r\n\"\r\n", uint8(70))
	f.Fuzz(func(t *testing.T, body string, size uint8) { agreeWithStandard(t, body, int(size)+1+len(body)/16) })
}

func TestRandomRecordsAgainstStandard(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		// Without quotes and newlines in the fields, the records take the fast way.
		letters := rapid.SampledFrom([]string{"\"\n, aé", ", aé"}).Draw(r, "letters")
		field := rapid.StringOfN(rapid.SampledFrom([]rune(letters)), 0, 20, -1)
		var body bytes.Buffer
		if err := standard.NewWriter(&body).WriteAll(rapid.SliceOf(rapid.SliceOfN(field, 2, 2)).Draw(r, "records")); err != nil {
			r.Fatal(err)
		}
		agreeWithStandard(t, body.String(), rapid.IntRange(1, 40).Draw(r, "size"))
	})
}

// Whenever the fast way takes a block, it must find what the careful way does.
func TestIndexAgreesWithParseRecord(t *testing.T) {
	field := rapid.SampledFrom([]string{"", "a", "abcdefghijklm", `""`, `"a,b"`, "\"a\r\"", `"abcdefg"`, `"a"`, "a", `a"`, `"a"b`, `"a""b"`, `"`, "\"a\"\r"})
	rapid.Check(t, func(r *rapid.T) {
		content, newline := "a,b\n"+strings.Repeat("1,2\n", rapid.IntRange(0, 16).Draw(r, "offset")), rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(r, "newline")
		for _, fields := range rapid.SliceOfN(rapid.SliceOfN(field, 2, 2), 1, 4).Draw(r, "records") {
			content += strings.Join(fields, ",") + newline
		}
		f := Format{Header: true, Delimiter: ',', EmptyRows: SkipEmptyRows}
		fast, fastErr := read(t, &formattest.Cluster{}, f, content)
		careful, carefulErr := read(t, &formattest.Cluster{}, f, content+"\n") // a blank line rules out the fast way
		if (fastErr == nil) != (carefulErr == nil) || fastErr == nil && fast != careful {
			r.Fatalf("%q: %q, %v; but carefully %q, %v", content, fast, fastErr, careful, carefulErr)
		}
	})
}

func TestWrittenFilesReadBack(t *testing.T) {
	lines := []string{"1|a,\"b\"\r\nc|1.5", "NULL|NULL|NULL", "3| x|-1.0E-5", "4|\"|NaN"}
	schema, batch := formattest.Table(t, "id int, `a;b` string, x double", lines...)
	for _, compression := range []format.Compression{"none", "gzip", "zstd"} {
		dir, cluster := t.TempDir()+"/out", formattest.Splitting(7)
		if err := cluster.Write(t.Context(), format.Sink{Path: dir, Encoding: Encoding{Header: true, TextOutput: format.TextOutput{Compression: compression}}}, schema, batch); err != nil {
			t.Fatal(err)
		}
		got, rows, err := cluster.Read(t.Context(), format.Source{Path: dir, Format: inferring})
		if err != nil || got.String() != schema.String() || !slices.Equal(rows, lines) {
			t.Errorf("%s: %v %q %v", compression, got, rows, err)
		}
	}
}

func BenchmarkInferAndRead(b *testing.B) {
	b.Run("plain", func(b *testing.B) { inferAndRead(b, "paid", "refunded", "paid") })
	b.Run("quoted", func(b *testing.B) { inferAndRead(b, `"paid"`, `"refunded, in part"`, `"paid"`) })
}

func inferAndRead(b *testing.B, statuses ...string) {
	b.Helper()
	content := []byte("order_id,customer_id,status,amount\n")
	for i := range 1_000_000 {
		content = fmt.Appendf(content, "%d,%d,%s,%d.%02d\n", i+1e7, i*7919%100_000, statuses[i*i%7%3], i*31%500, i%100)
	}
	src, cluster := format.Source{Path: formattest.Files(b, "in.csv", string(content)), Format: inferring}, &formattest.Cluster{}
	b.SetBytes(int64(len(content)))
	for b.Loop() {
		table, err := src.Open(b.Context(), cluster)
		if err == nil {
			err = cluster.Scan(b.Context(), table, source.Request{Columns: []int{1, 2, 3}}, func(chunk source.Chunk) (err error) {
				for i := 0; i < 3 && err == nil; i++ {
					_, err = chunk.Column(i, vector.AllRows(chunk.Len()))
				}
				return err
			})
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}
