"""The server: imports what workers need once, and forks them on request."""

from __future__ import annotations

import array
import faulthandler
import gc
import json
import os
import shutil
import signal
import socket
import sys
import traceback
import warnings

from . import files
from .channel import DONE, ERROR, FORK, Channel


def serve(control: Channel, workers: set[int]) -> None:
    control.send(DONE, b"%d%02d" % sys.version_info[:2])
    while True:
        tag, content = control.receive()
        if tag == FORK:
            fork(control, int(content), workers)
        elif int(content) in workers:
            workers.remove(int(content))
            control.send(DONE, b"%d" % os.waitpid(int(content), 0)[1])
        else:
            control.send(ERROR, b"the worker belongs to an earlier server")


def fork(control: Channel, kind: int, workers: set[int]) -> None:
    sockets = array.array("i")
    sockets.frombytes(control.socket.recvmsg(1, socket.CMSG_LEN(sockets.itemsize))[1][0][2])
    with socket.socket(fileno=sockets[0]) as own:
        try:
            from . import job

            job.runner(kind)
        except Exception as error:
            control.send(ERROR, f"{type(error).__name__}: {error}".encode())
            return
        gc.freeze()  # so that no worker's collector copies the pages of what is imported
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about the idle threads of Arrow's allocator
            pid = os.fork()
        if pid == 0:
            try:
                control.socket.close()
                job.work(Channel(own))
            except Exception:
                traceback.print_exc()
            finally:
                os._exit(1)
    workers.add(pid)
    control.send(DONE, b"%d" % pid)


def main() -> None:
    faulthandler.enable()
    control = Channel(socket.socket(fileno=3))
    folder = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    workers: set[int] = set()
    try:
        files.prepare(folder, json.loads(sys.argv.pop()))
        serve(control, workers)
    except (EOFError, ConnectionError, KeyboardInterrupt):
        pass
    finally:
        for pid in workers:
            os.kill(pid, signal.SIGKILL)
        shutil.rmtree(folder, ignore_errors=True)


main()
os._exit(0)
