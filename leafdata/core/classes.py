"""When two spellings name one class."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

# Separators before a number are kept unless a letter leads: grade `1-2` is not grade `12`, nor `-1` `1`.
_SEPARATORS = re.compile(r"(?<=[^\W\d_])[\s_,-]+|[\s_,-]++(?!\d)")


def class_key(name: str) -> str:
    """What is left of a class name without its case and separators: `Early Blight` and `early_blight` share it."""
    folded = unicodedata.normalize("NFKC", name).casefold().strip()
    return re.sub(r"[\s_,-]+", "-", _SEPARATORS.sub("", folded)) or folded


def picks(patterns: Iterable[str], name: str) -> bool:
    """Whether one of the patterns names this class. `*` stands for anything, as in `Tomato*`."""
    key = class_key(name)
    return any(re.fullmatch(".*".join(map(re.escape, class_key(pattern).split("*"))), key) for pattern in patterns)


def near_spellings(names: Iterable[str]) -> list[tuple[str, str]]:
    """Pairs of classes that look like slips of one name. Those that differ in a number are stages, not slips."""
    keys, by_numbers = {class_key(name): name for name in sorted(names)}, defaultdict(list)
    for key in keys:
        by_numbers[tuple(re.findall(r"\d+", key))].append(key)
    return [
        (keys[key], keys[other])
        for rivals in by_numbers.values()
        for index, key in enumerate(rivals)
        for other in difflib.get_close_matches(key, rivals[index + 1 :], cutoff=0.8)
        if _letters_apart(key, other) <= 2
    ]


def _letters_apart(first: str, second: str) -> int:
    edits = difflib.SequenceMatcher(None, first, second).get_opcodes()
    return sum(max(end - start, to - at) for kind, start, end, at, to in edits if kind != "equal")
