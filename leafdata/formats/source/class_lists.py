"""The names of class ids: from the user, or from the list in the source that lies nearest to the labels."""

import functools
import json
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from leafdata.core import limits
from leafdata.core.errors import LeafdataError
from leafdata.core.tables import tables_in
from leafdata.core.text import read_text
from leafdata.core.words import listed
from leafdata.formats.source.annotations import MALFORMED, cause_of, label_of, numbers
from leafdata.formats.source.files import SourceTree

PLAIN_LIST = re.compile(r"(^|/)(_?classes\.txt|labels\.txt|[^/]*\.(names|labels))$", re.IGNORECASE)
_ANY_LIST = re.compile(rf"{PLAIN_LIST.pattern}|(^|/)notes\.json$|\.ya?ml$", re.IGNORECASE)
_OTHER_LIST = re.compile(
    r"(class(es|[ _-]?(names|dict))|categories|label[ _-]?(colou?rs|names)|(label|class|mask)[^/]*map|id2label)"
    r"\.(txt|csv|json|pbtxt)$",
    re.IGNORECASE,
)
_COLOURED_LINE = re.compile(r"(?m)^(?!#)([^:\n]+): *(\d{1,3}), *(\d{1,3}), *(\d{1,3})")
_COLOUR_FIRST = re.compile(r"(?m)^(\d{1,3})[ \t]+(\d{1,3})[ \t]+(\d{1,3})[ \t]+(\S.*)")
_PBTXT_ITEM = re.compile(r"""item\s*\{(?=[^}]*\bid:\s*(\d+))(?=[^}]*\bname:\s*['"]([^'"]*))""")


@dataclass(frozen=True)
class ClassList:
    """`names` is by id and, in a legend of masks, by colour as `#800000` too. Ids count any blank lines."""

    origin: str = field(default="", compare=False)
    names: dict[str, str] = field(default_factory=dict)
    blank_lines: bool = False

    def for_ids(self, used: Collection[str], root: Path) -> dict[str, str]:
        """LabelImg counts a blank line as an id, and other tools do not. The ids in use may tell which is meant."""
        closed_up = _numbered(list(self.names.values()))
        if not self.blank_lines or not closed_up.keys() >= set(used):
            return self.names
        for each in sorted(used) if self.names.keys() >= set(used) else ():
            if self.names[each] != closed_up[each]:
                raise LeafdataError(
                    f"{root / self.origin} has a blank line, so id {each} could be {self.names[each]} or "
                    f"{closed_up[each]}. Give the names in order with --classes; a,,c leaves id 1 out."
                )
        return closed_up

    def in_order(self) -> list[str]:
        """Empty where an id has no name."""
        return [self.names.get(str(number), "") for number in range(max(map(int, self.names), default=-1) + 1)]

    def lacks(self, first_use: dict[str, str], root: Path) -> LeafdataError:
        """`first_use` gives a label file for each id that has no name."""
        lack = f"{self.origin} names only {len(self.names)}" if self.names else f"{self.origin} is empty"
        ids = f"{'ids' if len(first_use) > 1 else 'id'} {listed(sorted(first_use, key=int), 20)}"
        return LeafdataError(
            f"{root / next(iter(first_use.values()))}: the labels here use class {ids}, but "
            f"{lack if self.origin else 'no list names the classes'}. "
            "Give every name in order, from id 0: --classes first,second,..."
        )


