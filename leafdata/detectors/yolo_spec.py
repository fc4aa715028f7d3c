"""A YOLO variant as a base plus options, such as `yolov8n+ss2d+msda@backbone+diou`."""

from dataclasses import dataclass, replace

from leafdata.core.errors import LeafdataError, suggestion
from leafdata.core.words import listed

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
MODULES = ["ss2d", "focal", "vov", "lsk", "dcn", "bifpn", "c2f-ema", "scconv", "slim"]
ATTENTIONS = ["msda", "ema", "se", "eca", "cbam", "ca", "gam", "simam", "ham"]
PLACES = ["backbone", "top-down", "p3", "p4", "p5", "heads", "neck"]
LOSSES = ["ciou", "giou", "diou", "eiou", "siou", "xiou", "wiou"]

_STOCK_LOSS = "ciou"
# These are laid out alike: stages of a stride and a block, SPPF, then a neck of four blocks.
_TAKE_LAYERS = ["yolov5", "yolov8", "yolov10", "yolo11", "yolo26"]
_TAKE_MODULES = ["yolov8", "yolov10"]


@dataclass(frozen=True)
class YoloSpec:
    base: str
    modules: frozenset[str] = frozenset()
    attention: str = ""
    place: str = "backbone"
    loss: str = _STOCK_LOSS

    @property
    def options(self) -> list[str]:
        """All that sets it apart from its base, in one spelling and one order."""
        attention = [f"{self.attention}@{self.place}"] if self.attention else []
        loss = [self.loss] if self.loss != _STOCK_LOSS else []
        return [*(name for name in MODULES if name in self.modules), *attention, *loss]

    @property
    def name(self) -> str:
        return "+".join([self.base, *self.options])


def parse_yolo_spec(name: str) -> YoloSpec | None:
    """None if the name does not start with an Ultralytics model or a paper's."""
    start, *options = (word.strip() for word in name.lower().rstrip("+").split("+"))
    base, *own = PAPERS.get(start, start).split("+")
    if base not in FAMILY_OF:
        return None
    spec = YoloSpec(base)
    try:
        _require_no_rivals(options)
        for option in [*own, *options]:
            spec = _without(spec, option[3:]) if option.startswith("no-") else _with(spec, option)
        _require_fit(spec)
    except ValueError as error:
        raise LeafdataError(f"{name}: {error}") from error
    return spec


def _require_no_rivals(options: list[str]) -> None:
    for kind, names in (("attention", ATTENTIONS), ("box loss", LOSSES)):
        if len(rivals := [option for option in options if option.partition("@")[0] in names]) > 1:
            raise ValueError(f"a model has one {kind}, and this names {listed(rivals)}.")


def _with(spec: YoloSpec, option: str) -> YoloSpec:
    kind, at, place = option.partition("@")
    if kind in ATTENTIONS:
        if at and place not in PLACES:
            raise ValueError(f"there is no place {place}. The places are {listed(PLACES, 9)}.")
        return replace(spec, attention=kind, place=place or spec.place)
    if option in MODULES:
        return replace(spec, modules=spec.modules | {option})
    if option in LOSSES:
        return replace(spec, loss=option)
    if at and kind in (*MODULES, *LOSSES):
        raise ValueError(f"only an attention takes a place, and {kind} is not one.")
    known = [*MODULES, *ATTENTIONS, *LOSSES]
    raise ValueError(f"there is no option {option}.{suggestion(kind, known)} The options are {listed(known, 40)}.")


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
    if spec.attention and family not in _TAKE_LAYERS:
        raise ValueError(f"an attention can be added to {listed(_TAKE_LAYERS)}, not to {family}.")
    if spec.modules and family not in _TAKE_MODULES:
        raise ValueError(f"{min(spec.modules)} can be added to {listed(_TAKE_MODULES)}, not to {family}.")
    for rivals in ({"focal", "dcn", "scconv"}, {"vov", "c2f-ema"}):
        if len(both := rivals & spec.modules) > 1:
            raise ValueError(f"{listed(sorted(both))} replace the same blocks. Choose one.")
