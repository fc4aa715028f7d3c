"""Tells whether the code of a built-in model still computes what it did, part by part.

A part is the training loop, a family of networks, or one option or layer. Its revision is the digest of its code,
unless `revisions.json` says that this digest computes the same as an earlier one. Release 0.3's revision is empty.
"""

import functools
import json
from collections.abc import Iterable
from pathlib import Path

from leafdata.detectors import code_digest
from leafdata.detectors.code_digest import Symbol

_ROOTS: dict[str, list[Symbol]] = {
    "loop": [("training.loop", "train"), ("networks.factory", "load"), ("predict", "predict_files")],
    "ultralytics": [("networks.yolo", "build"), ("networks.yolo_files", "stock_configuration")],
    "torchvision": [("networks.torchvision_models", "build")],
    "detr": [("networks.detr", "build")],
    "layouts": [("papers.layouts", "modified")],
    "tiles": [("tiles", name) for name in ("to_learn", "tiled")],
    # These are imported by name.
    "ss2d": [(f"papers.scan.{device}", way) for device in ("on_cpu", "on_cuda") for way in ("forward", "backward")],
}


def has_code(part: str) -> bool:
    return part in _ROOTS or bool(code_digest.entries(part))


@functools.cache
def digest_of(part: str) -> str:
    return code_digest.digest([*_ROOTS.get(part, ()), *code_digest.entries(part)], ["papers.scan.for_export"])


def revisions(parts: Iterable[str]) -> dict[str, str]:
    same_as = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    return {part: same_as.get(part, {}).get(digest_of(part), digest_of(part)) for part in parts}
