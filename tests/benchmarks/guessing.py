"""Detectors that cost nothing, so that a study's time is leafdata's own. Each gives 100 boxes to a picture."""

import numpy as np


def usual_boxes(random, pictures):
    """(pictures, 4, 5): class, centre and size. There is one in each quarter, mostly of that quarter's class."""
    kinds = np.where(random.random((pictures, 4)) < 0.8, np.arange(4), random.integers(5, size=(pictures, 4)))
    centres = random.uniform(0.26, 0.34, (pictures, 4, 2)) + 0.4 * np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
    return np.dstack([kinds, centres, random.uniform(0.2, 0.4, (pictures, 4, 2))])


class Guess:
    """Draws boxes as the benchmarks' labels are drawn, so that most of those are found."""

    seed = 0

    def train(self, context):
        pass

    def predict(self, pictures):
        random = np.random.default_rng([self.seed, *pictures[0][0, :4, 1]])
        kinds, centres, sizes = np.split(usual_boxes(random, 25 * len(pictures)).reshape(-1, 100, 5), [1, 3], axis=2)
        centres[:, 8:] = random.uniform(0.2, 0.8, centres[:, 8:].shape)
        corners = np.dstack([centres - sizes / 2, centres + sizes / 2]) * len(pictures[0])
        scores = random.uniform(0.5, 1, kinds.shape[:2]) / (1 + np.arange(100) // 4) ** 2
        return list(np.dstack([corners, scores, kinds]))


class OtherGuess(Guess):
    seed = 1
