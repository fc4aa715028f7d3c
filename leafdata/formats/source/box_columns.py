"""Which columns of a table hold a box, and what their numbers may mean."""

import re
from dataclasses import dataclass

from leafdata.formats.source.columns import columns_of, first_of
from leafdata.formats.source.context import BoxFormat

_CORNERS = [
    *("x1 y1 x2 y2 x3 y3 x4 y4", "xmin ymin xmax ymax", "minx miny maxx maxy", "x1 y1 x2 y2", "x0 y0 x1 y1"),
    *("left top right bottom", "xtl ytl xbr ybr", "topleftx toplefty bottomrightx bottomrighty"),
    *(
        "xstart ystart xend yend",
        "mincol minrow maxcol maxrow",
        "bbox1 bbox0 bbox3 bbox2",
    ),  # the last is scikit-image's
]
_CENTRES = ["xcenter ycenter", "xcentre ycentre", "centerx centery", "centrex centrey", "cx cy", "xc yc"]
_TOP_LEFTS = ["xmin ymin", "left top", "x1 y1", "x0 y0", "topleftx toplefty", "xtopleft ytopleft", "bx by"]
_ANY: tuple[BoxFormat, ...] = ("xywh", "xyxy", "cxcywh")
# The columns that can hold a box, and what their numbers may mean.
_LAYOUTS: dict[str, tuple[BoxFormat, ...]] = {
    **dict.fromkeys(_CORNERS, ("xyxy",)),
    **{f"{at} {size}": ("cxcywh",) for at in _CENTRES for size in ("w h", "width height")},
    **{f"{at} {size}": ("xywh",) for at in _TOP_LEFTS for size in ("w h", "width height")},
    **dict.fromkeys(["x y w h", "x y width height"], ("xywh", "cxcywh")),
    **{f"{at} radius": ("xyxy",) for at in (*_CENTRES, "x y")},  # a circle, of which the reader makes corners
    "boxesstring": ("xyxy",),
    "xyxy": ("xyxy",),
    "xywh": ("xywh",),
    "cxcywh": ("cxcywh",),
    **dict.fromkeys(["bbox", "bboxes", "box", "boxes", "boundingbox", "boundingboxes", "annotations"], _ANY),
    "predictionstring": _ANY,
}
_AROUND_A_NAME = re.compile(
    r"^(b?box|boundingbox|bndbox|bb|rect)(?=[xywhltrc]|bottom)|(px|pixels?|norm|normali[sz]ed|rel|relative|abs)$"
)


@dataclass(frozen=True)
class BoxColumns:
    """The columns of a box, what they may mean, and those of the picture's size."""

    box: list[str]
    formats: tuple[BoxFormat, ...]
    size: tuple[str | None, str | None]


def box_columns(names: list[str]) -> BoxColumns | None:
    plain = columns_of(names)
    found = plain | {short: name for key, name in plain.items() if (short := _AROUND_A_NAME.sub("", key)) != key}
    for keys, formats in _LAYOUTS.items():
        if found.keys() >= set(keys.split()):
            box = [found[key] for key in keys.split()]
            others = {key: name for key, name in plain.items() if name not in box}
            starts = "image", "img", "original", ""
            width, height = (first_of(others, [start + side for start in starts]) for side in ("width", "height"))
            return BoxColumns(box, formats, (width, height))
    return None
