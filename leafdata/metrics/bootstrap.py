"""Intervals from resampling whole groups of test photos. Every model gets the same resamples, so they are paired."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from leafdata.core.boxes import Floats
from leafdata.metrics.average_precision import Weights
from leafdata.metrics.significance import ALPHA

RESAMPLES = 1000
FEWEST_GROUPS = 10  # with fewer, an interval is far too narrow


class Interval(NamedTuple):
    """`p` is two-sided, for a difference from zero."""

    low: float = math.nan
    high: float = math.nan
    p: float = math.nan


def resamples(groups: pd.Series[str], number: int = RESAMPLES) -> Weights:
    """`groups` is by image id. The seed is fixed, so that a report can be recomputed."""
    units, names = pd.factorize(groups, sort=True)
    random = np.random.default_rng(0)
    draws = (random.integers(len(names), size=len(names)) for _ in range(number))
    counts = [np.bincount(draw, minlength=len(names)).astype(np.int16) for draw in draws]
    return Weights(pd.Series(units, groups.index), np.array(counts))


def interval(draws: Floats) -> Interval:
    """The central 95% of one figure's resampled values."""
    draws = draws[np.isfinite(draws)]
    if not len(draws):
        return Interval()
    low, high = np.quantile(draws, [ALPHA / 2, 1 - ALPHA / 2])
    beyond = min(np.count_nonzero(draws <= 0), np.count_nonzero(draws >= 0))
    return Interval(float(low), float(high), min(1.0, 2 * (beyond + 1) / (len(draws) + 1)))
