"""When two spellings name one class."""

import re
import unicodedata

# Separators before a number are kept unless a letter leads: grade `1-2` is not grade `12`, nor `-1` `1`.
_SEPARATORS = re.compile(r"(?<=[^\W\d_])[\s_,-]+|[\s_,-]++(?!\d)")


def class_key(name: str) -> str:
    """What is left of a class name without its case and separators: `Early Blight` and `early_blight` share it."""
    folded = unicodedata.normalize("NFKC", name).casefold().strip()
    return re.sub(r"[\s_,-]+", "-", _SEPARATORS.sub("", folded)) or folded
