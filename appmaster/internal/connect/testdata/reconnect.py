"""Writes twice and reads many batches, while the test breaks the connection."""

import sys
from typing import Any

from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
for _ in range(2):
    spark.range(1000).write.mode("append").parquet(sys.argv[1])
assert spark.read.parquet(sys.argv[1]).count() == 2000

frame: Any = spark.range(2_500_000).toPandas()
ids = frame["id"]
assert len(ids) == 2_500_000 and (ids == ids.index).all()
