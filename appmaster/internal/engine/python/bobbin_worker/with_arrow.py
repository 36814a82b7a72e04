"""Functions of Arrow's arrays, batches and tables."""

from __future__ import annotations

from typing import Any, Callable

import pyarrow as pa

from .job import Call, Job, arrow_type
from .vectorized import Slicer, Vectorized, check_names, expect


class WithArrow(Vectorized):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.types = {call: arrow_type(call.type) for call in job.calls}
        self.pending: list[pa.Table] = []
        self.rows = 0
        self.schema: pa.Schema = None  # of those, which has been checked

    def argument(self, column: pa.Array, position: int) -> object:
        return column

    def result(self, call: Call, value: pa.Array) -> pa.Array:
        expect(value, pa.Array, "a pyarrow.Array")
        return value if value.type == self.types[call] else value.cast(self.types[call])

    def values(self, call: Call, values: list[Any]) -> pa.Array:
        return self.result(call, pa.array(values))

    def column_slicer(self, column: pa.Array, name: str) -> Slicer:
        return lambda start, stop: column.slice(start, stop - start)

    def table_slicer(self, table: pa.Table) -> Slicer:
        return self.column_slicer(table, "")

    def chunk_slicer(self, table: pa.Table) -> Slicer:
        return self.column_slicer(table.to_batches()[0], "")

    def key_reader(self, column: pa.ChunkedArray) -> Callable[[int], Any]:
        return lambda row: column[row]

    def add_rows(self, rows: pa.Table, *, chunk: bool) -> None:
        if chunk:
            expect(rows, pa.RecordBatch, "an iterator of pyarrow.RecordBatch")
            rows = pa.Table.from_batches([rows])
        expect(rows, pa.Table, "a pyarrow.Table")
        if self.schema is None or not rows.schema.equals(self.schema):
            if not rows.num_columns and not rows.num_rows:
                return
            self.flush()
            self.check(rows.schema)
        self.pending.append(rows)
        self.rows += rows.num_rows
        if self.rows >= self.job.batch_rows:
            self.flush()

    def check(self, schema: pa.Schema) -> None:
        check_names(schema.names, self.call.type.names)
        for field in self.types[self.call]:
            if (returned := schema.field(field.name).type) != field.type:
                raise RuntimeError(f"the column {field.name} is {returned}, and should be {field.type} (RESULT_COLUMN_TYPES_MISMATCH)")
        self.schema = schema

    def flush(self) -> None:
        if self.pending:
            self.job.send_table(pa.concat_tables(self.pending).select(self.call.type.names))
            self.pending, self.rows = [], 0

    def map_partition(self) -> None:
        """As in Spark, columns count by position, and those beyond the schema's are ignored."""
        fields = list(self.types[self.call])
        batch: pa.RecordBatch
        for batch in self.iterate(self.call.function(self.job.batches())):
            expect(batch, pa.RecordBatch, "an iterator of pyarrow.RecordBatch")
            table = pa.Table.from_batches([batch]).select(range(min(len(fields), batch.num_columns)))
            for i, returned in enumerate(table.schema.types):
                if pa.types.is_decimal(returned) and pa.types.is_decimal(fields[i].type) and returned != fields[i].type:
                    table = table.set_column(i, fields[i].name, table.column(i).cast(fields[i].type))
            self.job.send_table(table)
