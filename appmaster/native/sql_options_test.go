package native

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/must"
)

func TestSetOption(t *testing.T) {
	for _, test := range []struct{ tables, entry, want string }{
		{"a=x", "skiplines=2", "[{a x map[SkipLines:2]}]"},
		{"a=x", "Header=false", "[{a x map[Header:false]}]"},
		{"a=x", "NullValue=n.a.=", "[{a x map[NullValue:n.a.=]}]"},
		{"a=x b.c=y", "B.c.SkipTotals", "[{a x map[]} {b.c y map[SkipTotals:true]}]"},
		{"a=x b=y", "SkipLines=1", "say which, as in a.SkipLines=1"},
		{"a=x", "b.Lenient", `no --table is named "b"`},
		{"", "Lenient", "there is none"},
		{"a=x", "SkipLine=1", "did you mean SkipLines?"},
		{"a=x", "sep=;", "they are AllFiles, DecimalComma, Delimiter,"},
		{"a=x", "SkipLines", "needs a value, as in SkipLines=N"},
		{"a=x", "SkipLines=-1", `"-1" is not a count`},
		{"a=x", "Header=no", `"no" is not true or false`},
		{"a=x", "Delimiter=tab", `"tab" is not one character`},
		{"a=x", "Format=orc", `"orc" is not one of csv, json, parquet, text`},
	} {
		tables := must.Get(ParseTables(strings.Fields(test.tables)))
		err := SetOption(tables, test.entry)
		if got := fmt.Sprint(tables, err); !strings.Contains(got, test.want) || (err == nil) != strings.HasPrefix(test.want, "[") {
			t.Errorf("%s with the tables %q: got %s, want %s", test.entry, test.tables, got, test.want)
		}
	}
}

func TestWithOptionFlags(t *testing.T) {
	for message, want := range map[string]string{
		"add frame.SkipTotals, or frame.KeepTotals.": "add --option SkipTotals, or --option KeepTotals.",
		"with frame.SkipLines (0 if it is)":          "with --option SkipLines=N (0 if it is)",
		`as in frame.Encoding("windows-1252")`:       "as in --option Encoding='windows-1252'",
		`add frame.Escape('\\')`:                     `add --option Escape='\'`,
		`there is no column "frame.width"`:           `there is no column "frame.width"`,
	} {
		if got := WithOptionFlags(message); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
