"""Reads a video's frames, and writes frames as one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np

from leafdata.core.errors import LeafdataError
from leafdata.core.images import Pixels

SUFFIXES = (".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mts", ".wmv", ".mpg")

_USUAL_RATE = 25


class Video:
    """Its frames are upright RGB. `length` is what the file says, which may be wrong."""

    def __init__(self, path: Path) -> None:
        import cv2

        self.path, capture = path, cv2.VideoCapture(str(path.resolve()))
        self.rate, self.length = capture.get(cv2.CAP_PROP_FPS), max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        self.rate = self.rate if self.rate > 0 else _USUAL_RATE
        is_readable = capture.grab()
        capture.release()
        if not is_readable:
            raise LeafdataError(f"{path}: not a video that can be read")

    def frames(self, every: int) -> Iterator[Pixels]:
        """From the first."""
        import cv2

        capture = cv2.VideoCapture(str(self.path.resolve()))
        try:
            for number in count():
                if not capture.grab():
                    return
                if number % every == 0:
                    yield np.asarray(cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB), np.uint8)
        finally:
            capture.release()


@contextmanager
def writing(path: Path, rate: float) -> Iterator[Callable[[Pixels], None]]:
    """An MP4 file, of frames of one size."""
    import cv2

    writer = cv2.VideoWriter()

    def write(frame: Pixels) -> None:
        size, codec = (frame.shape[1], frame.shape[0]), cv2.VideoWriter.fourcc(*"mp4v")
        if not writer.isOpened() and not writer.open(str(path), codec, rate, size):
            raise LeafdataError(f"{path.name} cannot be written: this OpenCV has no MP4 encoder.")
        writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))

    try:
        yield write
    finally:
        writer.release()
