"""Prints what each case gives on the server that $SPARK_REMOTE names. answers.txt is what Apache Spark 4.1 printed.

Run both with TZ=America/New_York. Arguments choose cases by the start of their names, and show their errors.
"""

import array
import datetime as dt
import sys
import warnings
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd  # type: ignore[import-untyped]
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.compute as pc  # type: ignore[import-untyped]
from pyspark import TaskContext
from pyspark.errors import AnalysisException, PythonException
from pyspark.sql import DataFrame, Row, SparkSession, Window
from pyspark.sql import functions as F
from pyspark.sql.types import LongType, StructField, StructType

warnings.simplefilter("ignore")
spark = SparkSession.builder.getOrCreate()
spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
udf: Any = F.udf
pandas_udf: Any = F.pandas_udf  # type: ignore[attr-defined]
arrow_udf: Any = getattr(F, "arrow_udf", None)


def case(name: str, make: Callable[[], Any], ordered: bool = False) -> None:
    if sys.argv[1:] and not name.startswith(tuple(sys.argv[1:])):
        return
    print("==", name)
    try:
        df = make()
        rows = [" | ".join(map(repr, row)) for row in df.collect()]
        print(", ".join(f"{f.name} {f.dataType.simpleString()}{'' if f.nullable else '!'}" for f in df.schema))
        print(*(rows if ordered else sorted(rows)), sep="\n")
    except Exception as error:
        if sys.argv[1:]:
            print(error, file=sys.stderr)
        traced = isinstance(error, PythonException) and "cases.py" in str(error)
        print("error with the function's traceback" if traced else "error in analysis" if isinstance(error, AnalysisException) else "error")


def numbers(count: int = 6) -> DataFrame:
    return spark.range(0, count, 1, 1)


def people() -> DataFrame:
    rows = [(None, "d", 40, 4.5), (1, "a", 10, 1.5), (1, "b", None, 2.5), (2, "c", 30, None), (2, None, 50, 5.5), (3, "f", 60, 6.5)]
    return spark.createDataFrame(rows, "k int, name string, n bigint, x double").coalesce(1)


def each_type() -> DataFrame:
    values = [
        "true", "-1Y", "2S", "3", "4L", "1.1F", "2.5d", "1.750", "'é'", "x'00ff'", "date'2024-02-29'",
        "timestamp'2024-07-01 12:00:00.5'", "timestamp_ntz'2024-07-01 12:00:00'", "interval '1 02:03:04' day to second",
        "array(1, null)", "array(array('a'))", "array(date'2020-01-01')", "map('b', 1, 'a', 2, 'zebra', 3, 'q', null)",
        "map(17L, 'x', -2L, 'y', 3L, 'z')", "named_struct('a', 1, 'b', named_struct('t', timestamp'2024-01-01 00:00:00'))",
        "array(named_struct('a', x'61'))", "null",
    ]  # fmt: skip
    return numbers(2).selectExpr(*(f"if(id = 0, {value}, null) c{i}" for i, value in enumerate(values)))


def plain(value: object) -> object:
    """A form whose repr is the same in every version of pandas and NumPy."""
    if isinstance(value, pd.DataFrame):
        return {name: plain(value[name]) for name in value}
    if isinstance(value, pd.Series):
        return value.dtype.kind.replace("T", "O"), list(value.index), [None if v is None or v != v else v for v in map(plain, value)]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(v) for v in value] if isinstance(value, np.ndarray) else value.item() if isinstance(value, np.generic) else value


def describe(values: pd.Series) -> pd.Series:
    return pd.Series([repr(plain(values))] * len(values))


def each_column(df: DataFrame, f: Callable[..., Any]) -> DataFrame:
    return df.select(F.explode(F.array(*(f(name) for name in df.columns)))).limit(len(df.columns))


def same(df: DataFrame, kind: Callable[..., Any]) -> DataFrame:
    return df.select(*(kind(lambda v: v, f.dataType)(f.name).alias(f.name) for f in df.schema))


def arrow_optimized(f: Callable[..., Any], declared: object = "string") -> Any:  # noqa: ANN401
    return udf(f, declared, useArrow=True)


