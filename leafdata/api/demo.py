"""`leafdata demo`: draws leaves, saves them as Roboflow, LabelImg and PlantVillage would, and runs the whole job."""

import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from leafdata.api.run import RunResult, run
from leafdata.api.status import status
from leafdata.core import images
from leafdata.core.boxes import Box, Floats, around
from leafdata.core.errors import LeafdataError
from leafdata.core.files import new_folder, write_bytes
from leafdata.core.images import Pixels
from leafdata.core.progress import SILENT, Progress
from leafdata.core.recipe import load_recipe
from leafdata.workspace.store import Location, Workspace

SOURCES = ROBOFLOW, LABELIMG, PLANTVILLAGE = "synthetic-roboflow", "synthetic-labelimg", "synthetic-plantvillage"
CLASSES = BLIGHT, HEALTHY, RUST = "Bean blight", "Bean healthy", "Bean rust"

_SIDE = 256
_RIM_AND_CORE = {BLIGHT: ((190, 185, 70), (62, 42, 30)), RUST: ((150, 70, 25), (235, 130, 35))}


@dataclass(frozen=True)
class DemoResult(RunResult):
    """The result of each step, and a `notice` that the data is synthetic."""

    notice: str
    workspace: Path


def demo(
    out: Location = "leafdata-demo",
    *,
    workspace: Location | None = None,
    device: str | None = None,
    progress: Progress = SILENT,
) -> DemoResult:
    """Draw leaves, save them in three layouts with planted copies, and run the whole job on them.

    `out` receives the sources, the report and, unless another is named, the workspace. A second call reuses them.
    """
    out, recipe = Path(out), load_recipe("demo")
    folder = Path(workspace) if workspace else out / "workspace"
    if Workspace(folder, progress).exists and not set(status(workspace=folder).sources["name"]) <= set(SOURCES):
        raise LeafdataError(f"{folder} holds data of your own, which the demo's must not join. Name another workspace.")
    progress.say(recipe.description)
    if not all((out / name).is_dir() for name in SOURCES):
        with new_folder(out) as partial:
            write_sources(partial)
    done = run("demo", [out / name for name in SOURCES], workspace=folder, out=out, device=device, progress=progress)
    return DemoResult(**vars(done), notice=recipe.description, workspace=folder)


@dataclass(frozen=True)
class Leaf:
    pixels: Pixels
    boxes: list[tuple[str, Box]]

    def mirrored(self) -> Leaf:
        boxes = [(name, (_SIDE - x2, y1, _SIDE - x1, y2)) for name, (x1, y1, x2, y2) in self.boxes]
        return Leaf(np.ascontiguousarray(self.pixels[:, ::-1]), boxes)


