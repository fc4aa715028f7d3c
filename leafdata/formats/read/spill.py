"""Keeps the labels of a large source out of memory."""

import pickle
import tempfile
import threading
from typing import Self

_IN_MEMORY = 16 * 2**20


class SpillDict[Item]:
    """A private dictionary that spills to a temporary file. Threads may share it."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115  closed in __exit__
        self._places: dict[str, int] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __setitem__(self, key: str, item: Item) -> None:
        with self._lock:
            self._places[key] = self._file.seek(0, 2)
            self._file.write(pickle.dumps(item))

    def get(self, key: str) -> Item | None:
        if key not in self._places:
            return None
        with self._lock:
            self._file.seek(self._places[key])
            item: Item = pickle.load(self._file)
            return item
