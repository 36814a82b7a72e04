"""Exchanges files with Spark, pyarrow, DuckDB and delta-rs, for read_test.go and read_peers_test.go.

files.py samples DIR       writes the samples in testdata/files; it needs the package deltalake too
files.py write DIR         has Spark write a table of nested types, and a streaming query's output
files.py check DIR         checks that the peers read bobbin's copies of that table as they read Spark's own
files.py compare FROM TO   compares the Parquet files below FROM with their copies in TO, and prints a line for each
"""

import shutil
import sys
import tempfile
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

ZONE = "Europe/Paris"
NESTED = """select id, cast(id / 10 as float) f, timestamp_ntz'2024-03-31 02:30:00.125' + make_dt_interval(id) clock,
    timestamp'2024-10-27 01:30:00' + make_dt_interval(0, id) instant, make_ym_interval(1, id) months, make_dt_interval(id, 1, 2, 3.5) span,
    if(id % 5 = 0, null, named_struct('n', nullif(id, 3), 'inner', named_struct('tags', slice(array('a', null, 'c'), 1, id % 4)),
        'wait', make_dt_interval(id))) s,
    if(id % 7 = 0, null, map('k', array(named_struct('x', cast(0.1 as float), 'm', map('z', id)), null), 'empty', array(), 'none', null)) m
    from (select cast(id as int) id from range(0, 30, 1, 1))"""


def start_spark() -> SparkSession:
    return SparkSession.builder.master("local[1]").config(map={
        "spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1", "spark.sql.session.timeZone": ZONE,
    }).getOrCreate()


def samples(out: Path) -> None:
    from deltalake import DeltaTable, write_deltalake

    spark = start_spark()
    with tempfile.TemporaryDirectory() as scratch:
        rows = spark.sql("values (1, 2), (3, 4)").toDF("id", "amount").coalesce(1)
        for codec in "bzip2", "deflate", "gzip", "lz4", "snappy":
            rows.write.csv(f"{scratch}/{codec}", header=True, compression=codec)
            part = next(Path(scratch, codec).glob("part-*"))
            shutil.copy(part, out / f"orders.csv{part.suffix}")
        for kind in "INT96", "TIMESTAMP_MICROS":
            spark.conf.set("spark.sql.parquet.outputTimestampType", kind)
            spark.conf.set("spark.sql.parquet.datetimeRebaseModeInWrite", "LEGACY")
            spark.conf.set("spark.sql.parquet.int96RebaseModeInWrite", "LEGACY")
            spark.sql("""select date(t) day, timestamp(t) moment, array(date(t)) days from
                values ('0001-01-01 12:00:00'), ('1500-06-01 00:00:00'), ('1880-01-01 01:02:03'), ('2024-01-02 03:04:05') v(t)""",
                      ).coalesce(1).write.parquet(f"{scratch}/{kind}")
            shutil.copy(next(Path(scratch, kind).glob("part-*")), out / f"julian-{kind.lower()}.parquet")

    # The checkpoint stands for the commits before it, which are then removed, as a log's retention does.
    table = out / "delta"
    write_deltalake(table, pa.table({"zip": ["01220", "01220", "a b", None], "id": [1, 2, 3, 4]}), partition_by=["zip"])
    DeltaTable(table).delete("id = 2")
    DeltaTable(table).create_checkpoint()
    write_deltalake(table, pa.table({"zip": ["1220"], "id": [5], "note": ["new"]}), mode="append", schema_mode="merge")
    DeltaTable(table).delete("id = 4")
    for version in 0, 1:
        (table / f"_delta_log/{version:020}.json").unlink()


