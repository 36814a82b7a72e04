// Package frametest runs queries on executors in this process, and checks their rows and plans.
package frametest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/driver"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/internal/eventlog"
)

// Start returns a session with two executors. A setting reads KEY=VALUE, without the "spark.".
// Start runs a session on two executors in this process. Each setting reads KEY=VALUE, without "spark.".
func Start(t testing.TB, conf ...string) (*frame.Session, *driver.Local) {
	t.Helper()
	values := settings.Values{"spark.executor.instances": "2"}
	for _, setting := range conf {
		key, value, _ := strings.Cut(setting, "=")
		values["spark."+key] = value
	}
	local, err := driver.InProcess(frame.Program, values)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := local.Close(); err != nil {
			t.Error(err)
		}
	})
	return frame.NewSession(local), local
}

// Lines returns df's rows as text, in order.
func Lines(t testing.TB, df *frame.DataFrame) []string {
	t.Helper()
	rows, err := df.Rows(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	texts := make([]string, len(rows))
	for i, row := range rows {
		texts[i] = strings.ReplaceAll(strings.TrimSpace(fmt.Sprintln(row...)), "<nil>", "-")
	}
	return texts
}

// WantInOrder checks the rows, as Lines has them.
func WantInOrder(t testing.TB, df *frame.DataFrame, want ...string) {
	t.Helper()
	if diff := cmp.Diff(strings.Join(want, "\n"), strings.Join(Lines(t, df), "\n")); diff != "" {
		t.Errorf("rows (-want +got):\n%s", diff)
	}
}

// WantRows is WantInOrder in any order.
func WantRows(t testing.TB, df *frame.DataFrame, want ...string) {
	t.Helper()
	sorted := func(rows []string) string { return strings.Join(slices.Sorted(slices.Values(rows)), "\n") }
	if diff := cmp.Diff(sorted(want), sorted(Lines(t, df))); diff != "" {
		t.Errorf("rows (-want +got):\n%s", diff)
	}
}

// WantFailure checks that df fails with an error that has all the parts.
func WantFailure(t testing.TB, df *frame.DataFrame, parts ...string) {
	t.Helper()
	_, err := df.Rows(t.Context())
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("the error is %v; want one with %q", err, part)
		}
	}
}

// History returns the event log so far.
func History(t *testing.T, local *driver.Local) *eventlog.History {
	t.Helper()
	h, err := local.History()
	if err != nil {
		t.Fatal(err)
	}
	return h
}

// WantPlan checks how often each text occurs in the plan by which the last query ran.
func WantPlan(t *testing.T, local *driver.Local, counts map[string]int) {
	t.Helper()
	plans := History(t, local).Plans
	plan := plans[len(plans)-1].Final
	for text, want := range counts {
		if got := strings.Count(plan, text); got != want {
			t.Errorf("%q occurs %d times, not %d, in\n%s", text, got, want, plan)
		}
	}
}

// Numbers has one column of the numbers below n, in 4 partitions.
func Numbers(s *frame.Session, name string, n int64) *frame.DataFrame {
	return s.Range(0, n, 4).Select(frame.Col("id").As(name))
}
