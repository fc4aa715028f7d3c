"""What a detector must do. It only ever produces boxes with scores; leafdata does all the scoring."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol, TypeAlias

from leafdata.core.boxes import Floats
from leafdata.core.images import Pixels
from leafdata.core.recipe import Training

LOWEST_SCORE = 0.001

# For each picture an (n, 6) array: x1, y1, x2, y2 in its pixels, score, class index.
Predictor: TypeAlias = Callable[[Sequence[Pixels]], list[Floats]]


class Cost(NamedTuple):
    parameters: int
    gflops: float


@dataclass(frozen=True)
class Lesson:
    """Everything that one training needs.

    Attributes:
        data: A YOLO dataset with `data.yaml`, `train/` and `val/`. It never holds the test part.
        out: The folder for the trained model.
        device: `cpu`, `mps` or `cuda:N`.
        threads: The cores that this training may use.
        on_progress: To be called often, with the epochs done so far.
    """

    data: Path
    out: Path
    settings: Training
    seed: int
    device: str
    threads: int
    on_progress: Callable[[float], None]


class Detector(Protocol):
    @property
    def definition(self) -> str:
        """Text that changes when the model does, so that its finished jobs are not reused."""

    def cost(self, classes: int, imgsz: int) -> Cost:
        """The size of the model as it predicts."""

    def train(self, lesson: Lesson) -> None:
        """Train from scratch and leave in `lesson.out` the epoch that did best on val."""

    def load(self, folder: Path, device: str, most_boxes: int) -> Predictor:
        """The model that `train` left in `folder`, giving up to `most_boxes` a picture, down to `LOWEST_SCORE`."""