def write(out: Path) -> None:
    spark = start_spark()
    table = spark.sql(NESTED)
    table.write.parquet(f"{out}/spark-parquet")
    table.write.json(f"{out}/spark-json")
    spark.conf.set("spark.sql.parquet.writeLegacyFormat", True)
    table.write.parquet(f"{out}/spark-legacy")
    spark.sql(r"""values (1, 'a\\b'), (2, 'a\\b, c\\')""").coalesce(1).write.csv(f"{out}/spark-csv")
    stream = spark.readStream.schema(table.schema).parquet(f"{out}/spark-parquet").where("id < 3").selectExpr("id", "id % 2 k").writeStream
    stream.partitionBy("k").trigger(availableNow=True).start(f"{out}/stream", checkpointLocation=f"{out}/checkpoint").awaitTermination()


def check(out: Path) -> None:
    spark = start_spark()
    table = spark.sql(NESTED)

    def same(name: str, got: object, want: object) -> None:
        if got != want:
            sys.exit(f"{name} reads\n{got}\nand not\n{want}")

    def texts(frame: DataFrame) -> list:  # Python has no value for a year-month interval.
        return sorted(frame.selectExpr("cast(struct(*) as string)", "unix_micros(instant)").collect())

    def by_duckdb(folder: str) -> list:
        return sorted(duckdb.sql(f"select t::varchar from (select * exclude instant from '{out}/{folder}/*.parquet') t").fetchall())

    def by_pyarrow(folder: str) -> list:
        return pq.read_table(out / folder).drop_columns("instant").sort_by("id").to_pylist()

    for source in "parquet", "legacy", "json":
        copy = spark.read.parquet(f"{out}/{source}-to-parquet")
        same(f"Spark, in the copy of {source},", (copy.dtypes, texts(copy)), (table.dtypes, texts(table)))
        same(f"Spark, in the JSON of {source},", texts(spark.read.json(f"{out}/{source}-to-json", table.schema)), texts(table))
        same(f"DuckDB, in the copy of {source},", by_duckdb(f"{source}-to-parquet"), by_duckdb("spark-parquet"))
        same(f"pyarrow, in the copy of {source},", by_pyarrow(f"{source}-to-parquet"), by_pyarrow("spark-parquet"))
    same("Spark, after an append,", texts(spark.read.parquet(f"{out}/appended")), sorted(2 * texts(table)))


def values(column: pa.ChunkedArray) -> list:
    """Python's values, except that times are nanoseconds, as they may be outside its years."""
    def plain(value: object) -> object:
        if isinstance(value, pa.Scalar) and not value.is_valid:
            return None
        if isinstance(value, pa.ExtensionScalar):
            return plain(value.value)
        if isinstance(value, pa.TimestampScalar):
            return value.value * {"ms": 10**6, "us": 10**3, "ns": 1}[value.type.unit]
        if isinstance(value, pa.MapScalar):
            return [plain(entry) for entry in value.values]
        if isinstance(value, pa.ListScalar):
            return [plain(element) for element in value]
        if isinstance(value, pa.StructScalar):
            return [(name, plain(field)) for name, field in value.items()]
        value = value.as_py()
        return repr(value) if isinstance(value, float) else value

    return [plain(value) for value in column]


def compare(originals: Path, copies: Path) -> None:
    for path in sorted(originals.rglob("*.parquet")):
        name = path.relative_to(originals)
        try:
            want = pq.ParquetFile(path, coerce_int96_timestamp_unit="us").read()
        except (OSError, pa.ArrowException):
            print(name, "unreadable")
            continue
        if path.name == "int96_from_spark.parquet":  # pyarrow overflows on the last value. This is Spark's, from the file's notes.
            want = pa.table({"a": pa.array([*want["a"].cast(pa.int64()).to_pylist()[:-1], 9089380393200000000], pa.timestamp("us"))})
        parts = sorted((copies / name).glob("*.parquet"))
        if not parts:
            print(name, "missing")
            continue
        got = pa.concat_tables(pq.ParquetFile(part).read() for part in parts)
        same = got.column_names == want.column_names and list(map(values, got.columns)) == list(map(values, want.columns))
        print(name, "same" if same else "differs")


if __name__ == "__main__":
    {"samples": samples, "write": write, "check": check, "compare": compare}[sys.argv[1]](*(Path(arg).resolve() for arg in sys.argv[2:]))
