"""Runs one shuffle for each line of the pipe that it is given, so that a test can do things to the cluster in between."""

import os
import sys
import time
from collections.abc import Iterator
from operator import add

from pyspark import RDD, SparkContext, TaskContext

context = SparkContext()
maps = context.accumulator(0)


def shuffled(step: str, argument: str) -> RDD:
    def pairs(numbers: Iterator[int]) -> Iterator[tuple[int, int]]:
        task = TaskContext.get()
        if step == "gated":
            open(argument + ".reached", "w").close()
            while not os.path.exists(argument):
                time.sleep(0.1)
        if step == "greedy" and task.partitionId() == 0 and task.attemptNumber() == 0:
            hoard = b"x" * (3 << 30)
            time.sleep(len(hoard))
        maps.add(1)
        return ((n % 1000, n) for n in numbers)

    return context.range(100_000, numSlices=4).mapPartitions(pairs).reduceByKey(add, 2)


print("ready for steps", flush=True)
for line in open(sys.argv[1]):
    number, name, *rest = line.split()
    if name != "again":
        sums = shuffled(name, "".join(rest))
    print(f"step {number}: total {sums.values().sum()}, {maps.value} maps", flush=True)
context.stop()
