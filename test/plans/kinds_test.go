package plans

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/frame"
)

// kind is a type, by bobbin's name for it.
type kind string

const (
	integer kind = "bigint"
	double  kind = "double"
	float   kind = "float"
	decimal kind = "decimal(30,2)"
	text    kind = "string"
	boolean kind = "boolean"
	date    kind = "date"
	instant kind = "timestamp"
	clock   kind = "timestamp_ntz"
	span    kind = "interval day to second"
	months  kind = "interval year to month"
	numbers kind = "array<bigint>"
	pair    kind = "struct<key:string,value:bigint>"
	pairs        = "array<" + pair + ">"
	index        = "map<string," + pair + ">"
	record       = "struct<weight:double,one:" + pair + ",many:" + pairs + ">"
)

// zone is that of every session.
const zone = "Europe/Paris"

var (
	kinds    = []kind{integer, double, decimal, text, date, boolean, float, instant, clock, span, months, numbers, pair, pairs, index, record}
	elements = map[kind]kind{numbers: integer, pairs: pair}
	fields   = map[kind]map[kind]string{pair: {text: "key", integer: "value"}, record: {double: "weight", pair: "one", pairs: "many"}}
)

// values are what tables and constants are drawn from.
var values = map[kind][]string{
	integer: {"0", "1", "2", "3", "-1", "7", "1000", "2147483648", "9223372036854775807", "-9223372036854775808"},
	double:  {"0", "-0", "1", "0.5", "-2.25", "1024", "NaN", "Infinity", "-Infinity", "1.7976931348623157e308", "5e-324"},
	float:   {"0", "-0", "1", "0.1", "0.3", "-2.25", "16777216", "NaN", "Infinity", "3.4028234e38"},
	decimal: {"0", "1", "0.05", "-0.05", "2.50", "99.99", "92233720368547758.08", "-99999999999999999999.99"},
	text:    {"", "a", "A", "ab", " a ", "a%b", "é", "日本語", "😀", "abcdefg", "abcdefgh", "abcdefgh and more", "abcdefgh and most"},
	boolean: {"true", "false"},
	date:    {"1970-01-01", "1969-12-31", "2024-02-29", "2024-03-31", "1600-01-01", "9000-12-31"},
	instant: {"1970-01-01 00:00:00Z", "1969-12-31 23:59:59.999999Z", "2024-03-31 01:00:00Z", "2024-10-27 00:30:00Z", "2024-10-27 01:30:00Z", "2023-12-31 23:30:00Z"},
	clock:   {"1970-01-01 00:00:00", "1969-12-31 23:59:59.5", "2024-03-31 02:30:00", "2024-01-31 12:00:00", "2024-10-27 02:30:00"},
	span:    {"0", "0.000001", "-1.5", "3600", "86400", "-2678400"},
	months:  {"0", "1", "-1", "12", "25"},
	numbers: {"[]", "[null]", "[0]", "[1]", "[1,null]", "[1,2]", "[1,2,3]", "[3,null,3,-1]", "[9223372036854775807,0,7,7,1]"},
	pair:    somePairs,
	pairs:   combined("[]", "[$1]", "[$1,$2]", "[$2,null,$2]"),
	index:   combined("{}", `{"a":$1}`, `{"a":$1,"ab":$2}`, `{"ab":$2,"a":$1}`, `{"é":null,"":$2}`),
	record: combined(`{"weight":null,"one":null,"many":null}`, `{"weight":0.0,"one":$1,"many":[]}`, `{"weight":-0.0,"one":$1,"many":[]}`,
		`{"weight":0.5,"one":$2,"many":[$1,null]}`, `{"weight":0.5,"one":null,"many":[$2,$1]}`),
}

var somePairs = []string{
	`{"key":null,"value":null}`, `{"key":"a","value":null}`, `{"key":"a","value":1}`, `{"key":null,"value":2}`,
	`{"key":"abcdefgh and more","value":-1}`, `{"key":"abcdefgh and most","value":-1}`,
}

