"""Checks the examples in the text files beside this one against the server that SPARK_REMOTE names.

They are what Apache Spark 4.1's own server answers, with spark.default.parallelism=4. Try any new one there too.
"""

import doctest
import logging
import sys
import tempfile
from collections.abc import Callable

import pyspark
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession, Window, functions


def rows(frame: DataFrame) -> None:
    print(", ".join(f"{f.name} {f.dataType.simpleString()}{'' if f.nullable else ' not null'}" for f in frame.schema))
    print(*sorted(str(tuple(row)) for row in frame.collect()))


def error(action: Callable[[], object]) -> None:
    try:
        action()
    except PySparkException as e:
        print(type(e).__name__, str(e).split()[0])


logging.disable()
spark = SparkSession.builder.getOrCreate()
spark.conf.set("spark.sql.ansi.enabled", "true")
spark.conf.set("spark.sql.session.timeZone", "UTC")
failures = 0
for file in ["frames.txt"] if pyspark.__version__ < "4" else ["frames.txt", "frames4.txt"]:
    with tempfile.TemporaryDirectory() as folder:
        df = spark.createDataFrame([(1, "a", 1.5), (2, "b", None), (3, None, 0.5), (4, "a", -2.0)], "i int, s string, d double")
        other = spark.createDataFrame([(1, "x"), (2, "y"), (2, "z"), (9, None)], ["i", "t"])
        names = dict(spark=spark, F=functions, Window=Window, rows=rows, error=error, folder=folder, df=df, other=other)
        failures += doctest.testfile(file, globs=names, optionflags=doctest.NORMALIZE_WHITESPACE).failed
sys.exit(failures)
