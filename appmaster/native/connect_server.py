"""Serves Spark Connect from Apache Spark, for the driver that started this, until that hangs up.

Usage: spark-submit connect_server.py SOCKET

The driver sends a token on the socket, and is sent the port.
"""

import socket
import sys
from typing import Any

from pyspark.sql import SparkSession


def main(address: str) -> None:
    with socket.socket(socket.AF_UNIX) as link, link.makefile("rw") as driver:
        link.connect(address)
        token = driver.readline().strip()
        spark = SparkSession.builder.getOrCreate()
        context: Any = spark.sparkContext
        package = context._jvm.org.apache.spark
        # Set this late, it reaches no executor, page or event log.
        package.SparkEnv.get().conf().set("spark.connect.authenticate.token", token)
        service = getattr(getattr(package.sql.connect.service, "SparkConnectService$"), "MODULE$")
        service.start(context._jsc.sc())
        print(service.localPort(), context.applicationId, file=driver, flush=True)
        driver.read()
        # The server's threads would keep the JVM from exiting.
        no_timeout = context._jvm.scala.Option.empty()
        service.stop(no_timeout, no_timeout)
        spark.stop()


if __name__ == "__main__":
    main(sys.argv[1])
