"""Times each kind of Python function on whichever Spark runs this script, checks its answers, and prints JSON.

usage: udfs.py [ROWS [RUNS [NAME...]]]

The output maps each workload to its best time in seconds, after one run to warm up. The functions are cheap, so that
what is measured is the way to Python and back. Workloads that this PySpark is too old for are left out.
"""

import json
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F

ROWS, RUNS = (int(arg) for arg in (sys.argv[1:3] + ["10000000", "3"][len(sys.argv[1:3]) :]))
SMALL_GROUP, LARGE_GROUPS = 100, 16

warnings.simplefilter("ignore")
spark = SparkSession.builder.appName("udfs").getOrCreate()
udf: Any = F.udf
pandas_udf: Any = F.pandas_udf
arrow_udf: Any = getattr(F, "arrow_udf", None)

# A workload makes a column v, and says how the engine itself would.
Workload = tuple[DataFrame, DataFrame]


def rows(count: int = ROWS) -> DataFrame:
    return spark.range(0, count, 1, 4).select("id", F.concat(F.lit("user-"), F.col("id").cast("string")).alias("name"))


def column(made: Column, expected: Column) -> Workload:
    return rows().select(made.alias("v")), rows().select(expected.alias("v"))


def each(batches: Iterator[pd.Series]) -> Iterator[pd.Series]:
    return (values + 1 for values in batches)


def add_to_frame(frame: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({"v": frame["id"] + 1, "name": frame["name"]})


def add_to_batch(batch: pa.RecordBatch) -> pa.RecordBatch:
    return pa.record_batch([pc.add(batch["id"], 1), batch["name"]], ["v", "name"])


def total(values: pd.Series) -> int:
    return int(values.sum())


def above_least(frame: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({"v": frame["id"].to_numpy() - frame["id"].min()})


def arrow_above_least(table: pa.Table) -> pa.Table:
    return pa.table({"v": pc.subtract(table["id"], pc.min(table["id"]))})


def grouped(count: int, groups: int) -> dict[str, Callable[[], Workload]]:
    def keyed() -> DataFrame:
        return rows(count).withColumn("k", F.col("id") % groups)

    above, sums = keyed().select((F.col("id") - F.col("k")).alias("v")), keyed().groupBy("k").agg(F.sum("id").alias("v"))
    by_key, window = keyed().groupBy("k"), Window.partitionBy("k")

    def difference(a: pd.DataFrame, b: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({"v": [2 * a["id"].sum() - b["id"].sum()]})

    workloads = {
        "applyInPandas": lambda: (by_key.applyInPandas(above_least, "v long"), above),
        "cogroup": lambda: (by_key.cogroup(keyed().groupBy("k")).applyInPandas(difference, "v long"), sums),
        "pandas aggregate": lambda: (by_key.agg(pandas_udf(total, "long")("id").alias("v")), sums),
        "pandas window": lambda: (
            keyed().select(pandas_udf(total, "long")("id").over(window).alias("v")),
            keyed().select(F.sum("id").over(window).alias("v")),
        ),
    }
    if arrow_udf:
        workloads["applyInArrow"] = lambda: (by_key.applyInArrow(arrow_above_least, "v long"), above)
    return workloads


def workloads() -> dict[str, Callable[[], Workload]]:
    plus, upper = F.col("id") + 1, F.upper("name")
    found: dict[str, Callable[[], Workload]] = {
        "plain, numbers": lambda: column(udf(lambda n: n + 1, "long", useArrow=False)("id"), plus),
        "plain, strings": lambda: column(udf(lambda s: s.upper(), "string", useArrow=False)("name"), upper),
        "Arrow-optimised, numbers": lambda: column(udf(lambda n: n + 1, "long", useArrow=True)("id"), plus),
        "Arrow-optimised, strings": lambda: column(udf(lambda s: s.upper(), "string", useArrow=True)("name"), upper),
        "pandas, numbers": lambda: column(pandas_udf(lambda n: n + 1, "long")("id"), plus),
        "pandas, strings": lambda: column(pandas_udf(lambda s: s.str.upper(), "string")("name"), upper),
        "pandas iterator": lambda: column(pandas_udf(each, "long")("id"), plus),
        "mapInPandas": lambda: (
            rows().mapInPandas(lambda frames: map(add_to_frame, frames), "v long, name string"),
            rows().select(plus.alias("v")),
        ),
        "mapInArrow": lambda: (
            rows().mapInArrow(lambda batches: map(add_to_batch, batches), "v long, name string"),
            rows().select(plus.alias("v")),
        ),
    }
    if arrow_udf:
        found["Arrow, numbers"] = lambda: column(arrow_udf(lambda n: pc.add(n, 1), "long")("id"), plus)
        found["Arrow, strings"] = lambda: column(arrow_udf(lambda s: pc.ascii_upper(s), "string")("name"), upper)
    found |= {f"{name}, small groups": make for name, make in grouped(ROWS // 10, ROWS // 10 // SMALL_GROUP).items()}
    return found | {f"{name}, large groups": make for name, make in grouped(ROWS // 2, LARGE_GROUPS).items()}


def summary(df: DataFrame) -> tuple[Any, ...]:
    text = df.schema["v"].dataType.simpleString() == "string"
    return tuple(df.agg(F.count("v"), F.sum(F.length("v") + F.ascii("v") if text else F.col("v"))).collect()[0])


def measure(name: str, make: Callable[[], Workload]) -> float:
    expected, times = summary(make()[1]), []
    for _ in range(1 + RUNS):
        made, began = make()[0], time.perf_counter()
        answer = summary(made)
        times.append(time.perf_counter() - began)
        if answer != expected:
            sys.exit(f"{name} gave {answer}, and should give {expected}")
    return round(min(times[1:]), 3)


print(json.dumps({name: measure(name, make) for name, make in workloads().items() if name.startswith(tuple(sys.argv[3:]) or "")}, indent=1))
