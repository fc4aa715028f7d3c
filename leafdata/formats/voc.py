"""Pascal VOC: an XML file for each image, with corners in pixels."""

import codecs
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from lxml import etree
from lxml.builder import E

from leafdata.core import limits
from leafdata.core.boxes import CORNERS
from leafdata.core.dataset import Dataset
from leafdata.core.text import not_text
from leafdata.formats.source.annotations import Annotation, Shape, box_of, label_of, numbers, stated_size
from leafdata.formats.source.context import SourceContext, attached
from leafdata.formats.source.files import SourceTree, UnreadableFileError
from leafdata.formats.write_images import outline_of, write_pictures

_CORNER_TAGS = ("xmin", "ymin", "xmax", "ymax")
_ENCODING_ERRORS = (etree.ErrorTypes.ERR_INVALID_ENCODING, etree.ErrorTypes.ERR_UNSUPPORTED_ENCODING)


def read(source: SourceContext) -> Iterator[Annotation]:
    encoding = source.tree.encoding
    for path in source.files(".xml"):
        annotation = Annotation(None, path, "Pascal VOC")
        try:
            root = _parsed(source.tree, path)
        except (UnreadableFileError, etree.XMLSyntaxError) as error:
            if getattr(error, "code", None) in _ENCODING_ERRORS:
                raise not_text(source.tree.root / path, encoding) from error
            annotation.add_fault("", getattr(error, "msg", error))
            if images := source.finder.for_label_file(path):
                yield from attached(annotation, images)
            continue
        if root.tag == "annotation":
            _fill(annotation, root)
            yield from attached(annotation, source.finder.for_label_file(path, root.findtext("filename") or ""))


def _parsed(tree: SourceTree, path: str) -> etree._Element:
    """XML tells its own encoding. The user's is for a file that turns out not to be in that."""

    def parse(data: bytes, encoding: str | None) -> etree._Element:
        parser = etree.XMLParser(encoding=encoding, resolve_entities=False, remove_comments=True)
        return etree.fromstring(data.removeprefix(codecs.BOM_UTF8).lstrip(), parser)

    try:
        return parse(tree.read(path, limits.LABEL_FILE_BYTES), None)
    except etree.XMLSyntaxError:
        if not tree.encoding:
            raise
        return parse(tree.text(path).encode(), "utf-8")


def _fill(annotation: Annotation, root: etree._Element) -> None:
    annotation.stated_size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    if next(root.iter(etree.Entity), None) is not None:
        annotation.add_fault("", "it uses XML entities, which are never expanded")
        return
    for element in root.iterfind("object"):
        where = f"line {element.sourceline}"
        try:
            annotation.shapes.append(_shape(element, where))
        except ValueError as error:
            annotation.add_fault(where, error)


def _shape(element: etree._Element, where: str) -> Shape:
    box = box_of(element.findtext(f"bndbox/{tag}") for tag in _CORNER_TAGS)
    outline = numbers(point.text for point in element.iterfind("polygon/*") if len(point) == 0)
    difficult = (element.findtext("difficult") or "").strip().lower() in ("1", "1.0", "true")
    whole_outline = outline if len(outline) >= 6 and len(outline) % 2 == 0 else ()
    return Shape(label_of(element.findtext("name")), box, where, whole_outline, difficult)


def write(parts: Mapping[str, Dataset], out: Path) -> None:
    """A folder for each part, with `data/` and `labels/`. FiftyOne would take XML beside the pictures for pictures."""
    for part, dataset in parts.items():
        names = write_pictures(dataset, out / part / "data")
        (out / part / "labels").mkdir()
        for image, boxes in dataset.records():
            name = names[image["id"]]
            size = E.size(E.width(str(image["width"])), E.height(str(image["height"])), E.depth("3"))
            root = E.annotation(E.folder(part), E.filename(name), size, *map(_object, boxes))
            (out / part / "labels" / name).with_suffix(".xml").write_bytes(etree.tostring(root, pretty_print=True))


def _object(box: Mapping[str, Any]) -> etree._Element:
    corners = [E(tag, f"{box[corner]:.10g}") for tag, corner in zip(_CORNER_TAGS, CORNERS, strict=True)]
    ignored = box["difficult"] or box["crowd"]
    element = E.object(E.name(box["class"]), E.difficult(str(int(ignored))), E.bndbox(*corners))
    if box["outline"]:
        points = (E(f"{'xy'[index % 2]}{index // 2 + 1}", f"{at:.10g}") for index, at in enumerate(outline_of(box)))
        element.append(E.polygon(*points))
    return element
