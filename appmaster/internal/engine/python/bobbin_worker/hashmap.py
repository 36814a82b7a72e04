"""The order of a Java HashMap's entries. A script's launcher loads this file too, so it imports nothing beside it."""

from __future__ import annotations

import array
import functools
import math
from typing import Any, Collection


def in_sent_order(entries: list[tuple[Any, Any]], long_keys: bool) -> list[tuple[Any, Any]]:
    return in_buckets(entries, capacity(len(entries) / 0.75), long_keys)


def in_returned_order(entries: dict[Any, Any]) -> list[tuple[Any, Any]]:
    """The unpickler fills one HashMap from the last entry to the first, and copies that to another."""
    first = in_buckets(list(entries.items())[::-1], max(16, capacity(len(entries) / 0.75)))
    return in_buckets(first, capacity(int(len(entries) / 0.75 + 1)))


def capacity(least: float) -> int:
    return 1 << max(math.ceil(least) - 1, 0).bit_length()


def in_buckets(entries: Collection[tuple[Any, Any]], buckets: int, long_keys: bool = False) -> list[tuple[Any, Any]]:
    return sorted(entries, key=lambda entry: spread(entry[0], long_keys) % buckets if type(entry[0]) in (str, int, bool) else 0)


@functools.lru_cache(maxsize=1 << 14, typed=True)
def spread(key: str | int, long: bool) -> int:
    """A key's hashCode, as a HashMap mixes it."""
    if isinstance(key, str):
        code = string_hash(key)
    elif isinstance(key, bool):
        code = 1231 if key else 1237
    else:
        code = (key ^ key >> 32 if long or not -(2**31) <= key < 2**31 else key) % 2**32
    return code ^ code >> 16


def string_hash(text: str) -> int:
    units = array.array("H", text.encode("utf-16", "surrogatepass"))[1:]
    return functools.reduce(lambda code, unit: (31 * code + unit) % 2**32, units, 0)
