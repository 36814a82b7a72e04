"""Gives a script the entry points that Spark Connect lacks: SparkContext, SQLContext and pyspark.shell.

Each leads to the script's one session. launcher.py calls patch, once sessions are served by the driver.
"""

from __future__ import annotations

import pickle
import sys
import types
from typing import Any, NoReturn

import pyspark
from pyspark.sql import HiveContext, SparkSession, SQLContext
from pyspark.sql.connect.session import SparkSession as RemoteSession


def needs_spark(what: str) -> str:
    return f"{what} isn't supported by the native engine; use --engine spark"


def replace(owner: object, **attributes: object) -> None:
    for name, value in attributes.items():
        setattr(owner, name, value)


def ignore(*args: object, **kwargs: object) -> None:
    pass


class Context:
    """Stands in for a SparkContext, as far as that needs no RDD. Package signs has the same names."""

    master = "yarn"
    uiWebUrl = None
    setLogLevel = setJobDescription = setJobGroup = setLocalProperty = staticmethod(ignore)

    def __init__(self, session: Any) -> None:  # noqa: ANN401
        self._session = session

    @property
    def applicationId(self) -> str:
        return str(self._session.conf.get("spark.app.id"))

    @property
    def appName(self) -> str:
        return str(self._session.conf.get("spark.app.name"))

    @property
    def version(self) -> str:
        return str(self._session.version)

    @property
    def defaultParallelism(self) -> int:
        get = self._session.conf.get
        slots = int(get("spark.executor.instances", "2")) * int(get("spark.executor.cores", "1"))
        return int(get("spark.default.parallelism", str(max(slots, 2))))

    def getConf(self) -> object:
        request = sys.modules["pyspark.sql.connect.proto"].ConfigRequest
        answer = self._session.client.config(request.Operation(get_all=request.GetAll()))
        return sys.modules["pyspark"].SparkConf().setAll(answer.pairs)

    _conf = property(getConf)

    def setCheckpointDir(self, dirName: str) -> None:
        """Only Apache Spark needs one, if the script is handed over."""
        self._session.conf.set("spark.checkpoint.dir", dirName)

    def broadcast(self, value: object) -> object:
        """A copy of the value, as it is now, travels with the functions that use it."""
        value = pickle.loads(pickle.dumps(value))
        return types.SimpleNamespace(value=value, unpersist=lambda blocking=False: None, destroy=lambda blocking=False: None)

    def stop(self) -> None:
        self._session.stop()

    def __enter__(self) -> Context:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(needs_spark(f"sparkContext.{name}"))


def new_context(
    master: str | None = None,
    appName: str | None = None,
    sparkHome: str | None = None,
    pyFiles: list[str] | None = None,
    environment: dict[str, str] | None = None,
    *,
    conf: pyspark.SparkConf | None = None,
    **for_rdds: object,
) -> Context:
    if pyFiles or environment:
        raise RuntimeError(needs_spark("a SparkContext with pyFiles or an environment"))
    options: dict[str, Any] = dict(conf.getAll()) if conf else {}
    if appName:
        options["spark.app.name"] = appName
    return Context(SparkSession.builder.config(map=options).getOrCreate())


def running_context(conf: pyspark.SparkConf | None = None) -> Context:
    """As in Spark, the settings count only if there is no context yet."""
    return new_context(conf=None if RemoteSession.getActiveSession() else conf)


def patch_spark_context() -> None:
    if not hasattr(pyspark, "SparkContext"):  # The client alone lacks it, and scripts import it even if they make none.
        context = sys.modules["pyspark.context"] = types.ModuleType("pyspark.context")
        replace(context, SparkContext=type("SparkContext", (), {}))
        replace(pyspark, context=context, SparkContext=context.SparkContext, SQLContext=SQLContext)
    # Python calls no __init__ for an object of another class.
    replace(pyspark.SparkContext, __new__=lambda cls, *args, **kwargs: new_context(*args, **kwargs))
    replace(pyspark.SparkContext, getOrCreate=staticmethod(running_context))
    replace(SparkSession, __new__=lambda cls, sparkContext: sparkContext._session)
    replace(RemoteSession, sparkContext=property(Context))


def patch_sql_context() -> None:
    """Replaces the methods that go to the JVM. The others only call the session."""

    def initialize(self: SQLContext, sparkContext: object, sparkSession: SparkSession | None = None) -> None:
        self.sparkSession = sparkSession or SparkSession.builder.getOrCreate()
        self._jsqlContext = self.sparkSession.catalog  # It has the same methods for caches.

    def tables(self: SQLContext, dbName: str | None = None) -> object:
        return self.sql(f"SHOW TABLES IN `{dbName}`" if dbName else "SHOW TABLES")

    def no_hive(*args: object, **kwargs: object) -> NoReturn:
        raise RuntimeError(needs_spark("Hive"))

    replace(HiveContext, __init__=no_hive)
    replace(
        SQLContext,
        __init__=initialize,
        getOrCreate=classmethod(lambda cls, sc: cls(sc)),
        read=property(lambda self: self.sparkSession.read),
        tables=tables,
        tableNames=lambda self, dbName=None: [row.tableName for row in self.tables(dbName).collect()],
    )


class Shell(types.ModuleType):
    """Stands in for pyspark.shell, which editors suggest to scripts that use the name spark."""

    __all__ = ("spark", "sc", "sql", "sqlContext", "sqlCtx")

    def __getattr__(self, name: str) -> object:
        if name not in self.__all__:
            raise AttributeError(name)
        spark = SparkSession.builder.getOrCreate()
        old = SQLContext(spark.sparkContext)
        vars(self).update(spark=spark, sc=spark.sparkContext, sql=spark.sql, sqlContext=old, sqlCtx=old)
        return vars(self)[name]


def patch() -> None:
    patch_spark_context()
    patch_sql_context()
    shell = sys.modules["pyspark.shell"] = Shell("pyspark.shell")
    sys.modules["pyspark.python.pyspark.shell"] = shell  # the copy that pip installs for bin/pyspark
    replace(pyspark, shell=shell)
