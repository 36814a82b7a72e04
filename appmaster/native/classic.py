"""Has Spark Connect's client send what a script would mean under spark-submit, where the two differ.

launcher.py calls patch. The requests stay ordinary ones, so they mean the same to a Spark that the script is handed over to.
"""

from __future__ import annotations

import decimal
import functools
import importlib.machinery
import inspect
import os
import pickle
import random
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

import pandas
import pyspark
from pyspark.serializers import CloudPickleSerializer
from pyspark.sql import SparkSession
from pyspark.sql.connect import expressions, functions, plan, proto
from pyspark.sql.connect.column import Column
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.group import GroupedData
from pyspark.sql.connect.session import SparkSession as RemoteSession
from pyspark.sql.connect.udf import UserDefinedFunction
from pyspark.sql.pandas.types import _create_converter_to_pandas
from pyspark.sql.types import ArrayType, DataType, DecimalType, LongType, MapType, NumericType, StructType, _make_type_verifier

# ruff: noqa: ANN401

WORD = 0xFFFFFFFF

conversion = importlib.import_module("pyspark.sql.connect.conversion" if pyspark.__version__ < "4" else "pyspark.sql.conversion")
# script.go puts it beside this file, in a folder that isn't on the script's path.
hashmap: Any = ModuleType("__hashmap__")
importlib.machinery.SourceFileLoader(hashmap.__name__, os.path.join(os.path.dirname(__file__), "hashmap.py")).exec_module(hashmap)


