package queries

import "github.com/bobbin/bobbin/appmaster/frame"

func pricingSummary(t Tables) *frame.DataFrame {
	return t.Lineitem.Filter(col("l_shipdate").Le(frame.DateSub(frame.Date("1998-12-01"), 90))).
		GroupBy("l_returnflag", "l_linestatus").
		Agg(
			frame.Sum("l_quantity").As("sum_qty"),
			frame.Sum("l_extendedprice").As("sum_base_price"),
			frame.Sum(discountedPrice()).As("sum_disc_price"),
			frame.Sum(discountedPrice().Mul(col("l_tax").Add(1))).As("sum_charge"),
			frame.Avg("l_quantity").As("avg_qty"),
			frame.Avg("l_extendedprice").As("avg_price"),
			frame.Avg("l_discount").As("avg_disc"),
			frame.Count("*").As("count_order")).
		OrderBy("l_returnflag", "l_linestatus")
}

func minimumCostSupplier(t Tables) *frame.DataFrame {
	offers := t.Partsupp.
		Join(t.Supplier, on("ps_suppkey", "s_suppkey"), frame.Inner).
		Join(t.nationsOf("EUROPE"), on("s_nationkey", "n_nationkey"), frame.Inner)
	cheapest := offers.GroupBy(col("ps_partkey").As("cheapest_part")).Agg(frame.Min("ps_supplycost").As("cheapest_cost"))
	return t.Part.Filter(col("p_size").Eq(15).And(col("p_type").Like("%BRASS"))).
		Join(offers, on("p_partkey", "ps_partkey"), frame.Inner).
		Join(cheapest, on("p_partkey", "cheapest_part").And(on("ps_supplycost", "cheapest_cost")), frame.Inner).
		Select("s_acctbal", "s_name", "n_name", "p_partkey", "p_mfgr", "s_address", "s_phone", "s_comment").
		OrderBy(col("s_acctbal").Desc(), "n_name", "s_name", "p_partkey").
		Limit(100)
}

func shippingPriority(t Tables) *frame.DataFrame {
	day := frame.Date("1995-03-15")
	return t.Customer.Filter(col("c_mktsegment").Eq("BUILDING")).
		Join(t.Orders.Filter(col("o_orderdate").Lt(day)), on("c_custkey", "o_custkey"), frame.Inner).
		Join(t.Lineitem.Filter(col("l_shipdate").Gt(day)), on("o_orderkey", "l_orderkey"), frame.Inner).
		GroupBy("l_orderkey", "o_orderdate", "o_shippriority").
		Agg(frame.Sum(discountedPrice()).As("revenue")).
		Select("l_orderkey", "revenue", "o_orderdate", "o_shippriority").
		OrderBy(col("revenue").Desc(), "o_orderdate").
		Limit(10)
}

func orderPriority(t Tables) *frame.DataFrame {
	late := t.Lineitem.Filter(col("l_commitdate").Lt(col("l_receiptdate")))
	return t.Orders.Filter(during("o_orderdate", "1993-07-01", "1993-10-01")).
		Join(late, on("o_orderkey", "l_orderkey"), frame.Semi).
		GroupBy("o_orderpriority").
		Agg(frame.Count("*").As("order_count")).
		OrderBy("o_orderpriority")
}

func localSupplierVolume(t Tables) *frame.DataFrame {
	return t.Customer.
		Join(t.Orders.Filter(during("o_orderdate", "1994-01-01", "1995-01-01")), on("c_custkey", "o_custkey"), frame.Inner).
		Join(t.Lineitem, on("o_orderkey", "l_orderkey"), frame.Inner).
		Join(t.Supplier, on("l_suppkey", "s_suppkey").And(on("c_nationkey", "s_nationkey")), frame.Inner).
		Join(t.nationsOf("ASIA"), on("s_nationkey", "n_nationkey"), frame.Inner).
		GroupBy("n_name").
		Agg(frame.Sum(discountedPrice()).As("revenue")).
		OrderBy(col("revenue").Desc())
}

func forecastRevenueChange(t Tables) *frame.DataFrame {
	return t.Lineitem.
		Filter(during("l_shipdate", "1994-01-01", "1995-01-01")).
		Filter(col("l_discount").Between(frame.Dec("0.05"), frame.Dec("0.07")).And(col("l_quantity").Lt(24))).
		Agg(frame.Sum(col("l_extendedprice").Mul(col("l_discount"))).As("revenue"))
}