def draw_leaf(random: np.random.Generator, diseases: list[str]) -> Leaf:
    """A leaf on a plain backdrop with a lesion for each disease named. A healthy one is boxed whole."""
    canvas = np.full((_SIDE, _SIDE, 3), random.uniform(130, 185) + np.array([6, -4, 10]), np.uint8)
    angle, length, width = random.uniform(0, 2 * np.pi), random.uniform(100, 120), random.uniform(78, 90)
    axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) * [[length], [width]]
    centre = _SIDE / 2 + random.uniform(-6, 6, 2)

    def placed(points: Floats | list[list[float]]) -> NDArray[np.int32]:
        return np.asarray(np.round(centre + np.array(points) @ axes), np.int32)

    turn = np.linspace(0, 2 * np.pi, 80)
    blade = placed(np.c_[np.cos(turn), np.sin(turn) * abs(np.sin(turn)) ** 0.3 * (1 - 0.15 * np.cos(turn))])
    green = random.uniform([45, 105, 35], [80, 150, 65])
    cv2.fillPoly(canvas, [blade + 5], (canvas[0, 0] * 0.7).tolist(), cv2.LINE_AA)
    cv2.fillPoly(canvas, [blade], green.tolist(), cv2.LINE_AA)
    side_veins = [[[at, 0], [at + 0.3, side * 0.6]] for side in (-1, 1) for at in random.uniform(-0.75, 0.3, 5)]
    veins = [placed(vein) for vein in [[[-1.0, 0], [0.95, 0]], *side_veins]]
    cv2.polylines(canvas, veins, False, (green + 28).tolist(), 1, cv2.LINE_AA)
    spots = random.permutation([[-0.45, 0.0], [0.22, 0.46], [0.22, -0.46]]) + random.uniform(-0.06, 0.06, (3, 2))
    boxes = [(name, _draw_lesion(random, canvas, at, name)) for name, at in zip(diseases, placed(spots), strict=False)]
    mottle = cv2.resize(random.normal(0, 7, (40, 40)), (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC)  # its own look
    pixels = (canvas + random.normal(mottle[..., None], 3)).clip(0, 255).astype(np.uint8)
    return Leaf(pixels, boxes or [(HEALTHY, around(tuple(blade.ravel().tolist())))])


def _draw_lesion(random: np.random.Generator, canvas: Pixels, centre: NDArray[np.int32], disease: str) -> Box:
    turn = np.linspace(0, 2 * np.pi, 40)
    wobble = 1 + sum(0.07 * np.sin(lobes * turn + random.uniform(0, 7)) for lobes in (2, 3, 5))
    outline = np.c_[np.cos(turn) * wobble, np.sin(turn) * wobble] * random.uniform(24, 34)
    rim, core = ((centre + outline * scale).round().astype(np.int32) for scale in (1, 0.72))
    for ring, colour in zip((rim, core), _RIM_AND_CORE[disease], strict=True):
        cv2.fillPoly(canvas, [ring], (colour + random.uniform(-15, 15, 3)).tolist(), cv2.LINE_AA)
    return around(tuple(rim.ravel().tolist()))


def _any_leaf(random: np.random.Generator) -> Leaf:
    return draw_leaf(random, random.choice([BLIGHT, RUST], random.choice([0, 1, 2, 3, 3])).tolist())


def write_sources(folder: Path, leaves: int = 120, seed: int = 0) -> None:
    """Three sources: `leaves` in the Roboflow export, half as many from LabelImg, a fifth as many in PlantVillage."""
    random = np.random.default_rng(seed)
    _write_roboflow(folder / ROBOFLOW, random, leaves)
    _write_labelimg(folder / LABELIMG, random, leaves // 2)
    _write_plantvillage(folder / PLANTVILLAGE, random, leaves // 5)


def _write_roboflow(root: Path, random: np.random.Generator, leaves: int) -> None:
    """Every fourth leaf also has a mirrored copy, dealt to a part of its own: the leak of augmenting first."""
    write_bytes(root / "data.yaml", f"train: ../train/images\nval: ../valid/images\nnames: {list(CLASSES)}\n".encode())
    for number in range(leaves):
        leaf = _any_leaf(random)
        for version in [leaf, leaf.mirrored()] if number % 4 == 0 else [leaf]:
            part = root / str(random.choice(["train", "valid", "test"], p=[0.7, 0.2, 0.1]))
            name = f"bean_{number:04}_jpg.rf.{random.bytes(16).hex()}"
            rows = [
                f"{CLASSES.index(label)} "
                + " ".join(f"{v / _SIDE:.6f}" for v in ((a + c) / 2, (b + d) / 2, c - a, d - b))
                for label, (a, b, c, d) in version.boxes
            ]
            write_bytes(part / "images" / f"{name}.jpg", images.encode(version.pixels))
            write_bytes(part / "labels" / f"{name}.txt", "\n".join(rows).encode())


def _write_labelimg(root: Path, random: np.random.Generator, leaves: int) -> None:
    """Every tenth leaf is saved twice, and classes are spelled another way."""
    for number in range(leaves):
        leaf, path = _any_leaf(random), root / f"IMG_{1000 + number}.jpg"
        objects = "".join(
            f"<object><name>{label.lower().replace(' ', '_')}</name><bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin>"
            f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>"
            for label, (x1, y1, x2, y2) in leaf.boxes
        )
        write_bytes(path, images.encode(leaf.pixels))
        write_bytes(path.with_suffix(".xml"), f"<annotation>{objects}</annotation>".encode())
        for suffix in (".jpg", ".xml") if number % 10 == 0 else ():
            shutil.copyfile(path.with_suffix(suffix), root / f"best_{number:02}{suffix}")


def _write_plantvillage(root: Path, random: np.random.Generator, leaves: int) -> None:
    """Every fourth leaf also has a mirrored copy under the same UUID."""
    for number in range(leaves):
        diseases = [] if number % 3 else [RUST] * 3
        leaf, folder = draw_leaf(random, diseases), root / (RUST if diseases else HEALTHY).replace(" ", "___")
        name = f"{uuid.UUID(bytes=random.bytes(16))}___DEMO Leaf {number}"
        write_bytes(folder / f"{name}.JPG", images.encode(leaf.pixels))
        if number % 4 == 0:
            write_bytes(folder / f"{name}_flipLR.JPG", images.encode(leaf.mirrored().pixels))
