"""Runs a query that takes days, gets Ctrl-C after a line of input, and goes on once its input is closed."""

import faulthandler
import gc
import os
import signal
import sys
import threading

from pyspark.sql import SparkSession


def press_ctrl_c(main: int) -> None:
    sys.stdin.readline()
    while sys._current_frames()[main].f_code.co_name != "wait":  # A client that is still making the call can't take it.
        os.sched_yield()
    signal.pthread_kill(main, signal.SIGINT)


faulthandler.dump_traceback_later(60, exit=True)
signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background inherits that it is ignored.
spark = SparkSession.builder.getOrCreate()
spark.addTag("endless")
threading.Thread(target=press_ctrl_c, args=[threading.get_ident()], daemon=True).start()
try:
    spark.range(10**15).filter("id % 7 = 9").count()
except KeyboardInterrupt:
    spark.clearTags()
gc.collect()  # A 3.5 client sends no interrupt. It releases the operation with its iterator.
sys.stdin.read()
assert spark.range(3).count() == 3
