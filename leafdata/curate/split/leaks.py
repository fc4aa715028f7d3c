"""How much of a published split leaks, and how far sources overlap. `images` have their `photo`."""

from dataclasses import dataclass
from itertools import permutations
from typing import Self

import numpy as np
import pandas as pd

from leafdata.core.graphs import both_ways
from leafdata.core.words import counted
from leafdata.curate.duplicates.groups import COPY_RULES, RULES

HELD_OUT = ("val", "test")
_CLEAR_LIKENESS = 0.25  # from here, 19 in 20 links by look are right where leaves were shot several times


@dataclass(frozen=True)
class Leak:
    """Of the `held_out` images, `copies` have a copy in train, and `related` have only other kin there."""

    held_out: int
    copies: int
    related: int

    @classmethod
    def of(cls, pairs: pd.DataFrame, held_out: int) -> Self:
        return cls(held_out, int(pairs["copy"].sum()), int((~pairs["copy"]).sum()))

    def told(self, noun: str = "held-out image", place: str = "train") -> str:
        verb = "has" if 1 in (self.copies, self.held_out) else "have"
        first = f"{self.copies:,} of {counted(self.held_out, noun)} {verb} a copy in {place}"
        more = f"; {self.related:,} more may show the same subject as an image there"
        return f"{first}{more if self.related else ''}."


@dataclass(frozen=True)
class Evidence:
    """The `links` and `cuts` between the images, as `Kinship` has them."""

    links: pd.DataFrame
    cuts: pd.DataFrame

    def partners(self, asked: pd.DataFrame, among: pd.DataFrame) -> pd.DataFrame:
        """For each asked image with kin among the others: a `partner`, whether that is a `copy`, and the `rule`.

        Where several links lead from one to the other, the rule is that of the least sure.
        """
        copy = asked["photo"].map(among.index.to_series().groupby(among["photo"]).first())
        same_bytes = asked["sha256"].map(among.index.to_series().groupby(among["sha256"]).first())
        copies = pd.DataFrame(
            {"partner": same_bytes.fillna(copy), "rule": np.where(same_bytes.isna(), "copy", "bytes")}
        )
        # Numbered shots lie side by side in any honest split, and a faint likeness is only a reason for caution.
        across = both_ways(_telling(self.cuts[self.cuts["rule"] != "leaf"]))
        across = across[across["second"].isin(among.index)].rename(columns={"second": "partner"}).set_index("first")
        kinds = [copies.dropna(), _nearest(_telling(self.links), among.index), across[["partner", "rule"]]]
        found = pd.DataFrame(pd.concat(kinds))
        found = found[~found.index.duplicated()].reindex(asked.index).dropna()
        return found.assign(copy=found["rule"].isin(COPY_RULES))[["partner", "copy", "rule"]]

    def leaking(self, images: pd.DataFrame) -> pd.DataFrame:
        """The `partners` in train of the held-out images."""
        part = images["published_part"]
        return self.partners(images[part.isin(HELD_OUT)], images[part == "train"])

    def between_sources(self, images: pd.DataFrame) -> dict[tuple[str, str], pd.DataFrame]:
        """For each source and each other, the `partners` there of its images."""
        sources = {str(name): own for name, own in images.groupby("source", sort=False)}
        return {(one, other): self.partners(sources[one], sources[other]) for one, other in permutations(sources, 2)}


def leak_of(images: pd.DataFrame, evidence: Evidence) -> Leak:
    return Leak.of(evidence.leaking(images), int(images["published_part"].isin(HELD_OUT).sum()))


def _telling(links: pd.DataFrame) -> pd.DataFrame:
    return links[(links["rule"] != "look") | (links["likeness"] >= _CLEAR_LIKENESS)]


def _nearest(links: pd.DataFrame, among: pd.Index[str]) -> pd.DataFrame:
    """For each image that links lead to from these others: the `partner` there and the `rule`. The surest go first."""
    steps, rules = both_ways(links[["first", "second", "rule"]]), list(RULES)
    steps["rank"] = steps["rule"].map(rules.index).astype(int)
    latest, reached = pd.DataFrame({"partner": among, "so_far": 0}, among), []
    while len(steps := steps[~steps["second"].isin(latest.index)]) and len(latest):
        onwards = steps.join(latest, on="first", how="inner")
        onwards = onwards.assign(so_far=onwards[["so_far", "rank"]].max(axis="columns")).sort_values(
            "so_far", kind="stable"
        )
        latest = onwards.drop_duplicates("second").set_index("second")[["partner", "so_far"]]
        reached.append(latest.assign(rule=[rules[rank] for rank in latest["so_far"]]))
    return pd.concat([pd.DataFrame(columns=["partner", "rule"], dtype="str"), *reached])[["partner", "rule"]]
