"""Measures how fast a model predicts: from pixels in memory to boxes, with resizing and NMS, in float32."""

import statistics
import time
from collections.abc import Sequence
from itertools import cycle, islice
from typing import NamedTuple

from leafdata.core.images import Pixels
from leafdata.detectors.base import Predictor

_SECONDS, _LEAST_RUNS = 0.3, 3


class Speed(NamedTuple):
    milliseconds: float  # for one picture alone
    fps: float  # in whole batches


def speed_of(predictor: Predictor, pictures: Sequence[Pixels], batch: int) -> Speed:
    alone = _median_seconds(predictor, pictures, 1)
    return Speed(1000 * alone, batch / (alone if batch == 1 else _median_seconds(predictor, pictures, batch)))


def _median_seconds(predictor: Predictor, pictures: Sequence[Pixels], batch: int) -> float:
    """A predictor gives arrays, so a GPU has finished when it returns."""
    supply, times = cycle(pictures), list[float]()
    predictor(list(islice(supply, batch)))  # kernels are chosen and compiled at first use
    while len(times) < _LEAST_RUNS or sum(times) < _SECONDS:
        given, started = list(islice(supply, batch)), time.perf_counter()
        predictor(given)
        times.append(time.perf_counter() - started)
    return statistics.median(times)
