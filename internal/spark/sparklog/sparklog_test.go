package sparklog_test

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/internal/eventlog"
	"github.com/bobbin/bobbin/internal/findings"
	"github.com/bobbin/bobbin/internal/spark/sparklog"
	pb "github.com/bobbin/bobbin/proto"
)

// sample is what Spark 4.1 logged, less accumulators, stack traces and its environment, for a PySpark job on two cores:
// a skewed shuffle that it caches, an adaptive query, and a task that divides by zero.
func sample(t *testing.T) []byte {
	t.Helper()
	log, err := os.ReadFile("testdata/spark-4.1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	return log
}

func TestASparkJobBecomesAHistory(t *testing.T) {
	var h eventlog.History
	if err := sparklog.Convert(&h, bytes.NewReader(sample(t))); err != nil {
		t.Fatal(err)
	}
	if !h.Ended || len(h.Jobs) != 4 || len(h.Stages) != 5 || len(h.Plans) != 1 || len(h.Datasets) != 1 || h.Start.Slots != 2 {
		t.Fatalf("got %+v", h)
	}
	skewed, adaptive, failing := h.Stages[1], h.Stages[3], h.Stages[4]
	found := new(findings.Finder).Of(nil, &h)
	for what, holds := range map[string]bool{
		"a shuffle is read as written": skewed.Totals.Succeeded == 6 && skewed.Totals.Metrics.ShuffleReadBytes == 90034 &&
			h.Stages[0].Totals.Metrics.ShuffleWriteBytes == 90034,
		"a reused shuffle leads to the stage that wrote it": slices.Equal(adaptive.Parents, []int32{2}),
		"both plans are kept":                               !strings.Contains(h.Plans[0].Initial, "AQE") && strings.Contains(h.Plans[0].Final, "AQEShuffleRead"),
		"cached blocks are counted":                         len(h.Datasets[0].Blocks) == 6,
		"a failure has its cause":                           h.Jobs[3].Failure != "" && strings.Contains(failing.Describe(failing.Attempts, 0, new(pb.TaskAttempt)).Cause, "PythonException"),
		"a slot runs one task at a time": !slices.ContainsFunc(skewed.Attempts, func(a eventlog.Attempt) bool {
			return a.Index > 0 && a.Slot == skewed.Attempts[2].Slot && a.To < skewed.Attempts[2].To
		}),
		"only the skew is found": len(found) == 1 && found[0].Kind == pb.Finding_SKEW && found[0].GetStage() == 1,
	} {
		if !holds {
			t.Errorf("not so: %s", what)
		}
	}
}

func TestALogCutAnywhereGivesTheStartOfTheWhole(t *testing.T) {
	log := sample(t)
	var whole bytes.Buffer
	if err := sparklog.Convert(&whole, bytes.NewReader(log)); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		var part bytes.Buffer
		cut := rapid.IntRange(bytes.IndexByte(log, '\n'), len(log)).Draw(t, "cut")
		if err := sparklog.Convert(&part, bytes.NewReader(log[:cut])); err != nil || !bytes.HasPrefix(whole.Bytes(), part.Bytes()) {
			t.Fatal(err)
		}
	})
}

func TestOtherFilesAreRefused(t *testing.T) {
	for _, text := range []string{"\x28\xb5\x2f\xfd compressed", `{"level":"info"}`, strings.Replace(string(sample(t)), `{"Event":"SparkListenerJobEnd"`, "?", 1)} {
		if err := sparklog.Convert(new(bytes.Buffer), strings.NewReader(text)); !errors.Is(err, sparklog.ErrNotSparks) {
			t.Errorf("%.20q: got %v", text, err)
		}
	}
}
