"""Edits an Ultralytics layer table as a variant's options say. Each option is written once, for every base."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from leafdata.core.errors import LeafdataError
from leafdata.detectors.base import NetworkConfig
from leafdata.detectors.yolo_spec import ATTENTIONS, YoloSpec

OWN = "own:"  # starts the layer of a user's part, which no layer of Ultralytics' can then be taken for

_ATTENTION_LAYERS = {"simam": "SimAM"}
_SLIM_WIDTHS = {512: 384, 1024: 768}  # before the base's width factor


@dataclass(eq=False)
class _Row:
    """`stock` is its number in the base's table, by which pretrained weights find it."""

    module: str
    inputs: list[_Row]
    arguments: list[Any] = field(default_factory=list)
    repeats: int = 1
    stock: int | None = None


class _Table:
    """Rows that point at each other, so that one can be inserted without renumbering the rest."""

    def __init__(self, configuration: NetworkConfig) -> None:
        self.rows: list[_Row] = []
        for number, (sources, repeats, module, arguments) in enumerate(
            configuration["backbone"] + configuration["head"]
        ):
            inputs = [self.rows[source] for source in (sources if isinstance(sources, list) else [sources]) if number]
            self.rows.append(_Row(module, inputs, list(arguments), repeats, number))
        self.first_of_neck = self.rows[len(configuration["backbone"])]
        self.strides, self.stages = self.rows[1:8:2], self.rows[2:9:2]  # P2 to P5
        self.neck = [row for row in self.rows if row.inputs and row.inputs[0].module == "Concat"]
        self.head = self.rows[-1]

    def insert_after(self, row: _Row, module: str, *arguments: Any) -> None:
        """A layer through which all that read `row` now do."""
        new = _Row(module, [row], list(arguments))
        self.redirect(row, new, start=row)
        self.rows.insert(self.rows.index(row) + 1, new)

    def add_before(self, row: _Row, module: str, *inputs: _Row) -> _Row:
        self.rows.insert(self.rows.index(row), new := _Row(module, list(inputs)))
        return new

    def redirect(self, old: _Row, new: _Row, start: _Row) -> None:
        for row in self.rows[self.rows.index(start) :]:
            row.inputs = [new if source is old else source for source in row.inputs]

    def written(self) -> NetworkConfig:
        lines = []
        for number, row in enumerate(self.rows):
            sources = [self.rows.index(source) for source in row.inputs] or [-1]
            sources = [-1 if source == number - 1 and row is not self.head else source for source in sources]
            lines.append([sources if len(sources) > 1 else sources[0], row.repeats, row.module, row.arguments])
        cut = self.rows.index(self.first_of_neck)
        return {"backbone": lines[:cut], "head": lines[cut:], "stock_rows": [row.stock for row in self.rows]}


def modified(stock: NetworkConfig, spec: YoloSpec) -> NetworkConfig:
    loss = {"box_loss": spec.loss} if spec.loss in spec.options else {}
    if len(spec.options) == len(loss):
        return stock | loss
    table = _Table(stock)
    blocks = {row: row.module for row in (*table.stages, *table.neck)}
    for name, edit in _EDITS.items():
        if name in spec.modules:
            edit(table)
    if spec.backbone:
        _timm_backbone(table, spec.backbone)
    places = _places(table) | {"backbone": table.stages, "": [*(() if spec.backbone else table.stages), *table.neck]}
    for name, place in sorted(spec.blocks):
        if any(row.module != blocks[row] for row in places[place]):
            raise LeafdataError(f"{spec.name}: {name} and another option replace the same blocks. Give it a @PLACE.")
        for row in places[place]:
            _replace([row], OWN + name, row in table.stages)
    layer = _ATTENTION_LAYERS.get(spec.attention, spec.attention.upper())
    for row in _places(table)[spec.place] if spec.attention else ():
        table.insert_after(row, layer if spec.attention in ATTENTIONS else OWN + spec.attention)
    return stock | table.written() | loss


