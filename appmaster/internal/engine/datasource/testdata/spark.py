"""Answers each line of its input, a read and perhaps a write as JSON, with a line of what Spark makes of it."""

import json
import sys
from typing import Any

from pyspark.sql import SparkSession

spark = (
    SparkSession.builder.master("local[1]")
    .config(
        map={
            "spark.ui.enabled": "false",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        }
    )
    .getOrCreate()
)
spark.sparkContext.setLogLevel("OFF")
spark.conf.set("spark.sql.session.timeZone", "UTC")


def answer(case: dict[str, Any]) -> dict[str, Any]:
    read, write = case["Read"], case["Write"]
    reader = spark.read.format(read["Format"]).options(**read["Options"])
    df = (reader.schema(case["Schema"]) if case["Schema"] else reader).load(read["Paths"])
    if write["Format"]:
        df.write.format(write["Format"]).options(**write["Options"]).save(write["Paths"][0], partitionBy=write["PartitionBy"])
        return {}
    used = df if case["Select"] is None else df.select(*case["Select"])
    names = [f"c{i}" for i in range(len(used.columns))]
    rows = used.toDF(*names).selectExpr(*[f"cast({name} as string)" for name in names]).collect()
    return {"Schema": ", ".join(f"{field.name} {field.dataType.simpleString()}" for field in df.schema), "Rows": rows}


for line in sys.stdin:
    try:
        print(json.dumps(answer(json.loads(line))), flush=True)
    except Exception as error:
        print(json.dumps({"Error": str(error)[:500]}), flush=True)
