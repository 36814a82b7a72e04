"""Runs its first argument in DuckDB, and then prints the least CPU seconds of three runs of each other one, and its answer."""

import sys
import time

import duckdb

database = duckdb.connect(config={"threads": 1})
database.sql(sys.argv[1])
for query in sys.argv[2:]:
    took = []
    for _ in range(3):
        began = time.process_time()
        (answer,) = database.sql(query).fetchall()[0]
        took.append(time.process_time() - began)
    print(min(took), answer)
