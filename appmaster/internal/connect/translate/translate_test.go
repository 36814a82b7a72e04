package translate

import (
	"errors"
	"runtime"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/proto/spark"
)

// newSession has no executors.
func newSession() *Session {
	app := session.NewApplication(settings.Values{"spark.default.parallelism": "2"}, func(settings.Values) (task.Runner, error) {
		return nil, errors.New("no executors")
	})
	return NewSession(app.NewSession(nil))
}

func translated(t testing.TB, s *Session, m *spark.Relation) (_ *ast.Relation, err error) {
	defer catch(&err)
	m = proto.CloneOf(m) // as each request has its own
	return must(s.Begin(t.Context(), m)).relation(m), nil
}

func numbers(id, n int64) *spark.Relation {
	return &spark.Relation{Common: &spark.RelationCommon{PlanId: &id}, Kind: &spark.Relation_Range{Range: &spark.Range{End: n, Step: 1}}}
}

func filter(input *spark.Relation, condition string) *spark.Relation {
	return &spark.Relation{Kind: &spark.Relation_Filter{Filter: &spark.Filter{
		Input: input, Condition: &spark.Expression{Kind: &spark.Expression_Sql{Sql: &spark.Text{Value: condition}}},
	}}}
}

func chain(steps int) *spark.Relation {
	m := numbers(1, 5)
	for range steps {
		m = filter(m, "id > 0")
	}
	return m
}

func TestAFrameIsOneTreeWhileItsNamesMeanTheSame(t *testing.T) {
	s := newSession()
	tree := func(m *spark.Relation) *ast.Relation { return must(translated(t, s, m)) }
	view := func(n int64) {
		must(s.Execute(t.Context(), "", sql.CreateView{Name: sql.Name{"v"}, Rows: tree(numbers(0, n)), Temporary: true, Replace: true}))
	}
	view(3)
	frame := filter(numbers(1, 5), "id IN (SELECT * FROM v) AND abs(id) > 0")
	first := tree(frame)
	if runtime.GC(); tree(frame) != first || tree(filter(frame, "true")).Inputs[0] != first {
		t.Error("a frame was translated again")
	}
	if tree(numbers(2, 5)) == first.Inputs[0] || tree(numbers(1, 6)) == first.Inputs[0] {
		t.Error("a frame with another id, or another client's with the same, is the same tree")
	}
	for name, change := range map[string]func(){
		"a view":        func() { view(4) },
		"a function":    func() { s.Register("ABS", func(args []*ast.Expr) *ast.Expr { return args[0] }) },
		"the time zone": func() { check(s.Set(settings.TimeZone.Name, "Asia/Tokyo")) },
	} {
		before := tree(frame)
		if change(); tree(frame) == before || tree(frame).Inputs[0] != first.Inputs[0] {
			t.Errorf("after a change of %s, the frame is as it was, or its source isn't", name)
		}
	}
}

func TestABoundFrameIsNeverTranslatedAgain(t *testing.T) {
	s := newSession()
	s.BindNames = true
	view := func(n int64) {
		must(s.Execute(t.Context(), "", sql.CreateView{Name: sql.Name{"v"}, Rows: must(translated(t, s, numbers(0, n))), Temporary: true, Replace: true}))
	}
	table := func(id int64) *spark.Relation {
		return &spark.Relation{Common: &spark.RelationCommon{PlanId: &id}, Kind: &spark.Relation_Read{Read: &spark.Read{Table: &spark.NamedTable{Name: "v"}}}}
	}
	view(3)
	command := &spark.Command{Kind: &spark.Command_Sql{Sql: &spark.SQLCommand{Text: "SELECT *, rand() FROM v"}}}
	queried := must(must(s.Begin(t.Context(), command)).Command(command)).SqlResult.Relation
	queried.Common.PlanId = new(int64(7))
	must(translated(t, s, table(0)))
	view(4)
	runtime.GC()
	for _, m := range []*spark.Relation{queried, table(0)} {
		if text := ast.Format(must(translated(t, s, m))); !strings.Contains(text, "End=3") {
			t.Errorf("the frame reads the new view:\n%s", text)
		}
	}
	if text := ast.Format(must(translated(t, s, queried))); !strings.Contains(text, "Seed=") {
		t.Errorf("the frame would draw new random numbers at each action:\n%s", text)
	}
	for id := range int64(mostBound) {
		must(translated(t, s, table(1+id)))
	}
	runtime.GC()
	for _, m := range []*spark.Relation{queried, table(0)} {
		if _, err := translated(t, s, m); err == nil {
			t.Error("a forgotten frame was bound again")
		}
	}
}

