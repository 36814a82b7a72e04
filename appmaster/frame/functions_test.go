package frame_test

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/frametest"
)

// Each case has the SQL that gives the same text in Spark; TestFunctionsAgreeWithSpark checks that.
var functionCases = []struct {
	column    frame.Column
	sql, want string
}{
	{frame.InitCap(lit("éCOLE  d'été")), `initcap("éCOLE  d'été")`, "École  D'été"},
	{frame.InitCap(lit("ßß İİ ǆa ΩΣ  1A")), "initcap('ßß İİ ǆa ΩΣ  1A')", "Ssß İi\u0307 ǅa Ως  1a"},
	{frame.Upper(lit("aßﬁΐ")), "upper('aßﬁΐ')", "ASSFI\u0399\u0308\u0301"},
	{frame.Lower(lit("İ ΟΔΟΣ ΣΑΣΑ Σ")), "lower('İ ΟΔΟΣ ΣΑΣΑ Σ')", "i\u0307 οδος σασα σ"},
	{frame.Array(frame.Array(lit("a"), lit(nil)), lit(nil)), "array(array('a', null), null)", "[[a, null], null]"},
	{frame.GetJSONObject(lit(`[{"y z": [1.50, 1e2, -0, true, null]}]`), "$[0]"), `get_json_object('[{"y z": [1.50, 1e2, -0, true, null]}]', '$[0]')`, `{"y z":[1.5,100.0,0,true,null]}`},
	{frame.GetJSONObject(lit(`["\u00e9\/\"\u000a\u001f😀", "\\", 1e999]`), "$"), `get_json_object(r'["\u00e9\/\"\u000a\u001f😀", "\\", 1e999]', '$')`, `["é/\"\n\u001F\uD83D\uDE00","\\","Infinity"]`},
	{frame.GetJSONObject(lit(`{"a": null}`), "$.a"), `get_json_object('{"a": null}', '$.a')`, "-"},
	{frame.GetJSONObject(lit(`[null]`), "$[0]"), `get_json_object('[null]', '$[0]')`, "null"},
	{lit("2024-03").Cast("date"), "cast('2024-03' as date)", "2024-03-01"},
	{lit("1.5f").Cast("double").Add(lit("1D").Cast("double")), "double('1.5f') + double('1D')", "2.5"},
	{lit("inf").Cast("double"), "double('inf')", "Infinity"},
	{frame.Instr(frame.Base64(frame.Repeat(lit("a"), 58)), "\r\nYQ=="), `instr(base64(repeat('a', 58)), '\r\nYQ==')`, "77"},
	{frame.Length(frame.Base64(frame.Repeat(lit("a"), 57))), "length(base64(repeat('a', 57)))", "76"},
	{frame.Reverse(lit("aé日")), "reverse('aé日')", "日éa"},
	{frame.Repeat(lit("ab"), 2), "repeat('ab', 2)", "abab"},
	{frame.Translate(lit("héllo"), "léo", "1e"), "translate('héllo', 'léo', '1e')", "he11"},
	{frame.SubstringIndex(lit("a.b.c"), ".", 2), "substring_index('a.b.c', '.', 2)", "a.b"},
	{frame.SubstringIndex(lit("a::b:::c"), "::", -2), "substring_index('a::b:::c', '::', -2)", ":c"},
	{frame.SubstringIndex(lit("a.b"), ".", -2), "substring_index('a.b', '.', -2)", "a.b"},
	{frame.GetJSONObject(lit(`{"a b":[1,{"c":"é"}]}`), "$['a b'][1].c"), `get_json_object('{"a b":[1,{"c":"é"}]}', "$['a b'][1].c")`, "é"},
	{frame.GetJSONObject(lit(`{"a":[1,2]}`), "$.a"), `get_json_object('{"a":[1,2]}', '$.a')`, "[1,2]"},
	{frame.GetJSONObject(lit(`{"a":[1,2]}`), "$.a.0"), `get_json_object('{"a":[1,2]}', '$.a.0')`, "-"},
	{frame.GetJSONObject(lit(`{"a":1,`), "$.a"), `get_json_object('{"a":1,', '$.a')`, "-"},
	{frame.MD5(lit("é")), "md5('é')", "66ddcd97cfdeabb2f6fb8a999b4bc76f"},
	{frame.Substring(frame.Concat(frame.SHA1(lit("")), frame.SHA2(lit(""), 256)), 37, 8), "substring(sha1('') || sha2('', 256), 37, 8)", "0709e3b0"},
	{frame.Base64(lit("é")), "base64('é')", "w6k="},
	{frame.RegexpReplace(lit("a1 é22"), `[^0-9]+`, "_"), "regexp_replace('a1 é22', '[^0-9]+', '_')", "_1_22"},
	{frame.NaNvl(math.NaN(), 2.0), "nanvl(double('nan'), 2d)", "2.0"},
	{frame.Signum(-3), "signum(-3)", "-1.0"},
	{frame.Pmod(-7, 3), "pmod(-7, 3)", "2"},
	{frame.Degrees(frame.Atan2(1, -1)), "degrees(atan2(1, -1))", "135.0"},
	{frame.Round(frame.Asin(1).Add(frame.Acos(0)).Add(frame.Atan(1)).Div(frame.Radians(45)), 9), "round((asin(1) + acos(0) + atan(1)) / radians(45), 9)", "5.0"},
	{frame.ConcatWS(",", frame.ArrayDistinct(frame.Array(3, 1, 3, 2, 1))), "array_join(array_distinct(array(3, 1, 3, 2, 1)), ',')", "3,1,2"},
	{frame.TryToTimestamp(lit("31/02/2024"), "dd/MM/yyyy"), "try_to_timestamp('31/02/2024', 'dd/MM/yyyy')", "-"},
	{frame.FromUnixTime(86399, "d HH:mm"), "from_unixtime(86399, 'd HH:mm')", "1 23:59"},
	{frame.Trunc(frame.MakeDate(2024, 2, 29), "month"), "trunc(make_date(2024, 2, 29), 'month')", "2024-02-01"},
	{frame.MonthsBetween(lit("1997-02-28 10:30:00"), lit("1996-10-30")), "months_between('1997-02-28 10:30:00', '1996-10-30')", "3.94959677"},
	{frame.MonthsBetween(lit("2024-02-29"), lit("2024-03-31")), "months_between('2024-02-29', '2024-03-31')", "-1.0"},
	{frame.FromUTCTimestamp(lit("2024-07-01"), "Europe/Paris"), "from_utc_timestamp('2024-07-01', 'Europe/Paris')", "2024-07-01 02:00:00"},
	{frame.ToUTCTimestamp(lit("2024-03-31 02:30"), "Europe/Paris"), "to_utc_timestamp('2024-03-31 02:30', 'Europe/Paris')", "2024-03-31 01:30:00"},
	{frame.ToUTCTimestamp(lit("2024-10-27 02:30"), "Europe/Paris"), "to_utc_timestamp('2024-10-27 02:30', 'Europe/Paris')", "2024-10-27 00:30:00"},
	{frame.ToUTCTimestamp(lit("2024-10-27 03:30"), "Europe/Paris"), "to_utc_timestamp('2024-10-27 03:30', 'Europe/Paris')", "2024-10-27 02:30:00"},
	{frame.Median("id"), "median(id)", "1.5"},
	{frame.Percentile(frame.When(col("id").Eq(0), math.NaN()).Otherwise(col("id")), 0.5), "percentile(if(id = 0, double('nan'), id), 0.5)", "2.5"},
	{frame.CountIf(col("id").Gt(0)), "count_if(id > 0)", "3"},
	{frame.FirstNotNull(frame.When(col("id").Eq(2), col("id"))), "first(if(id = 2, id, null), true)", "2"},
	{
		frame.Array(frame.SumDistinct(col("id").Mod(2)), frame.Size(frame.CollectSet(col("id").Mod(2))), frame.Ceil(1.5), frame.Least(4, 3)),
		"array(sum(distinct id % 2), size(collect_set(id % 2)), ceil(1.5d), least(4, 3))", "[1, 2, 2, 3]",
	},
	{
		frame.Array(frame.Round(frame.Stddev("id"), 3), frame.Round(frame.StddevPop("id"), 3), frame.Round(frame.Variance("id"), 3)),
		"array(round(stddev(id), 3), round(stddev_pop(id), 3), round(variance(id), 3))", "[1.291, 1.118, 1.667]",
	},
	{
		frame.Array(frame.Sqrt(4), frame.Exp(0), frame.Log(0), frame.Log2(8), frame.Log10(100), frame.Pow(2, 5), frame.Sin(0), frame.Cos(0), frame.Round(frame.Tan(1), 2)),
		"array(sqrt(4), exp(0), ln(0), log2(8), log10(100), pow(2, 5), sin(0), cos(0), round(tan(1), 2))", "[2.0, 1.0, null, 3.0, 2.0, 32.0, 0.0, 1.0, 1.56]",
	},
	{
		frame.Array(frame.SubstringFrom(lit("aéc"), 2), frame.LTrim(lit(" a ")), frame.RTrim(lit(" a ")), frame.LPad(lit("é"), 4, "xy")),
		"array(substring('aéc', 2), ltrim(' a '), rtrim(' a '), lpad('é', 4, 'xy'))", "[éc, a ,  a, xyxé]",
	},
	{
		frame.Array(frame.Quarter(moment), frame.Month(moment), frame.DayOfMonth(moment), frame.DayOfWeek(moment), frame.DayOfYear(moment), frame.WeekOfYear(moment)),
		"transform(array(date '2024-12-30'), d -> array(quarter(d), month(d), dayofmonth(d), dayofweek(d), dayofyear(d), weekofyear(d)))[0]", "[4, 12, 30, 2, 365, 1]",
	},
	{
		frame.Array(frame.Hour(moment), frame.Minute(moment), frame.Second(moment), frame.UnixTimestamp(moment)),
		"transform(array(timestamp '2024-12-30 13:14:15'), t -> array(hour(t), minute(t), second(t), unix_timestamp(t)))[0]", "[13, 14, 15, 1735564455]",
	},
	{frame.SortArray(frame.Array(1, lit(nil), 3), false), "sort_array(array(1, null, 3), false)", "[3, 1, null]"},
	{frame.ArrayContains(frame.Array(1, lit(nil)), 2), "array_contains(array(1, null), 2)", "-"},
}

