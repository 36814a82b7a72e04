// Package queries has the 22 queries of TPC-H as DataFrames, with the parameters of its validation run.
package queries

import "github.com/bobbin/bobbin/appmaster/frame"

// Tables are the eight tables of the benchmark.
type Tables struct {
	Customer, Lineitem, Nation, Orders, Part, Partsupp, Region, Supplier *frame.DataFrame
}

// Read names the tables in a folder that has customer.parquet, lineitem.parquet and so on.
func Read(s *frame.Session, dir string) Tables {
	read := func(name string) *frame.DataFrame { return s.ReadParquet(dir + "/" + name + ".parquet") }
	return Tables{
		read("customer"), read("lineitem"), read("nation"), read("orders"), read("part"), read("partsupp"), read("region"), read("supplier"),
	}
}

// All has query n at index n-1.
var All = []func(Tables) *frame.DataFrame{
	pricingSummary, minimumCostSupplier, shippingPriority, orderPriority, localSupplierVolume, forecastRevenueChange,
	volumeShipping, nationalMarketShare, productTypeProfit, returnedItems, importantStock, shippingModes,
	customerDistribution, promotionEffect, topSupplier, partsSupplierRelationship, smallQuantityRevenue,
	largeVolumeCustomer, discountedRevenue, potentialPartPromotion, suppliersWhoKeptOrdersWaiting, globalSalesOpportunity,
}

var col = frame.Col

// on equates two columns.
func on(left, right string) frame.Column { return col(left).Eq(col(right)) }

// during tests for a date from one day up to, but not including, another.
func during(column, from, to string) frame.Column {
	return col(column).Ge(frame.Date(from)).And(col(column).Lt(frame.Date(to)))
}

func discountedPrice() frame.Column {
	return col("l_extendedprice").Mul(frame.Lit(1).Sub(col("l_discount")))
}

// sumIf adds up a value over the rows that meet a condition.
func sumIf(condition frame.Column, value any) frame.Column {
	return frame.Sum(frame.When(condition, value).Otherwise(0))
}

func (t Tables) nationsOf(region string) *frame.DataFrame {
	return t.Nation.Join(t.Region.Filter(col("r_name").Eq(region)), on("n_regionkey", "r_regionkey"), frame.Inner)
}

func (t Tables) suppliersOf(nation string) *frame.DataFrame {
	return t.Supplier.Join(t.Nation.Filter(col("n_name").Eq(nation)), on("s_nationkey", "n_nationkey"), frame.Inner)
}
