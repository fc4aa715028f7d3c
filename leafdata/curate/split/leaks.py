"""How much of a published split leaks, and how far sources overlap. `images` have `photo` and `group`."""

from dataclasses import dataclass
from itertools import permutations

import pandas as pd

from leafdata.core.words import counted

HELD_OUT = ("val", "test")


@dataclass(frozen=True)
class Leak:
    """Of the `held_out` images, `copies` have a copy in train, and `related` have only other kin there."""

    held_out: int
    copies: int
    related: int

    def told(self, noun: str = "held-out image", place: str = "train") -> str:
        verb = "has" if self.copies == 1 else "have"
        first = f"{self.copies:,} of {counted(self.held_out, noun)} {verb} a copy in {place}"
        more = f"; {self.related:,} more may show the same subject as an image there"
        return f"{first}{more if self.related else ''}."


def partners(asked: pd.DataFrame, among: pd.DataFrame) -> pd.DataFrame:
    """For each asked image with kin among the others: the id of a `partner`, and whether that is a `copy`."""
    copy, related = (
        asked[kind].map(among.index.to_series().groupby(among[kind]).first()) for kind in ("photo", "group")
    )
    return pd.DataFrame({"partner": copy.where(copy.notna(), related), "copy": copy.notna()}).dropna()


def leaking(images: pd.DataFrame) -> pd.DataFrame:
    """The `partners` in train of the held-out images."""
    return partners(images[images["published_part"].isin(HELD_OUT)], images[images["published_part"] == "train"])


def leak_of(images: pd.DataFrame) -> Leak:
    is_copy = leaking(images)["copy"]
    return Leak(int(images["published_part"].isin(HELD_OUT).sum()), int(is_copy.sum()), int((~is_copy).sum()))


def overlaps_between_sources(images: pd.DataFrame) -> dict[tuple[str, str], pd.DataFrame]:
    """For each source and each other, the `partners` there of its images."""
    sources = {str(name): own for name, own in images.groupby("source", sort=False)}
    return {(one, other): partners(sources[one], sources[other]) for one, other in permutations(sources, 2)}
