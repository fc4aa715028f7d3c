"""What a summary of a result is made of."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from leafdata.report.tables import Table


class Next(NamedTuple):
    """The likely next command, without `leafdata` and the workspace."""

    command: str


class Note(NamedTuple):
    text: str
    style: str = "yellow"


type Lines = Iterator[str | Table | Note | Next]


def quoted(path: object) -> str:
    return str(path) if re.fullmatch(r"[\w./\\:+@-]+", str(path)) else f'"{path}"'
