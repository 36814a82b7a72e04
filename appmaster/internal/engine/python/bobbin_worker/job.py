"""A worker: takes jobs, and gives each to the code for its kind of function."""

from __future__ import annotations

import importlib
import inspect
import json
import os
import pickle
import sys
import traceback
from typing import Any, Callable, Iterator

import pyarrow as pa
import pyspark
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import DataType

from .channel import BATCH, DONE, END, ERROR, NEED, Channel

# For each of ast.PythonKind: the module, class and method that run a job. A module is imported only when it is needed.
PANDAS, ARROW = "with_pandas.WithPandas.", "with_arrow.WithArrow."
RUNNERS = {
    100: "rows.PlainRows.scalar", 101: "rows.Rows.scalar",
    200: PANDAS + "scalar", 204: PANDAS + "iterator", 202: PANDAS + "aggregate", 205: PANDAS + "map_partition",
    201: PANDAS + "map_groups", 216: PANDAS + "map_chunks", 206: PANDAS + "map_groups", 203: PANDAS + "window",
    250: ARROW + "scalar", 251: ARROW + "iterator", 252: ARROW + "aggregate", 207: ARROW + "map_partition",
    209: ARROW + "map_groups", 215: ARROW + "map_chunks", 210: ARROW + "map_groups", 253: ARROW + "window",
}  # fmt: skip

# Newer PySparks must be told what older ones assume.
IN_UTC: dict[str, Any] = {"timezone": "UTC"} if "timezone" in inspect.signature(to_arrow_type).parameters else {}


def arrow_type(declared: DataType) -> pa.DataType:
    return to_arrow_type(declared, **IN_UTC)


class Call:
    """One of operator.PythonJob's calls. Its function takes all arguments by position."""

    def __init__(self, order: dict[str, Any], pickled: bytes) -> None:
        self.args: list[int] = order["Args"] or []
        self.wanted: bool = order["Wanted"]
        function, self.type = pickle.loads(pickled)
        self.function: Callable[..., Any] = function
        if keywords := order["Keywords"]:
            first = -len(keywords)
            self.function = lambda *args: function(*args[:first], **{name: args[first + i] for i, name in enumerate(keywords)})


class Job:
    def __init__(self, channel: Channel, order: dict[str, Any]) -> None:
        self.channel = channel
        self.inputs: int = order["Inputs"]
        self.keys: list[int] = order["Keys"] or []
        self.tables: list[dict[str, Any]] = order["Tables"]
        self.batch_rows: int = order["BatchRows"]
        self.zone: str = order["Zone"]
        self.safe_casts: bool = order["SafeCasts"]
        self.binary_as_bytes: bool = order["BinaryAsBytes"]
        pickles = [channel.receive()[1] for _ in order["Calls"]]
        self.calls = list(map(Call, order["Calls"], pickles))
        self.before_waiting: Callable[[], None] = lambda: None

    def batches(self) -> Iterator[pa.RecordBatch]:
        while True:
            self.before_waiting()
            self.channel.send(NEED)
            tag, content = self.channel.receive()
            if tag == END:
                return
            yield pa.ipc.open_stream(content).read_next_batch()

    def send(self, columns: list[pa.Array]) -> None:
        self.send_table(pa.Table.from_arrays(columns, [""] * len(columns)))

    def send_table(self, table: pa.Table) -> None:
        if table.num_rows:
            stream = pa.BufferOutputStream()
            with pa.ipc.new_stream(stream, table.schema) as writer:
                writer.write_table(table.combine_chunks())
            self.channel.send(BATCH, stream.getvalue())


def runner(kind: int) -> Callable[[Job], None]:
    module, name, method = RUNNERS[kind].split(".")
    runs = getattr(importlib.import_module("." + module, __package__), name)
    return lambda job: getattr(runs(job), method)()


def set_context(order: dict[str, Any]) -> None:
    context = pyspark.TaskContext._getOrCreate()
    context._stageId, context._partitionId, context._cpus = order["Stage"], order["Partition"], order["CPUs"]
    context._attemptNumber, context._taskAttemptId = order["Attempt"], order["TaskID"]
    context._localProperties, context._resources = {}, {}
    if hasattr(pyspark, "SparkFiles"):  # which the client alone lacks
        pyspark.SparkFiles._root_directory, pyspark.SparkFiles._is_running_on_worker = os.getcwd(), True


def describe(error: BaseException) -> str:
    """The traceback, from the script's own frames on if it has any."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__package__") == __package__:
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))


def work(channel: Channel) -> None:
    """Returns when a job has failed, since what it left behind can't be trusted."""
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()  # or all workers would draw the same numbers
    while True:
        try:
            order = json.loads(channel.receive()[1])
        except (EOFError, ConnectionError):
            return
        try:
            set_context(order)
            runner(order["Kind"])(Job(channel, order))
        except BaseException as error:
            channel.send(ERROR, describe(error).encode(errors="backslashreplace"))
            return
        channel.send(DONE)
