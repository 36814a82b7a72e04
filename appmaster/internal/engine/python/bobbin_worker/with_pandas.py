"""Functions of pandas' series and frames. Nested values and times are converted by PySpark's own code, as toPandas does."""

from __future__ import annotations

import functools
from typing import Any, Callable

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql.pandas import types as spark

from .job import Call, Job, arrow_type
from .vectorized import Slicer, Vectorized, check_names, expect

TO_PANDAS = {"date_as_object": True, **({"coerce_temporal_nanoseconds": True} if int(pa.__version__.split(".")[0]) >= 13 else {})}


@functools.lru_cache(maxsize=1024)
def converter_to_pandas(kind: pa.DataType, zone: str) -> Callable[[pd.Series], pd.Series]:
    return spark._create_converter_to_pandas(spark.from_arrow_type(kind, True), timezone=zone, struct_in_pandas="dict")


@functools.lru_cache(maxsize=1024)
def converter_from_pandas(kind: pa.DataType, zone: str) -> Callable[[pd.Series], pd.Series]:
    return spark._create_converter_from_pandas(spark.from_arrow_type(kind, True), timezone=zone, error_on_duplicated_field_names=False)


def is_irregular(column: pa.Array) -> bool:
    """Whether a part of a column may convert to other values than it has in the whole: integers beside a null become floats."""
    kind = column.type
    return bool(pa.types.is_nested(kind) or column.null_count and (pa.types.is_integer(kind) or pa.types.is_boolean(kind)))


def joined(parts: list[Any]) -> pd.Series:
    values = (
        parts[0] if len(parts) == 1 else np.concatenate(parts) if isinstance(parts[0], np.ndarray) else parts[0]._concat_same_type(parts)
    )
    return pd.Series(values, dtype=values.dtype, copy=False)


