"""Makes the benchmarks' data, and runs their workloads on Spark or DuckDB.

peer.py generate DATA WORKLOAD...
peer.py spark|duckdb DATA SCRATCH RUNS WORKLOAD...

A workload is a key of WORKLOADS, or the number of a TPC-H query. All run RUNS times over in one session, and each run
prints a line of JSON. A workload named "warm:X" runs once first, on DATA/warm, and prints nothing.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb

HERE = Path(__file__).parent
TPCH = (HERE / "tpch.sql").read_text().split(";")
TPCH_TABLES = ["customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"]
WARM_SHARE = 20  # the data to warm up on is this many times smaller

ORDERS = """select i + 1 as order_id, (hash(i) % 100000)::int as customer_id,
  ['paid', 'paid', 'paid', 'refunded', 'cancelled'][1 + (hash(i + 1) % 5)::int] as status,
  ((hash(i + 2) % 100000) / 100)::decimal(8, 2) as amount"""
FILES = {
    "orders.csv": (20_000_000, ORDERS),
    "orders.parquet": (50_000_000, ORDERS),
    "pairs.parquet": (100_000_000, "select (hash(i % (rows // 2)) >> 1)::bigint as k, i % 1000 as v"),
    "clicks.parquet": (20_000_000, "select (hash(i) % 200000)::bigint as visitor, i * 7919 % rows as at, i % 1000 as spent"),
    "posts.json": (5_000_000, """select i as id, 'User' || hash(i) % 1000000 || '@Host' || hash(i) % 500 || '.example' as email,
      'https://example.org/' || md5(i::text) as url, ['en', 'de', 'fr', 'es'][1 + i % 4] as lang,
      'said "' || md5((i + 1)::text) || '" about ' || repeat(md5((i + 2)::text)[:9] || ' ', 4 + i % 9) as body"""),
}
# Each has its file, its query, and if it writes Parquet, a query that sums up what it wrote.
WORKLOADS: dict[str, tuple[str, str, str | None]] = {
    "revenue": ("orders.csv", "select customer_id, sum(amount) from t where status = 'paid' group by 1", None),
    "sort": ("pairs.parquet", "select * from t order by k", "select count(*), sum(v), min(k), max(k) from t"),
    "group": ("pairs.parquet", "select count(*), sum(n), max(s) from (select count(*) n, sum(v) s from t group by k) g", None),
    "json": ("posts.json", """select lower(split_part(email, '@', 2)), count(*), sum(length(body)), max(upper(url))
      from t where body like '%a1%' and lang <> 'es' group by 1 order by 1""", None),
    "window": ("clicks.parquet", """select sum(n), sum(running), sum(gap) from (
      select row_number() over w as n, sum(spent) over w as running, "at" - lag("at") over w as gap
      from t window w as (partition by visitor order by "at")) x""", None),
    "function": ("orders.parquet", "select sum(score(order_id, status)) from t", None),
    "convert": ("orders.csv", "select * from t", "select count(*), sum(order_id), sum(cast(amount as decimal(8, 2))), max(status) from t"),
}


def generate(data: Path, workloads: list[str]) -> None:
    (data / "warm").mkdir(parents=True, exist_ok=True)
    for name in {WORKLOADS[workload][0] for workload in workloads}:
        size, select = FILES[name]
        for path, rows in (data / name, size), (data / "warm" / name, size // WARM_SHARE):
            if not path.exists():
                draft = path.with_name("draft-" + name)
                duckdb.sql(f"copy ({select} from (select range as i, {rows} as rows from range({rows}))) to '{draft}'")
                draft.rename(path)


class DuckDB:
    def __init__(self, scratch: Path) -> None:
        self.db = duckdb.connect(config={"threads": 2, "temp_directory": str(scratch / "spill")})
        self.db.sql("set enable_external_file_cache = false")
        self.db.sql("""create macro score(id, status) as list_reduce(
          list_transform(string_split(status, ''), lambda c: ascii(c)::bigint), lambda s, c: (s * 31 + c) % 1000003, id)""")

    def view(self, name: str, path: Path) -> None:
        self.db.sql(f"create or replace view {name} as from '{path}'")

    def rows(self, sql: str) -> list[Any]:
        return self.db.sql(sql).fetchall()

    def write(self, sql: str, path: Path) -> None:
        self.db.sql(f"copy ({sql}) to '{path}'")


class Spark:
    """Local mode on 2 cores, tuned for a small machine."""

    def __init__(self, scratch: Path) -> None:
        import pyspark
        from pyspark.sql.types import LongType

        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        jars = Path(pyspark.__file__).parent / "jars"
        subprocess.run(["javac", "-proc:none", "-cp", f"{jars}/*", "-d", scratch, HERE / "Score.java"], check=True)
        self.session = pyspark.sql.SparkSession.builder.master("local[2]").config(map={
            "spark.driver.memory": "8g", "spark.driver.extraClassPath": str(scratch), "spark.local.dir": str(scratch),
            "spark.driver.extraJavaOptions": "-XX:+UseParallelGC", "spark.sql.warehouse.dir": str(scratch),
            "spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1", "spark.log.level": "ERROR",
            "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false", "spark.sql.ansi.doubleQuotedIdentifiers": "true",
            "spark.sql.shuffle.partitions": "8", "spark.sql.autoBroadcastJoinThreshold": "64m",
        }).getOrCreate()
        self.session.udf.registerJavaFunction("score", "Score", LongType())

    def view(self, name: str, path: Path) -> None:
        reader = self.session.read.format(path.suffix[1:]).options(header=True, inferSchema=True)
        reader.load(str(path)).createOrReplaceTempView(name)

    def rows(self, sql: str) -> list[Any]:
        return self.session.sql(sql).collect()

    def write(self, sql: str, path: Path) -> None:
        self.session.sql(sql).write.parquet(str(path))


def timed(action: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = action()
    return time.perf_counter() - start, result


def run(peer: DuckDB | Spark, data: Path, scratch: Path, workload: str) -> tuple[float, list[Any]]:
    if workload.isdigit():
        return timed(lambda: peer.rows(TPCH[int(workload) - 1]))
    file, sql, summary = WORKLOADS[workload]
    if workload == "revenue" and isinstance(peer, Spark):
        sql += " limit 21"  # all that show() fetches
    opening, _ = timed(lambda: peer.view("t", data / file))
    if summary is None:
        seconds, rows = timed(lambda: peer.rows(sql))
        return opening + seconds, rows
    output = scratch / "output.parquet"
    seconds, _ = timed(lambda: peer.write(sql, output))
    peer.view("t", output)
    rows = peer.rows(summary)
    shutil.rmtree(output) if output.is_dir() else output.unlink()
    return opening + seconds, rows


def measure(peer: DuckDB | Spark, data: Path, scratch: Path, runs: int, names: list[str]) -> None:
    warm = [name.removeprefix("warm:") for name in names if name.startswith("warm:")]
    for folder, workloads in (data / "warm", warm), (data, names[len(warm):] * runs):
        for table in TPCH_TABLES if any(name.isdigit() for name in workloads) else []:
            peer.view(table, folder / f"{table}.parquet")
        for workload in workloads:
            seconds, rows = run(peer, folder, scratch, workload)
            if folder == data:
                cells = [[str(cell) for cell in row] for row in rows]
                print(json.dumps({"name": workload, "seconds": seconds, "rows": cells}), flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "generate":
        generate(Path(sys.argv[2]), sys.argv[3:])
    else:
        system = {"spark": Spark, "duckdb": DuckDB}[sys.argv[1]](Path(sys.argv[3]))
        measure(system, Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]), sys.argv[5:])
