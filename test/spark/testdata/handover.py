"""Makes all kinds of state, uses ORC, which the native engine lacks, and prints what has become of that state.

Usage: handover.py FOLDER, with words.py among its --py-files.
"""

import importlib
import os
import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

folder = sys.argv[1]
spark = SparkSession.builder.appName("moving").config("spark.sql.warehouse.dir", f"{folder}/warehouse").getOrCreate()


def word(number: int) -> str:
    return f"{importlib.import_module('words').WORD}{number}"


def show(query: str) -> None:
    print(query, [tuple(row) for row in spark.sql(query).collect()])


numbers = spark.range(4).withColumn("odd", F.col("id") % 2)
numbers.write.mode("append").parquet(f"{folder}/appended")
spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
spark.udf.register("word", word)
spark.sql("CREATE DATABASE shop")
spark.sql("CREATE TABLE shop.kept USING parquet AS SELECT 'first' AS gone")
spark.sql("DROP TABLE shop.kept")
numbers.write.partitionBy("odd").saveAsTable("shop.kept")
spark.sql("INSERT INTO shop.kept VALUES (10, 0)")
numbers.write.option("header", True).csv(f"{folder}/csv")
spark.sql(f"CREATE TABLE outside (id bigint, odd bigint) USING csv OPTIONS (header true) LOCATION '{folder}/csv'")
spark.sql("USE shop")
spark.createDataFrame([(1, "a"), (2, "b")], "id int, name string").createOrReplaceTempView("v")
spark.table("v").filter("id > 1").createOrReplaceTempView("v")
spark.sql("CREATE GLOBAL TEMP VIEW g AS SELECT max(id) FROM kept")
spark.sql("CREATE TEMP VIEW dropped AS SELECT 1")
spark.catalog.dropTempView("dropped")
cached = numbers.groupBy("odd").count().cache()
cached.count()
earlier = spark.sql("SELECT count(*) FROM kept")
spark.range(1).createOrReplaceTempView("reused")
first, first_sql = spark.table("reused"), spark.sql("SELECT count(*) FROM reused")
spark.range(2).createOrReplaceTempView("reused")
second = spark.table("reused")
numbers.write.json(f"{folder}/json")
listed, listed_later = spark.read.json(f"{folder}/json"), spark.read.csv(f"{folder}/csv", header=True)
numbers.write.mode("append").json(f"{folder}/json")
streamed = spark.range(3).toLocalIterator()
next(streamed)

numbers.write.orc(f"{folder}/orc")

print("streamed", [row.id for row in streamed], "earlier", earlier.collect()[0][0], "cached", cached.storageLevel.useMemory)
print("tables", sorted(table.name for table in spark.catalog.listTables()))
show(f"SELECT count(*) FROM orc.`{folder}/orc`")
show(f"SELECT count(*) FROM parquet.`{folder}/appended`")
show("SELECT odd, sum(id) FROM kept GROUP BY 1 ORDER BY 1")
show("SELECT sum(id) FROM default.outside")
show("SELECT word(id), name, hour(timestamp_seconds(0)) FROM v")
show("SELECT * FROM global_temp.g")
third_sql = spark.sql("SELECT count(*) FROM reused")
spark.catalog.dropTempView("reused")
numbers.write.mode("append").csv(f"{folder}/csv", header=True)
print("bound", first.select("reused.id").count(), first_sql.head(1)[0][0], second.count(), third_sql.head(1)[0][0], listed_later.count())
try:
    listed.count()
except Exception as error:
    print("lost", "use --engine spark" in str(error))
spark.sql("DROP TABLE kept")
spark.sql("DROP TABLE default.outside")
print("files", os.path.exists(f"{folder}/warehouse/shop.db/kept"), os.path.exists(f"{folder}/csv"))
spark.stop()
