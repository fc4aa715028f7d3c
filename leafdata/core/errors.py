"""The failures that leafdata explains to its user."""

import difflib
from collections.abc import Iterable


class LeafdataError(Exception):
    """A failure whose message names the cause and, where there is one, the remedy."""


class UsageError(LeafdataError):
    """Options that are malformed, or that make no sense together."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest known names; empty if none is near."""
    nearest = difflib.get_close_matches(name.lower(), lowered := {each.lower(): each for each in known}, n=3)
    return f" Did you mean {' or '.join(lowered[each] for each in nearest)}?" if nearest else ""
