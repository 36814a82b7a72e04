"""Checks answers that differ between Spark Connect and spark-submit. These are spark-submit's, under which it passes too."""

from decimal import Decimal

import pandas as pd
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, Row, SparkSession
from pyspark.sql import functions as F

spark = SparkSession.builder.getOrCreate()
df = spark.createDataFrame([(1, "a"), (2, "b"), (None, "c")], "k int, v string")


def rows(frame: DataFrame) -> list[tuple[object, ...]]:
    return sorted(map(tuple, frame.collect()), key=str)


def check(got: object, want: object) -> None:
    assert got == want, f"got {got}, want {want}"


check([isinstance(df, DataFrame), isinstance(F.col("k"), Column)], [True, True])
chance = F.rand()
check(df.select(chance.alias("a"), chance.alias("b")).filter("a != b").count(), 0)

looped, keys = df.filter("k = 1"), ["k"]
for i in range(3):
    looped = looped.withColumn(f"c{i}", F.udf(lambda _: i, "int")("k"))  # noqa: B023
check(rows(looped), [(1, "a", 0, 1, 2)])
joined = df.join(df, keys)
keys.append("v")
check(joined.columns, ["k", "v", "v"])

wide = df.select(*(F.lit(1).alias(name) for name in ["pay", "id", "name", "dept", "boss"]))
check(wide.groupBy().agg({"pay": "mean", "id": "std", "boss": "size"}).columns, ["count(boss)", "avg(pay)", "stddev(id)"])
check(wide.agg(dict.fromkeys(wide.columns, "max")).columns, ["max(name)", "max(pay)", "max(dept)", "max(id)", "max(boss)"])

check(df.groupBy("v").sum("K").columns, ["v", "sum(K)"])
check(rows(df.filter("v > 'a'").groupBy("v").pivot("k", (None, 2)).count()), [("b", None, 1), ("c", 1, None)])
check([df.rollup(["k", "v"]).count().count(), df.repartition(2, ["k"]).count(), df.withColumns({}).count()], [7, 3, 3])
try:
    check(str(df["missing"]), "an error")
except AnalysisException:
    pass

check([rows(df.replace(1, 7, [])), rows(df.fillna({}))], [rows(df), rows(df)])
check([df.fillna(7).schema["k"].nullable, rows(df.fillna(7))[-1]], [True, (7, "c")])

maps = spark.createDataFrame([({"pay": 1, "id": 2, "name": 3, "dept": 4},)], ["m"])
check(rows(maps.select(F.map_keys("m"))), [(["name", "pay", "dept", "id"],)])
check(list(rows(spark.sql("SELECT map('pay', 1, 'id', 2, 'name', 3, 'dept', 4)"))[0][0]), ["name", "pay", "id", "dept"])

check(rows(df.fillna({"k": "7"})), [(1, "a"), (2, "b"), (7, "c")])
check([rows(df.fillna(7, [])), rows(df.dropna(subset=[])), rows(df.dropna("all", subset=[]))], [rows(df), rows(df), []])

check(df.select(df.k.cast("string").cast("long"), (df.k * Decimal("0.15")).alias("d")).dtypes, [("k", "bigint"), ("d", "decimal(13,2)")])
counts = df.groupBy("k").count()
check(df.join(counts, df.k == counts.k).drop(counts.k).columns, ["v", "k", "count"])
check(df.join(counts, "k").select(df["*"]).columns, ["k", "v"])
check(rows(df.select(F.count(df["*"]))), [(3,)])
both = counts.join(df, "k")
check([both.drop(df.v).columns, both.drop(both.v).columns], [["k", "count", "v"], ["k", "count"]])

check(rows(spark.createDataFrame([(Decimal("1.245"),)], "d decimal(5,2)")), [(Decimal("1.25"),)])
try:
    check(rows(spark.createDataFrame([(1.5,)], "n int")), "an error")
except TypeError:
    pass
words = {1: "early"}
sent = spark.sparkContext.broadcast(words)
words[1] = "late"
check(rows(spark.range(1, 2).select(F.udf(lambda k: sent.value[k])("id"))), [("early",)])
product = spark.range(1, 2).select(F.col("id").cast("decimal(38,10)").alias("d")).selectExpr("string(d * d)")
spark.conf.set("spark.sql.decimalOperations.allowPrecisionLoss", "false")
check(rows(product), [("1.000000",)])
numbers = spark.createDataFrame(pd.DataFrame({"x": [float("nan")], "n": pd.Series([1], dtype="int32")}))
check([numbers.dtypes, numbers.filter("isnan(x)").count()], [[("x", "double"), ("n", "bigint")], 1])
check(repr(spark.sql("SELECT array(1, 2) l, struct(3 x) s").toPandas().values.tolist()), repr([[[1, 2], Row(x=3)]]))
spark.conf.set("spark.sql.execution.arrow.pyspark.enabled", "true")
check(rows(spark.createDataFrame(pd.DataFrame({"x": [float("nan")]}))), [(None,)])
print("as under spark-submit")