case("arguments plain", lambda: each_column(each_type(), udf(lambda v: repr(v))), True)
case("arguments optimized", lambda: each_column(each_type(), arrow_optimized(lambda v: repr(v))), True)
case("arguments pandas", lambda: each_column(each_type(), pandas_udf(describe, "string")), True)
case("same plain", lambda: same(each_type(), udf))
case("same optimized", lambda: same(each_type(), arrow_optimized))
case("same pandas", lambda: same(each_type().drop("c19", "c21"), pandas_udf))
case("same map", lambda: each_type().mapInPandas(lambda frames: frames, each_type().schema))
case("same arrow map", lambda: each_type().mapInArrow(lambda batches: batches, each_type().schema))
case("same groups", lambda: each_type().groupBy("c3").applyInPandas(lambda frame: frame, each_type().schema))


def returning(values: list[Any], *declared: str, kind: Callable[..., Any] = udf) -> Callable[[], DataFrame]:
    return lambda: numbers(len(values)).select(*(kind(lambda i: values[i], t)("id").alias(f"c{n}") for n, t in enumerate(declared)))


mixed = [
    None,
    True,
    1,
    -129,
    2**31,
    2**63,
    1.5,
    1e300,
    float("nan"),
    "1",
    Decimal("1.25"),
    Decimal("NaN"),
    [1, 2.0, None, "x"],
    {"a": 1},
    {3},
]
case(
    "results mixed",
    returning(mixed, "boolean", "tinyint", "int", "bigint", "float", "double", "decimal(5,1)", "string", "binary", "array<int>"),
    True,
)
case(
    "results text",
    returning([1e7, 1e-4, 123456.789, -1.25e-10, -0.0, float("-inf"), Decimal("1E+3"), [[True], None], {"k": [1.0]}], "string"),
    True,
)
case(
    "results sequences", returning([(1, 2), b"\x01\xff", bytearray(b"a"), array.array("l", [5]), [], "ab"], "array<bigint>", "binary"), True
)
words = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve", "thirteen", "é"]
case(
    "results maps",
    returning([{w: len(w) for w in words[:n]} for n in range(15)] + [{1: 2, 33: 4, -7: 6}, [1]], "map<string,int>", "string"),
    True,
)
case("results structs", returning([(1, "a"), [2, 3], {"b": "x"}, Row(b=1, a=2), None, ("x", None)], "struct<a:int,b:string>"), True)
moments = [dt.datetime(2024, 11, 3, 1, 30), dt.datetime(2024, 1, 1, tzinfo=dt.timezone.utc), None]
case("results times", returning(moments, "timestamp", "timestamp_ntz", "date"), True)
case("results short struct", returning([(1,)], "struct<a:int,b:int>"))
case("results numpy", returning([np.float64(1)], "double"))
case("results overflow", returning([Decimal(1000)], "decimal(3,1)"))
case("results text as date", returning(["2024-01-01"], "date"))
case("results optimized", returning([1, None, 3], "string", "double", "tinyint", "boolean", "date", kind=arrow_optimized), True)
case("results optimized floats", returning([1.0, 2.7], "int", "string", kind=arrow_optimized), True)
case("results optimized text", returning(["1", "2"], "int", kind=arrow_optimized), True)
case("results optimized nonsense", returning(["x"], "int", kind=arrow_optimized))
case("results optimized overflow", returning([300], "tinyint", kind=arrow_optimized))


def series_of(values: list[Any], dtype: str | None, declared: str) -> Callable[[], DataFrame]:
    return lambda: numbers(len(values)).select(pandas_udf(lambda _: pd.Series(values, dtype=dtype), declared)("id"))


