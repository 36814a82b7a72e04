"""Writes Parquet to a URL and reads it back."""

import sys

from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
spark.range(1000).write.parquet(sys.argv[1])
print("total", spark.read.parquet(sys.argv[1]).selectExpr("sum(id)").first()[0])
spark.stop()
