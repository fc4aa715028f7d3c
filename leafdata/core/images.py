"""Decodes any photo to upright RGB."""

import functools
import hashlib
import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image

from leafdata.core import deep_images, limits
from leafdata.core.errors import LeafdataError
from leafdata.core.fingerprint import content_hash

type Pixels = NDArray[np.uint8]
type Source = Path | bytes

Image.init()
pillow_heif.register_heif_opener()

_SUFFIX_OF = {
    "JPEG": ".jpg", "MPO": ".jpg", "PNG": ".png", "WEBP": ".webp", "BMP": ".bmp",
    "TIFF": ".tif", "GIF": ".gif", "AVIF": ".avif", "HEIF": ".heic",
}  # fmt: skip
_DECODERS = [name for name in _SUFFIX_OF if name != "MPO"]  # the JPEG decoder opens those
_DECODING_ERRORS = (
    OSError, SyntaxError, ValueError, EOFError, RuntimeError, IndexError, TypeError, struct.error,
    KeyError, ArithmeticError, Image.DecompressionBombError,
)  # fmt: skip

# Pillow's own `exif_transpose` also rewrites the EXIF block, which fails on the odd tags that some cameras write.
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT, 3: Image.Transpose.ROTATE_180, 4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE, 6: Image.Transpose.ROTATE_270, 7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}  # fmt: skip

_JPEG_START, _JPEG_SCAN, _JPEG_END = b"\xff\xd8", b"\xff\xda", b"\xff\xd9"
_JPEG_TAGS = {*range(0xE0, 0xF0), 0xFE} - {0xEE}  # APP0 to APP15 and comments, but for Adobe's, which tells the colours
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7]")


class UnreadableImageError(LeafdataError):
    """A file that cannot be decoded in full."""


@dataclass(frozen=True)
class ImageFacts:
    """What a picture file says of itself.

    Attributes:
        width, height: Of the upright picture.
        orientation: The EXIF value, 1 to 8, that turns the stored pixels upright.
        suffix: The usual one for the file's real content.
        plain: Whether any tool reads the file as we do: an upright, opaque, 8-bit JPEG or PNG.
        taken_at: The capture time as `2024-05-08T14:38:00`, or empty.
    """

    width: int
    height: int
    orientation: int
    suffix: str
    plain: bool
    taken_at: str


@contextmanager
def _opened(source: Source) -> Iterator[Image.Image]:
    try:
        data = source if isinstance(source, bytes) else source.read_bytes()
        with _from_deep(data) if deep_images.is_deep(data) else _identified(data) as image:
            limits.require_few_pixels(image.width * image.height)
            yield image
    except _DECODING_ERRORS as error:
        cause = getattr(error, "strerror", None) or str(error).strip()
        raise UnreadableImageError(cause if isinstance(source, bytes) else f"{source}: {cause}") from error


def _identified(data: bytes) -> Image.Image:
    """Not `Image.open`: importing Ultralytics replaces that with one that installs a package when a file is broken."""
    for name in _DECODERS:
        decoder, accepts = Image.OPEN[name]
        if accepts and accepts(data[:16]) is True:
            return decoder(io.BytesIO(data), "")
    raise ValueError("not a picture" if data else "the file is empty")


def _from_deep(data: bytes) -> Image.Image:
    """Pillow cuts deep colours to their top byte, and cannot open floats in colour at all."""
    image = Image.fromarray(_without_lone_band(deep_images.in_8_bits(deep_images.samples_of(data))))
    image.format, image.info["deep"] = "PNG" if data.startswith(b"\x89PNG") else "TIFF", True
    if image.format == "PNG":
        image.info["exif"] = _identified(data).info.get("exif", b"")
    else:
        image.getexif().load_from_fp(io.BytesIO(data))
    return image


def _without_lone_band[Value: np.generic](samples: NDArray[Value]) -> NDArray[Value]:
    return samples[..., 0] if samples.shape[2] == 1 else samples


def stored_values(data: bytes) -> NDArray[np.generic]:
    """The numbers in an upright mask: grey levels or a palette's indices as (height, width), or else RGB or RGBA."""
    with _opened(data) as image:
        if image.info.get("deep"):
            return _without_lone_band(deep_images.samples_of(data))
        return _turned(image if image.mode in ("L", "P", "RGB", "RGBA") else image.convert("RGBA"), image)


def palette_of(data: bytes) -> list[int]:
    """Red, green and blue for each index in turn. Empty if the picture has none."""
    with _opened(data) as image:
        return (image.mode == "P" and image.getpalette()) or []


def inspect(data: bytes) -> ImageFacts:
    """Measure a picture, and make sure that it decodes to its end."""
    header = _header_of_whole_jpeg(data)
    return _facts_of_header(header + _JPEG_END) if header else _facts(data)