case("series floats as ints", series_of([1.0, None], None, "int"), True)
case("series fractions as ints", series_of([1.5], None, "int"))
case("series ints as text", series_of([1, 2], None, "string"))
case("series text as ints", series_of(["1", None], "object", "bigint"), True)
case("series categories", series_of(["a", None], "category", "string"), True)
case("series nullable", series_of([1, None], "Int64", "double"), True)
case("series nan", series_of([float("nan"), 1.0], None, "double"), True)
case("series times", series_of([dt.datetime(2024, 1, 1, 12)], None, "timestamp"))
case("series arrays", series_of([np.array([1, 2]), None], None, "array<double>"), True)
case("series short", lambda: numbers().select(pandas_udf(lambda s: s[1:], "bigint")("id")))
case("series list", lambda: numbers().select(pandas_udf(lambda s: list(s), "bigint")("id")))
case("series struct", lambda: numbers(2).select(pandas_udf(lambda s: pd.DataFrame({"b": s, "c": 0, "a": -s}), "a long, b long")("id")))

plus = udf(lambda a, b=1: None if a is None else a + b, "bigint")
untyped, kind_of, double = udf(lambda a: a + 1), udf(lambda a: type(a).__name__), pandas_udf(lambda s: s * 2, "bigint")
less, inverse = udf(lambda a, b: a < b, "boolean"), udf(lambda a: 1 / a, "double")
left, right = numbers(4).toDF("a"), numbers(4).toDF("b")
case("plan names", lambda: numbers(2).select(plus("id"), plus("id", F.lit(5)), plus(F.col("id") + 1) * 2, udf(lambda: 7, "int")()))
case("plan keywords", lambda: numbers(2).select(plus("id", b=F.lit(10)), udf(lambda **k: str(k))(z="id", y=F.lit("t"))))
case("plan nested", lambda: numbers(3).select(plus(double(plus("id") + 1)), double(double("id")), plus(plus("id"), plus("id"))))
case(
    "plan chained",
    lambda: numbers(1).withColumn("a", untyped("id")).select("a", kind_of("a"), kind_of(untyped("id")), kind_of(F.upper("a"))),
)
case("plan filter", lambda: numbers().filter((inverse("id") > 0.3) & (F.col("id") != 0)))
case("plan filter below", lambda: numbers().withColumn("y", inverse("id")).filter("id > 3"))
case("plan unconditional", lambda: numbers().select(F.when(F.col("id") > 0, inverse("id"))))
case("plan unused", lambda: numbers(2).withColumn("y", inverse("id")).select("id"))
case("plan limit", lambda: numbers().select(inverse(F.col("id") - 4)).limit(2))
case("plan sort", lambda: numbers().orderBy(udf(lambda a: -a, "int")("id")), True)
case("plan keys", lambda: numbers().groupBy(udf(lambda a: a % 2, "int")("id")).agg(F.sum(plus("id")), plus(F.count("id"))))
case("plan explode", lambda: numbers(3).select(F.explode(udf(lambda n: list(range(n)), "array<int>")("id"))))
case("plan window", lambda: numbers(3).select(plus(F.sum(plus("id")).over(Window.orderBy(plus("id")))).alias("s")))
case("plan join keys", lambda: left.join(right, plus("a") == double("b"), "full"))
case("plan join both", lambda: left.join(right, less("a", "b")))
case("plan join one side", lambda: left.join(right, (F.col("a") == F.col("b")) & less("a", F.lit(2)), "left"))
case("plan join guard", lambda: spark.sql("values 2L, null t(a)").repartition(1).join(right, F.expr("a = b")).filter(less("a", F.lit(9))))
case("plan join outer", lambda: left.join(right, less("a", "b"), "left"))
case("plan lambda", lambda: numbers().select(F.transform(F.array("id"), lambda v: plus(v))))
case(
    "plan varying",
    lambda: numbers(3).select(udf(lambda: np.random.rand(), "double").asNondeterministic()().alias("r")).select(F.expr("r - r")),
)
case(
    "plan many batches",
    lambda: numbers(25000).select("id", plus("id").alias("a"), double("id").alias("b")).agg(F.sum(F.expr("id * a - b"))),
)
case("plan no rows", lambda: numbers().filter("id < 0").select(plus("id")))
case(
    "plan context", lambda: spark.range(0, 2, 1, 2).select(udf(lambda: (c := TaskContext.get()) and [c.partitionId(), c.attemptNumber()])())
)
case("plan stop", lambda: numbers().select(udf(lambda a: next(iter([])))("id")))


@pandas_udf("double")  # type: ignore[untyped-decorator]
def mean(values: pd.Series) -> float:
    return float(values.mean())