var (
	lit    = frame.Lit
	moment = frame.ToTimestamp(lit("30/12/2024 13:14:15"), "dd/MM/yyyy HH:mm:ss")
)

func TestFunctions(t *testing.T) {
	s, _ := frametest.Start(t)
	for _, c := range functionCases {
		if got := frametest.Lines(t, s.Range(0, 4).Agg(c.column.Cast("string"))); len(got) != 1 || got[0] != c.want {
			t.Errorf("%s is %q, not %q", c.sql, got, c.want)
		}
	}
	one := s.Range(0, 1)
	frametest.WantRows(t, one.Select(frame.CurrentTimestamp().Between(time.Now(), time.Now().Add(time.Hour)), frame.DateDiff(frame.CurrentDate(), frame.CurrentTimestamp())), "true 0")
	frametest.WantFailure(t, one.Select(frame.MakeDate(2023, 2, 29)), "no date 2023-2-29")
	frametest.WantFailure(t, one.Select(frame.FromUTCTimestamp(frame.CurrentTimestamp(), "Paris")), "not a time zone")
	frametest.WantFailure(t, one.Select(frame.DateFormat(frame.CurrentDate(), "2006-Jan-02")), "like yyyy-MM-dd")
	frametest.WantFailure(t, one.Select(frame.ToDate(lit("2024"), "YYYY")), "to_date(")
	if err := one.Select(frame.Array(lit("a"), lit(nil))).Collect(t.Context(), new([][]string)); err == nil || !strings.Contains(err.Error(), "[]*string") {
		t.Errorf("reading a null element into a string gives %v", err)
	}
}

