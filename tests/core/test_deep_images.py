"""Pictures of any bit depth look as their 8-bit twin does."""

import io
from contextlib import suppress

import imagecodecs
import numpy as np
import pytest
import tifffile
from helpers.datasets import texture

from leafdata.core import images

COLOUR = np.asarray(texture(1)).copy()
COLOUR[0, :2] = [[0], [255]]
GREY = COLOUR[..., 0]


def tiff(samples, **options):
    tifffile.imwrite(data := io.BytesIO(), samples, **options)
    return data.getvalue()


def deepened(pixels, white, kind):
    return (pixels * (white / 255)).round(6 if np.dtype(kind).kind == "f" else 0).astype(kind)


@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize(
    ("white", "kind"),
    [
        (255, "u2"),
        (1023, "u2"),
        (4095, "u2"),
        (16383, ">u2"),
        (65535, "u2"),
        (4095, "i2"),
        (65535, "i4"),
        (1, "f2"),
        (1, "f4"),
        (1, "f8"),
        (255, "f4"),
    ],
)
def test_any_depth(pixels, white, kind):
    samples = deepened(pixels, white, kind)
    files = [tiff(samples, photometric="rgb" if pixels.ndim == 3 else None, compression="lzw")]
    files += [imagecodecs.png_encode(samples)] if kind == "u2" else []
    for data in files:
        facts = images.inspect(data)
        assert (facts.width, facts.height, facts.plain) == (100, 80, False)
        assert abs(images.load(data).astype(int) - np.atleast_3d(pixels)).max() <= 1


def test_planes_further_bands_and_orientation():
    samples = deepened(COLOUR, 4095, "u2")
    assert (images.load(tiff(np.moveaxis(samples, 2, 0), photometric="rgb", planarconfig="separate")) == COLOUR).all()
    assert (images.load(tiff(np.dstack([samples, GREY]), photometric="rgb", extrasamples=[0])) == COLOUR).all()
    turned = tiff(samples, photometric="rgb", extratags=[(274, "H", 1, 6)])
    assert np.array_equal(images.load(turned), np.rot90(COLOUR, -1))
    assert (images.inspect(turned).width, images.inspect(turned).orientation) == (80, 6)
    with pytest.raises(images.UnreadableImageError, match="5 bands"):
        images.inspect(tiff(np.zeros((8, 8, 5), "u2"), photometric="minisblack", planarconfig="contig"))


@pytest.mark.parametrize(("least", "most", "kind"), [(-1, 1, "f4"), (21, 34, "f4"), (29400, 30700, "u2")])
def test_an_index_or_a_temperature_keeps_its_contrast(least, most, kind):
    samples = (least + GREY / 255 * (most - least)).astype(kind)
    if kind == "f4":
        samples[-1, :2] = np.nan, -9999
    assert abs(images.load(tiff(samples))[:-1, :, 0].astype(int) - GREY[:-1]).max() <= 1


@pytest.mark.parametrize(
    "data",
    [tiff(deepened(COLOUR, 4095, "u2"), compression="zlib"), imagecodecs.png_encode(deepened(COLOUR, 4095, "u2"))],
    ids=["TIFF", "PNG"],
)
def test_a_damaged_one_is_read_or_refused(data, capped):
    random = np.random.default_rng(0)
    with pytest.raises(images.UnreadableImageError):
        images.inspect(data[:-2000])
    for _ in range(200):
        damaged = bytearray(data)
        damaged[random.integers(4, 250)] = random.integers(256)
        with suppress(images.UnreadableImageError):
            assert images.load(bytes(damaged)).shape[2] == 3