@pandas_udf("string")  # type: ignore[untyped-decorator]
def seen(a: pd.Series, b: pd.Series) -> str:
    return repr((plain(a), plain(b)))


def in_sql(query: str) -> DataFrame:
    spark.udf.register("plus", plus)
    spark.udf.register("Upper", lambda s: s and s.upper() + "!")
    spark.udf.register("py_mean", mean)
    people().createOrReplaceTempView("people")
    return spark.sql(query)


case("sql scalar", lambda: in_sql("select PLUS(n), upper(name), plus(b => 2, a => k) from people where plus(k) > 2"))
case("sql groups", lambda: in_sql("select plus(k), py_mean(x) from people group by plus(k) having py_mean(n) > 10 order by 2"), True)
case("sql subquery", lambda: in_sql("select k from people where plus(k) in (select plus(k, 2) from people)"))
case("aggregate groups", lambda: people().groupBy("k").agg(mean("x"), seen("n", "name"), mean(plus("n")) + 1))
case("aggregate all", lambda: people().agg(mean("x")))
case("aggregate no rows", lambda: people().filter("k > 9").agg(mean("x")))
case("aggregate mixed", lambda: people().groupBy("k").agg(mean("x"), F.sum("x")))
case("aggregate partition", lambda: people().select("name", mean("x").over(Window.partitionBy("k")).alias("m")))
case("aggregate frames", lambda: people().select("name", mean("x").over(Window.orderBy("name").rowsBetween(-2, -1)).alias("m")))
case("aggregate keywords", lambda: people().groupBy("k").agg(seen(b="n", a="k")))
case("aggregate seen", lambda: people().select(seen("n", b="k").over(Window.partitionBy("k").orderBy("name").rowsBetween(1, 1)).alias("s")))
case("aggregate beside", lambda: people().select(*(f("x").over(Window.partitionBy("k")).alias("v") for f in (F.min, mean, F.max, mean))))
case("aggregate of all", lambda: numbers(140000).select((F.col("id") - mean("id").over(Window.partitionBy())).alias("d")).agg(F.max("d")))
case("aggregate growing", lambda: people().select("name", mean("n").over(Window.orderBy("k")).alias("m")))


def iterating(f: Callable[[Iterator[Any]], Any], *columns: str) -> Callable[[], DataFrame]:
    def run(batches: Iterator[pd.Series]) -> Iterator[pd.Series]:
        return f(batches)  # type: ignore[no-any-return]

    return lambda: numbers(25000).select("id", pandas_udf(run, "long")(*columns).alias("v")).agg(F.sum(F.expr("id * v")))


case("iterator sizes", iterating(lambda batches: (s * 0 + len(s) for s in batches), "id"))
case("iterator tuples", iterating(lambda batches: (a + b for a, b in batches), "id", "id"))
case("iterator at once", iterating(lambda batches: [pd.concat(list(batches))], "id"))
case("iterator short", iterating(lambda batches: (s[1:] for s in batches), "id"))
case("iterator unread", iterating(lambda batches: [next(batches)], "id"))


def mapping(f: Callable[[pd.DataFrame], Any], schema: Any) -> Callable[[], DataFrame]:  # noqa: ANN401
    return lambda: people().mapInPandas(lambda frames: map(f, frames), schema)


case("map by name", mapping(lambda f: f[["name", "k", "x"]], "k int, name string"))
case("map by position", mapping(lambda f: pd.DataFrame([(1, "a")]), "k int, name string"))
case("map wrong name", mapping(lambda f: f[["k"]], "j int"))
case("map nothing", mapping(lambda f: pd.DataFrame(), "j int"))
case("map not null", mapping(lambda f: f[["k"]].dropna(), StructType([StructField("k", LongType(), False)])))
case("map null", mapping(lambda f: f[["k"]], StructType([StructField("k", LongType(), False)])))
case("map unread", lambda: numbers(50000).mapInPandas(lambda frames: [pd.DataFrame.head(next(iter(frames)), 1)], "id long"))
case("map unread twice", lambda: numbers(90000).select(plus("id")).mapInArrow(lambda b: [next(iter(b)).slice(9999)], "id long"))
case("map no rows", lambda: numbers().filter("id * id < 0").mapInPandas(lambda frames: [pd.DataFrame({"n": [len(list(frames))]})], "n int"))
case("map arrow type", lambda: numbers().mapInArrow(lambda batches: batches, "id string"))


