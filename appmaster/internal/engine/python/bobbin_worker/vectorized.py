"""What functions of pandas' values and of Arrow's have in common: calls on batches, on iterators and on groups."""

from __future__ import annotations

import abc
import inspect
import itertools
from typing import Any, Callable, Iterable, Iterator

import numpy as np
import pandas  # noqa: F401  (Arrow imports it too, at first use, which would be once in each worker.)
import pyarrow as pa

from .job import Call, Job

Slicer = Callable[[int, int], Any]  # makes a function's argument of the rows from start to stop


def expect(value: object, wanted: type, name: str) -> None:
    if not isinstance(value, wanted):
        raise TypeError(f"the function must return {name}, not {type(value).__name__} (UDF_RETURN_TYPE)")


def check_names(returned: Iterable[Any], declared: Iterable[str]) -> None:
    returned, declared = set(returned), set(declared)
    if returned != declared:
        missing, extra = sorted(declared - returned), sorted(map(str, returned - declared))
        raise RuntimeError(f"the result lacks the columns {missing} and has {extra} besides its schema's (RESULT_COLUMN_NAMES_MISMATCH)")


def runs(numbers: pa.Array) -> list[int]:
    """Where each run of equal numbers starts, and then the end."""
    values = numbers.to_numpy()
    return [0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist(), len(values)]


def pairs(bounds: list[int]) -> Iterator[tuple[int, int]]:
    return ((bounds[i], bounds[i + 1]) for i in range(len(bounds) - 1))


