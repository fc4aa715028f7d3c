"""What file names tell of kinship. These are hints: they may join groups, but never declare a copy."""

import posixpath
import re
from typing import NamedTuple

from leafdata.formats.source.paths import stem_of

_UUID = re.compile(r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?:_{2,3}(.*))?")
_ROBOFLOW = re.compile(r"(_(jpe?g|png|webp|bmp|tiff?|heic|jfif))?[._-]rf[._-][0-9a-z]{20,32}")
_AUGMENTED = re.compile(
    r"([ _-]+((new)?\d{1,3}deg\w*|[hv]?flip(ped)?[ _-]?(lr|tb|ud|h|v)?|mirror(ed)?|rotat(e|ed|ion)[ _-]?-?\d*|"
    r"rot(90|180|270)|(aug(mented)?|blur(red)?|nois[ey]|brightness|cropped|resized?)[ _-]?\d*|"
    r"copy([ _-]\(?\d+\)?)?|final_masked)"
    # Rot is a disease too, and a crop a plant, so these count only after a photo's number.
    r"|(?<=\d\d)[ _-]+(new\w+|(rot|bright)[ _-]?-?\d*|crop)|[ _-]+bright\d+)$"
)
_COUNTER = re.compile(r" ?\(\d+\)$")
_GENERIC = re.compile(r"\D*|(image|images|img|photo|pic|picture|download|untitled|)[ _-]*\d{1,3}")
_FRAME = re.compile(
    r"(.*?frame|.*[._-](?:mp4|mov|avi|mkv|webm|m4v)(?=[ _-])|(?:video|vid|clip|mvi)[ _-]?\d.*(?=[ _-]))[ _-]*(\d{1,9})"
)


class Lineage(NamedTuple):
    """The hints of one file, as `core.dataset.IMAGE_COLUMNS` describes them."""

    uuid: str
    stem: str
    rewritten: bool
    augmented: bool
    leaf: str
    video: str
    frame: int


def is_plantvillage_name(path: str) -> bool:
    found = _UUID.match(posixpath.basename(path).lower())
    return bool(found and found[2])


def name_before_export(path: str) -> str:
    """The stem that a file had before Roboflow renamed it."""
    return _ROBOFLOW.sub("", stem_of(path).strip())


def lineage_of(path: str, class_folder: str = "", leaf_map: dict[str, list[str]] | None = None) -> Lineage:
    """`class_folder` keeps apart the crops that share a photographer's numbers."""
    name = stem_of(path).strip()
    stem = exported = name_before_export(path)
    while (found := _AUGMENTED.search(stem)) and found.start():
        stem = stem[: found.start()]
    plantvillage, still = _UUID.search(stem), _FRAME.fullmatch(stem)
    return Lineage(
        uuid=plantvillage[1] if plantvillage and plantvillage[2] else "",
        stem=_COUNTER.sub("", stem),
        rewritten=stem != name and not _GENERIC.fullmatch(stem) and not _COUNTER.search(stem),
        augmented=stem != exported,
        leaf=_leaf(plantvillage[2].strip(), class_folder, leaf_map or {}) if plantvillage and plantvillage[2] else "",
        video=f"{class_folder}/{still[1]}" if still else "",
        frame=int(still[2]) if still else 0,
    )


def _leaf(tail: str, class_folder: str, leaf_map: dict[str, list[str]]) -> str:
    mapped = leaf_map.get(tail, [])
    if own := [leaf for leaf in mapped if _letters(leaf.partition(":::")[0]) == _letters(class_folder)]:
        return own[0]
    return mapped[0] if len(mapped) == 1 and not class_folder else ""


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())
