// Package plans runs seeded random queries over awkward data. Each must give the same rows by every route through the
// engine and, if BOBBIN_TEST_PYTHON names a Python that has duckdb, the rows that DuckDB gives.
//
//	go test ./test/plans -plans 2000 -first 1
package plans

import (
	"bufio"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/appmaster"
	"github.com/bobbin/bobbin/appmaster/frame"
)

var (
	plans = flag.Int("plans", 100, "how many queries to draw")
	first = flag.Int("first", 1, "the seed of the first")

	tableSizes = []int{0, 1, 30, 31, 32, 200, 201, 9000}
	tableKinds = append([]kind{integer, text}, kinds...)
)

var routes = []map[string]string{
	{},
	{"spark.sql.adaptive.enabled": "false", "spark.sql.shuffle.partitions": "3", "spark.sql.autoBroadcastJoinThreshold": "-1"},
	{"spark.sql.shuffle.partitions": "1", "spark.shuffle.spill.numElementsForceSpillThreshold": "50", "spark.sql.autoBroadcastJoinThreshold": "-1"},
	{
		"spark.sql.shuffle.partitions": "7", "spark.sql.files.maxPartitionBytes": "16k", "spark.sql.autoBroadcastJoinThreshold": "300",
		"spark.sql.adaptive.advisoryPartitionSizeInBytes": "1k", "spark.sql.adaptive.coalescePartitions.minPartitionSize": "1",
		"spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes": "100", "spark.sql.adaptive.skewJoin.skewedPartitionFactor": "1",
	},
	{
		// No query overflows, so ANSI mode must make no difference either.
		"spark.sql.shuffle.partitions": "2", "spark.sql.ansi.enabled": "false", "spark.sql.optimizer.runtime.bloomFilter.enabled": "false",
		"spark.sql.optimizer.excludedRules": "EliminateSorts,PushDownPredicates,LimitPushDown,ReorderJoin,SchemaPruning",
	},
}

// writeTables makes a table of each size. Its first two columns have many values, and the others few.
func writeTables(t *testing.T, s *frame.Session, dir string) {
	t.Helper()
	type row struct{ Cells []*string }
	if err := s.Range(0, randomRows, 1).Select(frame.Col("id").As("place"), frame.Rand(randomSeed).As("drawn")).WriteParquet(t.Context(), dir+"/random"); err != nil {
		t.Fatal(err)
	}
	random := seeded(0)
	for _, size := range tableSizes {
		rows := make([]row, size)
		for i := range rows {
			for column, k := range tableKinds {
				value := pick(random, values[k]...)
				if column < 2 {
					value = fmt.Sprint(random.IntN(i + 1))
				}
				// Tables of even size have no nulls, which takes other paths.
				if rows[i].Cells = append(rows[i].Cells, &value); size%2 == 1 && random.IntN(5) == 0 || size == 9000 && i > 5000 && i%3 == column%3 {
					rows[i].Cells[column] = nil
				}
			}
		}
		var columns []any
		for i, k := range tableKinds {
			columns = append(columns, term{column: frame.Get("cells", i)}.parsed(k).column.As(fmt.Sprint("t", i)))
		}
		if err := s.FromSlice(rows, 2).Select(columns...).WriteParquet(t.Context(), fmt.Sprintf("%s/%d", dir, size), frame.RowGroupRows(max(8, size/4))); err != nil {
			t.Fatal(err)
		}
	}
}

// draw returns the query of a seed, and whether the order of its rows counts.
func draw(t *testing.T, s *frame.Session, dir string, seed int) (relation, bool) {
	p := &planner{Rand: seeded(uint64(seed)), t: t, session: s, dir: dir}
	r := p.relation(1 + p.IntN(4))
	if p.IntN(3) == 0 {
		r = p.opened(r)
	}
	if r.most > 20_000 {
		r = p.group(r)
	}
	if p.IntN(3) == 0 {
		return p.sorted(r), true
	}
	return r, false
}

func linesOf(t *testing.T, df *frame.DataFrame, ordered bool) []string {
	t.Helper()
	rows, err := df.Rows(t.Context())
	if err != nil {
		return []string{"error: " + err.Error()}
	}
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = textOf([]any(row))
	}
	if !ordered {
		slices.Sort(lines)
	}
	return lines
}

