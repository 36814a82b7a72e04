package expr_test

import (
	"math/rand/v2"
	"testing"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/test/must"
)

// BenchmarkTimes reports the time for a row, of instants that are spread over 60 years.
func BenchmarkTimes(b *testing.B) {
	batch := vector.NewBatch([]vector.Type{vector.Timestamp, vector.Date, vector.String})
	for ; batch.Len < vector.BatchRows; batch.Len++ {
		batch.Columns[0].AppendInt(rand.Int64N(1.9e9) * 1e6)
		batch.Columns[1].AppendInt(rand.Int64N(22_000))
		batch.Columns[2].AppendBytes(batch.Columns[0].AppendText(nil, batch.Len))
	}
	at, day, text := expr.Column(0, "at", vector.Timestamp), expr.Column(1, "day", vector.Date), expr.Column(2, "text", vector.String)
	pattern := expr.Text("yyyy-MM-dd HH:mm:ss")
	for _, zone := range []string{"UTC", "America/New_York"} {
		m := expr.Mode{Zone: zone}
		for _, e := range []*expr.Expr{
			must.Get(m.Call("year", day)), must.Get(m.Call("year", at)), must.Get(m.Call("hour", at)), must.Get(m.Call("date_trunc", expr.Text("month"), at)),
			must.Get(m.Call("date_trunc", expr.Text("hour"), at)), must.Get(m.Call(expr.OpAddInterval, day, expr.Int(vector.YearMonth, 3))),
			must.Get(m.Call(expr.OpAddInterval, at, expr.Int(vector.DayTime, vector.MicrosPerDay))), must.Get(m.Call("date_format", at, pattern)),
			must.Get(m.Call("to_timestamp", text, pattern)), must.Get(m.Cast(text, vector.Timestamp)), must.Get(m.Cast(text, vector.Date)),
			must.Get(m.Cast(at, vector.String)), must.Get(m.Cast(day, vector.Timestamp)),
		} {
			b.Run(zone+"/"+e.String(), func(b *testing.B) {
				p := expr.NewProjector([]*expr.Expr{e})
				for range b.N/batch.Len + 1 {
					must.Get(p.Project(batch))
				}
			})
		}
	}
}
