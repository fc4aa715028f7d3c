"""The account of a source: what became of every file and every box."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import pandas as pd

type Kind = Literal["images", "label files", "other files", "boxes"]
type Outcome = Literal["ingested", "repaired", "set aside", "ignored"]

KINDS: tuple[Kind, ...] = ("images", "label files", "other files", "boxes")
OUTCOMES: tuple[Outcome, ...] = ("ingested", "repaired", "set aside", "ignored")
ORPHANED = "labels without their image"
DOUBTFUL = "leaf box is doubtful"
_LONGEST_DETAIL = 1000


class Entry(NamedTuple):
    """One file, or some boxes of one. `reason` is shared by many entries; `detail` is this one's own."""

    path: str
    kind: Kind
    outcome: Outcome
    reason: str = ""
    detail: str = ""
    number: int = 1


def as_table(entries: Iterable[Entry]) -> pd.DataFrame:
    table = pd.DataFrame([entry for entry in entries if entry.number], columns=list(Entry._fields), dtype=object)
    # A detail may quote a label file, whose text can be of any length, and in JSON need not be Unicode.
    details = [detail[:_LONGEST_DETAIL].encode(errors="replace").decode() for detail in table["detail"]]
    return table.assign(detail=details).infer_objects()


def summarise(ledger: pd.DataFrame) -> pd.DataFrame:
    """A row for each outcome and reason, and a column for each kind."""
    counts = ledger.groupby(["outcome", "reason", "kind"])["number"].sum().unstack(fill_value=0)
    table = counts.reindex(columns=list(KINDS), fill_value=0).rename_axis(columns=None).reset_index()
    return table.sort_values("outcome", key=lambda column: column.map(OUTCOMES.index), kind="stable", ignore_index=True)


def set_aside(ledger: pd.DataFrame) -> pd.DataFrame:
    """Each photo that could not be used, and each label that has no photo."""
    aside = ledger[ledger["outcome"] == "set aside"]
    orphans = aside[aside["reason"] == ORPHANED].sort_values("kind")
    orphans = orphans[(orphans["kind"] == "boxes") | ~orphans.duplicated("path")]
    return pd.concat([aside[aside["kind"] == "images"], orphans]).drop(columns=["kind", "outcome", "number"])
