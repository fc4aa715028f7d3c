"""How sure a figure is. Its variance is a sum of parts: the luck of the test photos, and that of the training runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from leafdata.core.boxes import Floats
from leafdata.metrics.average_precision import Weights, defined_mean
from leafdata.metrics.matching import Integers

ALPHA, POWER = 0.05, 0.8
FEWEST_GROUPS = 5
MOST_SEEDS, MOST_FOLDS = 30, 20

_BLOCKS, _RARE = 100, 10
_NO_SPREAD = 1e-24  # below this, figures vary by rounding alone


class Part(NamedTuple):
    variance: float
    freedom: float


def jackknife(groups: Integers) -> Weights:
    """A first draw with every photo, and then one without each block of groups. `groups` numbers each photo's."""
    numbers, names = pd.factorize(groups, sort=True)
    block = np.random.default_rng(0).permutation(len(names)) % _BLOCKS
    blocks = min(len(names), _BLOCKS)
    return Weights(block[numbers], 1 - np.eye(blocks + 1, blocks, -1, np.int64))


def of_photos(draws: Floats, groups: int) -> Part:
    """`draws` is a figure under the `jackknife`, and `groups` is how many have a true box that it rests on."""
    left_out = draws[1:][np.isfinite(draws[1:])]
    if groups < FEWEST_GROUPS or len(left_out) < 2:
        return Part(math.nan, math.nan)
    return Part(float((len(left_out) - 1) * left_out.var()), min(len(left_out), groups) - 1)


def of_photos_in_a_mean(draws: Floats, groups: int, groups_of_class: Integers) -> Part:
    """For the mean over classes of `draws`, which is (draws, classes).

    A class in a few groups can bring most of the variance, and that is then known no better than its few groups tell.
    """
    whole = of_photos(defined_mean(draws, 1), groups)
    present, rare = groups_of_class > 0, (groups_of_class > 1) & (groups_of_class < _RARE)
    if not rare.any() or not whole.variance > _NO_SPREAD:
        return whole
    variances = np.nanvar(draws[1:, present], axis=0) + _NO_SPREAD
    doubt = ((variances[rare[present]] / variances.sum()) ** 2 / (groups_of_class[rare] - 1)).sum()
    return whole._replace(freedom=min(whole.freedom, 1 / max(float(doubt), 1e-9)))


def of_lone_classes(groups_of_class: Integers) -> Part:
    """The jackknife cannot see how a class would vary that lies in one group, so it may be anywhere from 0 to 1."""
    return Part(int((groups_of_class == 1).sum()) / 12 / max(int((groups_of_class > 0).sum()), 1) ** 2, math.inf)


@dataclass(frozen=True)
class Estimate:
    """A figure, and what it is uncertain by. A part that is NaN leaves it without an interval.

    Attributes:
        fixed: The parts that more training would not shrink.
        runs: For each model, its figure in each run.
        folds: A difference in each fold. Folds share training photos, for which Nadeau and Bengio's formula allows.
    """

    value: float
    fixed: Sequence[Part] = ()
    runs: Sequence[Floats] = ()
    folds: Floats | None = None

    def _error(self, count: int | None = None) -> tuple[float, float]:
        """The standard error and Satterthwaite's degrees of freedom, as they would be with so many seeds or folds."""
        runs = ((scores, count or len(scores)) for scores in (each[np.isfinite(each)] for each in self.runs))
        parts = [*self.fixed, *(Part(scores.var(ddof=1) / n, n - 1) for scores, n in runs if len(scores) > 1)]
        if self.folds is not None:
            k = count or len(self.folds)
            parts.append(Part(self.folds.var(ddof=1) * k / len(self.folds) * (1 / k + 1 / (k - 1)), k - 1))
        if not (variance := sum(part.variance for part in parts)) > _NO_SPREAD:
            return math.nan, math.nan
        return math.sqrt(variance), 1 / max(sum((own / variance) ** 2 / freedom for own, freedom in parts), 1e-9)

    @property
    def interval(self) -> tuple[float, float]:
        error, freedom = self._error()
        reach = float(stdtrit(freedom, 1 - ALPHA / 2)) * error
        return self.value - reach, self.value + reach

    @property
    def p(self) -> float:
        """Two-sided, for a difference from zero."""
        error, freedom = self._error()
        return 2 * float(stdtr(freedom, -abs(self.value) / error))

    def detectable(self, comparisons: int = 1, count: int | None = None) -> float:
        """The true difference that would be named about four times in five, at Holm's first step."""
        error, freedom = self._error(count)
        return float(stdtrit(freedom, [1 - ALPHA / 2 / comparisons, POWER]).sum()) * error

    def runs_needed(self, target: float, comparisons: int = 1) -> float:
        """The fewest seeds or folds, from today's up, at which the `target` is detectable; NaN if none will do."""
        now, most = (len(self.folds), MOST_FOLDS) if self.folds is not None else (len(self.runs[0]), MOST_SEEDS)
        enough = (count for count in range(now, max(now, most) + 1) if self.detectable(comparisons, count) <= target)
        return next(enough, math.nan)
