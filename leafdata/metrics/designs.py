"""Which parts make up the uncertainty of a score, and of a difference, in each design of a study."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np

from leafdata.core.boxes import Floats
from leafdata.metrics.average_precision import METRICS, Tally, Weights, defined_mean
from leafdata.metrics.matching import Flags, Integers
from leafdata.metrics.uncertainty import (
    FEWEST_GROUPS,
    Estimate,
    Part,
    jackknife,
    of_lone_classes,
    of_photos,
    of_photos_in_a_mean,
)

FEWEST_SEEDS = 3
BY_THRESHOLD = ("precision", "recall")

type Tallies = Mapping[tuple[int, int], Tally]  # by fold and seed; the hold-out split is fold 0


class Design(Enum):
    HOLD_OUT = auto()  # on its test part or on another dataset
    FOLDS = auto()
    FOLDS_ON_OTHER_DATA = auto()


@dataclass(frozen=True)
class ModelScores:
    """All the jobs of one model. `groups` numbers the group of each photo, and `weights` is their `jackknife`."""

    design: Design
    tallies: Tallies
    groups: Integers
    weights: Weights

    @cached_property
    def by_run(self) -> Floats:
        """(runs, classes, metrics). A run is a seed of the hold-out split, or else a fold with its seeds averaged."""
        runs: dict[int, list[Floats]] = {}
        for (fold, seed), tally in sorted(self.tallies.items()):
            runs.setdefault(seed if self.design is Design.HOLD_OUT else fold, []).append(tally.scores()[0])
        return np.array([defined_mean(np.array(own), 0) for own in runs.values()])

    @cached_property
    def _draws(self) -> Floats:
        """(draws, classes, metrics). A small fold flatters AP, so the folds of each seed are scored as one."""
        tallies = iter(self.tallies.values())
        if self.design is Design.FOLDS:
            seeds = sorted({seed for _, seed in self.tallies})
            tallies = (Tally.pooled([own for key, own in self.tallies.items() if key[1] == seed]) for seed in seeds)
        return defined_mean(np.array([tally.scores(self.weights) for tally in tallies]), 0)

    @cached_property
    def _class_in_group(self) -> Integers:
        """(2, pairs)"""
        pairs = [np.array([each.true_class, self.groups[each.true_image]]) for each in self.tallies.values()]
        return np.unique(np.hstack(pairs), axis=1)

    @cached_property
    def _groups_of_class(self) -> Integers:
        return np.bincount(self._class_in_group[0], minlength=self.by_run.shape[1])

    @cached_property
    def groups_with_boxes(self) -> int:
        return len(np.unique(self._class_in_group[1]))

    @property
    def covers_training(self) -> bool:
        """Whether there are runs enough to tell the model from its luck."""
        return self.design is not Design.HOLD_OUT or len(self.by_run) >= FEWEST_SEEDS

    def within(self, images: Flags) -> ModelScores:
        """A slice, whose own groups are dealt into blocks."""
        weights, units = jackknife(self.groups[images]), np.zeros(len(images), np.int64)
        units[images] = weights.unit_of
        tallies = {key: tally.within(images) for key, tally in self.tallies.items()}
        return replace(self, tallies=tallies, weights=weights._replace(unit_of=units))

    def score(self, metric: str, of_class: int | None = None) -> Estimate:
        """Of one class, or else the mean of all."""
        draws, runs = self._draws[..., METRICS.index(metric)], self._by_run(metric, of_class)
        if of_class is None:
            value = defined_mean(draws[0], 0)
            fixed = [self._of_photos(draws), of_lone_classes(self._groups_of_class)]
        else:
            value, fixed = draws[0, of_class], [of_photos(draws[:, of_class], self._groups_of_class[of_class])]
        return Estimate(float(value), fixed, [runs] if self.covers_training else [])

    def difference(self, baseline: ModelScores, metric: str, as_trained: bool = False) -> Estimate:
        """Its mean over classes less the baseline's. `as_trained` asks only about these very predictions."""
        ours, theirs = self._by_run(metric), baseline._by_run(metric)
        value, unknown = float(ours.mean() - theirs.mean()), [Part(np.nan, np.nan)]
        if self.design is Design.FOLDS:
            return Estimate(value, unknown if self.groups_with_boxes < FEWEST_GROUPS else [], folds=ours - theirs)
        # The seeds of a hold-out split share one val part, and so the luck of its threshold.
        told_apart = self.covers_training and baseline.covers_training and metric not in BY_THRESHOLD
        if self.design is Design.HOLD_OUT and not (told_apart or as_trained):
            return Estimate(value, unknown)
        photos = [self._of_photos((self._draws - baseline._draws)[..., METRICS.index(metric)])]
        if self.design is Design.HOLD_OUT:
            return Estimate(value, photos, [] if as_trained else [ours, theirs])
        return Estimate(value, photos, folds=ours - theirs)

    def _by_run(self, metric: str, of_class: int | None = None) -> Floats:
        own = self.by_run[..., METRICS.index(metric)]
        return defined_mean(own, 1) if of_class is None else own[:, of_class]

    def _of_photos(self, draws: Floats) -> Part:
        return of_photos_in_a_mean(draws, self.groups_with_boxes, self._groups_of_class)
