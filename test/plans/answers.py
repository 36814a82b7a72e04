"""Answers queries for the Go tests: each line of input is a query, and each line of output is "ok" or its error."""

import sys

import duckdb

database = duckdb.connect(config={"threads": 1})
for query in sys.stdin:
    try:
        database.sql(query)
        print("ok", flush=True)
    except duckdb.Error as error:
        print(str(error).replace("\n", " "), flush=True)