def look(key: tuple[Any, ...], frame: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({"seen": [repr((list(map(plain, key)), plain(frame)))]})


def look_at_both(key: tuple[Any, ...], a: pd.DataFrame, b: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({"seen": [look(key, a).seen[0], look(key, b).seen[0]]})


def change(frame: pd.DataFrame) -> pd.DataFrame:
    frame.loc[0, "x"] = len(frame)
    frame["k"] = "1" if len(frame) > 1 else 2.0
    return frame[["x", "k"]] if frame.n[0] < 60 else pd.DataFrame()


def in_chunks(key: tuple[Any, ...], frames: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    yield pd.DataFrame({"k": key, "sizes": [[len(frame) for frame in frames]]})


by_key = people().groupBy("k")
case("groups seen", lambda: by_key.applyInPandas(look, "seen string"), True)
case("groups by values", lambda: people().groupBy(F.col("x") > 3, F.isnull("name")).applyInPandas(look, "seen string"))
case("groups of all", lambda: people().groupBy().applyInPandas(look, "seen string"))
case("groups changed", lambda: by_key.applyInPandas(change, "k int, x double"))
case("groups extra column", lambda: by_key.applyInPandas(lambda f: f, "k int"))
case(
    "groups large", lambda: numbers(300000).groupBy(F.floor(F.col("id") / 140000)).applyInPandas(lambda f: f.sum().to_frame().T, "id long")
)
case("groups in chunks", lambda: numbers(25000).groupBy(F.floor(F.col("id") / 12000)).applyInPandas(in_chunks, "k int, sizes array<int>"))
others = numbers(3).select(F.col("id").cast("int").alias("j"), F.lit("o").alias("o")).groupBy("j")
case("cogroup", lambda: by_key.cogroup(others).applyInPandas(look_at_both, "seen string"))
case(
    "cogroup by values",
    lambda: people().groupBy(F.col("n") - 10).cogroup(numbers(2).groupBy("id")).applyInPandas(look_at_both, "seen string"),
)
case("cogroup itself", lambda: by_key.cogroup(by_key).applyInPandas(lambda a, b: pd.DataFrame([(len(a), b.x.sum())]), "n int, x double"))


def arrow_sum(values: pa.Array) -> float:
    return pc.sum(values)  # type: ignore[no-any-return]


def arrow_each(batches: Iterator[pa.Array]) -> Iterator[pa.Array]:
    return map(pc.negate, batches)


def arrow_chunks(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    return (batch.slice(0, 1) for batch in batches)


case("arrow scalar", lambda: people().select(arrow_udf(lambda a, b: pc.add(a, b), "double")("k", "n")))
case("arrow iterator", lambda: people().select(arrow_udf(arrow_each, "bigint")("k")))
case("arrow aggregate", lambda: by_key.agg(arrow_udf(arrow_sum, "double")("n")))
case("arrow window", lambda: people().select(arrow_udf(arrow_sum, "double")("n").over(Window.orderBy("n").rangeBetween(-10, 0)).alias("s")))
case("arrow groups", lambda: by_key.applyInArrow(lambda key, t: pa.table({"n": [len(t)], "k": pa.array(key)}), "k int, n long"))
case("arrow groups type", lambda: by_key.applyInArrow(lambda t: t.select(["k"]), "k long"))
case("arrow chunks", lambda: by_key.applyInArrow(arrow_chunks, people().schema))
case("arrow cogroup", lambda: by_key.cogroup(others).applyInArrow(lambda a, b: pa.table({"a": [len(a)], "b": [len(b)]}), "a long, b long"))
case("each row", lambda: people().foreach(lambda row: row.name) or numbers(1))
case("each row fails", lambda: people().foreach(lambda row: row.name.upper()))
case("each partition", lambda: people().foreachPartition(lambda rows: print(len(list(rows)))) or numbers(1))
