"""A YOLO variant as a base plus options, such as `yolov8n+ss2d+msda@backbone+diou`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

from leafdata.core.errors import LeafdataError, suggestion
from leafdata.core.words import listed
from leafdata.detectors.parts import Kind

_SIZES_OF_FAMILY = {
    "yolov3": ["", "-tiny", "-spp"],
    "yolov5": list("nsmlx"),
    "yolov6": list("nsmlx"),
    "yolov8": list("nsmlx"),
    "yolov9": list("tsmce"),
    "yolov10": list("nsmblx"),
    "yolo11": list("nsmlx"),
    "yolo12": list("nsmlx"),
    "yolo26": list("nsmlx"),
    "rtdetr": ["-l", "-x"],
}
FAMILY_OF = {family + size: family for family, sizes in _SIZES_OF_FAMILY.items() for size in sizes}

PAPERS = {
    "cm-yolo": "yolov8n+ss2d+msda@backbone+diou",
    "cfnet-yolo": "yolov8s+focal+vov+lsk+xiou",
    "bed-yolo": "yolov10n+dcn+bifpn+c2f-ema",
    "yolo-sew": "yolov8n+scconv+slim+ema@neck+wiou",
}
MODULES = ["ss2d", "focal", "vov", "lsk", "dcn", "bifpn", "c2f-ema", "scconv", "slim", "p2"]
ATTENTIONS = ["msda", "ema", "se", "eca", "cbam", "ca", "gam", "simam", "ham"]
PLACES = ["backbone", "top-down", "p3", "p4", "p5", "heads", "neck"]
LOSSES = ["ciou", "giou", "diou", "eiou", "siou", "xiou", "wiou"]
BUILT_IN = {*MODULES, *ATTENTIONS, *LOSSES, "attention"}
TIMM = "timm/"

_MOST_TO_ABLATE = 6
_NEED_THE_STOCK_BACKBONE = {"ss2d", "focal", "lsk", "dcn", "scconv", "p2"}
_STOCK_LOSS = "ciou"
# These are laid out alike: stages of a stride and a block, SPPF, then a neck of four blocks.
_TAKE_LAYERS = ["yolov5", "yolov8", "yolov10", "yolo11", "yolo26"]
_TAKE_MODULES = ["yolov8", "yolov10"]


@dataclass(frozen=True)
class YoloSpec:
    """`blocks` are a user's, each with its place or none. `backbone` is a model of timm's."""

    base: str
    modules: frozenset[str] = frozenset()
    attention: str = ""
    place: str = "backbone"
    loss: str = _STOCK_LOSS
    blocks: frozenset[tuple[str, str]] = frozenset()
    backbone: str = ""

    @property
    def options(self) -> list[str]:
        """All that sets it apart from its base, in one spelling and one order."""
        backbone = [TIMM + self.backbone] if self.backbone else []
        blocks = [f"{name}@{place}" if place else name for name, place in sorted(self.blocks)]
        attention = [f"{self.attention}@{self.place}"] if self.attention else []
        loss = [self.loss] if self.loss != _STOCK_LOSS else []
        return [*backbone, *(name for name in MODULES if name in self.modules), *blocks, *attention, *loss]

    @property
    def name(self) -> str:
        return "+".join([self.base, *self.options])

    @property
    def own_parts(self) -> list[str]:
        """The names of those that are the user's."""
        return sorted({self.attention, self.loss, *(name for name, _ in self.blocks)} - BUILT_IN - {""})


def parse_yolo_spec(name: str, own_kinds: Callable[[], Mapping[str, Kind]] = dict) -> YoloSpec | None:
    """None if the name does not start with an Ultralytics model or a paper's. `own_kinds` gives the user's parts."""
    start, *options = (word.strip() for word in name.lower().rstrip("+").split("+"))
    base, *own = PAPERS.get(start, start).split("+")
    if base not in FAMILY_OF:
        return None
    kinds: dict[str, str] = dict.fromkeys(MODULES, "module") | dict.fromkeys(ATTENTIONS, "attention")
    kinds |= dict.fromkeys(LOSSES, "box_loss")
    if any(option.partition("@")[0] not in kinds and not option.startswith(("no-", TIMM)) for option in options):
        kinds |= own_kinds()
    spec = YoloSpec(base)
    try:
        _require_no_rivals(options, kinds)
        for option in [*own, *options]:
            spec = _without(spec, option[3:]) if option.startswith("no-") else _with(spec, option, kinds)
        _require_fit(spec)
    except ValueError as error:
        raise LeafdataError(f"{name}: {error}") from error
    return spec


