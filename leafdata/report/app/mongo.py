"""Finds the MongoDB server that FiftyOne needs, and runs it on loopback for as long as the app is open."""

import importlib.util
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from leafdata.core.errors import LeafdataError

LOOPBACK = "127.0.0.1"
URI_VARIABLE = "FIFTYONE_DATABASE_URI"
REMEDY = (
    "Install MongoDB so that `mongod` is on PATH (`conda install -c conda-forge mongodb`, or the Community Server from "
    f"mongodb.com), or set {URI_VARIABLE} to a server that you run."
)


def find_server() -> str | None:
    """The user's own address, or else the path of FiftyOne's own `mongod`, or else of one on PATH."""
    package = importlib.util.find_spec("fiftyone")
    own = os.pathsep.join(
        str(Path(place, "db", "bin")) for place in (package and package.submodule_search_locations) or ()
    )
    return os.environ.get(URI_VARIABLE) or shutil.which("mongod", path=own) or shutil.which("mongod")


def free_port(wish: int = 0) -> int:
    """Raises OSError if the port wished for is taken."""
    with socket.create_server((LOOPBACK, wish)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def serving(server: str, folder: Path) -> Iterator[str]:
    """The address of what `find_server` gave. A program is started on an empty `folder`, and stopped at the end."""
    if server == os.environ.get(URI_VARIABLE):
        yield server
        return
    port, log = free_port(), folder / "mongod.log"
    command = [server, "--dbpath", str(folder), "--bind_ip", LOOPBACK, "--port", str(port)]
    with (
        log.open("wb") as output,
        subprocess.Popen(command + ["--nounixsocket"] * (os.name != "nt"), stdout=output, stderr=output) as process,
    ):
        try:
            while not _listens(port):
                if process.poll() is not None:
                    said = log.read_text("utf-8", "replace").strip().rpartition("\n")[2][:300]
                    raise LeafdataError(f"{server} ended with code {process.returncode}. {said} {REMEDY}")
                time.sleep(0.1)
            yield f"mongodb://{LOOPBACK}:{port}"
        finally:
            process.kill()  # its data is thrown away


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
