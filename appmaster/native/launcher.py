"""Runs a PySpark script as spark-submit would, with its sessions served by the driver that started this process.

Usage: launcher.py SCRIPT [ARG]...
With no script, it prints the packages that a script would lack.

The script starts once descriptor 3 has given a byte, which says that the cluster has accepted it.
Descriptor 4 gets the exception that ends it.
This patches private names of PySpark, so the end-to-end tests run it with each version of the client.
"""

from __future__ import annotations

import ast
import builtins
import functools
import gc
import importlib.machinery
import importlib.util
import json
import linecache
import os
import signal
import sys
import types
from typing import Any, NoReturn

GATE, REPORT = 3, 4
# The modules that every version of the Connect client imports, and their packages.
NEEDED = {"pyspark": "pyspark-client", "grpc": "grpcio", "grpc_status": "grpcio-status", "pandas": "pandas", "pyarrow": "pyarrow"}


def refuse(message: str) -> NoReturn:
    """Ends the run with a message that the driver prints."""
    os.write(REPORT, message.encode(errors="replace"))
    sys.exit(1)


def missing_packages() -> str:
    missing = [package for module, package in NEEDED.items() if importlib.util.find_spec(module) is None]
    # The client brings the rest with it.
    return NEEDED["pyspark"] if NEEDED["pyspark"] in missing else " ".join(missing)


def import_client() -> None:
    if missing := missing_packages():
        refuse(f"its Python lacks PySpark's Connect client; run `{sys.executable} -m pip install {missing}`, or set PYSPARK_PYTHON")
    # Libraries make many objects and no garbage, and looking through those again and again takes a tenth of a second.
    gc.disable()
    try:
        importlib.import_module("pyspark.sql.connect.session")
    except ImportError as error:
        refuse(f"its Python cannot load PySpark's Connect client: {error}; run `{sys.executable} -m pip install 'pyspark[connect]'`")
    gc.freeze()
    gc.enable()


def patch_sessions(socket: str) -> None:
    core: Any = sys.modules["pyspark.sql.connect.client.core"]
    remote: Any = sys.modules["pyspark.sql.connect.session"].SparkSession
    classic: Any = sys.modules["pyspark.sql.session"].SparkSession

    def channel() -> object:
        builder = getattr(core, "DefaultChannelBuilder", core.ChannelBuilder)("sc://localhost")
        builder.toChannel = lambda: sys.modules["grpc"].insecure_channel("unix:" + socket, options=builder._channel_options)
        # By this the driver knows which frames were made before a setting changed.
        builder.metadata = lambda: [("bobbin-frames", str(sys.modules["pyspark.sql.connect.plan"].LogicalPlan._nextPlanId))]
        return builder

    def redirect(name: str) -> None:
        original = getattr(classic.Builder, name)

        def build(self: Any) -> object:  # noqa: ANN401
            if str(self._options.get("spark.remote")).startswith("sc://"):
                return original(self)
            options = {key: value for key, value in self._options.items() if key not in ("spark.master", "spark.remote")}
            return getattr(remote.builder.config(map=options).channelBuilder(channel()), name)()

        setattr(classic.Builder, name, build)

    redirect("getOrCreate")
    redirect("create")


def patch_with(name: str) -> None:
    path = os.path.join(os.path.dirname(__file__), f"{name}.py")
    patches: Any = types.ModuleType(f"__{name}__")
    patches.__file__ = path
    importlib.machinery.SourceFileLoader(patches.__name__, path).exec_module(patches)
    patches.patch()


# The client's names for the plans that only describe a frame, and that a wrong name or type can make invalid.
TRANSFORMATIONS = {
    "Aggregate", "Deduplicate", "Filter", "Join", "LateralJoin", "NADrop", "NAFill", "NAReplace", "Project", "RepartitionByExpression",
    "SetOperation", "Sort", "ToDF", "ToSchema", "Unpivot", "WithColumns", "WithColumnsRenamed",
}  # fmt: skip


@functools.cache
def guarded_lines(filename: str) -> frozenset[int]:
    """Returns the lines of the script, or of a module of its own, that are in the body of a try with an except."""
    if filename == __file__ or filename != sys.argv[0] and ("-packages/" in filename or filename.startswith(os.path.dirname(os.__file__))):
        return frozenset()
    try:
        tree = ast.parse("".join(linecache.getlines(filename)))
    except SyntaxError:
        return frozenset()
    bodies = [node.body for node in ast.walk(tree) if isinstance(node, ast.Try) and node.handlers]
    return frozenset(line for body in bodies for line in range(body[0].lineno, (body[-1].end_lineno or 0) + 1))


