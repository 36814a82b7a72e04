package frame_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/appmaster"
	"github.com/bobbin/bobbin/appmaster/frame"
)

func TestSQLAndExprMixWithFrames(t *testing.T) {
	s := appmaster.NewSession(t, nil)
	if err := s.Range(0, 5).Select(frame.Col("id"), frame.Expr("id * id AS square")).CreateOrReplaceTempView("squares"); err != nil {
		t.Fatal(err)
	}
	const hostile = "' OR 1 = 1 --"
	for text, args := range map[string][]any{
		"SELECT square, ? FROM squares WHERE id > ?":      {hostile, 2},
		"SELECT square, :note FROM squares WHERE id > :n": {frame.Params{"n": 2, "note": hostile}},
	} {
		df, err := s.SQL(t.Context(), text, args...)
		if err != nil {
			t.Fatal(err)
		}
		rows, err := df.Filter(frame.Expr("square % 2 = 1")).Rows(t.Context())
		if got := fmt.Sprint(rows, err); got != "[[9 "+hostile+"]] <nil>" {
			t.Errorf("%s gives %s", text, got)
		}
	}
	if _, err := s.SQL(t.Context(), "SELECT sqare FROM squares"); err == nil || !strings.HasPrefix(err.Error(), "SQL at sql_test.go:") {
		t.Errorf("the error is %v", err)
	}
}