def _timm_backbone(table: _Table, name: str) -> None:
    """It gives three maps, each of which is fitted to the width of the stage that it stands for. SPPF stays."""
    source, table.stages = _Row("Timm", [], [name]), table.stages[1:]
    for row, stride in zip(table.stages, (8, 16, 32), strict=True):
        row.module, row.inputs, row.arguments, row.repeats = "Level", [source], [row.arguments[0], 1, stride], 1
    table.rows[: table.rows.index(table.stages[-1]) + 1] = [source, *table.stages]


def _places(table: _Table) -> dict[str, list[_Row]]:
    single = {name: [row] for name, row in zip(("top-down", "p3", "p4", "p5"), table.neck, strict=True)}
    return single | {"backbone": table.stages[-1:], "heads": table.neck[1:], "neck": table.neck}


def _replace(rows: list[_Row], module: str, *arguments: Any) -> None:
    for row in rows:
        row.module, row.arguments = module, [row.arguments[0], *arguments]


def _slim(table: _Table) -> None:
    for row in table.rows:
        if row.arguments and row.arguments[0] in _SLIM_WIDTHS:
            row.arguments[0] = _SLIM_WIDTHS[row.arguments[0]]
    for row in table.stages:
        row.repeats = 1


def _focal(table: _Table) -> None:
    """Focal stacks, and CFNet's transition block, which carries the deepest features back up to P4 and P3."""
    _replace(table.stages, "Focal")
    merged = table.first_of_neck.inputs[0]
    for level in (table.stages[2], table.stages[1]):
        merged = table.add_before(table.first_of_neck, "Merge", level, merged)
        table.redirect(level, merged, start=table.first_of_neck)


def _lsk(table: _Table) -> None:
    for row in (table.stages[1], table.neck[1]):
        table.insert_after(row, "LSK")


def _dcn(table: _Table) -> None:
    _replace(table.strides, "DCN", 3, 2)
    _replace(table.stages, "C2fDCN", True)


def _bifpn(table: _Table) -> None:
    p3, p4, p5 = table.head.inputs
    down = table.add_before(table.head, "BiFPN", p4, p5)
    fine = table.add_before(table.head, "BiFPN", p3, down)
    middle = table.add_before(table.head, "BiFPN", p4, down, fine)
    table.head.inputs = [fine, middle, table.add_before(table.head, "BiFPN", p5, middle)]


def _p2(table: _Table) -> None:
    """The neck goes on up to stride 4, and comes back down to P3, as in Ultralytics' own P2 models."""
    p3, like = table.head.inputs[0], table.neck[1]
    width, *rest = like.arguments
    up = _Row("nn.Upsample", [p3], ["None", 2, "nearest"])
    p2 = _Row(like.module, [joined := _Row("Concat", [up, table.stages[0]], [1])], [width // 2, *rest], like.repeats)
    down = _Row("Conv", [p2], [width // 2, 3, 2])
    back = _Row(like.module, [rejoined := _Row("Concat", [down, p3], [1])], [width, *rest], like.repeats)
    table.redirect(p3, back, start=p3)
    at = table.rows.index(p3) + 1
    table.rows[at:at] = [up, joined, p2, down, rejoined, back]
    table.head.inputs.insert(0, p2)


_EDITS: dict[str, Callable[[_Table], None]] = {
    "slim": _slim,
    "scconv": lambda table: _replace(table.stages, "C2fSC", True),
    "focal": _focal,
    "dcn": _dcn,
    "vov": lambda table: _replace(table.neck, "VoV"),
    "c2f-ema": lambda table: _replace(table.neck, "C2fEMA"),
    "bifpn": _bifpn,
    "lsk": _lsk,
    "ss2d": lambda table: table.insert_after(table.strides[0], "SS2D"),
    "p2": _p2,
}
