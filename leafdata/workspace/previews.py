"""Small copies of large photos, so that looking at one again does not mean decoding it again."""

from pathlib import Path

from leafdata.core import images
from leafdata.core.files import write_bytes
from leafdata.core.images import Pixels


def preview_path(cache: Path, sha256: str) -> Path:
    return cache / "previews" / f"{sha256}.jpg"


def small_picture(cache: Path, path: str, sha256: str, longest_side: int, side: int) -> Pixels:
    """A stored photo at no more than `side`. The pixels are the same whether or not its preview was there."""
    if longest_side < images.LARGE_SIDE or side > images.PREVIEW_SIDE:
        return images.load(Path(path), side)
    preview = preview_path(cache, sha256)
    if not preview.exists():
        write_bytes(preview, images.encode(images.load(Path(path), images.PREVIEW_SIDE)))
    return images.load(preview, side)
