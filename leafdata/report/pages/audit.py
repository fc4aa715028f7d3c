"""The page that `audit` writes: each leaking image beside its kin."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from leafdata.core import images
from leafdata.core.parallel import in_threads
from leafdata.core.words import listed
from leafdata.curate.duplicates.groups import RULES
from leafdata.report.drawing import Card, data_uri
from leafdata.report.pages.cards import SIDE
from leafdata.report.pages.render import render

_MOST_PAIRS = 60


def audit_page(
    pairs_file: str, sentences: list[str], pairs: pd.DataFrame, files: pd.DataFrame, read: Callable[[str], bytes]
) -> bytes:
    """`files` is indexed by the names that `pairs` and `read` use."""

    def card(name: str) -> Card:
        place = " ".join(filter(None, [files["source"][name], files["published_part"][name]]))
        return Card(data_uri(images.load(read(name), SIDE)), place, files["file"][name])

    sections = []
    by_rule = pairs.sort_values("rule", key=lambda rules: rules.map(list(RULES).index), kind="stable")
    for (between, rule), own in by_rule.groupby(["between", "rule"], sort=False):
        chosen = own.iloc[np.unique(np.linspace(0, len(own) - 1, _MOST_PAIRS).round().astype(int))]
        shown = in_threads(lambda pair: [card(name) for name in pair], chosen[["file", "partner"]].to_numpy().tolist())
        sections.append((f"{between}: {RULES[str(rule)]} (rule {rule})", len(own), list(shown)))
    return render(
        "audit.html",
        sources=listed(files["source"].unique()),
        sentences=sentences,
        sections=sections,
        pairs_file=pairs_file,
    )
