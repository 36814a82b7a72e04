"""Runs a job with one skewed task, and then stays up until the file that its argument names appears."""

import os
import sys
import time
from collections.abc import Iterator

from pyspark import SparkContext


def work(rows: Iterator[tuple[int, int]]) -> list[int]:
    count = sum(1 for _ in rows)
    time.sleep(count / 2000)
    return [count]


context = SparkContext()
pairs = context.range(20_000, numSlices=2).map(lambda n: (0 if n % 10 else n // 10, n))
print(pairs.partitionBy(5, lambda key: key).mapPartitions(work).collect(), flush=True)
while not os.path.exists(sys.argv[1]):
    time.sleep(0.1)
context.stop()
