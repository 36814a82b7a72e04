"""What becomes of a plain function's results in Spark, where they are unpickled as Java's objects.

A value of the wrong class is null, an integer wraps around, anything can be a string, and a map has a HashMap's order.
"""

from __future__ import annotations

import array
import datetime
import decimal
import itertools
import math
from typing import Any

import pyarrow as pa
from pyspark.sql import types

from .hashmap import capacity, in_buckets, in_returned_order
from .job import arrow_type

SEQUENCES = {list, tuple, array.array, bytes, bytearray}
TIMES = {datetime.date, datetime.datetime, datetime.time, datetime.timedelta}
KNOWN = {type(None), bool, int, float, complex, str, decimal.Decimal, dict, set, frozenset, *SEQUENCES, *TIMES}


def to_arrow(values: list[Any], declared: types.DataType) -> pa.Array:
    """Converts values that DataType.toInternal has seen."""
    classes = set(map(type, values))
    check_classes(classes)
    if decimal.Decimal in classes:
        values = [math.nan if type(v) is decimal.Decimal and v.is_nan() else v for v in values]
    if isinstance(declared, types.ArrayType):
        lists = [(signed(v) if type(v) in (bytes, bytearray) else v) if type(v) in SEQUENCES else None for v in values]
        return pa.ListArray.from_arrays(offsets(lists), to_arrow(flattened(lists), declared.elementType))
    if isinstance(declared, types.MapType):
        maps = [in_returned_order(v) if type(v) is dict else None for v in values]
        entries = flattened(maps)
        keys = to_arrow([key for key, _ in entries], declared.keyType)
        if keys.null_count:
            raise ValueError(f"a key of a returned map is None, or is no {declared.keyType.simpleString()} (NULL_MAP_KEY)")
        return pa.MapArray.from_arrays(offsets(maps), keys, to_arrow([item for _, item in entries], declared.valueType))
    if isinstance(declared, types.StructType):
        return structs(values, declared)
    wanted = arrow_type(declared)
    if isinstance(declared, types.StringType):
        return pa.array(values if classes <= {str} else [v if v is None else text(v) for v in values], wanted)
    if isinstance(declared, types.BinaryType):
        return pa.array([v.encode() if type(v) is str else v if type(v) in (bytes, bytearray) else None for v in values], wanted)
    if isinstance(declared, types.DecimalType):
        return pa.array([rounded(v, declared) if type(v) is decimal.Decimal and v.is_finite() else None for v in values], wanted)
    if isinstance(declared, types.NullType):
        return pa.nulls(len(values))
    if isinstance(declared, (types.BooleanType, types.FractionalType)):
        natural = bool if isinstance(declared, types.BooleanType) else float
        return pa.array([v if type(v) is natural else None for v in values], wanted)
    longs = pa.array([v if type(v) is int and -(2**63) <= v < 2**63 else None for v in values], pa.int64())
    return longs.cast(pa.type_for_alias(f"int{wanted.bit_width}"), safe=False).view(wanted)


def check_classes(classes: set[type]) -> None:
    for unknown in classes - KNOWN:
        raise TypeError(f"a plain function can't return a {unknown.__module__}.{unknown.__name__}; make it one of Python's own types first")


def signed(data: bytes) -> array.array[int]:
    return array.array("b", bytes(data))


def flattened(lists: list[Any]) -> list[Any]:
    return list(itertools.chain.from_iterable(filter(None, lists)))


def offsets(lists: list[Any]) -> pa.Array:
    """Where each list starts, or null for None; and then the end."""
    starts = list(itertools.accumulate([len(each) if each else 0 for each in lists], initial=0))
    return pa.array([None if each is None else starts[i] for i, each in enumerate(lists)] + starts[-1:], pa.int32())


def structs(values: list[Any], declared: types.StructType) -> pa.Array:
    rows, width = [v if type(v) is tuple else None for v in values], len(declared)
    for length in {len(row) for row in rows if row is not None} - {width}:
        raise ValueError(f"a returned struct has {length} fields, and should have {width} (STRUCT_ARRAY_LENGTH_MISMATCH)")
    if not width:
        return pa.array([None if row is None else {} for row in rows], pa.struct([]))
    fields = [to_arrow([row and row[i] for row in rows], field.dataType) for i, field in enumerate(declared.fields)]
    return pa.StructArray.from_arrays(fields, declared.names, mask=pa.array([row is None for row in rows], pa.bool_()))


def rounded(value: decimal.Decimal, declared: types.DecimalType) -> decimal.Decimal:
    try:
        return value.quantize(
            decimal.Decimal(1).scaleb(-declared.scale), context=decimal.Context(declared.precision, decimal.ROUND_HALF_UP)
        )
    except decimal.InvalidOperation:
        raise ValueError(f"{value} doesn't fit {declared.simpleString()} (NUMERIC_VALUE_OUT_OF_RANGE)") from None


def text(value: object) -> str:
    """Java's toString."""
    check_classes({type(value)})
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, (str, int)):
        return str(value)
    if isinstance(value, float):
        return double_text(value)
    if isinstance(value, decimal.Decimal):
        return str(value if value or not value.is_signed() else -value)
    if isinstance(value, list):
        return "[" + ", ".join(map(text, value)) + "]"
    if isinstance(value, (set, frozenset)):
        return text([key for key, _ in in_buckets([(key, None) for key in value], max(16, capacity(len(value) / 0.75 + 1)))])
    if isinstance(value, dict):
        return "{" + ", ".join(f"{text(key)}={text(item)}" for key, item in in_returned_order(value)) + "}"
    if isinstance(value, (tuple, bytes, bytearray)):
        return ("[Ljava.lang.Object;" if isinstance(value, tuple) else "[B") + f"@{id(value) & 0x7FFFFFFF:x}"
    raise TypeError(f"a plain function of strings returned a {type(value).__name__}, of which Spark makes nonsense; declare its type")


def double_text(value: float) -> str:
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(value)
    shortest = decimal.Decimal(repr(abs(value)))
    digits = "".join(map(str, shortest.as_tuple().digits)).rstrip("0")
    return f"{'-' * (value < 0)}{digits[0]}.{digits[1:] or 0}E{shortest.adjusted()}"
