package queries

import "github.com/bobbin/bobbin/appmaster/frame"

func shippingModes(t Tables) *frame.DataFrame {
	urgent := col("o_orderpriority").In("1-URGENT", "2-HIGH")
	late := t.Lineitem.
		Filter(col("l_shipmode").In("MAIL", "SHIP").And(during("l_receiptdate", "1994-01-01", "1995-01-01"))).
		Filter(col("l_commitdate").Lt(col("l_receiptdate")).And(col("l_shipdate").Lt(col("l_commitdate"))))
	return t.Orders.Join(late, on("o_orderkey", "l_orderkey"), frame.Inner).
		GroupBy("l_shipmode").
		Agg(sumIf(urgent, 1).As("high_line_count"), sumIf(urgent.Not(), 1).As("low_line_count")).
		OrderBy("l_shipmode")
}

func customerDistribution(t Tables) *frame.DataFrame {
	return t.Customer.
		Join(t.Orders, on("c_custkey", "o_custkey").And(col("o_comment").Like("%special%requests%").Not()), frame.Left).
		GroupBy("c_custkey").
		Agg(frame.Count("o_orderkey").As("c_count")).
		GroupBy("c_count").
		Agg(frame.Count("*").As("custdist")).
		OrderBy(col("custdist").Desc(), col("c_count").Desc())
}

func promotionEffect(t Tables) *frame.DataFrame {
	promoted := sumIf(col("p_type").Like("PROMO%"), discountedPrice())
	return t.Lineitem.Filter(during("l_shipdate", "1995-09-01", "1995-10-01")).
		Join(t.Part, on("l_partkey", "p_partkey"), frame.Inner).
		Agg(promoted.Mul(100).Div(frame.Sum(discountedPrice())).As("promo_revenue"))
}

func topSupplier(t Tables) *frame.DataFrame {
	revenue := t.Lineitem.Filter(during("l_shipdate", "1996-01-01", "1996-04-01")).
		GroupBy("l_suppkey").
		Agg(frame.Sum(discountedPrice()).As("total_revenue"))
	return t.Supplier.
		Join(revenue, on("s_suppkey", "l_suppkey"), frame.Inner).
		Join(revenue.Agg(frame.Max("total_revenue").As("most")), on("total_revenue", "most"), frame.Inner).
		Select("s_suppkey", "s_name", "s_address", "s_phone", "total_revenue").
		OrderBy("s_suppkey")
}

func partsSupplierRelationship(t Tables) *frame.DataFrame {
	parts := t.Part.
		Filter(col("p_brand").Ne("Brand#45").And(col("p_type").Like("MEDIUM POLISHED%").Not())).
		Filter(col("p_size").In(49, 14, 23, 45, 19, 3, 36, 9))
	return t.Partsupp.
		Join(parts, on("ps_partkey", "p_partkey"), frame.Inner).
		Join(t.Supplier.Filter(col("s_comment").Like("%Customer%Complaints%")), on("ps_suppkey", "s_suppkey"), frame.Anti).
		GroupBy("p_brand", "p_type", "p_size").
		Agg(frame.CountDistinct("ps_suppkey").As("supplier_cnt")).
		OrderBy(col("supplier_cnt").Desc(), "p_brand", "p_type", "p_size")
}

func smallQuantityRevenue(t Tables) *frame.DataFrame {
	usual := t.Lineitem.GroupBy(col("l_partkey").As("usual_part")).Agg(frame.Avg("l_quantity").As("usual_quantity"))
	return t.Lineitem.
		Join(t.Part.Filter(col("p_brand").Eq("Brand#23").And(col("p_container").Eq("MED BOX"))), on("l_partkey", "p_partkey"), frame.Inner).
		Join(usual, on("p_partkey", "usual_part"), frame.Inner).
		Filter(col("l_quantity").Lt(col("usual_quantity").Mul(frame.Dec("0.2")))).
		Agg(frame.Sum("l_extendedprice").Div(7).As("avg_yearly"))
}

