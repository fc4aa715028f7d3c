"""Runs the app in a process of its own: `python -m leafdata.report.app.server FOLDER TAGS PORT SERVER`.

It prints one line, which is empty or says why it could not start. It stops when its input is closed, as it is however
its parent ends. So the tags are saved, and no server is left behind.
"""

import gc
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from pathlib import Path

import msgspec

from leafdata.core.errors import LeafdataError
from leafdata.core.processes import end_children
from leafdata.report.app import mongo
from leafdata.report.app.tags import read_tags, write_tags

CONTENTS_FILE = "contents.json"
_SECONDS_BETWEEN_SAVES = 3


def serve(folder: Path, tags_file: Path, port: int, ready: Callable[[], None]) -> None:
    gc.disable()  # it would walk the millions of small objects again and again
    import fiftyone as fo

    from leafdata.report.app import fiftyone_dataset

    contents = msgspec.json.decode((folder / CONTENTS_FILE).read_bytes())
    dataset = fiftyone_dataset.build(contents, read_tags(tags_file), folder / "dataset")
    gc.enable()
    try:
        fo.launch_app(dataset, port=port, address=mongo.LOOPBACK, remote=True)
        ready()
        listening = threading.Thread(target=os.read, args=(0, 1), daemon=True)
        listening.start()
        closed = False
        while not closed:
            listening.join(_SECONDS_BETWEEN_SAVES)
            closed = not listening.is_alive()
            write_tags(tags_file, fiftyone_dataset.tags_in(dataset))
    finally:
        dataset.delete()


def main(folder: str, tags_file: str, port: str, server: str) -> int:
    channel = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8")
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        with mongo.serving(server, Path(folder)) as address:
            os.environ[mongo.URI_VARIABLE] = address
            serve(Path(folder), Path(tags_file), int(port), lambda: print(file=channel))
    except Exception as error:  # noqa: BLE001  the parent explains it
        traceback.print_exc()
        print(
            " ".join((str(error) if isinstance(error, LeafdataError) else f"{type(error).__name__}: {error}").split()),
            file=channel,
        )
        return 1
    finally:
        end_children()
    return 0


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))  # FiftyOne's own farewell would wait for the database that has gone
