"""Loads the classes that most jobs need, so that they can be archived."""

import sys
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as F


def main(folder: Path) -> None:
    (folder / "rows.csv").write_text("key,kind,value\n1,a,1.5\n2,b,2.5\n1,a,3.5\n")
    spark = SparkSession.builder.getOrCreate()
    rows = spark.read.csv((folder / "rows.csv").as_uri(), header=True, inferSchema=True)
    totals = rows.filter(F.col("kind") == "a").groupBy("key").agg(F.sum("value").alias("total"))
    totals.show()
    totals.write.parquet((folder / "totals").as_uri())
    spark.read.parquet((folder / "totals").as_uri()).join(rows, "key").orderBy("value").collect()
    spark.stop()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
