package csv

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/formattest"
	"github.com/bobbin/bobbin/appmaster/task"
)

var inferring = Format{Header: true, InferSchema: true}

func with(change func(*Format)) Format {
	f := inferring
	change(&f)
	return f
}

func schemaOf(t *testing.T, ddl string) vector.Schema {
	t.Helper()
	schema, _ := formattest.Table(t, ddl)
	return schema
}

// read returns the schema and the rows, a line each.
func read(t *testing.T, cluster *formattest.Cluster, f Format, content string) (string, error) {
	t.Helper()
	schema, rows, err := cluster.Read(t.Context(), format.Source{Path: formattest.Files(t, "in.csv", content) + "/in.csv", Format: f})
	return strings.Join(append([]string{schema.String()}, rows...), "\n"), err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "id,status,amount\n1,paid,12.5\n2,\"a, \"\"b\"\"\nc\",3\n3,,1234.5\n"
	const want = "id int, status string, amount double\n1|paid|12.5\n2|a, \"b\"\nc|3.0\n3|NULL|1234.5"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		format  Format
		content string
	}{
		"clean":            {inferring, clean},
		"BOM":              {inferring, "\ufeff" + clean},
		"UTF-16":           {inferring, utf16},
		"CRLF":             {inferring, strings.Replace(strings.ReplaceAll(clean, "\n", "\r\n"), "\r\nc", "\nc", 1)},
		"CR":               {inferring, "id,status,amount\r1,paid,12.5\r2,\"a, \"\"b\"\"\nc\",3\r3,,1234.5\r"},
		"no last newline":  {inferring, strings.TrimSpace(clean)},
		"empty rows":       {inferring, "\n,,\n" + strings.Replace(clean, "12.5\n", "12.5\n\n,,\n  \n", 1) + ",,\n\n"},
		"tabs":             {inferring, "id\tstatus\tamount\n1\tpaid\t12.5\n2\t\"a, \"\"b\"\"\nc\"\t3\n3\t\t1234.5\n"},
		"decimal commas":   {inferring, "id;status;amount\n1;paid;12,5\n2;\"a, \"\"b\"\"\nc\";3\n3;;1.234,5\n"},
		"Excel's sep line": {inferring, "sep=,\n" + clean},
		"padded":           {inferring, "id, status, amount\n1, paid, 12.5\n2, \"a, \"\"b\"\"\nc\", 3\n3, , 1234.5\n"},
		"title":            {with(func(f *Format) { f.SkipLines, f.HasSkipLines = 1, true }), "Orders\n" + clean},
		"backslashes":      {inferring, strings.ReplaceAll(clean, `""b""`, `\"b\"`)},
		"null value":       {with(func(f *Format) { f.NullValue = "NA" }), strings.Replace(clean, ",,", ",NA,", 1)},
		"schema by name": {
			with(func(f *Format) { f.Schema = schemaOf(t, "id int, status string, amount double") }),
			"AMOUNT,x,ID,Status\n12.5,,1,paid\n3,,2,\"a, \"\"b\"\"\nc\"\n1234.5,,3,\n",
		},
	} {
		for _, size := range []int{3, 17, 1 << 20} {
			if got, err := read(t, formattest.Splitting(size), c.format, c.content); err != nil || got != want {
				t.Errorf("%s in pieces of %d: %v\n%s", name, size, err, cmp.Diff(want, got))
			}
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for _, c := range []struct {
		format        Format
		content, want string
	}{
		{inferring, "a,b\n1,\"x\ny\"\n2,3,4\n", "in.csv, line 4: the row has 3 fields, not 2"},
		{inferring, "a,b\n1,2\n3\n4,5,6\n", "in.csv, line 3: the row has 1 field, not 2"},
		{inferring, "a,b\n1,2\n3,\"x\n4,5\n", "line 3: a quote opens here and never closes"},
		{with(func(f *Format) { f.Escape = quote }), "a,b\n1,\"x\\\"y\"\n", `line 2: text follows a closing quote`},
		{inferring, "Orders\n\na,b\n1,2\n3,4\n", "frame.SkipLines"},
		{inferring, "Orders,,\na,b,c\n1,2,3\n", "frame.SkipLines"},
		{inferring, "Orders,2024\na,b,c\n1,2,3\n", "frame.SkipLines"},
		{inferring, "Who,,What,\na,b,c,d\n1,2,3,4\n", "frame.SkipLines"},
		{inferring, "a,b;c\n1,2;3\n", "frame.Delimiter"},
		{inferring, "a,b\n1,caf\xe9\n", `line 2: "caf\xe9" is not UTF-8`},
		{inferring, "a;b\n1,5;1.234\n2;7\n", `in the column "b" numbers such as 1.234; add frame.DecimalComma`},
		{inferring, "", "is empty"},
		{inferring, "\x1f\x8b\x08\x00\x00\x00", "is not compressed as"},
		{inferring, "PK\x03\x04\x14\x00", "an Excel workbook"},
		{with(func(f *Format) { f.MaxRecord = 1000 }), "a,b\n1,\"" + strings.Repeat("x\n", 200_000), "line 2: the record is longer than"},
		{with(func(f *Format) { f.Schema = schemaOf(t, "a int, b int") }), "a,b\n1,2\n3,4.5\n", `line 3: "4.5" in the column "b" is not of type int`},
		{with(func(f *Format) { f.Schema = schemaOf(t, "b int, c int") }), "a,b\n1,2\n", `the header has no column "c"`},
	} {
		_, err := read(t, &formattest.Cluster{}, c.format, c.content)
		if err == nil || !strings.Contains(err.Error(), c.want) || !task.IsFatal(err) {
			t.Errorf("%.40q: got %v, want a fatal error with %q", c.content, err, c.want)
		}
	}
}

func TestOptions(t *testing.T) {
	for _, c := range []struct {
		format        Format
		content, want string
	}{
		{Format{}, "a;b,1\n5\" disk,2\n", "_c0 string, _c1 string\na;b|1\n5\" disk|2"},
		{Format{Header: true}, "x,a,A,\n1,2,3,4\n", "x string, a1 string, A2 string, _c3 string\n1|2|3|4"},
		{Format{Schema: schemaOf(t, "a int, b int"), Lenient: true}, "1\n2,x,4\n", "a int, b int\n1|NULL\n2|NULL"},
		{with(func(f *Format) { f.EmptyRows = KeepEmptyRows }), "a,b\n,\n\n1,2\n", "a int, b int\nNULL|NULL\n1|2"},
		{with(func(f *Format) { f.Encoding = "windows-1252" }), "a\ncaf\xe9\n", "a string\ncafé"},
		{inferring, "a;b\n1,5;1.234\n2;0.5\n", "a double, b double\n1.5|1.234\n2.0|0.5"},
		{with(func(f *Format) { f.DecimalComma = true }), "a;b\n1,5;1.234\n2;1.000.000\n", "a double, b int\n1.5|1234\n2.0|1000000"},
		{inferring, "a;b\n1,234;x\n", "a string, b string\n1,234|x"},
		{with(func(f *Format) { f.DecimalComma = true }), "a;b\n1,234;x,y\n", "a double, b string\n1.234|x,y"},
	} {
		if got, err := read(t, formattest.Splitting(4), c.format, c.content); err != nil || got != c.want {
			t.Errorf("%q: %v\n%s", c.content, err, cmp.Diff(c.want, got))
		}
	}
}

func TestRowsThatMayNotBeData(t *testing.T) {
	const spark, sparse = "part-00000-8f3a-c000.csv", "a,b\n1,\n,\n,2\n"
	header, headless := Format{Header: true}, Format{Schema: schemaOf(t, "a int, b int")}
	for _, c := range []struct {
		format              Format
		name, content, want string
	}{
		{header, spark, "a,b\n1,2\n,\n\n3,4\n,\n", "[1|2 NULL|NULL 3|4 NULL|NULL] <nil>"},
		{headless, spark, ",\n1,2\n", "[NULL|NULL 1|2] <nil>"},
		{headless, spark, ",\n,\n", "[NULL|NULL NULL|NULL] <nil>"},
		{header, "data_0.csv", "a\n1\n\n2\n", "[1 NULL 2] <nil>"},
		{Format{Header: true, EmptyRows: SkipEmptyRows}, spark, sparse, "[1|NULL NULL|2] <nil>"},
		{Format{Header: true, EmptyRows: KeepEmptyRows}, "sheet.csv", ",\n" + sparse, "[1|NULL NULL|NULL NULL|2] <nil>"},
		{header, "sheet.csv", ",\na,b\n1,\n\n3,4\n", "[1|NULL 3|4] <nil>"},
		{header, "sheet.csv", "a,b\n1,\n,\n3,4\n", "[1|NULL 3|4] <nil> DIR/sheet.csv has rows with no values, which were skipped"},
		{header, "part-1.csv", "\ufeff" + sparse, "[1|NULL NULL|2] <nil> DIR/part-1.csv has rows with no values"},
		{header, "export.csv", sparse, "DIR/export.csv, line 3: the row has no values, and such rows could be blanks or data here; add frame.KeepEmptyRows"},
	} {
		for _, size := range []int{2, 1 << 20} {
			dir, cluster := formattest.Files(t, c.name, c.content), formattest.Splitting(size)
			_, rows, err := cluster.Read(t.Context(), format.Source{Path: dir, Format: c.format})
			got := strings.ReplaceAll(strings.TrimSpace(fmt.Sprintln(rows, err, cluster.Notice)), dir, "DIR")
			if !strings.Contains(got, c.want) || strings.HasSuffix(c.want, "<nil>") && got != c.want {
				t.Errorf("%s, %q, in pieces of %d: %s", c.name, c.content, size, got)
			}
		}
	}
}

func TestInferredTypes(t *testing.T) {
	for values, want := range map[string]string{
		"-1 7": "int", "1 2147483648": "bigint", "1 9223372036854775808": "decimal(19,0)", "1 1e3 NaN Inf": "double",
		strings.Repeat("9", 39): "string", "true FALSE": "boolean", "2024-01-02": "date", "true 1": "string", "null": "string",
		"2024-01-02 2024-01-02T03:04:05 2024-01-03": "timestamp", `"1,000"`: "string", "01/02/2024": "string", `""`: "string",
		"2024-01-02T03:04:05 1": "string", `1 "" 2`: "int",
	} {
		got, err := read(t, &formattest.Cluster{}, inferring, "x\n"+strings.ReplaceAll(values, " ", "\n"))
		if schema, _, _ := strings.Cut(got, "\n"); err != nil || schema != "x "+want {
			t.Errorf("%s: got %s, %v; want %s", values, schema, err, want)
		}
	}
}

func TestTypeChangesOnTheLastRow(t *testing.T) {
	cluster := formattest.Splitting(1 << 20)
	got, err := read(t, cluster, inferring, "a,b,c\n"+strings.Repeat("123456,234567,345678\n", 120_000)+"1.5,x,3000000000\n")
	if schema, _, _ := strings.Cut(got, "\n"); err != nil || schema != "a double, b string, c bigint" || cluster.Rounds != 1 {
		t.Errorf("got %s, %v after %d rounds of tasks", schema, err, cluster.Rounds)
	}
}

func TestTinyFileCostsNoTasks(t *testing.T) {
	cluster := &formattest.Cluster{}
	if _, err := read(t, cluster, inferring, "a\n1\n"); err != nil || cluster.Rounds != 0 {
		t.Errorf("%v after %d rounds of tasks", err, cluster.Rounds)
	}
}

func TestFilesOfAFolderAreMatchedByName(t *testing.T) {
	dir := formattest.Files(t, "0.csv", "", "1.csv", "a,b\n1,x\n", "2.csv", "B;A\r\ny;2.5\r\n")
	schema, rows, err := new(formattest.Cluster).Read(t.Context(), format.Source{Path: dir, Format: inferring})
	if got := fmt.Sprint(schema, rows, err); got != "a double, b string [1.0|x 2.5|y] <nil>" {
		t.Error(got)
	}
}
