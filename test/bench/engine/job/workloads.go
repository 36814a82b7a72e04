package main

import "github.com/bobbin/bobbin/appmaster/frame"

type workload struct {
	query func(s *frame.Session, data string) *frame.DataFrame
	// summary, if set, means that the query's rows are written as Parquet, and sums up what was written.
	summary []frame.Column
}

var score = frame.Func2("score", func(id int64, status string) (int64, error) {
	for i := range len(status) {
		id = (id*31 + int64(status[i])) % 1000003
	}
	return id, nil
})

func orders(s *frame.Session, data string) *frame.DataFrame {
	return s.ReadCSV(data+"/orders.csv", frame.Header, frame.InferSchema)
}

// workloads are those of peer.py.
var workloads = map[string]workload{
	"revenue": {query: func(s *frame.Session, data string) *frame.DataFrame {
		return orders(s, data).Filter(frame.Col("status").Eq("paid")).GroupBy("customer_id").Agg(frame.Sum("amount"))
	}},
	"sort": {
		query: func(s *frame.Session, data string) *frame.DataFrame {
			return s.ReadParquet(data + "/pairs.parquet").OrderBy("k")
		},
		summary: []frame.Column{frame.Count("*"), frame.Sum("v"), frame.Min("k"), frame.Max("k")},
	},
	"group": {query: func(s *frame.Session, data string) *frame.DataFrame {
		return s.ReadParquet(data+"/pairs.parquet").
			GroupBy("k").Agg(frame.Count("*").As("n"), frame.Sum("v").As("s")).
			Agg(frame.Count("*"), frame.Sum("n"), frame.Max("s"))
	}},
	"json": {query: func(s *frame.Session, data string) *frame.DataFrame {
		return s.ReadJSON(data+"/posts.json").
			Filter(frame.Col("body").Like("%a1%").And(frame.Col("lang").Ne("es"))).
			GroupBy(frame.Lower(frame.ElementAt(frame.Split("email", "@"), 2)).As("host")).
			Agg(frame.Count("*"), frame.Sum(frame.Length("body")), frame.Max(frame.Upper("url"))).
			OrderBy("host")
	}},
	"window": {query: func(s *frame.Session, data string) *frame.DataFrame {
		visit := frame.Window{}.PartitionBy("visitor").OrderBy("at")
		return s.ReadParquet(data+"/clicks.parquet").
			Select(frame.RowNumber().Over(visit).As("n"), frame.Sum("spent").Over(visit).As("running"),
				frame.Col("at").Sub(frame.Lag("at", 1).Over(visit)).As("gap")).
			Agg(frame.Sum("n"), frame.Sum("running"), frame.Sum("gap"))
	}},
	"function": {query: func(s *frame.Session, data string) *frame.DataFrame {
		return s.ReadParquet(data + "/orders.parquet").Agg(frame.Sum(score("order_id", "status")))
	}},
	"convert": {query: orders, summary: []frame.Column{
		frame.Count("*"), frame.Sum("order_id"), frame.Sum(frame.Col("amount").Cast("decimal(8,2)")), frame.Max("status"),
	}},
}
