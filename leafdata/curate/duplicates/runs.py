"""Runs of shots: the frames of a video, a burst, or numbered shots. A long one is cut, so that it can be split."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from leafdata.core.graphs import both_ways
from leafdata.curate.duplicates import matches as grades

SHORT_RUN = 20
_BURST_GAP, _MOST_IN_A_SECOND = pd.Timedelta(seconds=3), 30  # a camera with no clock gives all its shots one time
_MOST_NUMBERS_SKIPPED = 8
_LEAST_OVERLAP, _MOST_OVERLAPS_OF_A_PHOTO = 0.03, 100


def longest_run(photos: int) -> int:
    """The most photos that a run may join: about a tenth of all."""
    return int(SHORT_RUN * 2 ** (max(1, photos // 125).bit_length() - 1))


@dataclass(frozen=True)
class Runs:
    """The runs of one rule.

    Attributes:
        places: For each image in one, its `run` and its `place` there, from 1. Versions of a shot share theirs.
        limit: The most photos that they may join.
        margin: How many shots on each side of a cut are not scored.
        reach: How many places apart two shots may still show the same.
    """

    rule: str
    places: pd.DataFrame
    limit: int
    margin: int = 2
    reach: int = 2

    def steps(self) -> pd.DataFrame:
        """A link from each shot to the next, in order."""
        shots = self.places.sort_values(["run", "place"], kind="stable").reset_index(names="second")
        return shots.assign(first=shots.groupby("run")["second"].shift(), rule=self.rule).dropna()

    def across_cuts(self, group: pd.Series[str]) -> pd.DataFrame:
        """The pairs within reach that lie in two groups, and whether they are `beside` the cut."""
        shots = self.places.join(group.rename("group")).reset_index(names="first")
        earlier = pd.concat(shots.assign(place=shots["place"] + n, apart=n) for n in range(1, self.reach + 1))
        pairs = earlier.merge(shots.drop_duplicates(["run", "place", "group"])[["run", "place", "group"]], on=_PLACE)
        pairs = pairs[pairs["group_x"] != pairs["group_y"]].rename(columns={"group_y": "group"})
        pairs = pairs.merge(shots.rename(columns={"first": "second"}), on=[*_PLACE, "group"])
        return pairs[["first", "second"]].assign(rule=self.rule, beside=pairs["apart"] <= self.margin)


_PLACE = ["run", "place"]


def runs_in(images: pd.DataFrame, numbered: pd.DataFrame) -> Iterator[Runs]:
    """`images` have their `photo` and `camp`. `numbered` are PlantVillage's shots, whose blocks are joined already."""
    frames = images[images["video"] != ""]
    videos = _placed(frames["source"] + "/" + frames["video"] + "\n" + frames["camp"], frames["frame"])
    yield Runs("video", videos, longest_run(images["photo"].nunique()))

    times = pd.to_datetime(images["taken_at"], format="%Y-%m-%dT%H:%M:%S", errors="coerce").dropna()
    timed = images.loc[times.index]
    timed = timed[timed.groupby(["source", "taken_at"])["photo"].transform("nunique") <= _MOST_IN_A_SECOND]
    bursts = _broken_at_gaps(timed["source"] + "\n" + timed["camp"], times[timed.index], _BURST_GAP)
    # Within a second, the names tell the order.
    first_name = timed.groupby("photo")["source_path"].transform("min")
    yield Runs("burst", _placed(bursts, timed["taken_at"] + first_name), SHORT_RUN)

    shots = numbered.dropna(subset="series")
    series = shots["series"] + "\n" + images.loc[shots.index, "camp"]
    # Where numbers are missing, as in any subset, two neighbours are less likely to show one leaf.
    for gap, margin, reach in ((1, 1, 1), (_MOST_NUMBERS_SKIPPED, 0, 3)):
        yield Runs("leaf", _placed(_broken_at_gaps(series, shots["number"], gap), shots["number"]), 0, margin, reach)


def _broken_at_gaps(series: pd.Series[str], at: pd.Series, gap: object) -> pd.Series[str]:
    shots = pd.DataFrame({"series": series, "at": at}).sort_values(["series", "at"], kind="stable")
    return (~(shots.groupby("series")["at"].diff() <= gap)).cumsum().astype("str").reindex(series.index)


def _placed(run: pd.Series[str], order: pd.Series) -> pd.DataFrame:
    ranks = pd.Series(pd.factorize(order, sort=True)[0], order.index)
    return pd.DataFrame({"run": run, "place": ranks.groupby(run).rank(method="dense").astype(int)})


def overlaps_across_cuts(matched: pd.DataFrame, group: pd.Series[str]) -> pd.DataFrame:
    """The pairs in two groups that share pixels, found by following the `matched` pictures outwards from each cut.

    The search compares a frame only with its likest neighbours, but a slow pan shows one spot in many.
    """
    apart = (matched["first"].map(group) != matched["second"].map(group)).to_numpy()
    if not apart.any():
        return matched.loc[apart, ["first", "second"]]
    maps = grades.fits(matched)
    maps, steps = np.r_[maps, np.linalg.inv(maps)], both_ways(matched[["first", "second"]]).reset_index(names="map")
    found = latest = steps[np.r_[apart, apart]]
    composed = maps[latest["map"]]
    while len(latest) and len(found) < _MOST_OVERLAPS_OF_A_PHOTO * len(group):
        # The far end moves on by a step, and then each pair is turned round, so that the other end will.
        ends = latest[["first", "second"]].set_axis(["start", "first"], axis="columns").assign(at=range(len(latest)))
        further = (
            ends.merge(steps, on="first").drop_duplicates(["start", "second"]).assign(first=lambda at: at["start"])
        )
        known = pd.MultiIndex.from_frame(found[["first", "second"]])
        further = further[
            (further["first"].map(group) != further["second"].map(group))
            & ~pd.MultiIndex.from_frame(further[["first", "second"]]).isin(known)
        ]
        composed = maps[further["map"]] @ composed[further["at"]]
        overlapping = grades.share_inside(composed) >= _LEAST_OVERLAP
        latest, composed = both_ways(further[overlapping]), composed[overlapping]
        found, composed = pd.concat([found, latest]), np.r_[composed, np.linalg.inv(composed)]
    return found.loc[found["first"] < found["second"], ["first", "second"]].drop_duplicates()
