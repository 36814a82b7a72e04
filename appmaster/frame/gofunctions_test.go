package frame_test

import (
	"context"
	"errors"
	"iter"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/frametest"
)

var (
	seen    atomic.Int64
	counted = frame.MapFunc("counted", func(id int64) (int64, error) { seen.Add(1); return id, nil })
	words   = frame.FlatMapFunc("words", func(line string, emit func(string) bool) error {
		for word := range strings.FieldsSeq(line) {
			emit(word)
		}
		return nil
	})
	total = frame.ForeachFunc("total", func(ctx context.Context, ids iter.Seq[int64]) error {
		for id := range ids {
			seen.Add(id * int64(frame.Task(ctx).Partition))
		}
		return nil
	})
	repeated = frame.Func2("repeated", func(text string, n *int) (*string, error) {
		if n == nil {
			return nil, nil
		} else if *n < 0 {
			return nil, errors.New("negative count")
		}
		return new(strings.Repeat(text[:1], *n-9)), nil
	})
)

func TestGoFunctions(t *testing.T) {
	s, _ := frametest.Start(t)
	frametest.WantRows(t, s.FromSlice([]string{"a b", "", "b"}).FlatMap(words).GroupBy("value").Count(), "a 1", "b 2")
	frametest.WantRows(t, orders(s).Select(repeated("status", "customer_id")), "p", "p", "oo", "pp", "-", "oooo")
	frametest.WantFailure(t, orders(s).Select(repeated("status", -1)), "repeated: negative count")
	seen.Store(0)
	if err := s.Range(0, 4, 2).ForeachPartition(t.Context(), total); err != nil || seen.Load() != 5 {
		t.Errorf("the second partition adds up to %d (%v)", seen.Load(), err)
	}
}

var (
	reusing = frame.FlatMapFunc("reusing", func(n int, emit func([]int) bool) error {
		for buffer := []int{0}; buffer[0] < n; buffer[0]++ {
			emit(buffer)
		}
		return nil
	})
	kept    = map[int64]string{}
	keeping = frame.Func2("keeping", func(id int64, text string) (int64, error) { kept[id] = text; return -id, nil })
)

func TestGoFunctionsMayReuseWhatTheyEmitAndKeepWhatTheyGet(t *testing.T) {
	s, _ := frametest.Start(t)
	frametest.WantRows(t, s.FromSlice([]int{3}).FlatMap(reusing), "[0]", "[1]", "[2]")
	for _, different := range []int64{3, 1 << 20} { // with a dictionary, and without
		dir := t.TempDir() + "/texts"
		if err := s.Range(0, 20_000, 1).WithColumn("text", col("id").Mod(different).Cast("string")).WriteParquet(t.Context(), dir); err != nil {
			t.Fatal(err)
		}
		clear(kept)
		frametest.WantRows(t, s.ReadParquet(dir).Coalesce(1).Agg(frame.CountIf(keeping("id", "text").Eq(col("id").Neg()))), "20000")
		for id := range int64(20_000) {
			if want := strconv.FormatInt(id%different, 10); kept[id] != want {
				t.Fatalf("the text of row %d has become %q", id, kept[id])
			}
		}
	}
}

var committing = frame.ForeachFunc("committing", func(ctx context.Context, rows iter.Seq[float64]) error {
	for range rows {
	}
	if ctx.Err() == nil {
		seen.Add(1)
	}
	return nil
})

func TestAFailedReadCancelsTheFunction(t *testing.T) {
	s, _ := frametest.Start(t)
	seen.Store(0)
	err := s.Range(-5000, 1, 1).Select(frame.Lit(1).Div(col("id"))).ForeachPartition(t.Context(), committing)
	if err == nil || !strings.Contains(err.Error(), "DIVIDE_BY_ZERO") || seen.Load() != 0 {
		t.Errorf("it committed %d times (%v)", seen.Load(), err)
	}
}

func TestCacheComputesOnceUntilUnpersist(t *testing.T) {
	s, _ := frametest.Start(t)
	df := s.Range(0, 10_000).Repartition(4).Map(counted).Cache()
	seen.Store(0)
	frametest.WantRows(t, df.Select(frame.Sum("value")), "49995000")
	frametest.WantRows(t, df.Union(df).Coalesce(3).Join(df, "value", frame.Inner).Select(frame.Count("*")), "20000")
	if seen.Load() != 10_000 {
		t.Errorf("cached, the function ran %d times", seen.Load())
	}
	frametest.WantRows(t, df.Unpersist().Select(frame.Max("value")), "9999")
	if seen.Load() != 20_000 {
		t.Errorf("after Unpersist, the function has run %d times", seen.Load())
	}
}

func TestTakeAndIterateReadNoMoreThanTheyNeed(t *testing.T) {
	s, _ := frametest.Start(t)
	seen.Store(0)
	var first []int
	if err := s.Range(0, 1e12, 1000).Map(counted).Take(t.Context(), 3, &first); err != nil || !cmp.Equal(first, []int{0, 1, 2}) || seen.Load() > 10_000 {
		t.Errorf("Take gives %v after reading %d rows (%v)", first, seen.Load(), err)
	}
	next := int64(0)
	for id, err := range frame.Iterate[int64](t.Context(), s.Range(0, 1e12, 1e7/10)) {
		if err != nil || id != next {
			t.Fatalf("row %d is %d (%v)", next, id, err)
		}
		if next++; next == 1_500_000 {
			break
		}
	}
}