class ClassLists:
    """The lists of one source.

    Attributes:
        given: Names from the user, which replace the source's.
        spare: Names that they gave for whichever of several sources has none of its own.
        used_given: Whether either was needed.
    """

    def __init__(self, tree: SourceTree, consulted: set[str], given: list[str] | None, spare: list[str] | None) -> None:
        self._tree, self._consulted, self.given, self.spare, self.used_given = tree, consulted, given, spare, False

    def nearest(self, folder: str, any_kind: bool = False) -> ClassList:
        """`any_kind` also takes the lists that come with tables and masks, whose ids are not YOLO's."""
        lists = {} if self.given else (any_kind and self._other_lists) or self._yolo_lists
        if not lists and (given := self.given or self.spare):
            self.used_given = True
            return ClassList("--classes", _numbered(given))
        while folder and folder not in lists:
            folder = posixpath.dirname(folder)
        rivals = lists.get(folder) or [each for own in lists.values() for each in own]
        self._consulted.update(each.origin for each in rivals)
        return _agreed(rivals, self._tree.root)

    @functools.cached_property
    def _yolo_lists(self) -> dict[str, list[ClassList]]:
        """Read only when needed, since other formats' sources may hold any text files."""
        found = (
            _yolo_list(path, self._text(path), self._tree.root) for path in filter(_ANY_LIST.search, self._tree.files)
        )
        return _by_folder(filter(None, found))

    @functools.cached_property
    def _other_lists(self) -> dict[str, list[ClassList]]:
        found = {}
        for path in filter(_OTHER_LIST.search, self._tree.files):
            try:
                if not PLAIN_LIST.search(path) and (names := dict(_legend(path, self._text(path)))):
                    found[path] = ClassList(path, {key: label_of(name) for key, name in names.items()})
            except (*MALFORMED, RecursionError) as error:
                raise LeafdataError(
                    f"{self._tree.root / path} is not a list of classes: {cause_of(error)}. Mend it, or pass --classes."
                ) from error
        return _by_folder(found.values())

    def _text(self, path: str) -> str:
        return self._tree.vital_text(path, limits.LABEL_FILE_BYTES)


def _by_folder(lists: Iterable[ClassList]) -> dict[str, list[ClassList]]:
    found: dict[str, list[ClassList]] = {}
    for each in lists:
        found.setdefault(posixpath.dirname(each.origin), []).append(each)
    return found


def list_beside(folders: Collection[Path], encoding: str | None) -> ClassList:
    """That of the first of these folders which has one."""
    for folder in filter(Path.is_dir, folders):
        files = (path for path in sorted(folder.iterdir()) if _ANY_LIST.search(path.name) and path.name[0] != ".")
        if lists := list(filter(None, (_yolo_list(path.name, read_text(path, encoding), folder) for path in files))):
            return ClassList(str(folder / (found := _agreed(lists, folder)).origin), found.names, found.blank_lines)
    return ClassList()


def _agreed(rivals: list[ClassList], root: Path) -> ClassList:
    # Label Studio writes classes.txt in its own order, whatever ids the rows have.
    rivals = [each for each in rivals if each.origin.lower().endswith("notes.json")] or rivals
    for other in rivals[1:]:
        if other.names != rivals[0].names:
            raise LeafdataError(
                f"{root}: {rivals[0].origin} and {other.origin} list different classes. "
                "Give the right list with --classes."
            )
    return rivals[0] if rivals else ClassList()


def _yolo_list(path: str, text: str, root: Path) -> ClassList | None:
    if PLAIN_LIST.search(path):
        lines = lines_of_list(text, root / path)
        return ClassList(path, _numbered(lines), "" in lines)
    names = _label_studio_names(text) if path.lower().endswith(".json") else _yaml_names(text, root / path)
    return None if names is None else ClassList(path, names)


def _numbered(names: list[str]) -> dict[str, str]:
    return {str(index): name for index, name in enumerate(names) if name}


def lines_of_list(text: str, path: Path) -> list[str]:
    """A name to a line. A blank line before the last name stays, as empty text."""
    try:
        return [line.strip() and label_of(line) for line in text.replace("\r\r\n", "\n").rstrip().splitlines()]
    except ValueError as error:
        raise LeafdataError(f"{path} is not a list of class names. Mend it, or pass --encoding.") from error


def _label_studio_names(text: str) -> dict[str, str] | None:
    """Only if its ids are not simply the lines of `classes.txt`, which is the file that users edit."""
    with suppress(*MALFORMED, RecursionError):
        names = {str(int(entry["id"])): label_of(entry["name"]) for entry in json.loads(text)["categories"]}
        if list(names) != list(map(str, range(len(names)))) and max(map(int, names)) < limits.CLASS_IDS:
            return names
    return None


