"""A job: one model, trained once. It is a folder in and a folder out, and never opens the database."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from leafdata.core.boxes import Floats
from leafdata.core.files import write_bytes
from leafdata.core.recipe import AS_STORED, Training
from leafdata.detectors import tiles
from leafdata.detectors.base import CHECKPOINT_FILE, Detector, Predictor
from leafdata.detectors.kept_code import KeptCode, as_trained


class JobSpec(BaseModel):
    """`job.json`. `data` is a fingerprint of what is learnt from, and `predictions` names the file to write.

    A `trial`, which counts from 1, predicts nothing. It leaves only its score on val, in its receipt.
    A `final` model has learnt its val photos, so it keeps its last epoch.
    """

    model: str
    seed: int
    settings: Annotated[Training, AS_STORED]
    classes: list[str]
    data: str = ""
    predictions: str
    most_boxes: int
    pretrained: Path | None = None
    code: KeptCode | None = None
    parts: list[KeptCode] = []
    trial: int = 0
    final: bool = False

    def detector(self) -> Detector:
        return as_trained(self.model, self.code, self.parts)

    @property
    def tile(self) -> int:
        return tiles.tile_size(self.model, self.settings.imgsz)

    def for_photos(self, predictor: Predictor) -> Predictor:
        """With tiles, it takes them at their full size."""
        if not self.tile:
            return predictor
        return tiles.tiled(predictor, self.tile, self.settings.imgsz, self.settings.batch, self.most_boxes)

    def predictor(self, folder: Path, device: str) -> Predictor:
        return self.for_photos(self.detector().load(folder, device, self.most_boxes))


@dataclass(frozen=True)
class JobFolder:
    path: Path

    @property
    def spec(self) -> Path:
        return self.path / "job.json"

    @property
    def data(self) -> Path:
        """The YOLO tree to learn from. It is removed when the job ends."""
        return self.path / "data"

    @property
    def val_truth(self) -> Path:
        """The val boxes as the scorer takes them, since YOLO text cannot mark one as difficult."""
        return self.data / "val.json"

    @property
    def whole_val(self) -> Path:
        """With tiles, the val photos at their full size, on which an epoch is scored."""
        return self.data / "whole"

    @property
    def to_predict(self) -> Path:
        """The pictures to predict on, without labels. It is removed when the job ends."""
        return self.path / "questions"

    @property
    def model(self) -> Path:
        return self.path / "model"

    @property
    def epochs(self) -> Path:
        return self.model / "epochs.csv"

    @property
    def checkpoint(self) -> Path:
        return self.model / CHECKPOINT_FILE

    @property
    def lock(self) -> Path:
        """Held by the command that is running the job."""
        return self.path / "lock"

    @property
    def receipt(self) -> Path:
        """Written when training has ended well. From then on the model is never touched."""
        return self.path / "trained.json"

    @property
    def seen(self) -> Path:
        """The content hashes of the photos that the model trained and validated on."""
        return self.path / "seen.json"

    @property
    def log(self) -> Path:
        return self.path / "log.txt"

    def predictions(self, name: str) -> Path:
        return self.path / f"predictions-{name}.npz"


def save_predictions(path: Path, found: Mapping[str, Floats]) -> None:
    """For each picture, rows of corners in shares of its sides, score and class."""
    buffer, counts = io.BytesIO(), [len(boxes) for boxes in found.values()]
    np.savez_compressed(buffer, pictures=list(found), counts=counts, boxes=np.concatenate(list(found.values())))
    write_bytes(path, buffer.getbuffer(), durably=True)


def load_predictions(path: Path) -> tuple[NDArray[np.str_], NDArray[np.int64], Floats]:
    """The pictures' names, how many boxes each has, and all the boxes."""
    with np.load(path) as stored:
        return stored["pictures"], stored["counts"], stored["boxes"]
