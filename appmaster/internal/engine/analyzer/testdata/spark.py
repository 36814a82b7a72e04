"""Runs the scripts' queries in Spark. Each line of input is [command, text, ordered], and each line of output its answer."""

import datetime
import decimal
import json
import re
import sys
from collections.abc import Callable

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, GroupedData, SparkSession, Window, WindowSpec
from pyspark.sql import functions as F

IN_SQL = "// In SQL: "

spark = (
    SparkSession.builder.master("local[2]")
    .config(
        map={
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.shuffle.partitions": "1",
            "spark.sql.adaptive.enabled": "false",
            "spark.sql.codegen.wholeStage": "false",
            "spark.sql.codegen.factoryMode": "NO_CODEGEN",
            "spark.sql.warehouse.dir": sys.argv[1],
        }
    )
    .getOrCreate()
)
spark.sparkContext.setLogLevel("OFF")


def method(name: str) -> Callable:
    return lambda self, *args: getattr(self, name)(*args)


def table(schema: str, *rows: str) -> DataFrame:
    """Every column is nullable, and no Python worker is needed to read it."""
    columns = [column.split() for column in schema.split(", ")]
    values = [["null" if cell == "-" else f"'{cell}'" for cell in row.split()] for row in rows] + [["null"] * len(columns)]
    texts = ", ".join("(" + ", ".join(f"cast({cell} as {t})" for cell, (_, t) in zip(row, columns, strict=True)) + ")" for row in values)
    return spark.sql(f"values {texts}").toDF(*(name for name, _ in columns)).limit(len(rows))


for kind in (DataFrame, Column, GroupedData, WindowSpec):
    for name in dir(kind):
        if name[0].islower():
            setattr(kind, name[0].upper() + name[1:], method(name))
for ours, theirs in dict(Eq="eq", Ne="ne", Lt="lt", Le="le", Gt="gt", Ge="ge", And="and", Or="or", Not="invert").items():
    setattr(Column, ours, method(f"__{theirs}__"))
for ours, theirs in dict(Add="add", Sub="sub", Mul="mul", Div="truediv", Mod="mod", Neg="neg").items():
    setattr(Column, ours, method(f"__{theirs}__"))
Column.As, Column.In, Column.TryCast = method("alias"), method("isin"), method("try_cast")
DataFrame.Agg = method("select")  # which, unlike agg, leaves a subquery's outer columns for later
DataFrame.Col = lambda df, name: df[name]
DataFrame.FillNa = lambda df, value, *names: df.fillna(value, list(names) or None)
DataFrame.DropNa = lambda df, *names: df.dropna(subset=list(names) or None)
DataFrame.DropDuplicates = lambda df, *names: df.dropDuplicates(list(names) or None)
DataFrame.Checkpoint = lambda df, _: df.localCheckpoint()
GroupedData.Pivot = lambda groups, name, *values: groups.pivot(name, list(values) or None)
spark.Range = lambda start, end, partitions=2: spark.range(start, end, 1, partitions)
spark.sql("create temporary function Same(x bigint) returns bigint return if(x < 0, raise_error('negative'), x)")


class Names(dict):
    def __missing__(self, name: str) -> Callable:
        return getattr(F, re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower())


names = Names(
    {how: how.lower() for how in ("Inner", "Left", "Right", "Full", "Semi", "Anti")},
    s=spark,
    ctx=None,
    W=Window.partitionBy(),
    true=True,
    false=False,
    nil=None,
    Same=lambda c: F.call_function("Same", F.col(c)),
    Table=table,
    Names=lambda *items: list(items),
    Set=lambda *items: list(items),
    Sets=lambda *items: list(items),
    Date=lambda text: F.lit(datetime.date.fromisoformat(text)),
    Timestamp=lambda text: F.expr(f"timestamp '{text}'"),
    Dec=lambda text: F.lit(decimal.Decimal(text)),
    NullIf=lambda c, value: F.nullif(c, F.lit(value)),
    PosExplode=F.posexplode,
    Outer=lambda name: F.col(name).outer(),
    PosExplodeOuter=F.posexplode_outer,
    AddToEach=lambda items, n: F.transform(items, lambda x: x + F.coalesce(n)),
)


def answer(command: str, text: str, ordered: bool) -> str:
    if command == "let":
        exec(text, {}, names)
        return ""
    if command == "sql" or IN_SQL in text:
        for name in ("emp", "dept", "a", "b"):
            names[name].createOrReplaceTempView(name)
        df = spark.sql(text.split(IN_SQL)[-1])
    else:
        *definitions, last = text.split("\n")
        exec("\n".join(definitions), {}, names)
        df = eval(last, {}, names)
    header = " | ".join(f"{f.name} {f.dataType.simpleString()}{'' if f.nullable else '!'}" for f in df.schema)
    df = df.toDF(*(f"_{i}" for i in range(len(df.columns))))
    rows = df.select(*(F.col(name).cast("string") for name in df.columns)).collect()
    lines = [" ".join("-" if cell is None else cell for cell in row) + "\n" for row in rows]
    return header + "\n" + "".join(lines if ordered else sorted(lines))


for line in sys.stdin:
    try:
        result = answer(*json.loads(line))
    except (PySparkException, Py4JJavaError) as error:
        result = f"error: {str(error)[:300]}\n"
    print(json.dumps(result), flush=True)