class WithPandas(Vectorized):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.types = {call: arrow_type(call.type) for call in job.calls}
        # Small results are converted together, for as long as they have the same columns.
        self.pending: list[list[Any]] = []
        self.rows = 0
        self.labels: pd.Index = None
        self.dtypes: list[Any] = []
        self.order: list[int] = []

    def series(self, column: pa.Array, name: str) -> pd.Series:
        series = column.to_pandas(**TO_PANDAS)
        if not pa.types.is_integer(column.type) and not pa.types.is_floating(column.type):
            series = converter_to_pandas(column.type, self.job.zone)(series)
        series.name = name
        return series

    def frame(self, columns: list[pa.Array], names: list[str]) -> pd.DataFrame:
        frame = pd.DataFrame({i: self.series(column, "") for i, column in enumerate(columns)})
        frame.columns = names
        return frame

    def array(self, series: pd.Series, wanted: pa.DataType) -> pa.Array:
        if isinstance(series.dtype, pd.CategoricalDtype):
            series = series.astype(series.dtype.categories.dtype)
        series = converter_from_pandas(wanted, self.job.zone)(series)
        plain = isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf"
        mask = None if plain or hasattr(series.array, "__arrow_array__") else series.isnull()
        try:
            try:
                made = pa.Array.from_pandas(series, mask=mask, type=wanted, safe=self.job.safe_casts)
            except pa.ArrowInvalid:
                made = pa.Array.from_pandas(series, mask=mask).cast(wanted, safe=self.job.safe_casts)
        except (TypeError, ValueError) as error:
            raise type(error)(f"a result of dtype {series.dtype} can't be converted to {wanted}: {error}") from None
        return made.combine_chunks() if isinstance(made, pa.ChunkedArray) else made

    def argument(self, column: pa.Array, position: int) -> object:
        if pa.types.is_struct(column.type):
            return self.frame(column.flatten(), [field.name for field in column.type])
        return self.series(column, f"_{position}")

    def result(self, call: Call, value: pd.DataFrame) -> pa.Array:
        wanted = self.types[call]
        if not pa.types.is_struct(wanted):
            expect(value, pd.Series, "a pandas.Series")
            return self.array(value, wanted)
        expect(value, pd.DataFrame, "a pandas.DataFrame")
        if not len(value.columns):
            return pa.array([{}] * len(value), wanted)
        order = self.match(value.columns, call.type.names, exact=False)
        return pa.StructArray.from_arrays([self.array(value.iloc[:, order[i]], f.type) for i, f in enumerate(wanted)], call.type.names)

    @staticmethod
    def match(labels: pd.Index, names: list[str], *, exact: bool) -> list[int]:
        """Finds each of a schema's columns: by name, or by position if no label is a string."""
        given = list(labels)
        if any(isinstance(label, str) for label in given):
            check_names(given if exact else set(given) & set(names), names)
            order = [given.index(name) for name in names]
        else:
            order = list(range(len(names)))
        if len(given) < len(names) or exact and len(given) > len(names):
            raise RuntimeError(f"the result has {len(given)} columns, and its schema {len(names)} (RESULT_COLUMN_SCHEMA_MISMATCH)")
        return order

    def values(self, call: Call, values: list[Any]) -> pa.Array:
        return self.array(pd.Series(values), self.types[call])

    def column_slicer(self, column: pa.Array, name: str) -> Slicer:
        if is_irregular(column):
            return lambda start, stop: self.series(column.slice(start, stop - start), name)
        whole = self.series(column, name)
        return lambda start, stop: whole.iloc[start:stop].reset_index(drop=True)

    def table_slicer(self, table: pa.Table) -> Slicer:
        irregular = {i: column for i, column in enumerate(table.columns) if is_irregular(column)}
        whole = self.frame([pa.nulls(len(c)) if i in irregular else c for i, c in enumerate(table.columns)], table.column_names)

        def rows(start: int, stop: int) -> pd.DataFrame:
            frame = whole.iloc[start:stop].reset_index(drop=True)
            for i, column in irregular.items():
                frame.isetitem(i, self.series(column.slice(start, stop - start), "").copy())
            return frame

        return rows

    def key_reader(self, column: pa.ChunkedArray) -> Callable[[int], Any]:
        if is_irregular(column):
            return lambda row: self.series(column.slice(row, 1), "").iloc[0]
        whole = self.series(column, "").array
        return lambda row: whole[row]

    def add_rows(self, rows: pd.DataFrame, *, chunk: bool, exact: bool = True) -> None:
        expect(rows, pd.DataFrame, "an iterator of pandas.DataFrame" if chunk else "a pandas.DataFrame")
        labels, arrays = rows.columns, list(rows._iter_column_arrays())
        if not arrays:
            return
        dtypes = [array.dtype for array in arrays]
        if dtypes != self.dtypes or labels is not self.labels and list(labels) != list(self.labels) or dtypes.count("category"):
            self.flush()
            names = self.call.type.names
            self.order = self.match(labels if exact else labels[: len(names)], names, exact=True)
            self.labels, self.dtypes = labels, dtypes
        self.rows += len(rows)
        if self.rows < self.job.batch_rows:
            self.pending.append([array.copy() for array in arrays])  # The function may change its frame, and return it again.
        else:
            self.pending.append(arrays)
            self.flush()

    def flush(self) -> None:
        pending, self.pending, self.rows = self.pending, [], 0
        if pending:
            wanted = self.types[self.call]
            self.job.send([self.column([arrays[at] for arrays in pending], wanted[i].type) for i, at in enumerate(self.order)])

    def column(self, parts: list[Any], wanted: pa.DataType) -> pa.Array:
        try:
            return self.array(joined(parts), wanted)
        except (TypeError, ValueError):
            if len(parts) == 1:
                raise
        return pa.concat_arrays([self.array(joined([part]), wanted) for part in parts])  # Objects may be of another type in each.

    def map_partition(self) -> None:
        self.job.before_waiting = self.flush
        frames = (self.frame(batch.columns, batch.schema.names) for batch in self.job.batches())
        for rows in self.iterate(self.call.function(frames)):
            self.add_rows(rows, chunk=True, exact=False)
        self.flush()
