"""Prints what a script finds around it, and fails."""

import atexit
import importlib
import os
import sys

import pyspark
from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession
from pyspark.sql import functions as F


def shipped() -> str:
    words = [importlib.import_module(name).WORD for name in ("plain", "zipped")]
    if not hasattr(pyspark, "SparkFiles"):  # which the client alone lacks
        return " ".join([*words, "and no files"])
    for name in ("note", "data/inside"):
        with open(pyspark.SparkFiles.get(name), encoding="utf-8") as file:
            words.append(file.read())
    return " ".join(words)


atexit.register(print, "at exit")
print(__name__, os.path.basename(__file__), sys.argv[0] == __file__, sys.path[0] == os.path.dirname(__file__), sys.argv[1:])
print("input", repr(sys.stdin.read()))
conf = pyspark.SparkConf().setMaster("local[4]").set("spark.executor.memory", "600m")
spark = SparkSession.builder.config(conf=conf).master("yarn").appName("own name").getOrCreate()
spark.sparkContext.setLogLevel("WARN")
print(spark.sparkContext.appName, spark.sparkContext.applicationId)
print("driver:", shipped())
there, container_memory = spark.range(1).select(F.udf(shipped)(), F.udf(lambda: os.environ["BOBBIN_MEMORY_MIB"])()).collect()[0]
print("executor:", there)
print("memory", SparkSession.builder.getOrCreate().sparkContext.getConf().get("spark.executor.memory"), container_memory)
try:
    spark.sparkContext.parallelize([1])
except AttributeError as error:
    print(error)
spark.range(1).createOrReplaceTempView("reused")
first = spark.table("reused")
spark.range(2).createOrReplaceTempView("reused")
print("rows", first.count())
spark.conf.set("spark.sql.session.timeZone", "UTC")
spark.conf.set("spark.sql.ansi.enabled", False)
early = spark.range(1).select(F.hour(F.timestamp_seconds("id")).alias("hour"), F.lit("x").cast("int").alias("bad"), "id")
early = early.where("timestamp_seconds(id) = timestamp'1970-01-01'").crossJoin(spark.sql("SELECT 1 / 0"))
spark.sql("SET TIME ZONE 'Asia/Tokyo'")
spark.conf.set("spark.sql.ansi.enabled", True)
print("settings", *early.withColumn("id", F.hour(F.timestamp_seconds("id"))).first())
for mistake in (spark.read.parquet, first.select):
    try:
        mistake("absent")
    except AnalysisException:
        print("caught at once")
raise ValueError("on purpose")
