"""Small pieces of English for messages."""

from collections.abc import Iterable
from itertools import count


def counted(number: int, noun: str, plural: str = "") -> str:
    """`1 photo`, `1,200 photos`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(items: Iterable[object], most: int = 5) -> str:
    """`a, b, c and 4 more`."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def numbered_apart(names: Iterable[str]) -> list[str]:
    """The names, with `-2`, `-3` and so on after any that is taken."""
    taken: list[str] = []
    for name in names:
        candidates = (f"{name}-{number}" if number > 1 else name for number in count(1))
        taken.append(next(candidate for candidate in candidates if candidate not in taken))
    return taken


def duration(seconds: float) -> str:
    """`40 s`, `12 min`, `3 h 05 min`."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes:02} min" if hours else f"{minutes} min"