def around(owner: object, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replaces a method with the decorated function, which gets the original as its first argument."""

    def replace(change: Callable[..., Any]) -> None:
        original = getattr(owner, name)
        setattr(owner, name, functools.wraps(original)(lambda *args, **kwargs: change(original, *args, **kwargs)))

    return replace


class Pickled:
    """A function with the values that its variables have now. It unpickles as the function."""

    def __init__(self, function: object) -> None:
        self.pickled = CloudPickleSerializer().dumps(function)

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self.pickled,)


def patch_late_reads() -> None:
    """The client reads a plan's parts only for an action, by when a loop has changed its variables."""

    @around(UserDefinedFunction, "_build_common_inline_user_defined_function")
    def call(original: Any, self: Any, *args: object, **kwargs: object) -> object:
        made = original(self, *args, **kwargs)
        if "_pickled" not in vars(self):
            self._pickled = Pickled(self.func)
        made._function._func = self._pickled
        return made

    def keep_copy(self: object, name: str, value: Any) -> None:
        object.__setattr__(self, name, value.copy() if type(value) in (list, dict) else value)

    plan.LogicalPlan.__setattr__ = keep_copy


def in_trie_order(names: list[str], shift: int = 0) -> list[str]:
    """Scala's map takes five bits of a hash at each level, and lists a level's own keys before those of deeper ones."""
    slots: dict[int, list[str]] = {}
    for name in names:
        code = hashmap.string_hash(name)
        code = (code + ~(code << 9)) & WORD
        code = ((code ^ code >> 14) * 17) & WORD
        slots.setdefault((code ^ code >> 10) >> shift & 31, []).append(name)
    groups = [slots[slot] for slot in sorted(slots, key=lambda slot: (len(slots[slot]) > 1, slot))]
    return [name for group in groups for name in (group if len(group) == 1 or shift >= 30 else in_trie_order(group, shift + 5))]


def in_map_order(keys: Iterable[str]) -> list[str]:
    """A dict goes through a Java HashMap, and then into a Scala Map, which keeps the order of up to four keys."""
    names, buckets = list(keys), 16
    while len(names) > buckets * 3 // 4:
        buckets *= 2
    names.sort(key=lambda name: hashmap.spread(name, False) % buckets)
    return names if len(names) <= 4 else in_trie_order(names)


def patch_aggregates() -> None:
    synonyms = {"mean": "avg", "average": "avg", "std": "stddev", "size": "count"}

    def aggregate(original: Any, self: object, *exprs: Any) -> object:
        if len(exprs) == 1 and isinstance(wanted := exprs[0], dict):
            exprs = ({name: synonyms.get(wanted[name].lower(), wanted[name]) for name in in_map_order(wanted)},)
        return original(self, *exprs)

    around(GroupedData, "agg")(aggregate)
    around(DataFrame, "agg")(aggregate)

    @around(GroupedData, "_numeric_agg")
    def of_numbers(original: Any, self: Any, function: str, names: list[str]) -> object:
        """The client takes a name only in its own case."""
        numeric = {field.name.lower() for field in self._df.schema if isinstance(field.dataType, NumericType)}
        if names and all(str(name).lower() in numeric for name in names):
            return self.agg(*map(getattr(functions, function), names))
        return original(self, function, names)

    @around(GroupedData, "pivot")
    def pivot(original: Any, self: Any, pivot_col: str, values: Iterable[Any] | None = None) -> object:
        """The client takes only a list, and no date or None in it."""
        pivoted = original(self, pivot_col)
        if is_empty(values):  # which a request can't tell from all
            raise NotImplementedError("a pivot on no values isn't supported by the native engine; use --engine spark")
        return pivoted if values is None else GroupedData(self._df, "pivot", self._grouping_cols, pivoted._pivot_col, list(values))


def patch_lists() -> None:
    """The client refuses a list in place of several arguments here, and a dict of no columns."""

    def spread(original: Any, *args: Any, **kwargs: object) -> object:
        return original(*args[:-1], *args[-1], **kwargs) if isinstance(args[-1], list) else original(*args, **kwargs)

    for name in ("rollup", "cube", "summary", "repartition", "repartitionByRange"):
        around(DataFrame, name)(spread)

    @around(DataFrame, "withColumns")
    def with_columns(original: Any, self: object, *args: object, **kwargs: object) -> object:
        return self if args and is_empty(args[0]) else original(self, *args, **kwargs)


def is_empty(names: object) -> bool:
    return isinstance(names, (list, tuple, dict)) and not names


def patch_missing_values() -> None:
    """A request can't tell no columns from all, nor a dict of one column from a value that fills only columns of its type."""

    @around(DataFrame, "fillna")
    def fill(original: Any, self: object, value: object, subset: object = None) -> object:
        if is_empty(value if isinstance(value, dict) else subset):
            return self
        filled = original(self, float(value) if type(value) is int else value, subset)  # which leaves integers nullable
        if isinstance(value, dict) and len(value) == 1:
            filled._plan.cols, filled._plan.values = filled._plan.cols * 2, filled._plan.values * 2
        return filled

    @around(DataFrame, "replace")
    def replace(original: Any, self: object, *args: object, **kwargs: object) -> object:
        return self if is_empty(args[2] if len(args) > 2 else kwargs.get("subset")) else original(self, *args, **kwargs)

    @around(DataFrame, "dropna")
    def drop(original: Any, self: Any, how: str = "any", thresh: int | None = None, subset: object = None) -> object:
        if not is_empty(subset):
            return original(self, how, thresh, subset)
        return self.limit(0) if (how == "all" if thresh is None else thresh > 0) else self


def patch_decimals() -> None:
    @around(expressions.LiteralExpression, "_infer_type")
    def infer(original: Any, value: object) -> object:
        """The server widens a constant's type to its digits, so the narrowest leaves just those."""
        return DecimalType(1) if isinstance(value, decimal.Decimal) else original(value)

    @around(conversion.LocalDataToArrowConversion, "_create_converter")
    def converter(original: Any, kind: object, *args: object, **kwargs: object) -> object:
        """The rows of createDataFrame are rounded half up."""
        convert = original(kind, *args, **kwargs)
        if not isinstance(kind, DecimalType):
            return convert
        unit, context = decimal.Decimal(1).scaleb(-kind.scale), decimal.Context(kind.precision, decimal.ROUND_HALF_UP)
        return lambda value: convert(context.quantize(value, unit) if isinstance(value, decimal.Decimal) else value)


def patch_maps() -> None:
    """A dict passes through a Java HashMap on its way into a frame, and on its way out."""

    @around(conversion.LocalDataToArrowConversion, "_create_converter")
    def given(original: Any, kind: object, *args: object, **kwargs: object) -> object:
        convert = original(kind, *args, **kwargs)
        if not isinstance(kind, MapType):
            return convert
        return lambda value: convert(dict(hashmap.in_returned_order(value)) if isinstance(value, dict) else value)

    @around(conversion.ArrowTableToRowsConversion, "_create_converter")
    def collected(original: Any, kind: object, *args: object, **kwargs: object) -> object:
        convert = original(kind, *args, **kwargs)
        if not isinstance(kind, MapType):
            return convert
        return lambda entries: convert(entries and hashmap.in_sent_order(entries, isinstance(kind.keyType, LongType)))


def patch_pandas() -> None:
    """Unless a script asks for Arrow, pandas' values go by way of rows: NaN isn't null, and an array is a list."""

    def uses_arrow(session: Any) -> bool:
        older = session.conf.get("spark.sql.execution.arrow.enabled")
        return str(session.conf.get("spark.sql.execution.arrow.pyspark.enabled", older)).lower() == "true"

    @around(RemoteSession, "createDataFrame")
    def create(original: Any, self: Any, data: Any, schema: Any = None, samplingRatio: Any = None, verifySchema: bool = True) -> object:
        if isinstance(schema, str):
            schema = self.client._analyze(method="ddl_parse", ddl_string=schema).parsed
        if isinstance(data, pandas.DataFrame) and not data.empty and not uses_arrow(self):
            schema = [str(name) for name in data.columns] if schema is None else schema
            convert = object.__new__(SparkSession)._convert_from_pandas
            newer = {"prefer_timestamp_ntz": False} if "prefer_timestamp_ntz" in inspect.signature(convert).parameters else {}
            data = convert(data, schema, self.conf.get("spark.sql.session.timeZone"), **newer)
        if isinstance(schema, DataType) and isinstance(data, (list, tuple)) and verifySchema:  # or else 1.5 would be the int 1
            verify = _make_type_verifier(schema)
            for row in data:
                verify(row)
        return original(self, data, schema)

    @around(DataFrame, "toPandas")
    def to_pandas(original: Any, self: Any) -> object:
        nested = any(isinstance(field.dataType, (ArrayType, MapType, StructType)) for field in self.schema)
        if not nested or uses_arrow(self.sparkSession):  # Flat columns come out the same, and far sooner.
            return original(self)
        get = self.sparkSession.conf.get
        options = {
            "timezone": get("spark.sql.session.timeZone"),
            "struct_in_pandas": get("spark.sql.execution.pandas.structHandlingMode").replace("legacy", "row"),
            "error_on_duplicated_field_names": False,
            "timestamp_utc_localized": False,
        }
        columns = pandas.DataFrame(self.collect(), columns=self.columns).items()
        converters = (_create_converter_to_pandas(field.dataType, field.nullable, **options) for field in self.schema)
        return pandas.concat([next(converters)(column) for _, column in columns], axis="columns")


class FrameStar(expressions.UnresolvedStar):
    """All the columns of one frame, as later clients ask for them."""

    def __init__(self, plan_id: int) -> None:
        super().__init__(None)
        # This client's message lacks plan_id, so another message spells it, whose second field is a number too.
        self.field = proto.Range(end=plan_id).SerializeToString() or b"\x10\x00"

    def to_plan(self, session: Any) -> Any:
        request = super().to_plan(session)
        request.unresolved_star.MergeFromString(self.field)
        return request


def patch_client_3() -> None:
    # The classes that scripts import aren't yet the bases of the client's, and isinstance would be false.
    sql: Any = pyspark.sql
    sql.DataFrame = sql.dataframe.DataFrame = sql.functions.DataFrame = DataFrame
    sql.Column = sql.column.Column = sql.functions.Column = Column

    @around(DataFrame, "__getitem__")
    def get_item(original: Any, self: Any, item: object) -> object:
        """The client sends df["*"] as the star of whatever frame it is used on."""
        return Column(FrameStar(self._plan._plan_id)) if isinstance(item, str) and item == "*" else original(self, item)

    @around(functions, "count")
    def count(original: Any, col: object) -> object:
        return original("*" if isinstance(col, Column) and isinstance(col._expr, FrameStar) else col)

    def seeded(original: Any, seed: int | None = None) -> object:
        """A column has the same numbers wherever it is used."""
        return original(random.SystemRandom().getrandbits(63) if seed is None else seed)

    around(functions, "rand")(seeded)
    around(functions, "randn")(seeded)


def patch() -> None:
    if pyspark.__version__ < "4":
        patch_client_3()
    patch_late_reads()
    patch_aggregates()
    patch_lists()
    patch_missing_values()
    patch_decimals()
    patch_maps()
    patch_pandas()
