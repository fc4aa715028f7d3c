"""A user's own detector: any class with `train(context)` and `predict(pictures)`."""

import ast
import importlib
import importlib.util
import inspect
import pickle
import sys
import traceback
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

_STATE_FILE = "detector.pickle"

_INSTALLED = ("site-packages", "dist-packages")


@dataclass(frozen=True)
class Plugin:
    """`target` is `package.module:Class` or `file.py:Class`."""

    target: str

    def definition(self) -> str:
        kind = self._class()
        source = b"".join(map(Path.read_bytes, _files_of(kind)))
        return f"{kind.__qualname__}:{content_hash(source)}:{getattr(kind, 'version', '')}"

    def cost(self, classes: int, imgsz: int) -> Cost:
        kind = self._class()
        return Cost(*kind().cost(classes, imgsz)) if hasattr(kind, "cost") else Cost()

    def pretrained_weights(self) -> Path:
        if not hasattr(kind := self._class(), "pretrained_weights"):
            raise LeafdataError(f"{self.target} has no method pretrained_weights, so it cannot be --pretrained.")
        return Path(kind().pretrained_weights())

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
            files, frames = _files_of(self._class()), traceback.extract_tb(error.__traceback__)
            if frame := next((each for each in reversed(frames) if Path(each.filename) in files), None):
                error.add_note(f"at {Path(frame.filename).name}, line {frame.lineno}, in {frame.name}")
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
            kind = getattr(_imported(place), name)
        except Exception as error:
            raise LeafdataError(f"{self.target} cannot be imported: {type(error).__name__}: {error}") from error
        for method in ("train", "predict"):
            if not (inspect.isclass(kind) and hasattr(kind, method)):
                raise LeafdataError(f"{self.target} is not a class with a method {method}.")
        return kind


def _files_of(kind: type) -> list[Path]:
    return own_files(Path(inspect.getfile(kind)), kind.__module__)


def _imported(place: str) -> object:
    """A module may lie in the current folder, and a file may import its neighbours, as when Python runs them."""
    file = Path(place).resolve() if place.endswith(".py") else None
    if (folder := str(file.parent if file else Path.cwd())) not in sys.path:
        sys.path.append(folder)
    if file is None:
        importlib.invalidate_caches()
        return importlib.import_module(place)
    specification = importlib.util.spec_from_file_location(f"leafdata_plugin_{file.stem}".replace(".", "_"), file)
    if specification is None or specification.loader is None:
        raise ImportError(file)
    module = sys.modules[specification.name] = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def own_files(file: Path, module: str) -> list[Path]:
    """The file of `module`, then all that it imports from beside it, directly or not. Other libraries are left out."""
    package, *inner = module.split(".")
    root = file.parents[len(inner) + (file.name == "__init__.py")]
    found = [file]
    for each in found:
        for path in _imported_by(each, root):
            if path not in found and (root.name not in _INSTALLED or path.is_relative_to(root / package)):
                found.append(path)
    return found


def _imported_by(file: Path, root: Path) -> Iterator[Path]:
    try:
        tree = ast.parse(file.read_bytes() if file.suffix == ".py" else "")
    except SyntaxError as error:
        raise LeafdataError(f"{file}, line {error.lineno}: {error.msg}.") from error
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _files_along(root, alias.name)
        elif isinstance(node, ast.ImportFrom):
            start = file.parents[node.level - 1] if node.level else root
            for alias in node.names:
                yield from _files_along(start, f"{node.module or ''}.{alias.name}")


def _files_along(folder: Path, dotted: str) -> Iterator[Path]:
    for name in filter(None, dotted.split(".")):
        yield from filter(Path.is_file, (folder / f"{name}.py", folder / name / "__init__.py"))
        folder /= name
