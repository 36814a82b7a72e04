"""Sums the squares below 1,000 on two Dask workers."""

import os
import sys

from dask.distributed import Client
from dask_yarn import YarnCluster

cluster = YarnCluster(environment="python://" + sys.executable, worker_memory="512MiB", scheduler_memory="512MiB")
with cluster, Client(cluster) as client:
    cluster.scale(2)
    client.wait_for_workers(2)
    total = client.submit(sum, client.map(lambda n: n * n, range(1000))).result()
    containers = client.run(lambda: os.environ["CONTAINER_ID"])
    print("sum", total, "from", len(set(containers.values())), "containers")
