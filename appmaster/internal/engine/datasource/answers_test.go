package datasource_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"golang.org/x/text/encoding/unicode"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/datasource"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/formattest"
	"github.com/bobbin/bobbin/appmaster/internal/engine/refusal"
	"github.com/bobbin/bobbin/test/must"
)

var sparkCases = flag.Int("spark", 0, "check the answers in testdata, and that many random reads and writes of each kind, in Spark itself")

// A trial reads some files, and perhaps writes their rows. In testdata it is a format's name and these lines, where
// a value may be a Go string:
//
//	file PATH CONTENT, path PATH, option NAME VALUE, schema DDL, select COLUMN..., write FORMAT, partition COLUMN...
//
// Options after write are for that. The answer is a schema and rows, or the files that were written, or "error".
type trial struct {
	Read, Write datasource.Files
	Schema      string
	Select      []string
}

func newTrial(t *testing.T, name, input string) trial {
	c := trial{Read: datasource.Files{Format: name, Options: map[string]string{}}}
	var files []string
	options := c.Read.Options
	for line := range strings.Lines(input) {
		key, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		first, value, _ := strings.Cut(rest, " ")
		if plain, err := strconv.Unquote(value); err == nil && value[0] != '\'' {
			value = plain
		}
		switch key {
		case "file":
			files = append(files, first, value)
		case "path":
			c.Read.Paths = append(c.Read.Paths, rest)
		case "option":
			options[first] = value
		case "schema":
			c.Schema = rest
		case "select":
			c.Select = append([]string{}, strings.Fields(rest)...)
		case "write":
			options = map[string]string{}
			c.Write = datasource.Files{Format: rest, Options: options}
		case "partition":
			c.Write.PartitionBy = strings.Fields(rest)
		default:
			t.Fatalf("what is %q?", line)
		}
	}
	dir := formattest.Files(t, files...)
	if c.Read.Paths == nil {
		c.Read.Paths = []string{"."}
	}
	for i, path := range c.Read.Paths {
		c.Read.Paths[i] = filepath.Join(dir, path)
	}
	if base, ok := c.Read.Options["basePath"]; ok {
		c.Read.Options["basePath"] = filepath.Join(dir, base)
	}
	return c
}

type result struct {
	Schema, Error string
	Rows          [][]*string
}

func (c trial) run(t *testing.T, cluster *formattest.Cluster) (r result, err error) {
	if c.Schema != "" {
		c.Read.Schema = must.Get(vector.ParseSchema(c.Schema))
	}
	table, err := c.Read.Open(t.Context(), cluster)
	if err != nil {
		return r, err
	}
	var request source.Request
	all := &vector.Batch{}
	for i, field := range table.Schema() {
		if c.Select == nil || slices.Contains(c.Select, field.Name) {
			request.Columns, all.Columns = append(request.Columns, i), append(all.Columns, vector.New(field.Type))
		}
	}
	err = cluster.Scan(t.Context(), table, request, func(chunk source.Chunk) error {
		for i, column := range all.Columns {
			column.Append(must.Get(chunk.Column(i, nil)), nil)
		}
		all.Len += chunk.Len()
		return nil
	})
	if err == nil && c.Write.Format != "" {
		sink, err := c.Write.Sink(table.Schema(), format.ErrorIfExists, nil, nil)
		if err != nil {
			return r, err
		}
		return r, cluster.Write(t.Context(), sink, table.Schema(), all)
	}
	r = result{Schema: table.Schema().String(), Rows: make([][]*string, all.Len)}
	for row := range r.Rows {
		r.Rows[row] = make([]*string, len(all.Columns))
		for i, column := range all.Columns {
			if !column.IsNull(row) {
				r.Rows[row][i] = new(string(must.Get(unicode.UTF8.NewDecoder().Bytes(column.AppendCast(nil, row)))))
			}
		}
	}
	return r, err
}

