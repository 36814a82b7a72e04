package frame_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/formattest"
	"github.com/bobbin/bobbin/appmaster/internal/frametest"
)

// The tests here are of the values that files hold.

func asText(columns ...string) (texts []any) {
	for _, column := range columns {
		texts = append(texts, frame.Col(column).Cast("string"))
	}
	return texts
}

// contentOf returns what a write has put in its files.
func contentOf(t *testing.T, dir string) (content string) {
	t.Helper()
	parts, _ := filepath.Glob(dir + "/part-*")
	for _, part := range parts {
		data, err := os.ReadFile(part)
		must(t, err)
		content += string(data)
	}
	return content
}

// D7.
func TestInferenceLosesNothing(t *testing.T) {
	s, _ := frametest.Start(t)
	for _, c := range []struct{ values, kind, last string }{
		{"1220 01220", "string", "01220"},
		{"1.5 00.5", "string", "00.5"},
		{"1 +4930123", "string", "+4930123"},
		{"1 2310009E13", "string", "2310009E13"},
		{"0 10", "int", "10"},
		{"0.5 1.50", "double", "1.5"},
		{"1.5 0.30000000000000004", "double", "0.30000000000000004"},
		{"0.25 9007199254740993", "decimal(18,2)", "9007199254740993.00"},
		{"123456.5 0.12345678901234567891", "decimal(26,20)", "0.12345678901234567891"},
		{"1.5 1e-400", "string", "1e-400"},
		{"2024-01-02 2024-01-02T03:04:05.123456789", "string", "2024-01-02T03:04:05.123456789"},
	} {
		first, last, _ := strings.Cut(c.values, " ")
		// The last value comes once whole batches have been like the first.
		csv := formattest.Files(t, "in.csv", "n,x\n"+strings.Repeat("0,"+first+"\n", 3*vector.BatchRows)+"1,"+last+"\n0,"+first+"\n")
		folders := formattest.Files(t, "x="+first+"/0.csv", "n\n0\n", "x="+last+"/0.csv", "n\n1\n")
		for _, dir := range []string{csv, folders} {
			df := s.ReadCSV(dir, frame.Header, frame.InferSchema)
			wantSchema(t, df, "n int, x "+c.kind)
			frametest.WantRows(t, df.Filter(frame.Col("n").Eq(1)).Select(asText("x")...), c.last)
		}
	}
	frametest.WantRows(t, s.ReadCSV(formattest.Files(t, "v=1.1/0.csv", "a", "v=1.10/0.csv", "b")), "a 1.1", "b 1.10")
	df := s.ReadJSON(formattest.Files(t, "in.json", `{"id":9007199254740993,"o":{"x":0.12345678901234567891}} {"id":0.5}`))
	frametest.WantRows(t, df.Select("id", "o.x"), "9007199254740993.0 0.12345678901234567891", "0.5 -")
}

// D9.
func TestWhatIsReadAndWrittenBackIsUnchanged(t *testing.T) {
	s, _ := frametest.Start(t)
	ctx, dir := t.Context(), t.TempDir()
	const inferred = `{"empty":{},"l":[{"a":1},null,{"b":[[]]}],"o":{"in":{"x":0.1},"s":"01"}}` + "\n"
	must(t, s.ReadJSON(formattest.Files(t, "in.json", inferred)).WriteJSON(ctx, dir+"/inferred"))
	if got := contentOf(t, dir+"/inferred"); got != inferred {
		t.Errorf("got %s", got)
	}

	const flat = "f float, clock timestamp_ntz, months interval year to month, span interval day to second"
	const ddl = flat + ", m map<int,array<struct<f:float,span:interval hour>>>"
	const row = `{"f":0.1,"clock":"2024-03-31T02:30:00.125","months":"INTERVAL '1-2' YEAR TO MONTH","span":"INTERVAL '-1 02:03:04.5' DAY TO SECOND",` +
		`"m":{"1":[{"f":0.1,"span":"INTERVAL '03' HOUR"},null],"2":null}}` + "\n{}\n"
	df := s.ReadParquet(formattest.Files(t, "in.parquet", parquetOf(t, s, ddl, row)))
	wantSchema(t, df, ddl)
	must(t, df.WriteJSON(ctx, dir+"/given"), df.Drop("m").WriteCSV(ctx, dir+"/csv"))
	if got := contentOf(t, dir+"/given"); got != row {
		t.Errorf("got %s", got)
	}
	frametest.WantInOrder(t, s.ReadCSV(dir+"/csv", frame.Schema(flat)), frametest.Lines(t, df.Drop("m"))...)
	if err := df.WriteCSV(ctx, dir+"/nested"); err == nil || !strings.Contains(err.Error(), `CSV can't hold the column "m"`) {
		t.Error(err)
	}
	frametest.WantFailure(t, s.ReadCSV(dir+"/csv", frame.Schema("s struct<a:int>")), `CSV can't hold the column "s"`)
}