// textOf is the same for values of which either may stand for both.
func textOf(value any) string {
	var parts []string
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			parts = append(parts, textOf(element))
		}
	case frame.StructValue:
		return textOf([]any(value))
	case frame.MapValue:
		for _, entry := range value {
			parts = append(parts, textOf(entry.Key)+":"+textOf(entry.Value))
		}
		slices.Sort(parts)
	case string:
		return strconv.Quote(value)
	case float64:
		return fmt.Sprint(value + 0) // which -0.0 doesn't survive
	case time.Duration:
		return fmt.Sprint(value.Microseconds())
	default:
		return fmt.Sprint(value)
	}
	return fmt.Sprint(parts)
}

func difference(got, want []string) string {
	at := 0
	for at < len(got) && at < len(want) && got[at] == want[at] {
		at++
	}
	return fmt.Sprintf("%d rows, not %d; from row %d on\n got %.400s\nwant %.400s", len(got), len(want), at,
		strings.Join(got[at:min(at+2, len(got))], " "), strings.Join(want[at:min(at+2, len(want))], " "))
}

// startDuckDB returns a function that runs a statement, or nil.
func startDuckDB(t *testing.T) func(statement string) string {
	t.Helper()
	python := os.Getenv("BOBBIN_TEST_PYTHON")
	if python == "" {
		t.Log("not compared with DuckDB: BOBBIN_TEST_PYTHON is not set")
		return nil
	}
	command := exec.CommandContext(t.Context(), python, "answers.py")
	in, inErr := command.StdinPipe()
	out, outErr := command.StdoutPipe()
	if err := command.Start(); err != nil || inErr != nil || outErr != nil {
		t.Fatal(err, inErr, outErr)
	}
	t.Cleanup(func() { _ = command.Wait() })
	answers := bufio.NewReader(out)
	run := func(statement string) string {
		_, _ = fmt.Fprintln(in, statement)
		answer, _ := answers.ReadString('\n')
		return strings.TrimSpace(answer)
	}
	for _, statement := range prelude() {
		if answer := run(statement); answer != "ok" {
			t.Fatalf("%s: %s", statement, answer)
		}
	}
	return run
}

func TestRandomPlans(t *testing.T) {
	dir, duckDB := t.TempDir(), startDuckDB(t)
	var sessions []*frame.Session
	for _, route := range routes {
		settings := map[string]string{"spark.sql.session.timeZone": zone}
		maps.Copy(settings, route)
		sessions = append(sessions, appmaster.NewSession(t, settings))
	}
	writeTables(t, sessions[0], dir)
	withRows, compared := 0, 0
	for seed := *first; seed < *first+*plans; seed++ {
		query, ordered := draw(t, sessions[0], dir, seed)
		want := linesOf(t, query.df, ordered)
		if len(want) > 0 && strings.HasPrefix(want[0], "error") {
			t.Errorf("seed %d: %s\n%s", seed, want[0], query.sql)
			continue
		}
		withRows += min(len(want), 1)
		for i, s := range sessions[1:] {
			again, _ := draw(t, s, dir, seed)
			if got := linesOf(t, again.df, ordered); !slices.Equal(got, want) {
				t.Errorf("seed %d by route %d: %s\n%s", seed, i+1, difference(got, want), query.sql)
			}
		}
		if duckDB == nil {
			continue
		}
		if answer := duckDB(fmt.Sprintf("copy (%s) to '%s/answer.parquet'", query.sql, dir)); answer != "ok" {
			t.Logf("seed %d: DuckDB has no answer: %.200s", seed, answer)
			continue
		}
		compared++
		if theirs := linesOf(t, sessions[0].ReadParquet(dir+"/answer.parquet"), ordered); !slices.Equal(want, theirs) {
			t.Errorf("seed %d against DuckDB: %s\n%s", seed, difference(want, theirs), query.sql)
		}
	}
	t.Logf("of %d queries, %d had rows and %d were compared with DuckDB", *plans, withRows, compared)
	if *plans >= 40 && (withRows < *plans/2 || duckDB != nil && compared < *plans*9/10) {
		t.Error("too few of the queries show anything")
	}
}
