"""Runs PySpark's functions for bobbin's executors. The Go package around it describes the protocol."""
