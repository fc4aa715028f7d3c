"""What a detector must do. It only ever produces boxes with scores; leafdata does all the scoring."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from leafdata.core.boxes import Floats
from leafdata.core.errors import LeafdataError
from leafdata.core.images import Pixels
from leafdata.core.recipe import Training

LOWEST_SCORE = 0.001
CHECKPOINT_FILE = "checkpoint.pt"  # in `TrainContext.out`

# For each picture an (n, 6) array: x1, y1, x2, y2 in its pixels, score, class index.
type Predictor = Callable[[Sequence[Pixels]], list[Floats]]
# Plain data from which `networks.factory` makes a network.
type NetworkConfig = dict[str, Any]
# What a training has to add to its job's record.
type Facts = dict[str, str | float]


class DivergedError(LeafdataError):
    """A training whose numbers have overflowed."""


class Cost(NamedTuple):
    """Of a model as it predicts. `megabytes` is its weights in half precision, as papers give it."""

    parameters: int | None = None
    gflops: float | None = None
    megabytes: float | None = None


@dataclass(frozen=True)
class TrainContext:
    """Everything that one training needs.

    Attributes:
        data: A YOLO dataset with `data.yaml`, `train/` and `val/`. It never holds the test part.
        classes: The class names, in the order of their ids.
        out: The folder for the trained model. After an interruption it holds what was left there.
        pretrained: The weights to start from, if any.
        device: `cpu`, `mps` or `cuda:N`.
        threads: The cores that this training may use.
        most_boxes: How many boxes a picture may be given.
        on_progress: To be called often, with the epochs done so far.
        score: Gives a predictor's `map50` and `map50_95` on the val part.
        load: Gives the RGB pixels of a picture of `data`, which are decoded once for the whole study.
        say: Tells the user something.
    """

    data: Path
    classes: list[str]
    out: Path
    settings: Training
    seed: int
    pretrained: Path | None
    device: str
    threads: int
    most_boxes: int
    on_progress: Callable[[float], None]
    score: Callable[[Predictor], dict[str, float]]
    load: Callable[[Path], Pixels]
    say: Callable[[str], None]


class Detector(Protocol):
    def definition(self) -> str:
        """Text that changes when the model does, so that its finished jobs are not reused."""

    def cost(self, classes: int, imgsz: int) -> Cost:
        """Its size, as far as that is known."""

    def pretrained_weights(self, download: bool = True) -> Path:
        """The file that `--pretrained` starts from. Without `download` it may not exist."""

    def train(self, context: TrainContext) -> Facts:
        """Leave in `context.out` the epoch that did best on val."""

    def load(self, folder: Path, device: str, most_boxes: int) -> Predictor:
        """The model that `train` left in `folder`, giving up to `most_boxes` a picture, down to `LOWEST_SCORE`."""
