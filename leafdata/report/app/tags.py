"""Tags set in the app. They are kept in the workspace, to be shown again and to be acted on."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from leafdata.core.files import write_json


class Tag(NamedTuple):
    """`box` is empty for a tag on the whole image."""

    image_id: str
    box: str
    text: str

    @property
    def excludes(self) -> bool:
        return self.text.strip().lower() == "exclude"

    @property
    def new_class(self) -> str | None:
        """Of `relabel:CLASS`; empty for a bare `relabel`, and None for any other tag."""
        found = re.fullmatch(r"\s*relabel(?:[\s:=]+(.*))?", self.text, re.IGNORECASE)
        return (found[1] or "").strip() if found else None

    @property
    def is_actionable(self) -> bool:
        return self.excludes or self.new_class is not None


def read_tags(file: Path) -> list[Tag]:
    return [Tag(*entry) for entry in json.loads(file.read_bytes())] if file.exists() else []


def write_tags(file: Path, tags: list[Tag]) -> None:
    if tags != read_tags(file):
        write_json(file, tags)