func largeVolumeCustomer(t Tables) *frame.DataFrame {
	large := t.Lineitem.GroupBy(col("l_orderkey").As("large_order")).Agg(frame.Sum("l_quantity").As("quantity")).Filter(col("quantity").Gt(300))
	return t.Customer.
		Join(t.Orders.Join(large, on("o_orderkey", "large_order"), frame.Semi), on("c_custkey", "o_custkey"), frame.Inner).
		Join(t.Lineitem, on("o_orderkey", "l_orderkey"), frame.Inner).
		GroupBy("c_name", "c_custkey", "o_orderkey", "o_orderdate", "o_totalprice").
		Agg(frame.Sum("l_quantity").As("sum_qty")).
		OrderBy(col("o_totalprice").Desc(), "o_orderdate").
		Limit(100)
}

func discountedRevenue(t Tables) *frame.DataFrame {
	kind := func(brand string, quantity, size int, containers ...any) frame.Column {
		return col("p_brand").Eq(brand).And(col("p_container").In(containers...)).
			And(col("l_quantity").Between(quantity, quantity+10)).And(col("p_size").Between(1, size))
	}
	return t.Lineitem.Filter(col("l_shipmode").In("AIR", "AIR REG").And(col("l_shipinstruct").Eq("DELIVER IN PERSON"))).
		Join(t.Part, on("l_partkey", "p_partkey"), frame.Inner).
		Filter(kind("Brand#12", 1, 5, "SM CASE", "SM BOX", "SM PACK", "SM PKG").
			Or(kind("Brand#23", 10, 10, "MED BAG", "MED BOX", "MED PKG", "MED PACK")).
			Or(kind("Brand#34", 20, 15, "LG CASE", "LG BOX", "LG PACK", "LG PKG"))).
		Agg(frame.Sum(discountedPrice()).As("revenue"))
}

func potentialPartPromotion(t Tables) *frame.DataFrame {
	shipped := t.Lineitem.Filter(during("l_shipdate", "1994-01-01", "1995-01-01")).
		GroupBy("l_partkey", "l_suppkey").
		Agg(frame.Sum("l_quantity").As("shipped"))
	excess := t.Partsupp.
		Join(t.Part.Filter(col("p_name").Like("forest%")), on("ps_partkey", "p_partkey"), frame.Semi).
		Join(shipped, on("ps_partkey", "l_partkey").And(on("ps_suppkey", "l_suppkey")), frame.Inner).
		Filter(col("ps_availqty").Gt(col("shipped").Mul(frame.Dec("0.5"))))
	return t.suppliersOf("CANADA").
		Join(excess, on("s_suppkey", "ps_suppkey"), frame.Semi).
		Select("s_name", "s_address").
		OrderBy("s_name")
}

func suppliersWhoKeptOrdersWaiting(t Tables) *frame.DataFrame {
	late := t.Lineitem.Filter(col("l_receiptdate").Gt(col("l_commitdate")))
	other := []any{col("l_orderkey").As("other_order"), col("l_suppkey").As("other_supplier")}
	fromOtherSupplier := on("l_orderkey", "other_order").And(col("l_suppkey").Ne(col("other_supplier")))
	return t.suppliersOf("SAUDI ARABIA").
		Join(late, on("s_suppkey", "l_suppkey"), frame.Inner).
		Join(t.Orders.Filter(col("o_orderstatus").Eq("F")), on("l_orderkey", "o_orderkey"), frame.Inner).
		Join(t.Lineitem.Select(other...), fromOtherSupplier, frame.Semi).
		Join(late.Select(other...), fromOtherSupplier, frame.Anti).
		GroupBy("s_name").
		Agg(frame.Count("*").As("numwait")).
		OrderBy(col("numwait").Desc(), "s_name").
		Limit(100)
}

func globalSalesOpportunity(t Tables) *frame.DataFrame {
	customers := t.Customer.WithColumn("cntrycode", frame.Substring("c_phone", 1, 2)).
		Filter(col("cntrycode").In("13", "31", "23", "29", "30", "18", "17"))
	usual := customers.Filter(col("c_acctbal").Gt(0)).Agg(frame.Avg("c_acctbal").As("usual_balance"))
	return customers.
		Join(usual, col("c_acctbal").Gt(col("usual_balance")), frame.Inner).
		Join(t.Orders, on("c_custkey", "o_custkey"), frame.Anti).
		GroupBy("cntrycode").
		Agg(frame.Count("*").As("numcust"), frame.Sum("c_acctbal").As("totacctbal")).
		OrderBy("cntrycode")
}