func volumeShipping(t Tables) *frame.DataFrame {
	between := func(from, to string) frame.Column { return col("supp_nation").Eq(from).And(col("cust_nation").Eq(to)) }
	return t.Supplier.
		Join(t.Lineitem.Filter(during("l_shipdate", "1995-01-01", "1997-01-01")), on("s_suppkey", "l_suppkey"), frame.Inner).
		Join(t.Orders, on("l_orderkey", "o_orderkey"), frame.Inner).
		Join(t.Customer, on("o_custkey", "c_custkey"), frame.Inner).
		Join(t.Nation.Select(col("n_nationkey").As("supp_key"), col("n_name").As("supp_nation")), on("s_nationkey", "supp_key"), frame.Inner).
		Join(t.Nation.Select(col("n_nationkey").As("cust_key"), col("n_name").As("cust_nation")), on("c_nationkey", "cust_key"), frame.Inner).
		Filter(between("FRANCE", "GERMANY").Or(between("GERMANY", "FRANCE"))).
		GroupBy("supp_nation", "cust_nation", frame.Year("l_shipdate").As("l_year")).
		Agg(frame.Sum(discountedPrice()).As("revenue")).
		OrderBy("supp_nation", "cust_nation", "l_year")
}

func nationalMarketShare(t Tables) *frame.DataFrame {
	return t.Part.Filter(col("p_type").Eq("ECONOMY ANODIZED STEEL")).
		Join(t.Lineitem, on("p_partkey", "l_partkey"), frame.Inner).
		Join(t.Supplier, on("l_suppkey", "s_suppkey"), frame.Inner).
		Join(t.Orders.Filter(during("o_orderdate", "1995-01-01", "1997-01-01")), on("l_orderkey", "o_orderkey"), frame.Inner).
		Join(t.Customer, on("o_custkey", "c_custkey"), frame.Inner).
		Join(t.nationsOf("AMERICA"), on("c_nationkey", "n_nationkey"), frame.Inner).
		Join(t.Nation.Select(col("n_nationkey").As("supp_key"), col("n_name").As("nation")), on("s_nationkey", "supp_key"), frame.Inner).
		GroupBy(frame.Year("o_orderdate").As("o_year")).
		Agg(sumIf(col("nation").Eq("BRAZIL"), discountedPrice()).Div(frame.Sum(discountedPrice())).As("mkt_share")).
		OrderBy("o_year")
}

func productTypeProfit(t Tables) *frame.DataFrame {
	return t.Part.Filter(col("p_name").Like("%green%")).
		Join(t.Lineitem, on("p_partkey", "l_partkey"), frame.Inner).
		Join(t.Supplier, on("l_suppkey", "s_suppkey"), frame.Inner).
		Join(t.Partsupp, on("l_suppkey", "ps_suppkey").And(on("l_partkey", "ps_partkey")), frame.Inner).
		Join(t.Orders, on("l_orderkey", "o_orderkey"), frame.Inner).
		Join(t.Nation, on("s_nationkey", "n_nationkey"), frame.Inner).
		GroupBy(col("n_name").As("nation"), frame.Year("o_orderdate").As("o_year")).
		Agg(frame.Sum(discountedPrice().Sub(col("ps_supplycost").Mul(col("l_quantity")))).As("sum_profit")).
		OrderBy("nation", col("o_year").Desc())
}

func returnedItems(t Tables) *frame.DataFrame {
	return t.Customer.
		Join(t.Orders.Filter(during("o_orderdate", "1993-10-01", "1994-01-01")), on("c_custkey", "o_custkey"), frame.Inner).
		Join(t.Lineitem.Filter(col("l_returnflag").Eq("R")), on("o_orderkey", "l_orderkey"), frame.Inner).
		Join(t.Nation, on("c_nationkey", "n_nationkey"), frame.Inner).
		GroupBy("c_custkey", "c_name", "c_acctbal", "c_phone", "n_name", "c_address", "c_comment").
		Agg(frame.Sum(discountedPrice()).As("revenue")).
		Select("c_custkey", "c_name", "revenue", "c_acctbal", "n_name", "c_address", "c_phone", "c_comment").
		OrderBy(col("revenue").Desc()).
		Limit(20)
}

// The benchmark's fraction is 0.0001 over the scale factor, which is one over the number of suppliers.
func importantStock(t Tables) *frame.DataFrame {
	stock := t.Partsupp.Join(t.suppliersOf("GERMANY"), on("ps_suppkey", "s_suppkey"), frame.Inner)
	value := frame.Sum(col("ps_supplycost").Mul(col("ps_availqty")))
	threshold := stock.Agg(value.As("total")).
		CrossJoin(t.Supplier.Agg(frame.Count("*").As("suppliers"))).
		Select(col("total").Div(col("suppliers")).As("threshold"))
	return stock.GroupBy("ps_partkey").Agg(value.As("value")).
		Join(threshold, col("value").Gt(col("threshold")), frame.Inner).
		Select("ps_partkey", "value").
		OrderBy(col("value").Desc(), "ps_partkey")
}