def is_guarded(frame: types.FrameType | None) -> bool:
    while frame:
        linecache.lazycache(frame.f_code.co_filename, frame.f_globals)  # for a module in a zip file
        if frame.f_lineno in guarded_lines(frame.f_code.co_filename):
            return True
        frame = frame.f_back
    return False


def patch_frames(may_hand_over: bool) -> None:
    """Has a frame analysed as it is made, as without Spark Connect, wherever a script could tell the difference.

    That is where it reads files or names, which may change, and where the script is ready to catch its error.
    """
    frames: Any = importlib.import_module("pyspark.sql.connect.dataframe").DataFrame
    # The driver has analysed the frames of spark.sql, but to hand over it must know them by their ids too.
    sources = {"Read", "DataSource", "CachedRelation"} if may_hand_over else {"Read", "DataSource"}

    def analyze(frame: Any) -> object:  # noqa: ANN401
        kind = type(frame._plan).__name__
        if kind in sources or kind in TRANSFORMATIONS and is_guarded(sys._getframe()):
            frame.schema  # noqa: B018
        return frame

    get_item = frames.__getitem__

    def checked_item(frame: Any, item: object) -> object:  # noqa: ANN401
        """Scripts find out whether a frame has a column by catching the error of df[name]."""
        found = get_item(frame, item)
        if isinstance(item, str) and is_guarded(sys._getframe()) and item not in frame.columns:
            frame.select(found)
        return found

    frames.__getitem__ = checked_item
    if hasattr(frames, "withPlan"):  # 3.5
        with_plan = frames.withPlan
        frames.withPlan = staticmethod(lambda plan, session: analyze(with_plan(plan, session)))
        return
    initialize = frames.__init__

    def initialized(frame: object, *args: object, **kwargs: object) -> None:
        initialize(frame, *args, **kwargs)
        if sys._getframe(1).f_code.co_name != "__new__":  # Python calls this again after that.
            analyze(frame)

    frames.__init__ = initialized


def patch_files(root: str, archives: dict[str, str]) -> None:
    def get(filename: str) -> str:
        path = os.path.join(root, filename)
        name = filename.split("/")[0]
        if name in archives:
            import shutil
            import zipfile

            archive = archives.pop(name)
            shutil.unpack_archive(archive, os.path.join(root, name), "zip" if zipfile.is_zipfile(archive) else "tar")
        return path

    pyspark: Any = sys.modules["pyspark"]
    if hasattr(pyspark, "SparkFiles"):
        pyspark.SparkFiles.get = staticmethod(get)
        pyspark.SparkFiles.getRootDirectory = staticmethod(lambda: root)


def interrupt(number: int, frame: object) -> NoReturn:
    """Ctrl-C comes from the terminal and from the driver, and the second mustn't cut the script's clean-up short."""
    signal.signal(signal.SIGINT, lambda number, frame: None)
    raise KeyboardInterrupt


def run(path: str) -> None:
    script = types.ModuleType("__main__")
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    script.__dict__.update(__file__=path, __cached__=None, __builtins__=builtins, __loader__=loader)
    sys.modules["__launcher__"], sys.modules["__main__"] = sys.modules["__main__"], script
    try:
        with open(path, "rb") as source:
            code = compile(source.read(), path, "exec", dont_inherit=True)
        exec(code, script.__dict__)
    except Exception as error:
        own = error.__traceback__
        error.__traceback__ = own.tb_next if own else None
        sys.excepthook(type(error), error, error.__traceback__)
        lines = str(error).partition("\nJVM stacktrace:")[0].strip().split("\n")
        # That of a function on an executor has a traceback, which ends with the cause.
        refuse(f"{type(error).__name__}: {lines[-1 if type(error).__name__ == 'PythonException' else 0]}")


def main() -> None:
    if len(sys.argv) == 1:
        print(missing_packages(), end="")
        return
    signal.signal(signal.SIGINT, interrupt)
    os.set_inheritable(REPORT, False)
    config = json.loads(os.environ.pop("BOBBIN_LAUNCH"))
    del sys.argv[0]
    # With a safe path, Python has put no folder of this file's there.
    own = 0 if getattr(sys.flags, "safe_path", False) else 1
    sys.path[:own] = [os.path.dirname(sys.argv[0])]
    for name in ("SPARK_REMOTE", "SPARK_CONNECT_AUTHENTICATE_TOKEN"):
        os.environ.pop(name, None)
    os.environ["SPARK_CONNECT_MODE_ENABLED"] = "1"
    import_client()
    with open(GATE, "rb") as gate:
        accepted = gate.read()
    if accepted:
        patch_sessions(config["socket"])
        patch_with("contexts")
        patch_with("classic")
        patch_frames(config["mayHandOver"])
        patch_files(config["files"], config["archives"])
        run(sys.argv[0])


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
