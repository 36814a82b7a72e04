package jsonl

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/formattest"
)

func read(t *testing.T, size int, f Format, content string) (string, error) {
	t.Helper()
	schema, rows, err := formattest.Splitting(size).Read(t.Context(), format.Source{Path: formattest.Files(t, "in.json", content), Format: f})
	return strings.Join(append([]string{schema.String()}, rows...), "\n"), err
}

func given(t *testing.T, ddl string, lenient bool) Format {
	t.Helper()
	schema, _ := formattest.Table(t, ddl)
	return Format{Schema: schema, Lenient: lenient}
}

func TestInfersAndReads(t *testing.T) {
	const content = "\ufeff" + `{"id":1,"s":"a\"\u00e9\ud83d\ude00","tags":[[1],null,[]],"o":{"k":[1,"}"]},"mixed":1}` + "\r\n\n" +
		` { "S" : "" , "\u0069d" : 2.5e0 , "ok" : true , "mixed" : "x", "none": null } ` + "\n{}"
	const want = "id double, mixed string, none string, o struct<k:array<string>>, ok boolean, s string, tags array<array<bigint>>\n" +
		`1.0|1|NULL|{[1, }]}|NULL|a"é😀|[[1], NULL, []]` + "\n2.5|x|NULL|NULL|true||NULL\nNULL|NULL|NULL|NULL|NULL|NULL|NULL"
	for _, size := range []int{1, 7, 50, 1 << 20} {
		if got, err := read(t, size, Format{}, content); err != nil || got != want {
			t.Errorf("pieces of %d: %v\n%s", size, err, cmp.Diff(want, got))
		}
	}
}

func TestBadLines(t *testing.T) {
	for _, c := range []struct {
		format        Format
		content, want string
	}{
		{Format{}, "{\"a\":1}\n{\"a\":1,}\n", "in.json, line 2"},
		{Format{}, "[\n{\"a\":1},\n", "ends within an array"},
		{Format{}, "[\n{\"a\":1},\n{\"a\":", "line 3: the file ends within the object"},
		{Format{}, "[\n{\"a\":1},\n2]", `line 3: "2]": a row must be a JSON object`},
		{Format{}, "{\n\"a\": 1,\n\"b\" 2\n}", "line 3: this is not JSON"},
		{Format{}, strings.Repeat("{\"a\":1}\n", 10_000) + "{\n\"a\":1}", "frame.MultiLine"},
		{Format{TextOptions: format.TextOptions{MaxRecord: 1000}}, "[\n{\"a\":\"" + strings.Repeat("x", 2000) + "\"}]", "line 2: the record is longer than"},
		{given(t, "o struct<n:int>", false), `{"o":{"n":1,"N":2}}`, `has the key "N" twice`},
		{given(t, "o struct<n:int>", false), `{"o":{"n":"x"}}`, `"\"x\"" under the key "o" is not of type int`},
		{Format{}, `{"a":` + strings.Repeat("[", 100_000), "line 1"},
		{Format{}, "{\"a\":1}\n{\"a\":1,\"b\":2,\"A\":3}", `line 2: the object has the key "A" twice`},
		{Format{}, "{\"a\":\"\xe9\"}", "is not UTF-8"},
		{given(t, "a int", false), "{\"a\":1}\n{\"a\":1.5}", `line 2: "1.5" under the key "a" is not of type int`},
	} {
		if _, err := read(t, 1<<20, c.format, c.content); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q: got %v, want %q", c.content, err, c.want)
		}
	}
	if got, err := read(t, 1<<20, given(t, "a int", true), "{\"a\":1,\n{\"a\":[]}\n{\"a\":3}"); got != "a int\nNULL\nNULL\n3" {
		t.Error(got, err)
	}
}

func TestWrittenFilesReadBack(t *testing.T) {
	const ddl = "s string, b binary, x double, d decimal(30,2), day date, at timestamp, ok boolean"
	lines := []string{"a\"\\\n\x01é|\xff|NaN|-100000000000000000000.10|2024-01-02|2024-01-02 03:04:05.678|true", "|NULL|1.0E-9|NULL|NULL|NULL|NULL"}
	schema, batch := formattest.Table(t, ddl, lines...)
	dir, cluster := t.TempDir()+"/out", &formattest.Cluster{}
	if err := cluster.Write(t.Context(), format.Sink{Path: dir, Encoding: Encoding{TextOutput: format.TextOutput{Compression: "zstd"}}}, schema, batch); err != nil {
		t.Fatal(err)
	}
	if _, got, err := cluster.Read(t.Context(), format.Source{Path: dir, Format: given(t, ddl, false)}); !slices.Equal(got, lines) {
		t.Errorf("%q %v", got, err)
	}
}

func TestShapesOfObjects(t *testing.T) {
	var many strings.Builder
	for i := range maxFields + 1 {
		fmt.Fprintf(&many, "{\"o\":{\"k%d\":%d}}\n", i, i)
	}
	deep := strings.Repeat("[", vector.MaxDepth+1) + strings.Repeat("]", vector.MaxDepth+1)
	for content, want := range map[string]string{
		`{"o":{"b":1}}` + "\n" + `{"o":{"a":[{"x":true}],"B":2.5}}`: "struct<a:array<struct<x:boolean>>,b:double>",
		`{"o":{}}`:                      "map<string,string>",
		`{"o":{"a":1,"A":2}}`:           "map<string,bigint>",
		`{"o":{"a":1}}` + `{"o":[1]}`:   "string",
		`{"o":{"a":1}}` + `{"o":false}`: "string",
		many.String():                   "map<string,bigint>",
		`{"o":` + deep + "}":            strings.Repeat("array<", vector.MaxDepth) + "string" + strings.Repeat(">", vector.MaxDepth),
	} {
		got, err := read(t, 1<<20, Format{}, content)
		if schema, _, _ := strings.Cut(got, "\n"); err != nil || schema != "o "+want {
			t.Errorf("%.60s: got %.200s, %v; want %s", content, schema, err, want)
		}
	}
}

// Tasks each see too few keys for a map, and what they find is merged.
func TestKeysThatAreDataMakeAMapAcrossPieces(t *testing.T) {
	var content strings.Builder
	for i := range 2 * maxFields {
		fmt.Fprintf(&content, "{\"o\":{\"k%d\":%d},\"pad\":%q}\n", i, i, strings.Repeat("x", 1100))
	}
	got, err := read(t, 500_000, Format{}, content.String())
	if want := "o map<string,bigint>, pad string\n{k0 -> 0}|x"; err != nil || !strings.HasPrefix(got, want) {
		t.Errorf("%.100s, %v", got, err)
	}
}