// combined fills each form with pairs, in several ways.
func combined(forms ...string) (texts []string) {
	for i, first := range somePairs[1:] {
		for _, form := range forms {
			texts = append(texts, strings.NewReplacer("$1", first, "$2", somePairs[i]).Replace(form))
		}
	}
	return texts
}

func (k kind) parse() vector.Type {
	t, err := vector.ParseType(string(k))
	if err != nil {
		panic(err)
	}
	return t
}

// inDuckDB names the type that stands for k there. Intervals are counts of microseconds and of months, as in Parquet.
func (k kind) inDuckDB() string {
	t := k.parse()
	var children []string
	for i, child := range t.Children() {
		if children = append(children, kind(child.String()).inDuckDB()); t.Kind == vector.KindStruct {
			children[i] = t.Fields()[i].Name + " " + children[i]
		}
	}
	switch {
	case t.Kind == vector.KindList:
		return children[0] + "[]"
	case t.IsNested():
		return string(k[:strings.Index(string(k), "<")]) + "(" + strings.Join(children, ", ") + ")"
	}
	return cmp.Or(map[kind]string{instant: "timestamptz", clock: "timestamp", span: "bigint", months: "int"}[k], string(k))
}

// parsed converts one of the texts in values.
func (t term) parsed(k kind) term {
	switch {
	case k == span:
		seconds := t.as("decimal(18,6)")
		return of(seconds.column, k, "%s::decimal(30,6) * 1000000", seconds).as(k)
	case k == months:
		return t.as("int").as(k)
	case k.parse().IsNested():
		return of(frame.FromJSON(t.column, string(k)), k, "%s::json", t).as(k).canonical()
	}
	return t.as(k)
}

// canonical sorts a map's entries in DuckDB, where their order counts in a group's key.
func (t term) canonical() term {
	if t.kind != index {
		return t
	}
	return of(t.column, index, "map_from_entries(list_sort(map_entries(%s)))", t)
}

// key is a term that both systems compare as Spark would t. Inside a value, DuckDB puts null last, and Spark first. A map
// is compared by its entries.
func (t term) key() term {
	if !t.kind.parse().IsNested() {
		return t
	} else if t.kind == index {
		t.column = frame.SortArray(frame.MapEntries(t.column), true)
	}
	t.sql = fmt.Sprintf("key%d(%s)", slices.Index(kinds, t.kind), t.sql)
	return t
}

// prelude is the statements that define, in DuckDB, what terms use.
func prelude() []string {
	statements := []string{
		"set timezone = '" + zone + "'",
		"create macro once(l) as list_filter(l, lambda once_e, once_i: list_position(l, once_e) = once_i)",
		"create macro some_true(l) as case when list_contains(l, true) then true when len(l) = list_count(l) then false end",
	}
	for i, k := range kinds {
		statements = append(statements, fmt.Sprintf("create macro key%d(x) as %s", i, keyOf(k.parse(), "x")))
	}
	return statements
}

// keyOf puts before each child of x whether it is known.
func keyOf(t vector.Type, x string) string {
	flagged := func(t vector.Type, x string) string { return x + " is not null, " + keyOf(t, x) }
	switch t.Kind {
	case vector.KindMap:
		return keyOf(vector.List(vector.Struct(t.Fields()...)), "map_entries("+x+")")
	case vector.KindList:
		element := fmt.Sprint("depth", t.Depth())
		return fmt.Sprintf("list_transform(%s, lambda %s: row(%s))", x, element, flagged(*t.Elem, element))
	case vector.KindStruct:
		var fields []string
		for _, f := range t.Fields() {
			fields = append(fields, flagged(f.Type, x+"['"+f.Name+"']"))
		}
		return fmt.Sprintf("if(%s is not null, row(%s), null)", x, strings.Join(fields, ", "))
	default:
		return x
	}
}
