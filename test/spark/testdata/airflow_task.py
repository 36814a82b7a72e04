"""Has Airflow's operator run a job to its end, and cancel another once it runs."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from requests.auth import HTTPBasicAuth


def operator(name: str, seconds: int) -> SparkSubmitOperator:
    return SparkSubmitOperator(
        task_id=name,
        name=name,
        application=sys.argv[1],
        application_args=[str(seconds)],
        yarn_track_via_rm_api=True,
        yarn_rm_auth=HTTPBasicAuth("airflow", os.environ["TOKEN"]),
    )


def run_until_cancelled(task: SparkSubmitOperator) -> None:
    with suppress(Exception):
        task.execute({})


operator("finishes", 0).execute({})
endless = operator("cancelled", 3600)
thread = threading.Thread(target=run_until_cancelled, args=(endless,))
thread.start()
while thread.is_alive() and b"cancelled" not in subprocess.check_output(["yarn", "application", "-list", "-appStates", "RUNNING"]):
    time.sleep(0.5)
endless.on_kill()
thread.join()
