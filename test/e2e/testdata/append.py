"""Appends to FOLDER/table. Its tasks make FOLDER/began, and wait for FOLDER/go. With `die`, its first run then fails.

Usage: append.py FOLDER [die]
"""

import sys
import time
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

folder = Path(sys.argv[1])


def held(number: int) -> int:
    (folder / "began").touch()
    while not (folder / "go").exists():
        time.sleep(0.01)
    return number


spark = SparkSession.builder.getOrCreate()
table = str(folder / "table")
spark.range(0, 1000, 1, 2).repartition(2).select(F.udf(held, "long")("id").alias("id")).write.mode("append").parquet(table)
if sys.argv[2:] == ["die"] and not (folder / "died").exists():
    (folder / "died").touch()
    sys.exit(1)
rows, total = spark.read.parquet(table).agg(F.count("id"), F.sum("id")).collect()[0]
print(f"{rows} rows, total {total}")
