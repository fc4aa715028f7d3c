"""Compares two sets of predictions for `score`, with nothing but the photos' names to group them by."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from leafdata.core.fingerprint import content_hash
from leafdata.core.words import counted
from leafdata.curate.duplicates.groups import find_kin
from leafdata.curate.duplicates.matches import as_table
from leafdata.formats.source.filenames import lineage_of
from leafdata.metrics.average_precision import METRICS, Tally
from leafdata.metrics.designs import Design, ModelScores
from leafdata.metrics.matching import Integers
from leafdata.metrics.uncertainty import jackknife
from leafdata.report.results import verdict

_COLUMNS = [
    "metric", "first", "first_low", "first_high", "second", "second_low", "second_high",
    "difference", "ci_low", "ci_high", "p",
]  # fmt: skip


def compared(files: pd.Series[str], tallies: Sequence[Tally], names: Sequence[str]) -> tuple[pd.DataFrame, str, str]:
    """The table, the verdict, and a note on the groups. `files` names each photo, in the tallies' order."""
    groups = _groups([name if isinstance(name, str) else "" for name in files])
    first, second = (ModelScores(Design.HOLD_OUT, {(0, 0): each}, groups, jackknife(groups)) for each in tallies)
    rows = []
    for metric in METRICS:
        scores, gap = (first.score(metric), second.score(metric)), second.difference(first, metric, as_trained=True)
        figures = (figure for each in scores for figure in (each.value, *np.clip(each.interval, 0, 1)))
        rows.append((metric, *figures, gap.value, *np.clip(gap.interval, -1, 1), gap.p))
    table, number = pd.DataFrame(rows, columns=_COLUMNS), len(set(groups))
    how = (
        "Each photo was taken for a subject of its own"
        if number == len(files)
        else f"By their names, the photos form {counted(number, 'group')}"
    )
    note = f"{how}. If more of them show one subject, the intervals are too narrow."
    return table, verdict.of_two_files(names[0], names[1], table.iloc[-1], first.groups_with_boxes), note


def _groups(paths: list[str]) -> Integers:
    ids = pd.Index([content_hash(str(number).encode()) for number in range(len(paths))])
    images = pd.DataFrame(map(lineage_of, paths), ids)
    images = images.assign(sha256=ids, source="", source_path=paths, taken_at="", signature="")
    return pd.factorize(find_kin(images, as_table()).members["group"][ids])[0].astype(np.int64)
