package function_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/test/must"
)

const overOneRow = " from values (1, 'a', 1.5, X'61') t(i, s, d, x)"

// Each line is an expression, the name of its column in Spark, and a ? if Spark calls that nullable.
const titles = `
-i + +i * ~i ⇒ ((- i) + ((+ i) * ~i))
i != 1 and not i in (1, 2) or s is null ⇒ (((NOT (i = 1)) AND (NOT (i IN (1, 2)))) OR (s IS NULL))
case when i = 1 then s end ⇒ CASE WHEN (i = 1) THEN s END ?
if(i <=> 1, i << 1, mod(i, 2)) ⇒ (IF((i <=> 1), (i << 1), mod(i, 2))) ?
d * 2 ⇒ (d * 2) ?
d * i ⇒ (d * i)
'1' + i ⇒ (1 + i) ?
s like 'a!%' escape '!' ⇒ s LIKE a!% ESCAPE '!'
power(round(d), log(i)) ⇒ POWER(round(d, 0), LOG(E(), i)) ?
ceil(floor(d, 1)) ⇒ CEIL(floor(d, 1)) ?
trim(leading 'a' from substr(s, 2)) ⇒ TRIM(LEADING a FROM substr(s, 2, 2147483647))
regexp_replace(s, 'a', 'b') rlike 'b' ⇒ RLIKE(regexp_replace(s, a, b, 1), b)
split_part(s, ',', 1) ⇒ split_part(s, ,, 1) ?
bigint(i) ⇒ i
assert_true(i = 1) ⇒ assert_true((i = 1), '(i = 1)' is not true!) ?`

func TestTitlesAndNullability(t *testing.T) {
	s := sessions{}.in(t, "set true UTC")
	for line := range strings.SplitSeq(titles[1:], "\n") {
		sql, want, _ := strings.Cut(line, arrow)
		title, nullable := strings.CutSuffix(want, " ?")
		var schema strings.Builder
		df := must.Get(s.SQL(t.Context(), "select "+sql+overOneRow))
		if err := df.PrintSchema(t.Context(), frame.ShowTo(&schema)); err != nil {
			t.Fatal(err)
		}
		if got := schema.String(); !strings.Contains(got, "-- "+title+": ") || strings.Contains(got, "nullable = true") != nullable {
			t.Errorf("%s, but got %s", line, got)
		}
	}
}

func TestWhatSparkAnswersOtherwiseIsRefused(t *testing.T) {
	s := sessions{}.in(t, "set true UTC")
	for _, sql := range []string{
		`s rlike '\\X'`, `s rlike '(?<=a+)b'`, `s rlike '(?i)(a)\\1'`, `regexp_extract(s, '(?!(a)b)', 1)`, `regexp_replace(s, '(?:(a))*b', '$1')`,
		"format_string('%tY', i)", "format_string('%s', x)", "format_number(d, '0.0E0')", "format_number(d, s)", "hash(make_interval(i))",
	} {
		df, err := s.SQL(t.Context(), "select "+sql+overOneRow)
		if err == nil {
			_, err = df.Schema(t.Context())
		}
		if _, refused := errors.AsType[*frame.Unsupported](err); !refused {
			t.Errorf("%s gives %v", sql, err)
		}
	}
}

func TestErrorsKeepKeysSecret(t *testing.T) {
	_, err := must.Get(sessions{}.in(t, "set true UTC").SQL(t.Context(), "select aes_decrypt(x, 'my-sixteen-bytes')"+overOneRow)).Rows(t.Context())
	if err == nil || strings.Contains(err.Error(), "sixteen") {
		t.Errorf("the error is %v", err)
	}
}