def own_options(name: str) -> list[str]:
    """Those in a variant's name that are not leafdata's."""
    options = (each for each in name.lower().split("+")[1:] if not each.startswith((TIMM, "no-", "tiles")))
    return [each for each in options if each and each.partition("@")[0] not in BUILT_IN]


def every_combination(variant: str, spec: YoloSpec) -> list[str]:
    """Its base, then each option alone, each two, and so on up to itself. They keep its spelling if they can."""
    start, *written = variant.rstrip("+").split("+")
    is_plain = start.lower() == spec.base and len(written) == len(spec.options)
    base, *options = [start, *written] if is_plain else spec.name.split("+")
    if not 1 <= len(options) <= _MOST_TO_ABLATE:
        raise LeafdataError(f"--ablate takes 1 to {_MOST_TO_ABLATE} options, and {spec.name} has {len(options)}.")
    return [*("+".join([base, *some]) for size in range(len(options)) for some in combinations(options, size)), variant]


def _require_no_rivals(options: list[str], kinds: Mapping[str, str]) -> None:
    for kind in ("attention", "box_loss", "backbone"):
        if len(rivals := [option for option in options if _kind(option, kinds) == kind]) > 1:
            raise ValueError(f"a model has one {kind.replace('_', ' ')}, and this names {listed(rivals)}.")


def _kind(option: str, kinds: Mapping[str, str]) -> str | None:
    return "backbone" if option.startswith(TIMM) else kinds.get(option.partition("@")[0])


def _with(spec: YoloSpec, option: str, kinds: Mapping[str, str]) -> YoloSpec:
    (name, at, place), kind = option.partition("@"), _kind(option, kinds)
    if kind is None:
        raise ValueError(
            f"there is no option {option}.{suggestion(name, kinds)} The options are {listed(kinds, 60)}, "
            "timm/NAME and tiles. A part of your own must be in a file, named with --plugin or, from Python, `plugins`."
        )
    if at and kind not in ("attention", "block"):
        raise ValueError(f"only an attention or a block of your own takes a place, and {name} is not one.")
    if at and place not in PLACES:
        raise ValueError(f"there is no place {place}. The places are {listed(PLACES, 9)}.")
    changes: dict[str, dict[str, Any]] = {
        "attention": {"attention": name, "place": place or spec.place},
        "block": {"blocks": spec.blocks | {(name, place)}},
        "module": {"modules": spec.modules | {name}},
        "box_loss": {"loss": name},
        "backbone": {"backbone": name.removeprefix(TIMM)},
    }
    return replace(spec, **changes[kind])


def _without(spec: YoloSpec, option: str) -> YoloSpec:
    if option in spec.modules:
        return replace(spec, modules=spec.modules - {option})
    if spec.attention and option in (spec.attention, "attention"):
        return replace(spec, attention="")
    if option == spec.loss != _STOCK_LOSS:
        return replace(spec, loss=_STOCK_LOSS)
    raise ValueError(f"it has no {option} to take out. It has {listed(spec.options, 20) or 'no options'}.")


def _require_fit(spec: YoloSpec) -> None:
    family = FAMILY_OF[spec.base]
    if family == "rtdetr" and spec.options:
        raise ValueError("RT-DETR takes no options.")
    for what, given in (("an attention", spec.attention), ("a block", spec.blocks), ("a backbone", spec.backbone)):
        if given and family not in _TAKE_LAYERS:
            raise ValueError(f"{what} can be added to {listed(_TAKE_LAYERS)}, not to {family}.")
    if "p2" in spec.modules and family not in _TAKE_LAYERS:
        raise ValueError(f"p2 can be added to {listed(_TAKE_LAYERS)}, not to {family}.")
    if spec.modules - {"p2"} and family not in _TAKE_MODULES:
        raise ValueError(f"{min(spec.modules - {'p2'})} can be added to {listed(_TAKE_MODULES)}, not to {family}.")
    for rivals in ({"focal", "dcn", "scconv"}, {"vov", "c2f-ema"}):
        if len(both := rivals & spec.modules) > 1:
            raise ValueError(f"{listed(sorted(both))} replace the same blocks. Choose one.")
    inside = spec.modules & _NEED_THE_STOCK_BACKBONE | {name for name, place in spec.blocks if place == "backbone"}
    if spec.backbone and inside:
        raise ValueError(f"{min(inside)} goes into the base's own backbone, which {TIMM}{spec.backbone} replaces.")
