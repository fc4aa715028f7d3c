"""Trains one model many times, and compares its runs as if they were different models. Every winner is a false one.

python repeated_runs.py roboflow-apple --seeds 24 --epochs 20 --imgsz 96
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import leafdata
from leafdata.metrics.average_precision import METRICS, Tally, Weights, defined_mean
from leafdata.metrics.designs import Design, ModelScores
from leafdata.metrics.uncertainty import ALPHA, jackknife
from leafdata.study.analysis.scoring import score_study
from leafdata.study.record import find_study

RESAMPLES, COMPARISONS = 1000, 1000

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("source")
parser.add_argument("--model", default="yolov8n")
parser.add_argument("--seeds", type=int, default=24)
parser.add_argument("--epochs", type=int)
parser.add_argument("--imgsz", type=int)
asked = parser.parse_args()

leafdata.ingest(asked.source)
leafdata.split(ratio="6:1:3")
leafdata.evaluate([asked.model], seeds=asked.seeds, epochs=asked.epochs, imgsz=asked.imgsz)
study = find_study(Path("leafdata-workspace/runs"), None)
jobs = score_study(study, pd.Series())
photos = study.dataset.images.loc[jobs[0].images]
groups, names = pd.factorize(photos["group"])
tallies = [Tally.of(job.matches, study.record.classes, job.threshold, photos.index) for job in jobs]

random = np.random.default_rng(0)
resamples = Weights(groups, random.multinomial(len(names), np.full(len(names), 1 / len(names)), RESAMPLES))
resampled = np.array([defined_mean(tally.scores(resamples)[..., -1], 1) for tally in tallies])


def by_bootstrap(ours, theirs):
    """As leafdata 0.3 decided: by resampling the test groups, and the seeds if there are several."""
    first, second = (resampled[random.choice(own, (len(own), RESAMPLES)), range(RESAMPLES)] for own in (ours, theirs))
    low, high = np.nanquantile(second.mean(axis=0) - first.mean(axis=0), [ALPHA / 2, 1 - ALPHA / 2])
    return not low <= 0 <= high


def by_todays_test(ours, theirs):
    first, second = (
        ModelScores(Design.HOLD_OUT, {(0, seed): tallies[seed] for seed in own}, groups, jackknife(groups))
        for own in (ours, theirs)
    )
    return second.difference(first, "map50_95").p < ALPHA


scores = pd.DataFrame(job.scores.iloc[-1] for job in jobs)[METRICS]
print(f"{len(jobs)} runs, tested on {len(photos)} photos in {len(names)} groups")
print(f"mAP50-95 {scores['map50_95'].mean():.3f}, with an SD of {scores['map50_95'].std():.3f} between runs")
for seeds in (seeds for seeds in (1, 3, 6) if 2 * seeds <= len(jobs)):
    pairs = [random.permutation(len(jobs))[: 2 * seeds].reshape(2, -1) for _ in range(COMPARISONS)]
    old, new = (np.mean([decide(*pair) for pair in pairs]) for decide in (by_bootstrap, by_todays_test))
    print(f"{seeds} against {seeds}: a winner by the bootstrap in {old:.1%}, and by today's test in {new:.1%}")
at_the_peak = score_study(replace(study, record=study.record.model_copy(update={"plateau": 0})), pd.Series())
for name, own in (("at the best F1", at_the_peak), ("in the middle of its plateau", jobs)):
    precision, recall = pd.DataFrame(job.scores.iloc[-1] for job in own)[["precision", "recall"]].to_numpy().T
    low, high = np.quantile(recall, [0.05, 0.95])
    f1 = np.mean(2 * precision * recall / (precision + recall).clip(1e-9))
    print(f"threshold {name}: recall {low:.2f} to {high:.2f}, F1 {f1:.3f}")
