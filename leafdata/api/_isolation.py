"""Lets a call of the API undo what the libraries that it uses do to the caller's process."""

import functools
import random
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import pandas as pd

from leafdata.core.offline import offline

_lock, _restoring, _calls = threading.Lock(), ExitStack(), 0


@contextmanager
def isolated() -> Iterator[None]:
    """Calls may nest, or overlap in threads. The first to begin notes the state, and the last to end puts it back."""
    global _calls
    with _lock:
        if not _calls:
            _note_state(_restoring)
        _calls += 1
    try:
        with np.printoptions():  # Ultralytics changes them, and each thread has its own
            yield
    finally:
        with _lock:
            _calls -= 1
            if not _calls:
                _restoring.close()


def isolating[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @functools.wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with isolated():
            return function(*arguments, **keywords)

    call.__module__ = "leafdata"  # where pickle will look for it
    return call


def _note_state(restoring: ExitStack) -> None:
    restoring.enter_context(offline())
    # Where PyArrow is installed pandas keeps text in it, and an empty column then stays text when it is mapped.
    restoring.enter_context(pd.option_context("mode.string_storage", "python"))
    if "ultralytics" not in sys.modules:
        restoring.callback(_unpatch_pillow)
    restoring.callback(random.setstate, random.getstate())
    restoring.callback(np.random.set_state, np.random.get_state(legacy=False))
    if torch := sys.modules.get("torch"):
        cards = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
        restoring.enter_context(torch.random.fork_rng(list(cards)))
    restoring.callback(_set_opencv_threads, cv2.getNumThreads() if (cv2 := sys.modules.get("cv2")) else -1)


def _unpatch_pillow() -> None:
    """Importing Ultralytics replaces `Image.open` with a function that installs packages."""
    if patches := sys.modules.get("ultralytics.utils.patches"):
        patches.Image.open = patches._image_open


def _set_opencv_threads(number: int) -> None:
    """Ultralytics turns them off. -1 is OpenCV's default."""
    if cv2 := sys.modules.get("cv2"):
        cv2.setNumThreads(number)
