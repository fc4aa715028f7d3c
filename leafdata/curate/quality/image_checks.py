"""Finds poor photos. Each must be unusual for its own source, and poor in itself."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from leafdata.core.dataset import Dataset
from leafdata.core.findings import found
from leafdata.core.graphs import both_ways
from leafdata.curate.selection import class_sets

type _Values = "pd.Series[float]"

_LEAST_PEERS = 12  # a smaller source is judged against the whole workspace
_UNUSUAL = 2.5  # robust standard deviations

_SOFT, _HOPELESSLY_SOFT = -0.25, -1.3
_BRIGHT, _BURNT, _HOPELESSLY_BURNT = 175, 0.45, 0.9
_DARK, _HOPELESSLY_DARK, _DULL_LIGHTS = 60, 15, 100
_TINTED, _UNUSUAL_TINT, _UNUSUAL_GREEN, _OTHER_COLOUR = 0.2, 3, 7, 0.2
_REDUNDANT = 0.7  # likeness
_SMALL_SHARE, _SMALL, _HOPELESSLY_SMALL = 0.4, 320, 64


class _Peers:
    """The photos that each is judged against."""

    def __init__(self, sources: pd.Series[str]) -> None:
        self._sources = sources.where(sources.groupby(sources).transform("size") >= _LEAST_PEERS)

    def usual(self, values: _Values) -> _Values:
        return values.groupby(self._sources).transform("median").fillna(values.median())

    def oddness(self, values: _Values, least_spread: float) -> _Values:
        """The gap to the usual value, in robust standard deviations."""
        gaps = values - self.usual(values)
        return gaps / (1.4826 * self.usual(gaps.abs())).clip(lower=least_spread)


def photo_findings(images: pd.DataFrame, measures: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """`measures` has a row of `Measures` for each image."""
    peers = _Peers(images["source"])

    def flagged(finding: str, which: pd.Series[bool], detail: str, values: _Values) -> pd.DataFrame:
        own, usual = values[which], peers.usual(values)[which]
        details = [detail.format(*pair) for pair in zip(own, usual, strict=True)]
        return found(finding, pd.DataFrame({"image_id": own.index}), details, (own - usual).abs().to_numpy())

    sharpness, brightness = measures["sharpness"], measures["brightness"]
    over, under = _exposure(measures, peers)
    soft = ((peers.oddness(sharpness, 0.1) < -_UNUSUAL) & (sharpness < _SOFT)) | (sharpness < _HOPELESSLY_SOFT)
    yield flagged("blur", soft & ~over & ~under, "sharpness {:.2f}, usually {:.2f}", sharpness.map(np.exp))
    yield flagged("overexposed", over, "brightness {:.0f}, usually {:.0f}", brightness)
    yield flagged("underexposed", under, "brightness {:.0f}, usually {:.0f}", brightness)
    tint = _tint(measures, peers)
    yield flagged("colour-cast", (tint > _TINTED) & ~over & ~under, "tinted by {:.0%}", tint.map(np.expm1))
    side = images[["width", "height"]].max(axis="columns").astype(float)
    tiny = ((side < _SMALL_SHARE * peers.usual(side)) & (side < _SMALL)) | (side < _HOPELESSLY_SMALL)
    yield flagged("tiny", tiny, "{:.0f} px, usually {:.0f}", side)


def alike_shots(dataset: Dataset, links: pd.DataFrame) -> dict[str, set[str]]:
    """For each photo, those that are nearly the same and have the same classes."""
    images = dataset.images
    close = both_ways(links[(links["rule"] == "shot") & (links["likeness"] >= _REDUNDANT)])
    ends = images[images["photo"].isin(close["first"].map(images["photo"]))].sort_values("excluded")
    classes = class_sets(ends, dataset.boxes).groupby(ends["photo"]).first()
    first, second = (close[end].map(images["photo"]) for end in ("first", "second"))
    return second[first.map(classes) == second.map(classes)].groupby(first).agg(set).to_dict()  # type: ignore[return-value]


def redundant_shots(
    images: pd.DataFrame, alike: dict[str, set[str]], faults: pd.Series[int], wins: pd.Series[int]
) -> pd.DataFrame:
    """Every image of a photo that is `alike` a better one which stays.

    `wins` is by how many of those each shot in use is the better, and `faults` weighs each image's other findings.
    """
    ranked = images.loc[wins.index].assign(faults=faults.reindex(wins.index, fill_value=0), losses=-wins)
    kept, stand_in = dict[str, str](), dict[str, str]()
    for photo, path in ranked.sort_values(["faults", "augmented", "losses", "sha256"])[
        ["photo", "source_path"]
    ].to_numpy():
        if better := sorted(kept[other] for other in alike[photo] & kept.keys()):
            stand_in[photo] = f"like {better[0]}"
        else:
            kept[photo] = path
    details = images["photo"].map(stand_in).dropna()
    return found("redundant", pd.DataFrame({"image_id": details.index}), details.tolist(), 0)


def _exposure(measures: pd.DataFrame, peers: _Peers) -> tuple[pd.Series[bool], pd.Series[bool]]:
    brightness, burnt = measures["brightness"], measures["burnt"]
    light = peers.oddness(brightness, 10)
    over = ((light > _UNUSUAL) & (brightness > _BRIGHT)) | ((light > _UNUSUAL - 1) & (burnt > _BURNT))
    dim = (peers.oddness(brightness.add(5).map(np.log), 0.1) < -_UNUSUAL) & (brightness < _DARK)
    # A thin subject on a black backdrop still has lights of its own.
    under = (dim | (brightness < _HOPELESSLY_DARK)) & (measures["lights"] < _DULL_LIGHTS)
    return over | (burnt > _HOPELESSLY_BURNT), under


def _tint(measures: pd.DataFrame, peers: _Peers) -> _Values:
    """Disease tints a leaf and a backdrop tints the highlights; only the light tints both alike."""
    leafy = (measures["highlight_red"] < 0.03) & (measures["highlight_blue"] < -0.1)
    gap = np.hypot(measures["red"] - measures["highlight_red"], measures["blue"] - measures["highlight_blue"])
    tint = pd.Series(0.0, measures.index)
    for angle in np.arange(12) * np.pi / 6:
        red, blue = np.cos(angle), np.sin(angle)
        region, highlights = (measures[f"{at}red"] * red + measures[f"{at}blue"] * blue for at in ("", "highlight_"))
        shift, highlight_shift = region - peers.usual(region), highlights - peers.usual(highlights)
        oddness = peers.oddness(highlights, 0.03)
        # Highlights on foliage look just like a cast towards green, so there it takes far more.
        odd = (oddness > _UNUSUAL_TINT).where(~leafy, (oddness > _UNUSUAL_GREEN) & (gap > _OTHER_COLOUR))
        tint = tint.clip(lower=shift.clip(upper=highlight_shift).where(odd & (shift > 0.6 * highlight_shift), 0))
    return tint
