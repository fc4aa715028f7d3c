"""Keeps dependencies off the network. Most read their switch when they are imported, and some again later."""

import atexit
import functools
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager


def switches(settings_folder: str | None = None) -> dict[str, str]:
    """The variables that turn off telemetry, version checks and automatic installs. A worker is started with them.

    Ultralytics gets a private folder for its settings, which keeps out the user's own key and experiment trackers.
    """
    return {
        "YOLO_CONFIG_DIR": settings_folder or _own_settings_folder(),
        "YOLO_OFFLINE": "true",
        "YOLO_VERBOSE": "false",
        "YOLO_AUTOINSTALL": "false",
        "ULTRALYTICS_SAFE_LOAD": "true",  # a model file is data, and runs no code
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "RAY_USAGE_STATS_ENABLED": "0",
        "NO_ALBUMENTATIONS_UPDATE": "1",
        "FIFTYONE_DO_NOT_TRACK": "true",
    }


@functools.cache
def _own_settings_folder() -> str:
    folder = tempfile.mkdtemp(prefix="leafdata-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@contextmanager
def offline() -> Iterator[None]:
    """Set the switches, and afterwards put back the whole environment, since libraries set variables of their own."""
    before = dict(os.environ)
    os.environ.update(switches())
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before.items() - os.environ.items())
