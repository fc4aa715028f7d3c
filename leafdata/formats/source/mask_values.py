"""Which class each value in a source's masks stands for."""

import functools
import posixpath
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from leafdata.core.errors import LeafdataError
from leafdata.core.words import listed
from leafdata.formats.source.class_lists import colour_name, is_backdrop
from leafdata.formats.source.context import SourceContext

_VOID = 255  # what VOC and its heirs leave unlabelled


class Value(NamedTuple):
    """`number` is a grey level, or the colour's place in VOC's palette or else in its own. -1 if it has none."""

    number: int
    colour: str

    def __str__(self) -> str:
        return str(self.number) if self.number >= 0 else self.colour


BLACK, WHITE = Value(0, "#000000"), Value(255, "#ffffff")


@functools.cache
def _voc_palette() -> dict[str, int]:
    """A class's bits go in turn to red, green and blue, from the top bit down. LabelMe paints with it too."""

    def band(number: int, offset: int) -> int:
        return sum((number >> 3 * step + offset & 1) << 7 - step for step in range(3))

    return {colour_name(*(band(number, offset) for offset in range(3))): number for number in range(256)}


def value_of(pixel: int, palette: list[int], in_colour: bool) -> Value:
    if not palette and not in_colour:
        return Value(pixel, colour_name(pixel, pixel, pixel) if pixel < 256 else "")
    red, green, blue = (palette[3 * pixel : 3 * pixel + 3] or [0, 0, 0]) if palette else pixel.to_bytes(3)
    colour = colour_name(red, green, blue)
    if palette and colour not in (BLACK.colour, WHITE.colour):
        return Value(pixel, colour)
    return Value(red if red == green == blue else _voc_palette().get(colour, -1), colour)


def classes_of(
    source: SourceContext, values_of: Mapping[str, Mapping[Value, str]], rim: Counter[Value]
) -> tuple[dict[Value, str], set[Value]]:
    """The class of each value, empty where the masks' paths or the user must tell, and the values of the backdrop.

    Args:
        values_of: For the masks of each hint, their values, each with a file that has it.
        rim: How much of the masks' edges each value takes.
    """
    files = {value: path for values in values_of.values() for value, path in values.items()}
    listing = source.class_lists.nearest(posixpath.dirname(next(iter(files.values()), "")), any_kind=True)
    pairs = [name.partition("=") for name in listing.names.values()]
    legend = {
        key.strip().lower(): name.strip() for key, equals, name in pairs if equals and listing.origin == "--classes"
    }
    names = [name for key, name in listing.names.items() if key.isdecimal() and not is_backdrop(name)]
    is_stated = bool(legend) or any(key[0] == "#" for key in listing.names)
    from_one = False
    if not legend:
        from_one = not is_stated and "0" in listing.names and not any(map(is_backdrop, listing.names.values()))
        legend = {str(int(key) + 1) if from_one else key: name for key, name in listing.names.items()}

    # A palette that each file orders for itself has no numbers to go by.
    places = Counter(value.colour for value in files)
    said = {
        value: legend.get(value.colour)
        or (legend.get(str(value.number)) if places[value.colour] == 1 or not value.colour else None)
        for value in files
    }
    backdrop = _backdrop(rim, {value for value, name in said.items() if name and is_backdrop(name)}, files)
    found = [value for value in files if value not in backdrop]
    if any(0 < value.number < _VOID for value in found) and len(names) != 1 and len(names) != len(found):
        found = [value for value in found if value.number != _VOID or said[value]]
    colours = {hint: {value.colour for value in values if value in found} for hint, values in values_of.items()}
    each_has_one = all(len(own) <= 1 for own in colours.values())
    if is_stated and all(said[value] for value in found):
        return {value: said[value] or "" for value in found}, backdrop
    if not is_stated and (
        len(names) == 1 or (each_has_one and (any(colours) or not all(said[value] for value in found)))
    ):
        return dict.fromkeys(found, names[0] if len(names) == 1 and not from_one and not any(colours) else ""), backdrop
    if (
        from_one
        and listing.origin != "--classes"
        and 0 < max((value.number for value in found), default=0) < len(names)
    ):
        raise LeafdataError(
            f"{source.tree.root / listing.origin}: its first name, {names[0]}, could be the masks' value 0 or their "
            'value 1. Give each value its class, as in --classes "1=rust,2=scab".'
        )
    if all(said[value] for value in found):
        return {value: said[value] or "" for value in found}, backdrop
    if not is_stated and len(names) == len(found) and all(value.colour[1:3] * 3 == value.colour[1:] for value in found):
        return dict(zip(sorted(found), names, strict=True)), backdrop  # grey levels, from the darkest
    unnamed = sorted(value for value in found if not said[value])
    example = ",".join(
        f"{value.colour if value.number < 0 or places[value.colour] > 1 else value}={name}"
        for value, name in zip(sorted(found), ("rust", "scab"), strict=False)
    )
    raise LeafdataError(
        f"{source.tree.root / files[unnamed[0]]}: nothing names the masks' {'values' if unnamed[1:] else 'value'} "
        f'{listed(unnamed, 12)}. Give each its class, as in --classes "{example}", or give one name for all.'
    )


def _backdrop(rim: Counter[Value], named: set[Value], values: Mapping[Value, str]) -> set[Value]:
    """Black, unless the masks are drawn on white, or a list says otherwise."""
    if named:
        return named | {BLACK}
    for commonest, share in rim.most_common(1):
        if commonest.number == 0 or (share > 0.95 * rim.total() and (commonest == WHITE or BLACK not in values)):
            return {commonest}
    return {BLACK}
