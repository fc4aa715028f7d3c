"""Ties the ids and names in a file of predictions to the truth. One that the truth lacks is an error."""

import posixpath
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leafdata.core.classes import class_key
from leafdata.core.errors import LeafdataError
from leafdata.core.words import listed
from leafdata.formats.source.paths import PathIndex, before_upload, with_slashes, without_suffix


@dataclass(frozen=True)
class TruthIds:
    """What the ids in a predictions file may stand for.

    Attributes:
        images: `file_name`, `width` and `height`, and `coco_id` where the truth gave one. Its index is their id for us.
        categories: The class of each COCO category id.
        classes: The class of each YOLO class id.
        if_unknown: What to add to the message about an image that is not among these.
        in_users_order: Whether the user gave `classes`, which then outrank a list beside the predictions.
        other_classes: Any that the truth has, and the model has no id for.
    """

    images: pd.DataFrame
    categories: Mapping[int, str]
    classes: Sequence[str]
    if_unknown: str = ""
    in_users_order: bool = False
    other_classes: Sequence[str] = ()

    def classes_named(self, names: Iterable[str], origin: Path) -> list[str]:
        """Each as the truth spells it."""
        known = [*filter(None, self.classes), *self.categories.values(), *self.other_classes]
        positions = {class_key(name): position for position, name in enumerate(known)}
        return [known[at] for at in looked_up(names, lambda name: positions.get(class_key(name)), origin, "class")]

    def lacks_order(self, origin: Path) -> LeafdataError:
        return LeafdataError(
            f"{origin} gives classes by id, and neither it nor the truth says which class has which id. "
            "Give them in order: --classes first,second"
        )

    def images_named(self, names: Iterable[str], origin: Path) -> NDArray[np.int64]:
        """The position of each, by its file's path, name or stem."""
        return looked_up(names, self.position_of, origin, "image", self.if_unknown)

    def images_numbered(self, ids: Iterable[int | str], origin: Path) -> NDArray[np.int64]:
        """The position of each, by its COCO id or, where the truth has none, by its name."""
        known = {str(number): position for position, number in enumerate(self.images.get("coco_id", ()))}

        def find(given: int | str) -> int | None:
            is_an_id = str(given) in known or (known and isinstance(given, int))
            return known.get(str(given)) if is_an_id else self.position_of(str(given))

        return looked_up(ids, find, origin, "image id", self.if_unknown)

    @cached_property
    def _index(self) -> PathIndex:
        return PathIndex(map(with_slashes, self.images["file_name"]), _spellings)

    def position_of(self, name: str) -> int | None:
        stem = without_suffix(posixpath.basename(with_slashes(name)))
        ways = (self._index.find(name, way) for way in (None, *before_upload(stem)))
        if len(found := next(filter(None, ways), [])) > 1:
            raise LeafdataError(
                f"The predictions for {name} could be for {listed(self.images['file_name'].iloc[found])}."
            )
        return found[0] if found else None


def _spellings(path: str) -> list[str]:
    """Ultralytics writes the stem `000042` as the number 42."""
    stem = posixpath.splitext(file := posixpath.basename(path))[0]
    return [file, stem, (stem.lstrip("0") or "0") if stem.isdecimal() else stem, *before_upload(stem)]


def looked_up(
    given: Iterable[Hashable], find: Callable[..., int | None], path: Path, kind: str, hint: str = "", whose: str = ""
) -> NDArray[np.int64]:
    codes, distinct = pd.factorize(np.fromiter(given, object))
    found = [find(each) for each in distinct]
    if unknown := [each for each, position in zip(distinct, found, strict=True) if position is None]:
        raise LeafdataError(
            f"{path} has the {kind} {listed(unknown)}, which {whose + ' lack' if whose else 'the truth lacks'}.{hint}"
        )
    return np.array(found, np.int64)[codes]
