"""How often leafdata names a false winner, and how often its intervals hold the truth: `python honest_verdicts.py`.

The studies are simulated, so the truth is known. Each group of photos has a few boxes of one class, and lookalikes.
The last class is rare. Each training run is lucky or not, by an SD of `spread` in mAP50-95.
"""

import argparse
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from leafdata.metrics.average_precision import PLATEAU, Tally, best_threshold
from leafdata.metrics.designs import Design, ModelScores
from leafdata.metrics.matching import match
from leafdata.metrics.uncertainty import ALPHA, jackknife

SHARES, EASE = np.array([0.45, 0.33, 0.2, 0.02]), np.array([1.6, 1.2, 1.0, 0.5])
GAIN_OF_EASE = 0.205  # in mAP50-95
METRIC, RARE = "map50_95", len(SHARES) - 1


@dataclass
class Photos:
    """Each thing on them that a model might box: its `group`, its `kind`, whether it is `real`, and its `ease`."""

    random: np.random.Generator
    group: np.ndarray
    kind: np.ndarray
    real: np.ndarray
    ease: np.ndarray

    @classmethod
    def drawn(cls, random, groups):
        ends = np.round(np.cumsum(SHARES[::-1]) * groups)
        classes = RARE - np.searchsorted(ends, np.arange(groups), side="right")
        things = [np.repeat(np.arange(groups), random.poisson(3, groups) + least) for least in (1, 0)]
        group, real = np.concatenate(things), np.repeat([True, False], list(map(len, things)))
        kind = np.where(real | (random.random(len(real)) < 0.5), classes[group], random.choice(classes, len(real)))
        ease = np.where(real, EASE[kind] + random.normal(0, 0.6, groups)[group], -0.8)
        return cls(random, group, kind, real, ease + random.normal(0, 0.8, len(ease)))

    def varied(self, by_group, by_box):
        """As a model, or one run of it, sees them."""
        of_groups = self.random.normal(0, by_group, self.group.max() + 1)[self.group]
        return replace(self, ease=self.ease + of_groups + self.random.normal(0, by_box, len(self.ease)))

    def predicted(self, luck=0.0):
        """Each thing's score, and how many of the ten IoU thresholds its box meets."""
        score = self.varied(0.2, 0.35).ease + self.real * luck / GAIN_OF_EASE
        return score, (self.real & (score > -0.8)) * (1.8 * score + self.random.normal(4.5, 1.5, len(score))).astype(
            int
        )

    def job(self, spread, tested=True):
        """A run on the `tested` things. Each class's scores are shifted, as no two models have one scale."""
        score, met = self.predicted(self.random.normal(0, spread))
        score = score + self.random.normal(0, 0.15, len(SHARES))[self.kind]
        own = np.flatnonzero(np.broadcast_to(tested, score.shape))
        ranked, real = own[np.argsort(-score[own])], own[self.real[own]]
        hits, standing = met[ranked] > np.arange(10)[:, None], (np.arange(len(ranked)) + 0.5) / len(real)
        boxes = self.group[real], self.kind[real], self.group[ranked], self.kind[ranked]
        return Tally(len(SHARES), *boxes, hits, ~hits, score[ranked] > 0, standing)


@cache
def endless():
    return Photos.drawn(np.random.default_rng(0), 50_000).varied(0.3, 0.3)


@cache
def true_scores():
    return endless().job(0).scores()[0, :, -1]


def one_study(random, design, groups, runs, spread):
    """Of two equally good models: whether one wins, and whether any intervals of the first hold the truth."""
    photos, numbers, models = Photos.drawn(random, groups), np.arange(groups), []
    for model in (photos.varied(0.3, 0.3), photos.varied(0.3, 0.3)):
        keys = [(0, run) if design is Design.HOLD_OUT else (run + 1, 0) for run in range(runs)]
        jobs = {key: model.job(spread, design is not Design.FOLDS or photos.group % runs == key[0] - 1) for key in keys}
        models.append(ModelScores(design, jobs, numbers, jackknife(numbers)))
    first, half = models[0], numbers * 0.618 % 1 < 0.5  # a slice that is spread over the classes and the folds

    def mean_over(things):
        return true_scores()[np.unique(photos.kind[photos.real & things])].mean()

    p = models[1].difference(first, METRIC, as_trained=runs == 1).p
    return {
        "false winners": np.nan if np.isnan(p) else p < ALPHA,
        "covered": holds(first.score(METRIC), mean_over(True)),
        "a slice": holds(first.within(half).score(METRIC), mean_over(half[photos.group])),
        "a class": holds(first.score(METRIC, 2), true_scores()[2]),
        "the rare class": holds(first.score(METRIC, RARE), true_scores()[RARE]),
    }


def holds(estimate, truth):
    low, high = estimate.interval
    return np.nan if np.isnan(low) else low <= truth <= high


def rates(design, groups, runs, spread, trials):
    found = (one_study(np.random.default_rng([groups, trial]), design, groups, runs, spread) for trial in range(trials))
    return pd.DataFrame(found, dtype=float).mean()


def range_of_recall(groups, plateau, trials):
    """The central 90% of one model's true recall, as its threshold comes from one val part or another."""
    score, met = endless().predicted()
    found = [
        np.where(met > 0, score, -np.inf)[endless().real & (endless().kind == kind)] for kind in range(len(SHARES))
    ]
    recalls = []
    for trial in range(trials):
        val = Photos.drawn(np.random.default_rng([groups, trial]), groups).varied(0.3, 0.3)
        score, met = val.predicted()
        things = pd.DataFrame({"image_id": range(len(score)), "class": val.kind, "x1": 0, "y1": 0, "x2": 9, "y2": 9})
        said = things.assign(score=1 / (1 + np.exp(-1.5 * score)), x2=np.where(met > 0, 9, 2))
        threshold = best_threshold(match(things[val.real].assign(difficult=False, crowd=False), said), plateau)
        recalls.append(np.mean([(own >= np.log(threshold / (1 - threshold)) / 1.5).mean() for own in found]))
    return np.quantile(recalls, [0.05, 0.95])


STUDIES = {
    "hold-out, 3 seeds": [
        (Design.HOLD_OUT, groups, 3, spread) for groups, spread in ((10, 0.02), (40, 0.02), (250, 0.04))
    ],
    "5 folds": [(Design.FOLDS, groups, 5, spread) for groups, spread in ((30, 0.02), (250, 0.02), (500, 0.04))],
    "10 folds": [(Design.FOLDS, 250, 10, 0.02)],
    "--on, 5 folds": [(Design.FOLDS_ON_OTHER_DATA, groups, 5, 0.02) for groups in (10, 250)],
    "two files": [(Design.HOLD_OUT, groups, 1, 0) for groups in (5, 40, 250)],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    for name, cases in STUDIES.items():
        for case in cases:
            told = ", ".join(f"{what} {rate:.1%}" for what, rate in rates(*case, trials).dropna().items())
            print(f"{name}, {case[1]} groups, spread {case[3]}: {told}", flush=True)
    for groups in (10, 40, 200):
        peak, middle = ("{:.2f} to {:.2f}".format(*range_of_recall(groups, each, 300)) for each in (0, PLATEAU))
        print(f"recall with {groups} val groups: {peak} at the best F1, {middle} in the middle of its plateau")
