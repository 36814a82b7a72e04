"""The revenue job, for Spark."""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F


def main(path: str) -> None:
    orders = SparkSession.builder.getOrCreate().read.csv(path, header=True, inferSchema=True)
    orders.filter(F.col("status") == "paid").groupBy("customer_id").agg(F.sum("amount").alias("revenue")).show()


main(sys.argv[1])
