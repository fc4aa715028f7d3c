"""How often each t-test declares a winner between two learners that are equally good: `python false_winners.py`.

Each trial draws a dataset of two classes. The two learners are nearest-mean classifiers, and each is given its own half
of the features. The halves are equally informative, so any winner is a false one.
"""

import numpy as np

from leafdata.metrics.significance import paired_test
from leafdata.metrics.uncertainty import ALPHA


def fold_accuracies(features, labels, folds):
    accuracies = []
    for test in np.array_split(np.arange(len(labels)), folds):
        train = np.setdiff1d(np.arange(len(labels)), test)
        means = np.array([features[train][labels[train] == label].mean(axis=0) for label in (0, 1)])
        nearest = np.linalg.norm(features[test, None] - means, axis=2).argmin(axis=1)
        accuracies.append(np.mean(nearest == labels[test]))
    return np.array(accuracies)


def false_winners(folds, trials, samples=300, features=20, seed=0):
    """The shares of the trials in which the plain and the corrected test found a difference."""
    random, found = np.random.default_rng(seed), []
    for _ in range(trials):
        labels = random.integers(2, size=samples)
        first, second = random.normal(0.2 * labels[:, None], size=(2, samples, features))
        test = paired_test(fold_accuracies(first, labels, folds) - fold_accuracies(second, labels, folds))
        found.append([test.p < ALPHA, test.p_corrected < ALPHA])
    return np.mean(found, axis=0)


if __name__ == "__main__":
    for folds in (3, 5, 10):
        plain, corrected = false_winners(folds, trials=10_000)
        print(f"{folds} folds: the plain test {plain:.1%}, the corrected one {corrected:.1%}")
