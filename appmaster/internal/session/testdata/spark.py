"""Copies the lines of scripts from standard input, with Spark's answers. The argument is the folder for $DIR."""

import sys

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

ARROW = " ⇒ "


def answer(spark: SparkSession, text: str) -> str:
    try:
        result = spark.sql(text)
        if not result.columns:
            return "ok"
        numbered = result.toDF(*map(str, range(len(result.columns))))
        rows = numbered.select([F.col(name).cast("string") for name in numbered.columns]).collect()
    except PySparkException as error:
        return f"error {(error.getCondition() or '').split('.')[0]}"
    columns = ", ".join(f"{field.name} {field.dataType.simpleString()}" for field in result.schema)
    return columns + "".join(sorted(" | " + " ".join("null" if cell is None else cell or "''" for cell in row) for row in rows))


def main(folder: str) -> None:
    settings = {"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "1"}
    settings["spark.driver.extraJavaOptions"] = "-XX:TieredStopAtLevel=1"
    spark = SparkSession.builder.master("local[1]").config(map=dict(settings)).getOrCreate()
    for line in sys.stdin.read().splitlines():
        text, arrow, ours = line.partition(ARROW)
        print(text + arrow + answer(spark, text.replace("$DIR", folder)) if arrow and ours != "unsupported" else line)


main(sys.argv[1])
