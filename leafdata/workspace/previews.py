"""Small copies of large photos, so that looking at one again does not mean decoding it again."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from leafdata.core import images
from leafdata.core.files import write_bytes

SIDE = 384
_LARGE = 1500


def small_file(cache: Path, image: Mapping[str, Any]) -> Path:
    """A file that shows a stored image at `SIDE` or more: itself or, if it is large, its preview."""
    if max(image["width"], image["height"]) < _LARGE:
        return Path(image["path"])
    preview = cache / "previews" / f"{image['sha256']}.jpg"
    if not preview.exists():
        write_bytes(preview, images.encode(images.load(Path(image["path"]), SIDE)))
    return preview
