"""Repeats the lines of its input, which are like those of the files beside it, with Spark's answers."""

import sys

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

ARROW = " ⇒ "

spark = (
    SparkSession.builder.master("local[1]")
    .config(
        map={
            "spark.ui.enabled": "false",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
            "spark.sql.shuffle.partitions": "1",
        }
    )
    .getOrCreate()
)
spark.sparkContext.setLogLevel("OFF")


def answer(sql: str) -> str:
    """One row of values is evaluated without a job, and the JVM's own session spares the round trips."""
    try:
        query = f"select typeof(x) || ' ' || coalesce(cast(x as string), 'NULL') from (select {sql} as x from values (0L) t(id))"
        return spark._jsparkSession.sql(query).collectAsList().get(0).getString(0)
    except Exception as error:
        if isinstance(error, Py4JJavaError) or type(error).__module__.startswith("pyspark.errors"):
            return "error"
        raise


for line in sys.stdin.read().split("\n"):
    if line.startswith("set "):
        _, ansi, zone = line.split()
        spark.conf.set("spark.sql.ansi.enabled", ansi)
        spark.conf.set("spark.sql.session.timeZone", zone)
    elif line and not line.startswith("#"):
        sql = line.split(ARROW)[0]
        line = sql + ARROW + answer(sql)
    print(line)
