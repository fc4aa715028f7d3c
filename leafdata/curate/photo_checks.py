"""Finds poor photos. Each must be unusual for its own source, and poor in itself."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from leafdata.core.findings import found

_LEAST_PEERS = 12  # a smaller source is judged against the whole workspace
_UNUSUAL = 2.5  # robust standard deviations

_SOFT, _HOPELESSLY_SOFT = 0.75, 0.4
_BRIGHT, _BURNT, _HOPELESSLY_BURNT = 175, 0.2, 0.8
_DARK, _HOPELESSLY_DARK = 50, 15
_TINTED = 0.18
_SMALL_SHARE, _SMALL, _HOPELESSLY_SMALL = 0.4, 320, 64


def photo_findings(images: pd.DataFrame, measures: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """`measures` has a row of `Measures` for each image."""
    sources = images["source"]
    peers = sources.where(sources.groupby(sources).transform("size") >= _LEAST_PEERS)

    def usual(values: "pd.Series[float]") -> "pd.Series[float]":
        return values.groupby(peers).transform("median").fillna(values.median())

    def oddness(values: "pd.Series[float]", least_spread: float) -> "pd.Series[float]":
        gaps = values - usual(values)
        return gaps / (1.4826 * usual(gaps.abs())).clip(lower=least_spread)

    def flagged(finding: str, which: "pd.Series[bool]", detail: str, *values: "pd.Series[float]") -> pd.DataFrame:
        """The first of the values also tells how bad it is: the further from the usual, the worse."""
        details = [detail.format(*row) for row in zip(*(each[which] for each in values), strict=True)]
        where = pd.DataFrame({"image_id": images.index[which]})
        return found(finding, where, details, (values[0] - usual(values[0])).abs()[which].to_numpy())

    sharpness, brightness, burnt = measures["sharpness"], measures["brightness"], measures["burnt"]
    light = oddness(brightness, 10)
    over = ((light > _UNUSUAL) & ((brightness > _BRIGHT) | (burnt > _BURNT))) | (burnt > _HOPELESSLY_BURNT)
    dim = oddness(brightness.add(5).map(np.log), 0.1) < -_UNUSUAL
    under = (dim & (brightness < _DARK)) | (brightness < _HOPELESSLY_DARK)
    soft = ((oddness(sharpness, 0.08) < -_UNUSUAL) & (sharpness < _SOFT)) | (sharpness < _HOPELESSLY_SOFT)
    yield flagged("blur", soft & ~over & ~under, "sharpness {:.2f}, usually {:.2f}", sharpness, usual(sharpness))
    yield flagged("overexposed", over, "brightness {:.0f}, usually {:.0f}", brightness, usual(brightness))
    yield flagged("underexposed", under, "brightness {:.0f}, usually {:.0f}", brightness, usual(brightness))

    # Disease tints a leaf and a backdrop tints the highlights; only the light tints both alike.
    tint = pd.Series(0.0, images.index)
    for red, blue in ((1, 0), (0, 1), (0.7, -0.7), (0.7, 0.7)):
        region, highlights = (measures[f"{at}red"] * red + measures[f"{at}blue"] * blue for at in ("", "highlight_"))
        shifts = region - usual(region), highlights - usual(highlights)
        shared = pd.concat(shifts, axis="columns").abs().min(axis="columns").where(shifts[0] * shifts[1] > 0, 0)
        tint = tint.clip(lower=shared.where(oddness(highlights, 0.03).abs() > _UNUSUAL + 1, 0))
    yield flagged("colour-cast", (tint > _TINTED) & ~over & ~under, "tinted by {:.0%}", tint.map(np.expm1))

    side = images[["width", "height"]].max(axis="columns").astype(float)
    tiny = ((side < _SMALL_SHARE * usual(side)) & (side < _SMALL)) | (side < _HOPELESSLY_SMALL)
    yield flagged("tiny", tiny, "{:.0f} px, usually {:.0f}", side, usual(side))
