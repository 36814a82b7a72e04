"""Reaches its session in the ways that are older than SparkSession.builder. The argument is a CSV file."""

import sys

from pyspark import SparkConf, SQLContext
from pyspark.context import SparkContext
from pyspark.sql import SparkSession

with SparkContext(appName="old", conf=SparkConf().set("spark.sql.session.timeZone", "Asia/Tokyo")) as sc:
    from pyspark.shell import spark

    old = SQLContext(sc)
    old.registerDataFrameAsTable(old.read.csv(sys.argv[1], header=True), "given")
    old.cacheTable("given")
    print(sc.appName, old.tableNames(), old.tables().columns, SparkSession(sc).catalog.isCached("given"), spark.table("given").first())
    SparkContext.getOrCreate(SparkConf().set("spark.sql.session.timeZone", "UTC"))
    print(SQLContext.getOrCreate(sc).getConf("spark.sql.session.timeZone"))
