"""Tests whether a photo's class can be told without looking at what is labelled."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from leafdata.core.boxes import Floats
from leafdata.core.dataset import Dataset
from leafdata.core.words import listed

CUES = {"backdrop": "what lies outside the boxes", "size": "the picture's size", "source": "the source"}

_LEAST_PHOTOS, _LEAST_GROUPS = 10, 3
_LEAST_GAIN, _STANDARD_ERRORS = 0.2, 2  # the gain is a share of the way from chance to certainty


@dataclass(frozen=True)
class Shortcuts:
    """How well the nearest photo of another group tells the class.

    Attributes:
        cues: For each `cue` the `accuracy` as a mean over classes, that of `chance`, and whether a shortcut is `found`.
        classes: For each `cue` that is found and each `class` that it gives away, its `accuracy`.
    """

    cues: pd.DataFrame
    classes: pd.DataFrame


def sample_for(dataset: Dataset, size: int) -> pd.Series[str]:
    """The commonest class on each of some photos in use, as many of each class as there is room for."""
    images = dataset.images[dataset.images["excluded"] == ""]
    counts = dataset.boxes[dataset.boxes["image_id"].isin(images.index)].groupby(["image_id", "class"]).size()
    commonest = counts.sort_values(ascending=False, kind="stable").reset_index().drop_duplicates("image_id")
    photos = (
        images[["sha256"]].assign(group=_groups(images)).join(commonest.set_index("image_id")["class"], how="inner")
    )
    classes = photos.groupby("class")["group"]
    photos = photos[(classes.transform("size") >= _LEAST_PHOTOS) & (classes.transform("nunique") >= _LEAST_GROUPS)]
    kinds = photos["class"].nunique()
    each = max(size // kinds, _LEAST_PHOTOS) if kinds > 1 else 0
    return photos.sort_values("sha256").groupby("class").head(each)["class"].head(4 * size)


def shortcuts_in(images: pd.DataFrame, classes: pd.Series[str], backdrops: Floats) -> Shortcuts:
    """`images` and `backdrops` are those of the sample. A photo that its boxes fill has NaN for a backdrop."""
    sizes = np.log(images[["width", "height"]].to_numpy(float))
    features = {"backdrop": backdrops, "size": sizes, "source": pd.get_dummies(images["source"]).to_numpy(float)}
    cues, given_away = [], []
    for cue, values in features.items():
        known = ~np.isnan(values).any(axis=1)
        own, groups = classes[known], _groups(images)[known]
        if own.nunique() < 2:
            continue
        accuracies = pd.Series(_hits(values[known], own, groups), own.index).groupby(own).mean()
        chance = 1 / len(accuracies)
        # Photos of one group are not independent, so each group counts once.
        error = np.sqrt(chance * (1 - chance) * (1 / groups.groupby(own).nunique()).sum()) * chance
        bar = chance + _LEAST_GAIN * (1 - chance)
        found = bool(accuracies.mean() >= bar + _STANDARD_ERRORS * error)
        cues.append((cue, accuracies.mean(), chance, found))
        given_away += [(cue, name, accuracy) for name, accuracy in accuracies.items() if found and accuracy >= bar]
    return Shortcuts(
        pd.DataFrame(cues, columns=["cue", "accuracy", "chance", "found"]).astype({"found": bool}),
        pd.DataFrame(given_away, columns=["cue", "class", "accuracy"]),
    )


def told(cues: pd.DataFrame) -> str:
    """A sentence on those that are found, or nothing."""
    found = cues[cues["found"]]
    ways = listed(f"by {CUES[cue]} for {accuracy:.0%} of photos" for cue, accuracy, *_ in found.to_numpy())
    return f"The class can be told {ways}, where chance gives {found['chance'].max():.0%}." if len(found) else ""


def _groups(images: pd.DataFrame) -> pd.Series[str]:
    return images["group"].where(images["group"] != "", images["sha256"])


def _hits(values: Floats, classes: pd.Series[str], groups: pd.Series[str]) -> Floats:
    """The chance that each photo is told rightly. Among equally near ones, each class has the same say."""
    values = (values / (values.std(axis=0) + 1e-6)).astype(np.float32)
    kind, group = pd.factorize(classes)[0], pd.factorize(groups)[0]
    distances = np.where(group[:, None] == group, np.inf, sum(abs(column[:, None] - column) for column in values.T))
    nearest = distances <= distances.min(axis=1, keepdims=True) + 1e-6
    votes = nearest @ ((kind[:, None] == np.unique(kind)) / np.bincount(kind))
    return np.asarray(votes[np.arange(len(kind)), kind] / votes.sum(axis=1))