// ours is the engine's answer, with files in pieces of a size.
func (c trial) ours(t *testing.T, size int) (answer, notice string) {
	cluster := formattest.Splitting(size)
	c.Write.Paths = []string{t.TempDir() + "/out"}
	r, err := c.run(t, cluster)
	if errors.As(err, new(*refusal.Error)) {
		return "unsupported\n", ""
	} else if err != nil {
		r.Error = err.Error()
	}
	return c.describe(t, r), cluster.Notice
}

var fileID = regexp.MustCompile(`part-.*[-.]c\d+`)

func (c trial) describe(t *testing.T, r result) string {
	if r.Error != "" {
		t.Log(r.Error)
		return "error\n"
	}
	var lines []string
	if c.Write.Format != "" {
		_ = fs.WalkDir(os.DirFS(c.Write.Paths[0]), ".", func(path string, entry fs.DirEntry, _ error) error {
			if strings.HasPrefix(entry.Name(), "part-") {
				lines = append(lines, fmt.Sprintf("%s %q", fileID.ReplaceAllString(path, "part"), must.Get(os.ReadFile(c.Write.Paths[0]+"/"+path))))
			}
			return nil
		})
		return strings.Join(lines, "\n") + "\n"
	}
	for _, row := range r.Rows {
		cells := slices.Repeat([]string{"NULL"}, len(row))
		for i, cell := range row {
			if cell != nil {
				cells[i] = strconv.Quote(*cell)
			}
		}
		lines = append(lines, "("+strings.Join(cells, ", ")+")\n")
	}
	return strconv.Quote(r.Schema) + "\n" + strings.Join(lines, "")
}

// eachTrial compares answers with those in testdata.
func eachTrial(t *testing.T, answer func(t *testing.T, c trial, expected string) string) {
	for _, path := range must.Get(filepath.Glob("testdata/*.txt")) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			return answer(t, newTrial(t, d.Cmd, d.Input), d.Expected)
		})
	}
}

var folder = regexp.MustCompile(`^\S*/`)

func TestAnswers(t *testing.T) {
	eachTrial(t, func(t *testing.T, c trial, _ string) string {
		answer, notice := c.ours(t, 1<<20)
		if split, _ := c.ours(t, 7); split != answer {
			t.Errorf("%+v in pieces gives\n%s", c, split)
		}
		if notice != "" {
			answer += "notice: " + folder.ReplaceAllString(notice, "") + "\n"
		}
		return answer
	})
}

// startSpark returns a way to ask Spark.
func startSpark(t *testing.T) func(*testing.T, trial) string {
	python := os.Getenv("BOBBIN_TEST_PYTHON")
	if python == "" || *sparkCases == 0 {
		t.Skip("give -spark N, and set BOBBIN_TEST_PYTHON to a Python that has pyspark")
	}
	command := exec.CommandContext(t.Context(), python, "testdata/spark.py")
	command.Env = append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "PYTHONUTF8=1")
	in, out := must.Get(command.StdinPipe()), json.NewDecoder(bufio.NewReader(must.Get(command.StdoutPipe())))
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = command.Wait() })
	return func(t *testing.T, c trial) string {
		var r result
		c.Write.Paths = []string{t.TempDir() + "/out"}
		if err := errors.Join(json.NewEncoder(in).Encode(c), out.Decode(&r)); err != nil {
			t.Fatal(err)
		}
		return c.describe(t, r)
	}
}

func TestAnswersAreSparks(t *testing.T) {
	spark, differences := startSpark(t), "" // The first error would end the test.
	eachTrial(t, func(t *testing.T, c trial, expected string) string {
		if answer, _, _ := strings.Cut(expected, "notice: "); answer != "unsupported\n" {
			if theirs := spark(t, c); theirs != answer {
				differences += fmt.Sprintf("%+v gives\n%sbut in Spark\n%s", c, answer, theirs)
			}
		}
		return expected
	})
	if differences != "" {
		t.Error(differences)
	}
}
