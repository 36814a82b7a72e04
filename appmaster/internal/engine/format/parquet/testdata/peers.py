"""Exchanges Parquet files with pyarrow, DuckDB and Spark.

peers.py write DIR   writes the samples that the Go tests read
peers.py check DIR   checks that each of the three reads the files in DIR as the same table
"""

import datetime as dt
import os
import shutil
import sys
import tempfile
import time
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

ROWS = 120


def sample() -> pa.Table:
    """The table that sampleLines in peers_test.go describes."""
    start = dt.datetime(1969, 12, 31, 23, 0, tzinfo=dt.timezone.utc)
    columns = {
        "id": (pa.int64(), lambda i: i),
        "flag": (pa.bool_(), lambda i: i % 3 == 0),
        "tiny": (pa.int8(), lambda i: i - 60),
        "n": (pa.int32(), lambda i: -1000 * i),
        "x": (pa.float64(), lambda i: i + 0.5),
        "small": (pa.decimal128(7, 2), lambda i: Decimal(-i) - Decimal("0.25")),
        "money": (pa.decimal128(15, 2), lambda i: Decimal(f"{i + 1}000000000.01")),
        "wide": (pa.decimal128(30, 1), lambda i: Decimal(f"-{i + 1}00000000000000000000000.5")),
        "word": (pa.string(), lambda i: f"wörd{i % 4}"),
        "raw": (pa.binary(), lambda i: f"b{i}".encode()),
        "day": (pa.date32(), lambda i: start.date() + dt.timedelta(days=i)),
        "at": (pa.timestamp("us", "UTC"), lambda i: start + dt.timedelta(minutes=i, milliseconds=250)),
        "tags": (pa.list_(pa.string()), lambda i: ["a", None, f"t{i}"][: i % 4]),
        "grid": (pa.list_(pa.list_(pa.int32())), lambda i: [[i, i], None, []][: i % 4]),
    }
    return pa.table({
        name: pa.array([None if c and (i + c) % 7 == 0 else value(i) for i in range(ROWS)], kind)
        for c, (name, (kind, value)) in enumerate(columns.items())
    })


def start_spark() -> SparkSession:
    return SparkSession.builder.master("local[1]").config(map={
        "spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.session.timeZone": "UTC",
    }).getOrCreate()


def write_with_pyarrow(out: Path, table: pa.Table) -> None:
    def write(name: str, what: pa.Table = table, **options: object) -> None:
        pq.write_table(what, out / f"pyarrow-{name}.parquet", store_schema=False, **options)

    def with_unit(unit: str) -> pa.Table:
        return table.set_column(table.schema.get_field_index("at"), "at", table["at"].cast(pa.timestamp(unit, "UTC")))

    write("default")
    write("pages", data_page_size=16, write_batch_size=25, dictionary_pagesize_limit=64, row_group_size=70, compression="lz4")
    write("v2", with_unit("ns"), data_page_version="2.0", use_dictionary=False, compression="zstd", write_page_checksum=True)
    write("brotli", with_unit("ms"), compression="brotli")
    write("encodings", use_dictionary=False, compression="gzip", column_encoding={
        "id": "DELTA_BINARY_PACKED", "n": "DELTA_BINARY_PACKED", "x": "BYTE_STREAM_SPLIT", "at": "BYTE_STREAM_SPLIT",
        "word": "DELTA_BYTE_ARRAY", "raw": "DELTA_LENGTH_BYTE_ARRAY", "wide": "DELTA_BYTE_ARRAY", "flag": "RLE",
    })
    pq.write_table(pa.table({
        "point": [{"x": 1, "y": 2}], "u8": pa.array([255], pa.uint8()), "u32": pa.array([2**32 - 1], pa.uint32()),
        "u64": pa.array([2**64 - 1], pa.uint64()), "clock": [dt.time(1, 2)], "f": pa.array([1.5], pa.float32()),
        "pairs": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())), "nothing": [None], "last": ["end"],
    }), out / "unusual.parquet", store_schema=False)


def write(out: Path) -> None:
    table = sample()
    write_with_pyarrow(out, table)
    rows = duckdb.from_arrow(table)
    for version in "V1", "V2":
        rows.query("t", f"COPY t TO '{out}/duckdb-{version.lower()}.parquet' (PARQUET_VERSION {version})")
    spark = start_spark()
    for name, legacy, compression in ("default", False, "snappy"), ("legacy", True, "lz4"):
        spark.conf.set("spark.sql.parquet.writeLegacyFormat", legacy)
        with tempfile.TemporaryDirectory() as scratch:
            spark.read.parquet(f"{out}/pyarrow-default.parquet").write.parquet(f"{scratch}/t", compression=compression)
            shutil.copy(next(Path(scratch).glob("t/*.parquet")), out / f"spark-{name}.parquet")


def check(folder: Path) -> None:
    want = sample()
    readings = {
        "pyarrow": pq.read_table(folder),
        "DuckDB": duckdb.sql(f"FROM '{folder}/*.parquet' WHERE id >= 0 AND id < {ROWS}").to_arrow_table(),
        "Spark": start_spark().read.parquet(str(folder)).where(f"id >= 0 AND id < {ROWS}").toArrow(),
    }
    for name, got in readings.items():
        if got.cast(want.schema).sort_by("id").to_pylist() != want.to_pylist():
            sys.exit(f"{name} reads other rows: {got}")


if __name__ == "__main__":
    os.environ["TZ"] = "UTC"
    time.tzset()
    {"write": write, "check": check}[sys.argv[1]](Path(sys.argv[2]).resolve())
