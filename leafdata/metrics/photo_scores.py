"""What agronomists report of a photo: the count of each class, how much it covers, and whether there is any."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from leafdata.core.boxes import Floats
from leafdata.metrics.matching import Matches


def covered_share(boxes: Floats) -> float:
    """The area under some boxes, given as shares of the sides. Where they overlap it counts once."""
    boxes = boxes.clip(0, 1)
    xs, ys = np.unique(boxes[:, 0::2]), np.unique(boxes[:, 1::2])
    covered = np.zeros((max(0, len(ys) - 1), max(0, len(xs) - 1)), bool)
    for (left, right), (top, bottom) in zip(
        xs.searchsorted(boxes[:, 0::2]), ys.searchsorted(boxes[:, 1::2]), strict=True
    ):
        covered[top:bottom, left:right] = True
    return float(np.diff(ys) @ covered @ np.diff(xs))


def photo_tallies(
    matches: Matches, photos: Sequence[str] | pd.Index[str], classes: Sequence[str], threshold: float
) -> pd.DataFrame:
    """For each class, sums over the photos that can be added up over jobs.

    A photo with a difficult box or a crowd of a class has no sure count of it, and is left out for that class.
    """

    def counts(table: pd.DataFrame) -> Floats:
        sizes = table.groupby(["image_id", "class"], observed=True).size().unstack(fill_value=0)
        return sizes.reindex(index=pd.Index(photos), columns=list(classes), fill_value=0).to_numpy(float)

    true, said = counts(matches.truth), counts(matches.predictions[matches.confident(threshold)])
    sure = counts(matches.truth[~matches.truth["counts"]]) == 0
    sums = {
        "photos": np.ones_like(true),
        "true": true,
        "excess": said - true,
        "error": abs(said - true),
        "with": true > 0,
        "found": (true > 0) & (said > 0),
        "cleared": (true == 0) & (said == 0),
    }
    return pd.DataFrame({name: (each * sure).sum(0) for name, each in sums.items()}, pd.Index(classes, name="class"))


def photo_scores(tallies: pd.DataFrame) -> pd.DataFrame:
    """From `photo_tallies`. A share of no photos is undefined."""
    photos, with_it = tallies["photos"], tallies["with"]
    return pd.DataFrame(
        {
            "photos_with": with_it,
            "photos_without": photos - with_it,
            "mean_count": tallies["true"] / photos,
            "count_error": tallies["error"] / photos,
            "count_bias": tallies["excess"] / photos,
            "sensitivity": tallies["found"] / with_it,
            "specificity": tallies["cleared"] / (photos - with_it),
        }
    )
