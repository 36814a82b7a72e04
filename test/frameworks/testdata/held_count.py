"""held_count.py IN OUT GATE counts words. Its tasks make GATE.reached, and touch IN and OUT only once there is a GATE."""

import os
import sys
import time

from pyspark.sql import SparkSession

source, target, gate = sys.argv[1:]


def wait(_: int) -> None:
    open(gate + ".reached", "w").close()
    while not os.path.exists(gate):
        time.sleep(0.1)


spark = SparkSession.builder.getOrCreate()
spark.sparkContext.parallelize([0], 1).foreach(wait)
counts = spark.sparkContext.textFile(source).map(lambda word: (word, 1)).reduceByKey(lambda a, b: a + b, 1)
counts.map(lambda pair: "%s %d" % pair).saveAsTextFile(target)