func TestTheMemoIsBounded(t *testing.T) {
	s := newSession()
	held := must(translated(t, s, filter(numbers(0, 5), "true")))
	for id := range int64(10 * mostCostly) {
		if must(translated(t, s, numbers(1+id, 5))); id%mostCostly == 0 {
			runtime.GC()
		}
	}
	if n := len(s.memo.entries); n > 6*mostCostly || s.memo.costly.entries.Len() > mostCostly {
		t.Errorf("%d entries, of which %d are kept", n, s.memo.costly.entries.Len())
	}
	if must(translated(t, s, filter(numbers(0, 5), "true"))) != held {
		t.Error("a tree that is held, as a cached one is, was forgotten")
	}
}

func TestWhatIsUnknownOrTooLargeIsUnsupported(t *testing.T) {
	unknownField, unknownKind := numbers(1, 5), &spark.Relation{}
	unknownField.GetRange().ProtoReflect().SetUnknown([]byte{9 << 3, 1})
	unknownKind.ProtoReflect().SetUnknown([]byte{0xc2, 0x05, 0})
	for want, m := range map[string]*spark.Relation{
		"the field 9 of Spark Connect's message Range": filter(unknownField, "true"),
		"the field 88 ":                          unknownKind,
		"the type 99 ":                           {Kind: &spark.Relation_Join{Join: &spark.Join{Type: 99}}},
		"the DataFrame operation with_watermark": {Kind: &spark.Relation_WithWatermark{WithWatermark: &spark.Opaque{}}},
		"more than 4500 steps deep":              chain(MaxDepth / 2),
	} {
		if _, err := translated(t, newSession(), m); !errors.As(err, new(*ast.Unsupported)) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
	if tree, err := translated(t, newSession(), chain(4000)); err != nil || tree.Depth() != 4001 {
		t.Errorf("a deep plan: %v", err)
	}
}

// FuzzPlans looks for a panic in the translation or the analysis of a plan that no client would send.
func FuzzPlans(f *testing.F) {
	id := &spark.Expression{Kind: &spark.Expression_Attribute{Attribute: &spark.Attribute{Name: "id", PlanId: new(int64(1))}}}
	one := &spark.Literal{Kind: &spark.Literal_Decimal{Decimal: &spark.DecimalLiteral{Value: "1.5"}}}
	window := &spark.Expression{Kind: &spark.Expression_Window{Window: &spark.Window{Function: id, Order: []*spark.SortOrder{{Key: id}}, Frame: &spark.WindowFrame{}}}}
	for _, m := range []*spark.Relation{
		chain(2),
		{Kind: &spark.Relation_Join{Join: &spark.Join{Left: chain(0), Right: chain(1), Type: spark.Join_LEFT, Condition: id}}},
		{Kind: &spark.Relation_Aggregate{Aggregate: &spark.Aggregate{Input: chain(0), Type: spark.Aggregate_PIVOT, Results: []*spark.Expression{window},
			Pivot: &spark.Pivot{Column: id, Values: []*spark.Literal{one}}}}},
		{Kind: &spark.Relation_Local{Local: &spark.LocalRelation{Schema: new(`{"type":"struct","fields":[{"name":"a","type":"long"}]}`)}}},
	} {
		f.Add(must(proto.Marshal(m)))
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var m spark.Relation
		if s := newSession(); proto.Unmarshal(encoded, &m) == nil {
			if tree, err := translated(t, s, &m); err == nil {
				_, _ = s.Analyze("", tree) // Most are mistakes.
			}
		}
	})
}

func BenchmarkAPlanOfAThousandStepsAgain(b *testing.B) {
	s, m := newSession(), chain(1000)
	held := must(translated(b, s, m))
	for b.Loop() {
		must(s.Begin(b.Context(), m)).relation(m)
	}
	runtime.KeepAlive(held)
}
