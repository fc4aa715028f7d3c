"""A user's own detector: any class with `train(context)` and `predict(pictures)`."""

import inspect
import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from leafdata.core.boxes import Floats
from leafdata.core.errors import LeafdataError
from leafdata.core.files import write_bytes
from leafdata.core.fingerprint import content_hash
from leafdata.core.images import Pixels
from leafdata.detectors.base import Cost, Facts, Predictor, TrainContext
from leafdata.detectors.plugin_files import blamed_line, files_of, imported, root_of

_STATE_FILE = "detector.pickle"


@dataclass(frozen=True)
class Plugin:
    """`target` is `package.module:Class` or `file.py:Class`. A module is also looked for in `folder`."""

    target: str
    folder: Path | None = None

    @property
    def is_file(self) -> bool:
        return self.target.rpartition(":")[0].endswith(".py")

    def files(self) -> tuple[Path, list[Path]]:
        """The folder that it is imported from, and its files: the one that `target` names, then what it imports."""
        place = self.target.rpartition(":")[0]
        file, module = (Path(place).resolve(), "") if self.is_file else _home_of(self._class())
        return root_of(file, module), files_of(file, module)

    def definition(self) -> str:
        kind = self._class()
        source = b"".join(map(Path.read_bytes, files_of(*_home_of(kind))))
        return f"{kind.__qualname__}:{content_hash(source)}:{getattr(kind, 'version', '')}"

    def cost(self, classes: int, imgsz: int) -> Cost:
        kind = self._class()
        return Cost(*kind().cost(classes, imgsz)) if hasattr(kind, "cost") else Cost()

    def pretrained_weights(self, download: bool = True) -> Path:
        if not hasattr(kind := self._class(), "pretrained_weights"):
            raise LeafdataError(f"{self.target} has no method pretrained_weights, so it cannot be --pretrained.")
        return Path(kind().pretrained_weights() if download else f"{kind.__name__}.pretrained_weights()")

    def train(self, context: TrainContext) -> Facts:
        detector = self._class()()
        with self._blamed():
            detector.train(context)
        if not hasattr(detector, "load"):
            write_bytes(context.out / _STATE_FILE, pickle.dumps(vars(detector)))
        return {"loop": "own"}

    def load(self, folder: Path, device: str, most_boxes: int) -> Predictor:
        detector = self._class()()
        if hasattr(detector, "load"):
            detector.load(folder, device)
        else:
            vars(detector).update(pickle.loads((folder / _STATE_FILE).read_bytes()))

        def predict(pictures: Sequence[Pixels]) -> list[Floats]:
            with self._blamed():
                answers = list(detector.predict(pictures))
            found = list(map(self._checked, answers))
            if len(found) != len(pictures):
                raise LeafdataError(f"{self.target}: predict gave {len(found)} answers for {len(pictures)} pictures.")
            return [boxes[np.argsort(-boxes[:, 4], kind="stable")[:most_boxes]] for boxes in found]

        return predict

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        """Note on an exception the last line of the user's own that it came through."""
        try:
            yield
        except Exception as error:
            if where := blamed_line(error, files_of(*_home_of(self._class()))):
                error.add_note(where)
            raise

    def _checked(self, given: Any) -> Floats:
        try:
            boxes = np.array(given.tolist() if hasattr(given, "tolist") else given, np.float64)  # from any device
        except (TypeError, ValueError, RuntimeError) as error:
            raise self._refusal(f"something else ({error})") from error
        if not boxes.size:
            return np.zeros((0, 6))
        if boxes.shape[1:] != (6,):
            raise self._refusal(f"the shape {boxes.shape}")
        for row in boxes[(boxes[:, 2:4] < boxes[:, :2]).any(1) | (abs(boxes[:, 4] - 0.5) > 0.5)]:
            raise self._refusal(f"the row {row.round(2).tolist()}")
        return boxes

    def _refusal(self, given: str) -> LeafdataError:
        return LeafdataError(
            f"{self.target}: predict must give each picture rows of x1, y1, x2, y2 (the top left and bottom right "
            f"corners, in pixels), score (0 to 1) and class id. It gave {given}."
        )

    def _class(self) -> Any:
        place, _, name = self.target.rpartition(":")
        try:
            kind = getattr(imported(place, self.folder), name)
        except Exception as error:
            raise LeafdataError(f"{self.target} cannot be imported: {type(error).__name__}: {error}") from error
        for method in ("train", "predict"):
            if not (inspect.isclass(kind) and hasattr(kind, method)):
                raise LeafdataError(f"{self.target} is not a class with a method {method}.")
        return kind


def _home_of(kind: type) -> tuple[Path, str]:
    return Path(inspect.getfile(kind)), kind.__module__
