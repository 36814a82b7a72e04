"""Functions of one row's values. They are called, and their values converted, a column at a time."""

from __future__ import annotations

import contextlib
import datetime
import functools
import itertools
import struct
import time
from typing import Any, Callable, Iterable

import numpy as np
import pyarrow as pa
from pyspark.sql import types

from . import hashmap, java
from .job import Job, arrow_type

NoneType = type(None)

# The one class, besides None's, that pyarrow converts to each type just as both kinds of function would.
NATURAL: dict[type, type] = {
    types.BooleanType: bool, types.LongType: int, types.FloatType: float, types.DoubleType: float,
    types.ByteType: int, types.ShortType: int, types.IntegerType: int, types.StringType: str, types.BinaryType: bytes,
    types.DateType: datetime.date, types.DayTimeIntervalType: datetime.timedelta,
}  # fmt: skip
CODES = {pa.bool_(): "bits", pa.string(): "text", pa.int32(): "i", pa.int64(): "q", pa.float32(): "f", pa.float64(): "d"}


class Rows:
    """Runs a job of Arrow-optimised functions."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def scalar(self) -> None:
        for batch in self.job.batches():
            known = [self.to_python(column) for column in batch.columns]
            results = []
            for call in self.job.calls:
                known.append(apply(call.function, [known[i] for i in call.args], batch.num_rows))
                if call.wanted:
                    results.append(self.to_arrow(known[-1], call.type))
            self.job.send(results)

    def to_python(self, column: pa.Array) -> list[Any]:
        kind = column.type
        values: list[Any]
        if pa.types.is_struct(kind):
            names, fields = [field.name for field in kind], [self.to_python(field) for field in column.flatten()]
            rows: Iterable[Any] = zip(*fields) if fields else [()] * len(column)  # noqa: B905
            values = [types._create_row(names, row) for row in rows]
        elif pa.types.is_map(kind):
            keys, items = self.to_python(column.keys), self.to_python(column.items)
            values = [self.dictionary([(keys[i], items[i]) for i in range(*span)], kind.key_type) for span in spans(column)]
        elif pa.types.is_list(kind):
            elements = self.to_python(column.values)
            values = [elements[start:stop] for start, stop in spans(column)]
        else:
            return self.flat_to_python(column)
        for row in itertools.compress(itertools.count(), column.is_null().to_pylist()) if column.null_count else ():
            values[row] = None
        return values

    def dictionary(self, entries: list[tuple[Any, Any]], key_type: pa.DataType) -> dict[Any, Any]:
        return dict(entries)

    def flat_to_python(self, column: pa.Array) -> list[Any]:
        kind = column.type
        if pa.types.is_timestamp(kind) and kind.tz:  # As in Spark, it is in the machine's zone, not the session's.
            if time.tzname != ("UTC", "UTC"):
                return list(map(types.TimestampType().fromInternal, column.view(pa.int64()).to_pylist()))
            column = column.view(pa.timestamp("us"))
        if pa.types.is_binary(kind) and not self.job.binary_as_bytes:
            return [value if value is None else bytearray(value) for value in column.to_pylist()]
        values: list[Any]
        try:
            values = column.to_pylist()
        except UnicodeDecodeError:
            values = [value if value is None else value.decode(errors="replace") for value in column.view(pa.binary()).to_pylist()]
        return values

    def to_arrow(self, values: list[Any], declared: types.DataType) -> pa.Array:
        classes = set(map(type, values))
        if classes <= {NATURAL.get(type(declared)), NoneType}:
            with contextlib.suppress(pa.ArrowInvalid, OverflowError, struct.error):
                return natural_array(values, arrow_type(declared), NoneType in classes)
        return self.coerce(values, declared)

    def coerce(self, values: list[Any], declared: types.DataType) -> pa.Array:
        values, wanted = list(map(local_converter(declared), values)), arrow_type(declared)
        try:
            return pa.array(values, wanted)
        except pa.ArrowInvalid:
            return pa.array(values).cast(wanted, safe=self.job.safe_casts)


def apply(function: Callable[..., Any], columns: list[list[Any]], rows: int) -> list[Any]:
    """Does without map, which is no quicker, and would take a function's StopIteration for its own end."""
    if len(columns) == 1:
        return [function(a) for a in columns[0]]
    if len(columns) == 2:
        return [function(a, b) for a, b in zip(*columns)]  # noqa: B905
    return [function(*row) for row in (zip(*columns) if columns else [()] * rows)]  # noqa: B905


def natural_array(values: list[Any], wanted: pa.DataType, nulls: bool) -> pa.Array:
    """Does without pa.array for the commonest types, since that imports pandas, which takes half a second."""
    code, valid = CODES.get(wanted), None
    if not code:
        return pa.array(values, wanted)
    if nulls:
        valid, filler = np.packbits([value is not None for value in values], bitorder="little"), "" if code == "text" else 0
        values = [filler if value is None else value for value in values]
    buffers: list[Any]
    if code == "text":
        joined = "".join(values)
        sizes = map(len, values if joined.isascii() else map(str.encode, values))
        buffers = [np.fromiter(itertools.chain([0], sizes), np.int32, len(values) + 1).cumsum(dtype=np.int32), joined.encode()]
    else:
        buffers = [np.packbits(values, bitorder="little") if code == "bits" else struct.pack(f"{len(values)}{code}", *values)]
    return pa.Array.from_buffers(wanted, len(values), [each if each is None else pa.py_buffer(each) for each in (valid, *buffers)])


def spans(lists: pa.ListArray) -> Iterable[tuple[int, int]]:
    offsets = lists.offsets.to_pylist()
    return zip(offsets, offsets[1:])  # noqa: B905


@functools.lru_cache(maxsize=1024)
def local_converter(declared: types.DataType) -> Callable[[Any], Any]:
    """What createDataFrame does to a value, and so Spark to the result of an Arrow-optimised function."""
    try:
        from pyspark.sql.conversion import LocalDataToArrowConversion
    except ImportError:  # before PySpark 4
        from pyspark.sql.connect.conversion import LocalDataToArrowConversion  # type: ignore[attr-defined,no-redef,unused-ignore]
    return LocalDataToArrowConversion._create_converter(declared)


class PlainRows(Rows):
    """Runs a job of plain functions, whose values Spark passes through Java's objects."""

    def dictionary(self, entries: list[tuple[Any, Any]], key_type: pa.DataType) -> dict[Any, Any]:
        return dict(hashmap.in_sent_order(entries, key_type == pa.int64()))

    def coerce(self, values: list[Any], declared: types.DataType) -> pa.Array:
        return java.to_arrow(list(map(declared.toInternal, values)) if declared.needConversion() else values, declared)
