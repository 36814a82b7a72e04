"""Revenue per customer from paid orders, in PySpark. Nothing in it knows about bobbin.

Usage: revenue_job.py ORDERS_CSV, where every node can read that path or URL.
"""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F


def main(orders_csv: str) -> None:
    spark = SparkSession.builder.appName("revenue").getOrCreate()
    orders = spark.read.csv(orders_csv, header=True, inferSchema=True)
    paid = orders.filter(F.col("status") == "paid")
    paid.groupBy("customer_id").agg(F.sum("amount").alias("revenue")).show()
    spark.stop()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
