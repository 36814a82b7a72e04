"""Times SQL queries on whichever Spark this runs under, and prints a line of JSON for each run.

Usage: queries.py JAR SUITE@DATA...   JAR has the texts of each SUITE, and DATA a Parquet file for each table.
"""

import json
import sys
import time
import zipfile
from pathlib import Path

from pyspark.sql import SparkSession


def run_suite(spark: SparkSession, jar: zipfile.ZipFile, suite: str, data: Path) -> None:
    for table in data.glob("*.parquet"):
        with table.open("rb") as file:  # into the page cache
            while file.read(1 << 20):
                pass
        spark.read.parquet(str(table)).createOrReplaceTempView(table.stem)
    for name in sorted(name for name in jar.namelist() if name.startswith(f"{suite}/") and name.endswith(".sql")):
        text = jar.read(name).decode()
        run: dict[str, object] = {"Data": str(data), "Workload": Path(name).stem}
        start = time.perf_counter()
        try:
            result = spark.sql(text)
            rows = result.collect()
            run["Seconds"] = time.perf_counter() - start
            run["Schema"] = result.schema.simpleString()
            run["Rows"] = [["NULL" if cell is None else str(cell) for cell in row] for row in rows]
        except Exception as error:
            run["Error"] = str(error)[:500]
        print(json.dumps(run), flush=True)


def main(jar: str, *steps: str) -> None:
    spark = SparkSession.builder.getOrCreate()
    for step in steps:
        suite, data = step.split("@", 1)
        run_suite(spark, zipfile.ZipFile(jar), suite, Path(data))
    spark.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
