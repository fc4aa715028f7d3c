"""Detectors by name. Looking one up imports nothing heavy."""

import functools
import re
from importlib.metadata import entry_points
from pathlib import Path

from leafdata.core.errors import LeafdataError, suggestion
from leafdata.detectors.base import Detector
from leafdata.detectors.builtin import DETRS, TORCHVISION_MODELS, Detr, Torchvision, Yolo, YoloFile
from leafdata.detectors.part_files import Plugins
from leafdata.detectors.plugins import Plugin
from leafdata.detectors.tiles import tiles_option, without_tiles
from leafdata.detectors.yolo_spec import FAMILY_OF, PAPERS, parse_yolo_spec


@functools.cache
def _entry_points() -> dict[str, str]:
    return {entry.name: entry.value for entry in entry_points(group="leafdata.detectors")}


def names() -> list[str]:
    return [*PAPERS, *FAMILY_OF, *TORCHVISION_MODELS, *(DETRS if Detr.installed() else ()), *_entry_points()]


def find(name: str, plugins: Plugins | None = None) -> Detector:
    if detector := lookup(name, plugins):
        return detector
    if (name := without_tiles(name)).endswith(".py"):
        raise LeafdataError(f"Name the class in that file too: -m {name}:CLASS. For a file of parts: --plugin {name}")
    start = name.partition("+")[0]
    if start != name and lookup(start):
        raise LeafdataError(f"{name}: {start} takes no options. Only YOLO models do, but any model takes +tiles.")
    nearest = suggestion(start, [*names(), *DETRS])
    raise LeafdataError(f"There is no model {start}.{nearest} `leafdata models` lists all.")


def lookup(name: str, plugins: Plugins | None = None) -> Detector | None:
    """`+tiles` changes what a detector is shown, and not the detector."""
    name = without_tiles(name) if tiles_option(name) else name
    if name.lower().endswith((".yaml", ".yml", ".pt")):
        return YoloFile(Path(name))
    if re.search(r".:[A-Za-z_]\w*$", name):
        return Plugin(name)
    if spec := parse_yolo_spec(name, (plugins := plugins or Plugins()).kinds):
        return Yolo(spec, tuple(dict.fromkeys(plugins.homes()[part] for part in spec.own_parts)))
    if name.lower() in TORCHVISION_MODELS:
        return Torchvision(TORCHVISION_MODELS[name.lower()])
    if name.lower() in DETRS:
        return Detr(name.lower())
    return Plugin(_entry_points()[name]) if name in _entry_points() else None
