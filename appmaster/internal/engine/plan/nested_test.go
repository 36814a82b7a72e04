package plan_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/bobbin/bobbin/appmaster"
	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/frame"
)

// asked is a table that answers a scan with an error, which says what types it was asked for.
type asked struct{ schema vector.Schema }

func (a asked) Open(context.Context, source.Cluster) (source.Table, error) { return a, nil }
func (a asked) Schema() vector.Schema                                      { return a.schema }
func (asked) String() string                                               { return "asked" }
func (asked) Stats() source.Stats                                          { return source.Stats{Rows: 10} }

func (asked) Plan(_ context.Context, _ source.Cluster, request source.Request) (source.Scan, error) {
	return nil, askedFor(fmt.Sprint(request.Types))
}

type askedFor string

func (a askedFor) Error() string { return string(a) }

func TestOnlyTheNestedFieldsInUseAreRead(t *testing.T) {
	schema, err := vector.ParseSchema("s struct<a:string,b:int,in:struct<x:int,y:int>>, l array<struct<p:int,q:int,r:int>>, m map<string,struct<u:int,v:int>>")
	if err != nil {
		t.Fatal(err)
	}
	s, col := appmaster.NewSession(t, nil), frame.Col
	df := s.Read(asked{schema})
	field := func(name string) func(frame.Column) frame.Column {
		return func(x frame.Column) frame.Column { return x.GetField(name) }
	}
	for want, query := range map[string]*frame.DataFrame{
		"[struct<in:struct<y:int>>]":                      df.Select("s.IN.y"),
		"[struct<a:string,in:struct<x:int,y:int>>]":       df.Filter(col("s.a").Eq("a")).Select("s.in"),
		"[struct<a:string,b:int,in:struct<x:int,y:int>>]": df.Select("s.b", "s"),
		"[struct<b:int>]":                                 df.Select(col("s").IsNull()),
		"[struct<a:string>]":                              df.Select("s.*").Select("a"),
		"[struct<b:int,in:struct<x:int>>]":                df.Join(s.Range(0, 3), col("s.b").Eq(col("id")), frame.Inner).Repartition(2).GroupBy("s.in.x").Count(),
		"[struct<in:struct<x:int>>]":                      df.Union(df).Select("s.in.x"),
		"[array<struct<q:int>>]":                          df.Select("l.q"),
		"[array<struct<p:int>>]":                          df.Select(frame.Size("l")),
		"[array<struct<r:int>>]":                          df.Select(frame.ExplodeOuter("l").As("e")).Select("e.r"),
		"[array<struct<p:int,q:int,r:int>>]":              df.Select(frame.ArrayDistinct("l").GetField("p")),
		"[array<struct<p:int,r:int>>]":                    df.Select(frame.Filter("l", func(x frame.Column) frame.Column { return x.GetField("r").Gt(0) }).GetItem(0).GetField("p")),
		"[map<string,struct<v:int>>]":                     df.Select("m.key.v", frame.Transform(frame.MapValues("m"), field("v"))),
		"[struct<b:int> array<struct<q:int>>]":            df.Select(frame.Exists("l", func(x frame.Column) frame.Column { return x.GetField("q").Eq(col("s.b")) })),
	} {
		_, err := query.Rows(t.Context())
		if got, _ := errors.AsType[askedFor](err); string(got) != want {
			t.Errorf("%v; want a scan of %s", err, want)
		}
	}
}