def whole_groups(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Cuts batches anew, so that no group is in two."""
    held: list[pa.RecordBatch] = []
    for batch in batches:
        last = runs(batch.columns[-1])[-2]
        if last or held and held[0].columns[-1][0] != batch.columns[-1][0]:
            yield pa.Table.from_batches([*held, batch.slice(0, last)]).combine_chunks()
            held = []
        held.append(batch.slice(last))
    if held:
        yield pa.Table.from_batches(held).combine_chunks()


def frames(partitions: Iterator[list[Any]], firsts: list[int], lasts: list[int]) -> Iterator[list[Any]]:
    done = 0
    for columns in partitions:
        by_position = [getattr(column, "iloc", column) for column in columns]
        for row in range(done, done := done + len(columns[0])):
            yield [column[firsts[row] - 1 : lasts[row]] for column in by_position]


class Vectorized(abc.ABC):
    """Runs a job. A subclass converts between Arrow and what its functions take and return."""

    def __init__(self, job: Job) -> None:
        self.job, self.call = job, job.calls[0]

    @abc.abstractmethod
    def argument(self, column: pa.Array, position: int) -> object: ...

    @abc.abstractmethod
    def result(self, call: Call, value: object) -> pa.Array: ...

    @abc.abstractmethod
    def values(self, call: Call, values: list[Any]) -> pa.Array:
        """Converts aggregates that are of one Python type."""

    @abc.abstractmethod
    def column_slicer(self, column: pa.Array, name: str) -> Slicer: ...

    @abc.abstractmethod
    def table_slicer(self, table: pa.Table) -> Slicer: ...

    @abc.abstractmethod
    def key_reader(self, column: pa.ChunkedArray) -> Callable[[int], Any]: ...

    @abc.abstractmethod
    def add_rows(self, rows: object, *, chunk: bool) -> None:
        """Takes what a function made of a group, or a chunk of that."""

    @abc.abstractmethod
    def flush(self) -> None: ...

    def scalar(self) -> None:
        for batch in self.job.batches():
            known: list[Any] = [self.argument(column, i) for i, column in enumerate(batch.columns)]
            results = []
            for call in self.job.calls:
                # An earlier result may share its memory with what will be sent, and the function may change it.
                args = [known[i].copy() if i >= self.job.inputs and hasattr(known[i], "copy") else known[i] for i in call.args]
                known.append(call.function(*args))
                if call.wanted:
                    results.append(self.result(call, known[-1]))
                    if (made := len(results[-1])) != batch.num_rows:
                        raise RuntimeError(f"the function made {made} values of {batch.num_rows} (SCHEMA_MISMATCH_FOR_PANDAS_UDF)")
            self.job.send(results)

    def iterator(self) -> None:
        given = made = 0

        def arguments() -> Iterator[object]:
            nonlocal given
            for batch in self.job.batches():
                given += batch.num_rows
                args = tuple(self.argument(batch.column(i), i) for i in self.call.args)
                yield args[0] if len(args) == 1 else args

        inputs = arguments()
        for value in self.iterate(self.call.function(inputs)):
            result = self.result(self.call, value)
            if (made := made + len(result)) > given:
                raise RuntimeError("the function made more values than it had read rows (OUTPUT_EXCEEDS_INPUT_ROWS)")
            self.job.send([result])
        if next(inputs, None) is not None:
            raise RuntimeError("the function must read all of its iterator (INPUT_NOT_FULLY_CONSUMED)")
        if made != given:
            raise RuntimeError(f"the function made {made} values of {given} (RESULT_ROWS_MISMATCH)")

    @staticmethod
    def iterate(results: Iterable[object]) -> Iterable[object]:
        expect(results, Iterable, "an iterator")
        return results

    def aggregate(self) -> None:
        """Each call's argument is a list of structs: a group's rows."""
        for batch in self.job.batches():
            results = []
            for call in self.job.calls:
                groups = batch.column(call.args[0])
                arguments = self.arguments(groups.values.flatten(), groups.offsets.to_pylist())
                results.append(self.aggregates(call, arguments))
            self.job.send(results)

    def arguments(self, columns: list[pa.Array], bounds: list[int]) -> Iterator[list[Any]]:
        slicers = [self.column_slicer(column, f"_{i}") for i, column in enumerate(columns)]
        return ([rows(start, stop) for rows in slicers] for start, stop in pairs(bounds))

    def aggregates(self, call: Call, arguments: Iterator[list[Any]]) -> pa.Array:
        values = [call.function(*args) for args in arguments]
        return pa.concat_arrays([self.values(call, list(run)) for _, run in itertools.groupby(values, type)])

    def window(self) -> None:
        """The first two arguments number each frame's first and last row from 1, and are void if it is the whole partition."""
        for table in whole_groups(self.job.batches()):
            first, last, *columns = (table.column(i).combine_chunks() for i in self.call.args)
            bounds = runs(table.columns[-1])
            partitions = self.arguments(columns, bounds)
            if pa.types.is_null(first.type):
                result = self.aggregates(self.call, partitions).take(np.repeat(np.arange(len(bounds) - 1), np.diff(bounds)))
            else:
                result = self.aggregates(self.call, frames(partitions, first.fill_null(1).to_pylist(), last.fill_null(0).to_pylist()))
            self.job.send([result])

    def key_maker(self, table: pa.Table, tables: int) -> Callable[[int], list[tuple[Any, ...]]]:
        """Makes what comes before the tables among a function's arguments: the key at a row, if it takes that."""
        parameters = len(inspect.getfullargspec(self.call.function).args)
        if parameters == tables:
            return lambda row: []
        if parameters != tables + 1:
            raise TypeError(f"the function must have {tables} or {tables + 1} parameters, not {parameters}")
        readers = [self.key_reader(table.column(i)) for i in self.job.keys]
        return lambda row: [tuple([read(row) for read in readers])]

    def side(self, inputs: pa.Table, side: int) -> pa.Table:
        table = self.job.tables[side]
        return inputs.select(table["Columns"] or []).rename_columns(table["Names"])

    def map_groups(self) -> None:
        self.job.before_waiting = self.flush
        function, sides = self.call.function, len(self.job.tables)
        for table in whole_groups(self.job.batches()):
            bounds, key = runs(table.columns[-1]), self.key_maker(table, sides)
            if sides == 1:
                rows = self.table_slicer(self.side(table, 0))
                for start, stop in pairs(bounds):
                    self.add_rows(function(*key(start), rows(start, stop)), chunk=False)
                continue
            second = table.columns[-2].to_numpy()
            left, right = (self.table_slicer(self.side(table, i).filter(second if i else ~second)) for i in (0, 1))
            rights = [0, *np.add.reduceat(second, bounds[:-1], dtype=np.int64).cumsum().tolist()]  # the second side's own bounds
            for i, (start, stop) in enumerate(pairs(bounds)):
                both = left(start - rights[i], stop - rights[i + 1]), right(rights[i], rights[i + 1])
                self.add_rows(function(*key(start), *both), chunk=False)
        self.flush()

    def map_chunks(self) -> None:
        def chunks() -> Iterator[tuple[int, list[tuple[Any, ...]], object]]:
            for batch in self.job.batches():
                table, numbers = pa.Table.from_batches([batch]), batch.columns[-1].to_numpy()
                key, rows = self.key_maker(table, 1), self.chunk_slicer(self.side(table, 0))
                for start, stop in pairs(runs(batch.columns[-1])):
                    for at in range(start, stop, self.job.batch_rows):
                        yield numbers[start], key(start), rows(at, min(stop, at + self.job.batch_rows))

        self.job.before_waiting = self.flush
        for _, group in itertools.groupby(chunks(), lambda chunk: chunk[0]):
            _, key, first = next(group)  # noqa: B031
            rest = (chunk[2] for chunk in group)  # noqa: B031
            for rows in self.iterate(self.call.function(*key, itertools.chain([first], rest))):
                self.add_rows(rows, chunk=True)
        self.flush()

    def chunk_slicer(self, table: pa.Table) -> Slicer:
        return self.table_slicer(table)