func TestTheDeepestTypeIsWrittenAndReadBack(t *testing.T) {
	s, _ := frametest.Start(t)
	out, half := t.TempDir()+"/out", vector.MaxDepth/2
	row := `{"x":` + strings.Repeat(`[{"a":`, half) + "1" + strings.Repeat("}]", half) + "}\n"
	must(t, s.ReadJSON(formattest.Files(t, "in.json", row)).WriteParquet(t.Context(), out))
	wantSchema(t, s.ReadParquet(out), "x "+strings.Repeat("array<struct<a:", half)+"bigint"+strings.Repeat(">>", half))
	must(t, s.ReadParquet(out).WriteJSON(t.Context(), out, frame.Overwrite))
	if got := contentOf(t, out); got != row {
		t.Errorf("got %s", got)
	}
}

func TestFieldsThatAQueryDoesNotUseAreNotRead(t *testing.T) {
	s, _ := frametest.Start(t)
	const ddl = "l array<struct<used:int,other:bigint>>"
	json := s.ReadJSON(formattest.Files(t, "in.json", `{"l":[{"used":1,"other":"no number"}]}`), frame.Schema(ddl))
	// The first of the value's copies is in its page, whose checksum is then wrong.
	whole := parquetOf(t, s, ddl, `{"l":[{"used":1,"other":4702111234474983745}]}`)
	parquet := s.ReadParquet(formattest.Files(t, "in.parquet", strings.Replace(whole, "AAAA", "BBBB", 1)))
	for want, df := range map[string]*frame.DataFrame{"is not of type bigint": json, "checksum": parquet} {
		frametest.WantRows(t, df.Select("l.used"), "[1]")
		frametest.WantFailure(t, df.Select("l.other"), want)
	}
}

// D10.
func TestSparksLegacyCalendar(t *testing.T) {
	s, _ := frametest.Start(t, "sql.session.timeZone=Europe/Paris")
	for _, kind := range []string{"int96", "timestamp_micros"} {
		df := s.ReadParquet("testdata/files/julian-" + kind + ".parquet")
		frametest.WantInOrder(t, df.Select(asText("day", "moment", "days")...), "0001-01-01 0001-01-01 12:00:00 [0001-01-01]",
			"1500-06-01 1500-06-01 00:00:00 [1500-06-01]", "1880-01-01 1880-01-01 01:02:03 [1880-01-01]", "2024-01-02 2024-01-02 03:04:05 [2024-01-02]")
		frametest.WantRows(t, df.Filter(frame.Col("day").Eq(frame.Date("0001-01-01"))).Select(frame.Year("moment")), "1")
	}
}

// D11.
func TestStatisticsThatContradictThemselvesAreIgnored(t *testing.T) {
	s, _ := frametest.Start(t)
	file := []byte(parquetOf(t, s, "d decimal(15,2)", `{"d":-900} {"d":5}`))
	least, greatest := "\x70\xa0\xfe\xff\xff\xff\xff\xff", "\xf4\x01\x00\x00\x00\x00\x00\x00"
	leastAt, greatestAt := strings.LastIndex(string(file), "\x08"+least), strings.LastIndex(string(file), "\x08"+greatest)
	if leastAt < 0 || greatestAt < 0 {
		t.Fatal("the file has no such statistics")
	}
	copy(file[leastAt+1:], greatest)
	copy(file[greatestAt+1:], least)
	frametest.WantRows(t, s.ReadParquet(formattest.Files(t, "in.parquet", string(file))).Filter(frame.Col("d").Eq(-900)), "-900.00")
}

func TestTextIsInTheSessionsZone(t *testing.T) {
	s, _ := frametest.Start(t, "sql.session.timeZone=Europe/Paris")
	ctx, dir, seconds := t.Context(), t.TempDir(), func(name string) frame.Column { return frame.Col(name).Cast("bigint") }
	// The second is when the clock reads as the first again, an hour later.
	const local, zoned, first, second = "2024-10-27 02:30:00", "2024-10-27T01:30:00Z", "1729989000", "1729992600"
	df := s.ReadCSV(formattest.Files(t, "in.csv", "t\n"+local+"\n"+zoned+"\n"), frame.Header, frame.InferSchema)
	frametest.WantInOrder(t, df.Select(seconds("t")), first, second)
	json := formattest.Files(t, "in.json", fmt.Sprintf(`{"t":%q,"o":{"t":%[1]q}} {"t":%q,"o":{"t":%[2]q}}`, local, zoned))
	frametest.WantInOrder(t, s.ReadJSON(json, frame.Schema("t timestamp, o struct<t:timestamp>")).Select(seconds("t"), seconds("o.t")), first+" "+first, second+" "+second)

	must(t, df.WriteCSV(ctx, dir+"/csv"), df.WriteJSON(ctx, dir+"/json"), df.WithColumn("n", frame.Lit(1)).WriteJSON(ctx, dir+"/folders", frame.PartitionBy("t")))
	const want = "2024-10-27T02:30:00+02:00\n2024-10-27T02:30:00+01:00\n" + `{"t":"2024-10-27T02:30:00+02:00"}` + "\n" + `{"t":"2024-10-27T02:30:00+01:00"}` + "\n"
	if got := contentOf(t, dir+"/csv") + contentOf(t, dir+"/json"); got != want {
		t.Errorf("got %s", got)
	}
	frametest.WantRows(t, s.ReadJSON(dir+"/folders/t=2024-10-27 02%3A30%3A00"), "1")
	frametest.WantRows(t, s.ReadJSON(dir+"/folders").Select(seconds("t")), first, second)
}
