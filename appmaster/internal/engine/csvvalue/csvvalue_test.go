package csvvalue_test

import (
	"slices"
	"testing"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/csvvalue"
	"github.com/bobbin/bobbin/appmaster/internal/engine/option"
	"github.com/bobbin/bobbin/test/must"
)

func rules(options map[string]string) *csvvalue.Rules {
	return csvvalue.RulesOf(option.New(options), "UTC", false)
}

func TestALineIsCutIntoFields(t *testing.T) {
	for _, c := range []struct {
		options map[string]string
		line    string
		want    []string
	}{
		{nil, `a,"b,c", d`, []string{"a", "b,c", " d"}},
		{nil, `"say \"hi\"",x`, []string{`say "hi"`, "x"}},
		{map[string]string{"escape": `"`}, `"say ""hi""",x`, []string{`say "hi"`, "x"}},
		{map[string]string{"sep": "||", "ignoreLeadingWhiteSpace": "true"}, `a|b|| c`, []string{"a|b", "c"}},
	} {
		tokens := rules(c.options).NewTokenizer("")
		tokens.Truncate(0)
		tokens.Line([]byte(c.line))
		var got []string
		for i := range tokens.Len() {
			got = append(got, string(tokens.At(i)))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s with %v: got %q, want %q", c.line, c.options, got, c.want)
		}
	}
}

func TestAColumnsTypeOnlyWidens(t *testing.T) {
	converter, column := must.Get(rules(nil).NewConverter()), vector.Null
	for _, next := range []struct {
		text string
		want vector.Type
	}{{"1", vector.Int32}, {"", vector.Int32}, {"5000000000", vector.Int64}, {"1.5", vector.Double}, {"2", vector.Double}, {"x", vector.String}} {
		if column = converter.Infer(column, []byte(next.text)); column != next.want {
			t.Fatalf("after %q it is %v, want %v", next.text, column, next.want)
		}
	}
}