def _header_of_whole_jpeg(data: bytes) -> bytes:
    """What precedes a JPEG's one scan, if that runs unbroken to the end marker. Such a scan cannot fail to decode."""
    for marker, _, end in _jpeg_segments(data):
        if marker == _JPEG_SCAN:
            following = _JPEG_MARKER.search(data, end)
            return data[:end] if following and following[0] == _JPEG_END else b""
    return b""


def _jpeg_segments(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """The marker, start and end of each, which is right as far as the first scan."""
    at = 2
    while data.startswith(_JPEG_START) and data[at : at + 1] == b"\xff":
        start, at = at, at + 2 + int.from_bytes(data[at + 2 : at + 4])
        yield data[start : start + 2], start, at


def _facts(data: bytes) -> ImageFacts:
    with _opened(data) as image:
        plain = image.format in ("JPEG", "PNG") and image.mode in ("RGB", "L") and not image.has_transparency_data
        stored, plain = image.size, plain and "deep" not in image.info
        image.draft("L", (1, 1))
        image.load()
        orientation, suffix = _orientation(image), _SUFFIX_OF[str(image.format)]
        width, height = _upright_size(stored, image)
        return ImageFacts(width, height, orientation, suffix, plain and orientation == 1, _capture_time(image))


_facts_of_header = functools.lru_cache(maxsize=8)(_facts)  # the files of one export share theirs


def _upright_size(stored: tuple[int, int], image: Image.Image) -> tuple[int, int]:
    return (stored[1], stored[0]) if _orientation(image) > 4 else stored


def _orientation(image: Image.Image) -> int:
    value = image.getexif().get(ExifTags.Base.Orientation, 1)
    return int(value) if value in range(1, 9) else 1


def _capture_time(image: Image.Image) -> str:
    stamp = str(image.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal, ""))[:19]
    return stamp.replace(":", "-", 2).replace(" ", "T") if stamp[:1] in ("1", "2") else ""


def load(source: Source, longest_side: int | None = None) -> Pixels:
    """The upright RGB pixels, (height, width, 3), shrunk to `longest_side` if the picture is larger."""
    return load_with_size(source, longest_side)[0]


def load_with_size(source: Source, longest_side: int | None = None) -> tuple[Pixels, tuple[int, int]]:
    """As `load`, with the width and height that the upright picture had before it was shrunk."""
    with _opened(source) as image:
        stored = image.size
        return _upright(image, longest_side), _upright_size(stored, image)


def load_grey(source: Source, least_side: int) -> Pixels:
    """The upright grey levels, at whatever size from `least_side` up is the quickest to decode."""
    with _opened(source) as image:
        image.draft("L", shrunk(image.size, least_side))
        grey = image if image.mode == "L" and not image.has_transparency_data else _to_rgb(image).convert("L")
        return _turned(grey.reduce(max(1, max(grey.size) // least_side)), image)


def _upright(image: Image.Image, longest_side: int | None) -> Pixels:
    size = shrunk(image.size, longest_side)
    drafted = image.draft(None, size)
    image.load()
    # A reduced JPEG is padded to whole pixels; the draft's box says which part is picture.
    return _turned(_to_rgb(image).resize(size, Image.Resampling.BILINEAR, drafted[1] if drafted else None, 3), image)


def _turned(picture: Image.Image, image: Image.Image) -> Pixels:
    orientation = _orientation(image)
    return np.asarray(picture.transpose(_UPRIGHT[orientation]) if orientation > 1 else picture)


def shrunk(size: tuple[int, int], longest_side: int | None) -> tuple[int, int]:
    """The width and height at which a picture of this size is loaded."""
    scale = min(1, longest_side / max(size)) if longest_side else 1
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def encode(pixels: Pixels, suffix: str = ".jpg", quality: int = 95) -> bytes:
    """The bytes of a JPEG or PNG file. Colour keeps its full resolution, since small lesions differ by little else."""
    buffer = io.BytesIO()
    kind = "PNG" if suffix == ".png" else "JPEG"
    Image.fromarray(pixels).save(buffer, kind, quality=quality, subsampling=0, compress_level=1)
    return buffer.getvalue()


def pixel_digest(data: bytes, facts: ImageFacts) -> str:
    """A hash of what a picture shows, which stays the same when its EXIF or any other tags are edited."""
    if not (coded := _jpeg_without_tags(data)):
        pixels = load(data)
        return content_hash(repr(pixels.shape).encode() + pixels.tobytes())[:32]
    header, scan = coded
    digest = hashlib.sha256(header + bytes([facts.orientation]))
    digest.update(scan)
    return digest.hexdigest()[:32]


def _jpeg_without_tags(data: bytes) -> tuple[bytes, memoryview] | None:
    """A JPEG's tables, and all from its first scan on. That is many times quicker than decoding it."""
    tables: list[bytes] = []
    for marker, start, end in _jpeg_segments(data):
        if marker == _JPEG_SCAN:
            return b"".join(tables), memoryview(data)[start:]
        if marker[-1] not in _JPEG_TAGS:
            tables.append(data[start:end])
    return None
