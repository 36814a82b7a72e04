package frame_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/frametest"
)

var col = frame.Col

func revenue(s *frame.Session) *frame.DataFrame {
	return orders(s).Filter(col("status").Eq("paid")).GroupBy("customer_id").Agg(frame.Sum("amount").As("revenue"))
}

func printed(t *testing.T, action func(context.Context, ...frame.ShowOption) error, options ...frame.ShowOption) string {
	t.Helper()
	var text strings.Builder
	if err := action(t.Context(), append(options, frame.ShowTo(&text))...); err != nil {
		t.Fatal(err)
	}
	return "\n" + text.String()
}

func TestShow(t *testing.T) {
	s, _ := frametest.Start(t)
	texts := s.FromSlice([]string{"a\tb\x1b", "日本語", strings.Repeat("x", 21)}, 1)
	for _, c := range []struct{ got, want string }{
		{printed(t, revenue(s).OrderBy(frame.Desc("revenue")).Show), `
+-----------+-------+
|customer_id|revenue|
+-----------+-------+
|         11|  100.0|
|         10|   25.5|
|       NULL|    1.0|
+-----------+-------+
`}, {printed(t, texts.Show), `
+--------------------+
|               value|
+--------------------+
|            a\tb\x1b|
|              日本語|
|xxxxxxxxxxxxxxxxx...|
+--------------------+
`}, {printed(t, s.Range(0, 5).Show, frame.ShowRows(1), frame.ShowTruncate(0)), `
+---+
|id |
+---+
|0  |
+---+
only showing top 1 row
`}, {printed(t, s.Range(0, 0).Show), "\n+---+\n| id|\n+---+\n+---+\n"},
		{printed(t, s.Range(7, 8).Show, frame.ShowVertical()), "\n-RECORD 0--\n id  | 7   \n"},
		{printed(t, s.Range(0, 1).GroupBy("id").Agg(frame.CollectList("id")).PrintSchema), `
root
 |-- id: long (nullable = false)
 |-- collect_list(id): array (nullable = false)
 |    |-- element: long (containsNull = false)
`},
	} {
		if diff := cmp.Diff(c.want, c.got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}

func TestMistakesNameTheColumnAndTheLine(t *testing.T) {
	s, _ := frametest.Start(t)
	df := orders(s)
	frametest.WantFailure(t, df.GroupBy("custmer_id").Count().Limit(1), "GroupBy at frame_test.go:", `no column "custmer_id" (did you mean "customer_id"?)`)
	frametest.WantFailure(t, df.Filter(col("amount")), "Filter at frame_test.go:", "not boolean")
	frametest.WantFailure(t, df.GroupBy("status").Agg(col("amount")), "Agg at", "neither grouped by nor aggregated")
	frametest.WantFailure(t, df.Filter(frame.Sum("amount").Gt(1)), "belongs among the results of an aggregation")
	frametest.WantFailure(t, df.Join(df, frame.Lit(true), frame.Inner).Select("status"), "2 columns are named", "alias")
	frametest.WantFailure(t, df.Union(customers(s)), "4 and 2 columns")
	frametest.WantFailure(t, df.Select(frame.Rank()), "must be followed by OVER")
	frametest.WantFailure(t, df.Select(col("amount").Add(frame.Date("2024-01-01"))), "don't mix")
	frametest.WantFailure(t, df.Repartition(0), "from 1 to")
	frametest.WantFailure(t, s.FromSlice([]chan int{}), "no column can hold")
}

func TestOverflowAndBadCastsAreErrors(t *testing.T) {
	s, _ := frametest.Start(t)
	df := s.Range(0, 3)
	frametest.WantFailure(t, df.Select(col("id").Add(int64(1<<63-2))), "Rows at", "ARITHMETIC_OVERFLOW")
	frametest.WantFailure(t, df.Select(col("id").Cast("int").Mul(1<<30)), "doesn't fit int")
	frametest.WantFailure(t, df.Select(frame.Sum(int64(1<<62))), "doesn't fit bigint")
	frametest.WantFailure(t, df.Select(frame.Lit(1).Div(col("id"))), "DIVIDE_BY_ZERO")
	frametest.WantFailure(t, orders(s).Select(col("status").Cast("int")), "is not a valid int")
	frametest.WantFailure(t, df.Select(col("id").Mul(100).Cast("tinyint")), "200 doesn't fit tinyint")

	inverse := frame.Lit(1).Div(col("id"))
	frametest.WantRows(t, df.Select(frame.When(col("id").Ne(0), inverse), col("id").Mul(100).TryCast("tinyint")), "- 0", "1 100", "0.5 -")
	frametest.WantRows(t, df.Filter(col("id").Ne(0)).Filter(inverse.Lt(1)), "2")
	frametest.WantRows(t, df.Filter(col("id").Eq(0).Or(inverse.Lt(1))), "0", "2")
}

func TestDecimalsAreExact(t *testing.T) {
	s, _ := frametest.Start(t)
	price := col("value").Cast("decimal(10,2)")
	df := s.FromSlice([]string{"0.10", "0.20", "99999999.99"}).Agg(frame.Sum(price), frame.Avg(price), frame.Max(price.Mul(price).Mul(price)),
		frame.Min(price.Div(3)), frame.Min(price.Neg().Cast("int")), frame.Min(price.Mod(frame.Dec("0.03"))))
	frametest.WantRows(t, df, "100000000.29 33333333.430000 999999999700000000029999.999999 0.033333 -99999999 0.00")
	schema, err := df.Schema(t.Context())
	if got := schema[0].Type.String() + " " + schema[1].Type.String(); err != nil || got != "decimal(20,2) decimal(14,6)" {
		t.Errorf("the types of sum and avg are %s (%v)", got, err)
	}
}

func TestNarrowTransformations(t *testing.T) {
	s, _ := frametest.Start(t)
	df := orders(s)
	frametest.WantRows(t, df.WithColumn("amount", col("amount").Mul(2)).WithColumnRenamed("OrderID", "id").Drop("status", "absent").Filter(col("id").In([]int{1, 5})),
		"1 10 40", "5 - 2")
	frametest.WantInOrder(t, df.Select("status").OrderBy(frame.Desc("amount"), "orderid").Limit(3), "paid", "paid", "open")
	frametest.WantRows(t, df.Filter(col("customer_id").In(10, nil).Not()))
	frametest.WantRows(t, s.Range(0, 2).Union(s.FromSlice([]float64{0.5})).Coalesce(1), "0", "1", "0.5")
	frametest.WantRows(t, s.FromSlice([][]string{{"a", "b"}, nil, {}, {"c"}}).Select(frame.Explode("value")), "a", "b", "c")
	frametest.WantInOrder(t, s.RangeBy(10, 0, -4), "10", "6", "2")
	if n, err := s.Range(0, 100_000).Sample(0.1, 7).Count(t.Context()); err != nil || n < 9500 || n > 10500 {
		t.Errorf("a tenth of 100,000 rows is %d (%v)", n, err)
	}
}

func TestAggregates(t *testing.T) {
	s, _ := frametest.Start(t)
	all := []frame.Column{
		frame.Count("*"), frame.Count("customer_id"), frame.CountDistinct("customer_id"), frame.CountDistinct("amount"),
		frame.Min("amount"), frame.Max("status"), frame.Avg("customer_id").Cast("int"), frame.VarPop("orderid"), frame.First("orderid"), frame.CollectList("customer_id"),
	}
	frametest.WantRows(t, orders(s).GroupBy("status").Agg(all...), "paid 4 3 2 4 1 paid 10 2.5 1 [10 10 11]", "open 2 2 2 1 7 open 12 2.25 3 [11 13]")
	frametest.WantRows(t, orders(s).Limit(0).Select(all), "0 0 0 0 - - - - - []")
	frametest.WantRows(t, orders(s).Select("status", "amount").Filter(col("status").Eq("open")).Distinct(), "open 7")
	frametest.WantRows(t, orders(s).DropDuplicates("status").Select("orderid"), "1", "3")
}

func TestJoins(t *testing.T) {
	for _, threshold := range []string{"10m", "-1"} {
		s, _ := frametest.Start(t, "sql.autoBroadcastJoinThreshold="+threshold)
		left, right := orders(s).Select("orderid", "customer_id"), customers(s)
		pairs := []string{"10 1 ann", "10 2 ann", "11 3 bo", "11 4 bo"}
		frametest.WantRows(t, left.Join(right, "customer_id", frame.Inner), pairs...)
		frametest.WantRows(t, left.Join(right, "customer_id", frame.Left), append(pairs, "- 5 -", "13 6 -")...)
		frametest.WantRows(t, left.Join(right, "customer_id", frame.Right), append(pairs, "12 - cy", "- - nobody")...)
		frametest.WantRows(t, left.Join(right, "customer_id", frame.Full), append(pairs, "- 5 -", "13 6 -", "12 - cy", "- - nobody")...)
		frametest.WantRows(t, right.Join(left, "customer_id", frame.Semi), "10 ann", "11 bo")
		frametest.WantRows(t, right.Join(left, "customer_id", frame.Anti), "12 cy", "- nobody")
		late := left.Col("customer_id").Eq(right.Col("customer_id")).And(col("orderid").Gt(3))
		frametest.WantRows(t, right.Join(left, late, frame.Left).Select("name", "orderid"), "ann -", "bo 4", "cy -", "nobody -")
		frametest.WantRows(t, right.Alias("a").Join(right.Alias("b"), col("a.customer_id").Gt(col("b.customer_id").Add(1)), frame.Full).Select("a.name", "b.name"),
			"cy ann", "ann -", "bo -", "nobody -", "- bo", "- cy", "- nobody")
		frametest.WantRows(t, left.CrossJoin(right).Select(frame.Count("*")), "24")
	}
}

func TestGoValuesComeBackAsTheyWent(t *testing.T) {
	type everything struct {
		Flag  bool
		Small int8
		Text  *string
		Blob  []byte
		Day   time.Time `bobbin:"day,date"`
		At    time.Time
		Price frame.Decimal `bobbin:",decimal(30,2)"`
		Lists [][]*float64
	}
	price, err := frame.ParseDecimal("-1234567890123456789012.50")
	if err != nil {
		t.Fatal(err)
	}
	day := time.Date(1969, 7, 20, 0, 0, 0, 0, time.UTC)
	want := []everything{
		{true, -128, new("é"), []byte{0, 255}, day, day.Add(time.Microsecond), price, [][]*float64{{nil, new(1.5)}, nil, {}}},
		{Day: day, At: day, Price: price},
	}
	s, _ := frametest.Start(t)
	var got []everything
	if err := s.FromSlice(want).Repartition(3).OrderBy("small").Collect(t.Context(), &got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got, cmp.Transformer("text", frame.Decimal.String)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if err := orders(s).Select("customer_id").Collect(t.Context(), new([]int)); err == nil || !strings.Contains(err.Error(), "make the Go type a pointer") {
		t.Errorf("reading a null into an int gives %v", err)
	}
}