func TestFunctionsAgreeWithSpark(t *testing.T) {
	args := []string{"testdata/spark_functions.py"}
	for _, c := range functionCases {
		args = append(args, c.sql)
	}
	got := strings.Split(runPython(t, args...), "\n")
	for i, c := range functionCases {
		if got[i] != c.want {
			t.Errorf("in Spark, %s is %q, not %q", c.sql, got[i], c.want)
		}
	}
}

func TestPercentRank(t *testing.T) {
	s, _ := frametest.Start(t)
	frametest.WantRows(t, s.Range(0, 3).Select("id", frame.PercentRank().Over(frame.Window{}.OrderBy(frame.Asc("id")))), "0 0", "1 0.5", "2 1")
}

func TestOptionsForAnOddCSV(t *testing.T) {
	s, _ := frametest.Start(t)
	path := filepath.Join(t.TempDir(), "report.csv")
	if err := os.WriteFile(path, []byte("Sales\nname,n\ncaf\xe9,NA\nbar,2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	df := s.ReadCSV(path, frame.Header, frame.InferSchema, frame.SkipLines(1), frame.Encoding("windows-1252"), frame.NullValue("NA"))
	frametest.WantRows(t, df.Select("name", col("n").Add(1)), "café -", "bar 3")
}

func TestMissingValues(t *testing.T) {
	s, _ := frametest.Start(t)
	df := s.FromSlice([]struct {
		N *int
		X *float64
		S *string
	}{{nil, new(math.NaN()), nil}, {new(1), new(2.0), nil}, {new(1), nil, new("a")}})
	frametest.WantRows(t, df.FillNa(7.5), "7 7.5 -", "1 2 -", "1 7.5 a")
	frametest.WantRows(t, df.FillNa("?").FillNa(0, "n").ToDF("a", "b", "c").Select("c", "a"), "? 0", "? 1", "a 1")
	frametest.WantRows(t, df.DropNa("x"), "1 2 -")
	frametest.WantRows(t, df.DropNa())
	frametest.WantFailure(t, df.FillNa(0, "m"), `no column "m"`)
	frametest.WantRows(t, s.FromSlice([][]string{{"a", "b"}, nil, {}}).Select(frame.ExplodeOuter("value")), "a", "b", "-", "-")
}

func TestSets(t *testing.T) {
	s, _ := frametest.Start(t)
	buyers, known := orders(s).Select("customer_id"), customers(s).Select("customer_id")
	frametest.WantRows(t, buyers.Intersect(known), "10", "11", "-")
	frametest.WantRows(t, buyers.Subtract(known), "13")
}

func TestPivot(t *testing.T) {
	s, _ := frametest.Start(t)
	df := orders(s).GroupBy("customer_id").Pivot("status", "paid", "open").Agg(frame.Count("*").As("n"), frame.First("amount").As("first"), frame.CountDistinct("amount"))
	frametest.WantRows(t, df, "10 2 20 2 - - -", "11 1 100 1 1 7 1", "- 1 1 1 - - -", "13 - - - 1 7 1")
	frametest.WantRows(t, df.Select(frame.Sum("open_n"), frame.Max("paid_first")), "2 100")
	frametest.WantFailure(t, orders(s).GroupBy().Pivot("status").Count(), "needs the values")
}
