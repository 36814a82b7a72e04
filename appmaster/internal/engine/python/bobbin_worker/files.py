"""Puts the files of an application and of a session where functions look for them."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
from typing import Any


def prepare(folder: str, setup: dict[str, Any]) -> None:
    """Sets the path and the working directory. A session with artifacts gets one of its own, with links to the application's files."""
    sys.path[:0] = setup["Path"] or []
    if not setup["Artifacts"]:
        return
    own = os.path.join(folder, "files")
    os.mkdir(own)
    for number, name in enumerate(setup["Artifacts"]):
        kind, _, name = name.partition("/")
        name, _, alias = os.path.basename(name).partition("#")
        sent, path = os.path.join(folder, str(number)), os.path.join(own, alias or name)
        if kind == "archives":
            shutil.unpack_archive(shutil.move(sent, f"{sent}-{name.lower()}"), path, "zip" if name.lower().endswith(".jar") else None)
        else:
            shutil.move(sent, path)
        if kind == "pyfiles" and not name.endswith(".py"):
            sys.path.insert(0, path)
    for name in os.listdir():
        with contextlib.suppress(FileExistsError):
            os.symlink(os.path.abspath(name), os.path.join(own, name))
    os.chdir(own)
    sys.path.insert(0, own)
