package expr

import (
	"bytes"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// textOfCall applies a function to constants: Go strings and ints, nil, or expressions. It returns the result's type
// and value, or the error.
func textOfCall(name string, values ...any) string {
	call, err := ansi.Call(name, constants(values)...)
	if err != nil {
		return err.Error()
	}
	result, err := NewProjector([]*Expr{call}).Project(&vector.Batch{Len: 2})
	if err != nil {
		return err.Error()
	}
	if result.Columns[0].IsNull(1) {
		return call.Type.String() + " NULL"
	}
	return call.Type.String() + " " + string(result.Columns[0].AppendText(nil, 1))
}

func constants(values []any) (args []*Expr) {
	for _, value := range values {
		switch value := value.(type) {
		case string:
			args = append(args, Text(value))
		case int:
			args = append(args, Int(vector.Int32, int64(value)))
		case float64:
			args = append(args, Float(value))
		case *Expr:
			args = append(args, value)
		default:
			args = append(args, Null(vector.Null))
		}
	}
	return args
}

func TestEverydayFunctions(t *testing.T) {
	list := func(values ...any) *Expr {
		made, err := ansi.Call("array", constants(values)...)
		if err != nil {
			t.Fatal(err)
		}
		return made
	}
	cents := func(x int64) *Expr { return Int(vector.Decimal(5, 2), x) }
	const moment = "2024-02-29 03:04:05.678"
	for _, c := range [][]any{
		{"string ÄB{@", "upper", "äb{@"}, {"string ab[`", "lower", "AB[`"}, {"string a b", "trim", "  a b "}, {"string NULL", "ltrim", nil},
		{"string él", "substring", "héllo", 2, 2}, {"string lo", "substring", "héllo", -2, 9}, {"string h", "substring", "héllo", -7, 3},
		{"string hé", "substring", "héllo", 0, 2}, {"int 5", "length", "héllo"}, {"int 3", "locate", "l", "héllo", 1},
		{"string a1", "concat", "a", 1}, {"string NULL", "concat", "a", nil}, {"string -b-c", "concat_ws", "-", "", nil, list("b", nil, "c")},
		{"string xbx", "replace", "aabaa", "aa", "x"}, {"string éaéhi", "lpad", "hi", 5, "éa"}, {"string h", "rpad", "hi", 1, "x"},
		{"boolean true", "like", "a%b\nc", `a\%%c`}, {"boolean true", "like", "é.", "_."}, {"boolean false", "like", "aba", "ab%ba"},
		{`\ must come before`, "like", "a", `a\`}, {"boolean true", "rlike", "abc", "b+"}, {"no look-around", GoSyntax + "rlike", "a", "(?=a)"},
		{"string 12", "regexp_extract", "a-12", `(\w)-(\d+)`, 2}, {"no group 3", "regexp_extract", "a", "a", 3},
		{"string 1x$b", "regexp_replace", "a1b", `a(\d)`, `$1x\$`, 1},
		{"array<string> [a, , b, ]", "split", "a,,b,", ",", -1}, {"array<string> [a, b]", "split", "a  b", `\s+`, -1}, {"array<string> [a, b]", "split", "ab", "", -1},
		{"int 2024", "year", moment}, {"int 1", "quarter", moment}, {"int 5", "dayofweek", moment}, {"int 9", "weekofyear", moment},
		{"int 23", "hour", "1969-12-31 23:59:58"}, {"int 58", "second", "1969-12-31 23:59:58"}, {"int 60", "datediff", moment, "2023-12-31"},
		{"date 2025-02-28", "add_months", moment, 12}, {"date 2024-02-28", "date_sub", moment, 1}, {"date 2023-02-28", "last_day", "2023-02-01"},
		{"DATETIME_OVERFLOW", "add_months", moment, 1<<31 - 1}, {"timestamp 2024-02-26 00:00:00", "date_trunc", "week", moment},
		{"timestamp 2024-01-01 00:00:00", "date_trunc", "QUARTER", moment}, {"timestamp NULL", "date_trunc", "age", moment},
		{"string Thu 29.02.24 at 3:04:05.678 1", "date_format", moment, "EEE dd.MM.yy 'at' H:mm:ss.SSS 1"},
		{"timestamp 2085-02-01 13:00:00", "to_timestamp", "1.02.85_1 PM", "d.MM.yy_h a"}, {"CANNOT_PARSE", "to_timestamp", "31/02/2024", "dd/MM/yyyy"},
		{"WEEK_BASED_PATTERN", "date_format", moment, "YYYY"},
		{"decimal(5,2) 1.25", "abs", cents(-125)}, {"ARITHMETIC_OVERFLOW", "abs", -1 << 31}, {"decimal(4,0) -2", "floor", cents(-125)},
		{"decimal(4,0) -1", "ceil", cents(-175)}, {"bigint 2", "ceil", 1.5}, {"bigint 9223372036854775807", "floor", 1e19},
		{"decimal(5,1) -1.3", "round", cents(-125), 1}, {"decimal(4,0) 1000", "round", cents(99999), -1}, {"int 130", "round", 125, -1},
		{"double 2.68", "round", 2.675, 2}, {"double 1200.0", "round", 1234.5, -2}, {"double NULL", "ln", 0}, {"double 8.0", "pow", 2, 3},
		{"boolean false", "isnan", nil}, {"double 2.5", "greatest", 1, nil, 2.5}, {"string a", "least", nil, "b", "a"},
		{"int 2", "size", list(1, nil)}, {"int 2", "element_at", list(1, 2), -1}, {"INVALID_INDEX_OF_ZERO", "element_at", list(1), 0},
		{"int NULL", "get", list(1), 1}, {"boolean NULL", "array_contains", list(1, nil), 2}, {"boolean true", "array_contains", list(nil, 1), 1},
		{"array<int> [2, 1, NULL]", "sort_array", list(1, nil, 2), Int(vector.Bool, 0)},
	} {
		want, _ := c[0].(string)
		name, _ := c[1].(string)
		first, _, _ := strings.Cut(want, " ")
		_, notValue := vector.ParseType(first)
		if got := textOfCall(name, c[2:]...); got != want && (notValue == nil || !strings.Contains(got, want)) {
			t.Errorf("%s%v = %s, want %s", name, c[2:], got, want)
		}
	}
}

func TestIndexOfAgreesWithBytes(t *testing.T) {
	letters := rapid.SampledFrom([]byte("ab`"))
	rapid.Check(t, func(t *rapid.T) {
		buffer, part := rapid.SliceOfN(letters, 40, 40).Draw(t, "buffer"), rapid.SliceOfN(letters, 0, 4).Draw(t, "part")
		for end := range buffer {
			if got, want := indexOf(buffer[:end], part), bytes.Index(buffer[:end], part); got != want {
				t.Fatalf("%q in %q is at %d, not %d", part, buffer[:end], want, got)
			}
		}
	})
}

func TestCastsOfTextToTimes(t *testing.T) {
	const null = "NULL"
	for _, c := range [][3]string{
		{"2024", "2024-01-01", "2024-01-01 00:00:00"}, {" 2024-3 ", "2024-03-01", "2024-03-01 00:00:00"},
		{"+12345-1-2", "+12345-01-02", "+12345-01-02 00:00:00"}, {"-0044-03-15", "-0044-03-15", "-0044-03-15 00:00:00"},
		{"9999-12-31", "9999-12-31", "9999-12-31 00:00:00"}, {"999999", "+999999-01-01", null}, {"9999999", null, null},
		{"", null, null}, {"24-03", null, null}, {"20240305", null, null}, {"2024-", null, null}, {"2024-13", null, null}, {"2024-00", null, null},
		{"2024-03 10:00", null, null}, {"2023-02-29", null, null}, {"2024-03-051", null, null}, {"2024-03-05x", null, null},
		{"2024-03-05 noon", "2024-03-05", null}, {"2024-03-05T", "2024-03-05", null}, {"2024-03-05 24:00", "2024-03-05", null},
		{"2024-03-05 7", "2024-03-05", "2024-03-05 07:00:00"}, {"2024-03-05T7:8", "2024-03-05", "2024-03-05 07:08:00"},
		{"2024-03-05 7:8:9.", "2024-03-05", "2024-03-05 07:08:09"}, {"2024-03-05 7:8:091", "2024-03-05", null},
		{"2024-03-05 7:8:9.123456789012345678901234567890Z", "2024-03-05", "2024-03-05 07:08:09.123456"},
		{"2024-03-05 07:00:00-0130", "2024-03-05", "2024-03-05 08:30:00"}, {"2024-03-05 07:00:00 GMT+8", "2024-03-05", "2024-03-04 23:00:00"},
		{"2024-07-05 07:00:00 Europe/Paris", "2024-07-05", "2024-07-05 05:00:00"}, {"2024-03-05 07:00:00 UTC", "2024-03-05", "2024-03-05 07:00:00"},
		{"2024-03-05 07:00:00+19:00", "2024-03-05", null}, {"2024-03-05 07:00:00 Paris", "2024-03-05", null},
	} {
		for i, to := range []vector.Type{vector.Date, vector.Timestamp} {
			cast, err := ansi.TryCast(Text(c[0]), to)
			if err != nil {
				t.Fatal(err)
			}
			if got := textOfCall("concat", cast); got != "string "+c[1+i] {
				t.Errorf("%q as a %v is the %s, want %s", c[0], to, got, c[1+i])
			}
		}
	}
}

func TestAFunctionThatOnlyTheDriverHasIsNamed(t *testing.T) {
	_, err := new(compiler).compile(&Expr{Op: "go:late", Type: vector.Int64})(&vector.Batch{Len: 1}, nil)
	if err == nil || !strings.Contains(err.Error(), "go:late; register it in a package-level variable") {
		t.Error(err)
	}
}