def yaml_entry(text: str, key: str) -> Any:
    """The value of one key, or None. The file as a whole may be no YAML, as with "D:\\Users" in quotes."""
    block = re.search(
        rf"^['\"]?{key}['\"]?[ \t]*:.*(\n([ \t#\]}}'\"-].*|$))*", "\n".join(text.splitlines()), re.MULTILINE
    )
    # This loader keeps a class called `no` as text.
    return dict(yaml.load(block[0].expandtabs(), yaml.BaseLoader)).get(key) if block else None


def _yaml_names(text: str, path: Path) -> dict[str, str] | None:
    try:
        if (names := yaml_entry(text, "names")) is None:
            return None
        if names and isinstance(names, str):
            raise ValueError("it is neither a list nor a map")
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        by_id = {int(index): label_of(name) for index, name in pairs}
        if max(by_id, default=0) >= limits.CLASS_IDS:
            raise ValueError(f"an id is past the limit of {limits.CLASS_IDS:,} classes")
        return {str(index): name for index, name in by_id.items()}
    except (yaml.YAMLError, ValueError, TypeError, KeyError, RecursionError) as error:
        cause = getattr(error, "problem", None) or error
        raise LeafdataError(f"{path}: `names` cannot be read ({cause}). Mend it, or pass --classes.") from error


def _legend(path: str, text: str) -> Iterator[tuple[str, object]]:
    """Pairs of an id or a colour and its name, as CVAT, Roboflow, the LabelMes, TensorFlow and Kaggle list them."""
    match posixpath.splitext(path)[1].lower():
        case ".json":
            given = json.loads(text)
            pairs = list(given.get("colors", given).items() if isinstance(given, dict) else enumerate(given))
            yield from (
                (colour_name(*value), key) for key, value in pairs if isinstance(value, list) and "colors" in given
            )
            simple = [(str(key), value) for key, value in pairs if isinstance(value, str | int)]
            yield from (
                (str(int(a)), b) if a.isdecimal() else (str(int(b)), a)
                for a, b in simple
                if a.isdecimal() or isinstance(b, int)
            )
        case ".pbtxt":
            yield from _PBTXT_ITEM.findall(text)
        case ".csv":
            yield from _legend_table(text)
        case _ if coloured := _COLOURED_LINE.findall("\n".join(text.splitlines())):
            for number, (name, *colour) in enumerate(coloured):
                yield from ((str(number), name), (colour_name(*map(int, colour)), name))
        case _ if coloured := _COLOUR_FIRST.findall("\n".join(text.splitlines())):
            yield from ((colour_name(*map(int, colour)), name) for *colour, name in coloured)
        case _:
            yield from _numbered([line.strip() for line in text.strip().splitlines()]).items()


def _legend_table(text: str) -> Iterator[tuple[str, str]]:
    def is_header(names: list[str]) -> bool:
        return not {"pixel value", "id", "r"}.isdisjoint(names) and not {"name", "class", "label"}.isdisjoint(names)

    for table in tables_in(text, is_header):
        for number, (_, row) in enumerate(table.rows()):
            name, value = (
                row.get("name") or row.get("class") or row.get("label", ""),
                row.get("pixel value", row.get("id", number)),
            )
            yield f"{numbers([value])[0]:.0f}", name
            if "r" in row:
                yield colour_name(*map(int, numbers(row[band] for band in "rgb"))), name


def colour_name(red: int, green: int, blue: int) -> str:
    return f"#{red:02x}{green:02x}{blue:02x}"


def is_backdrop(name: str) -> bool:
    """What the lists of masks call the pixels that are no object."""
    return name.lower().strip("_") in ("background", "bg", "void", "ignore", "unlabeled", "unlabelled")


def is_class_list(path: str) -> bool:
    """By its name alone."""
    return bool(_ANY_LIST.search(path) or _OTHER_LIST.search(path))
