"""YOLO text labels: a file for each image, a row for each box or polygon, in shares of the image's sides."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import yaml

from leafdata.core.dataset import Dataset
from leafdata.core.errors import LeafdataError
from leafdata.formats.source.annotations import Annotation
from leafdata.formats.source.context import SourceContext, TextFile, attached
from leafdata.formats.source.yolo_rows import RowLayout, UnknownColumnError, layout_of, parse_row
from leafdata.formats.write_images import outline_of, write_pictures

_STARTS_LIKE_A_ROW = re.compile(r"\s*\d+(\.0*)?([ \t]+[-\d.eE]+){4}")
_CLASS_ID = re.compile(r"(?m)^\s*(\d{1,9})")


def recognises(text: str) -> bool:
    return bool(_STARTS_LIKE_A_ROW.match(text))


def read(source: SourceContext, folder: str, files: list[TextFile]) -> Iterator[Annotation]:
    descriptions = (source.tree.vital_text(path) for path in source.files(".yaml", ".yml"))
    layout = layout_of((file.text for file in files), descriptions)
    listing, names, unnamed = None, dict[str, str](), dict[str, str]()
    for file in files:
        annotation = _parse_file(source, file, layout)
        if annotation.shapes and listing is None:
            listing = source.class_lists.nearest(folder)
            used = {str(int(found)) for each in files if listing.blank_lines for found in _CLASS_ID.findall(each.text)}
            names = listing.for_ids(used, source.tree.root)
        for index, shape in enumerate(annotation.shapes):
            if shape.label in names:
                annotation.shapes[index] = shape._replace(label=names[shape.label])
            else:
                unnamed.setdefault(shape.label, file.path)
        yield from attached(annotation, file.photos)
    if listing and unnamed:
        raise listing.lacks(unnamed, source.tree.root)


def _parse_file(source: SourceContext, file: TextFile, layout: RowLayout) -> Annotation:
    annotation = Annotation(None, file.path, "YOLO", in_fractions=True)
    for number, row in enumerate(file.text.splitlines(), 1):
        if words := row.split():
            try:
                annotation.shapes.append(parse_row(words, layout, f"line {number}"))
            except ValueError as error:
                annotation.add_fault(f"line {number}", error)
            except UnknownColumnError as error:
                raise LeafdataError(f"{source.tree.root / file.path}, line {number}: {error}.") from error
    # Polygons have a confidence all or none, so a lone one is what is left of a point.
    scored = [shape for shape in annotation.shapes if shape.outline and shape.score is not None]
    if scored and any(shape.outline and shape.score is None for shape in annotation.shapes):
        annotation.add_fault(scored[0].where, "the polygon has an x without its y")
    return annotation


def write(parts: Mapping[str, Dataset], out: Path) -> None:
    """`data.yaml`, and `images/` and `labels/` for each part. A crowd has no YOLO form and is left out."""
    classes = next(iter(parts.values())).classes
    for part, dataset in parts.items():
        names = write_pictures(dataset, out / part / "images")
        (out / part / "labels").mkdir()
        _write_rows(dataset, names, out / part / "labels")
    description = {part: f"{part}/images" for part in parts} | {"names": dict(enumerate(classes))}
    (out / "data.yaml").write_bytes(yaml.safe_dump(description, allow_unicode=True, sort_keys=False).encode())


def write_labels(dataset: Dataset, names: Mapping[str, str], folder: Path) -> None:
    """Beside the pictures of these `names`, as LabelImg keeps them."""
    _write_rows(dataset, names, folder)
    (folder / "classes.txt").write_bytes("".join(f"{name}\n" for name in dataset.classes).encode())


def _write_rows(dataset: Dataset, names: Mapping[str, str], folder: Path) -> None:
    class_id = {name: index for index, name in enumerate(dataset.classes)}
    for image, image_boxes in dataset.records():
        size, drawn = (image["width"], image["height"]), [box for box in image_boxes if not box["crowd"]]
        # Ultralytics reads a whole file as polygons if one row is.
        polygons = any(box["outline"] for box in drawn)
        rows = [_row(class_id[box["class"]], outline_of(box) if polygons else _centred(box), size) for box in drawn]
        (folder / names[image["id"]]).with_suffix(".txt").write_bytes("".join(rows).encode())


def _centred(box: Mapping[str, float]) -> list[float]:
    return [(box["x1"] + box["x2"]) / 2, (box["y1"] + box["y2"]) / 2, box["x2"] - box["x1"], box["y2"] - box["y1"]]


def _row(class_id: int, values: list[float], size: tuple[int, int]) -> str:
    return " ".join([str(class_id), *(f"{value / size[index % 2]:.10g}" for index, value in enumerate(values))]) + "\n"
