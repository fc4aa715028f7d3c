"""Brings pictures of more than 8 bits, as lab and drone cameras save them, to 8."""

import io

import numpy as np
from numpy.typing import NDArray

from leafdata.core import limits

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_SENSOR_BITS = (8, 10, 12, 14, 16)
_NO_DATA_BELOW = -999  # maps mark missing pixels with -9999 or the least float
_FEW_LEVELS = 32


def is_deep(data: bytes) -> bool:
    if data.startswith(b"\x89PNG"):
        return data[24:25] == b"\x10"
    if not data.startswith(_TIFF_STARTS):
        return False
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as file:
        return bool(np.max(file.pages.first.bitspersample) > 8)


def samples_of(data: bytes) -> NDArray[np.generic]:
    """As stored, (height, width, bands): grey or RGB, and then any alpha. Raises ValueError."""
    import imagecodecs
    import tifffile

    if data.startswith(b"\x89PNG"):
        limits.require_few_pixels(int.from_bytes(data[16:20]) * int.from_bytes(data[20:24]))
        return np.atleast_3d(imagecodecs.png_decode(data))
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        page = file.pages.first
        limits.require_few_pixels(page.size // min(3, page.samplesperpixel or 1))
        if page.axes not in ("YX", "YXS", "SYX") or page.photometric > tifffile.PHOTOMETRIC.RGB or not page.size:
            raise ValueError("it is neither grey nor RGB. Save it as one of those")
        samples = np.atleast_3d(np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray())
        has_alpha = page.extrasamples[-1:] in ((tifffile.EXTRASAMPLE.ASSOCALPHA,), (tifffile.EXTRASAMPLE.UNASSALPHA,))
        if page.photometric == tifffile.PHOTOMETRIC.RGB:
            return samples[..., [0, 1, 2, -1]] if has_alpha else samples[..., :3]
        if samples.shape[2] - has_alpha not in (1, 3):
            raise ValueError(f"it has {samples.shape[2]} bands, and does not say which are RGB. Save three as RGB")
        return samples.max() - samples if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE else samples


def in_8_bits(samples: NDArray[np.generic]) -> NDArray[np.uint8]:
    """A file seldom says what its white is: a 12-bit sensor's values lie in 16-bit samples, and floats in any range."""
    bands = 1 if samples.shape[2] < 3 else 3
    parts = [samples[..., :bands], samples[..., bands:]]
    return np.dstack([_scaled(part, stretch=part is parts[0]) for part in parts if part.size])


def _scaled(samples: NDArray[np.generic], stretch: bool) -> NDArray[np.uint8]:
    values = samples.astype(np.float32)
    known = np.isfinite(values) & (values > _NO_DATA_BELOW)
    if not known.any():
        return np.zeros(values.shape, np.uint8)
    least, most = (
        float(end) for end in (values.min(initial=np.inf, where=known), values.max(initial=-1e9, where=known))
    )
    # Reflectance passes 1 in a highlight.
    if samples.dtype.kind == "f" and most <= 2:
        black, white = -1.0 if least < -0.1 else 0.0, 1.0
    else:
        black, white = 0, next((2**bits - 1 for bits in _SENSOR_BITS if most < 2**bits), most)
    if stretch and most > least and (least < black - 1 or (most - least) * 255 < _FEW_LEVELS * (white - black)):
        black, white = least, most  # as with temperatures, which would all be one grey
    values[~known] = black
    values -= black
    values *= 255 / (white - black)
    return values.clip(0, 255, out=values).round(out=values).astype(np.uint8)
