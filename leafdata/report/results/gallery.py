"""Pictures of errors, of boxes that only one of two models found, and of labels that may be wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from leafdata.core import images
from leafdata.core.dataset import rows
from leafdata.core.images import Pixels
from leafdata.core.parallel import in_threads
from leafdata.metrics.errors import BOTH, MISSED, WRONG_CLASS
from leafdata.metrics.suspects import NOTHING_THERE, OTHER_CLASS, UNLABELLED
from leafdata.report.drawing import PREDICTION, TRUTH, Mark, data_uri, in_shares, marked, window_around
from leafdata.study.analysis.breakdown import first_seed
from leafdata.study.analysis.scoring import ScoredJob
from leafdata.study.record import Study
from leafdata.workspace.store import stored_path

_MOST_ERROR_CARDS, _MOST_PAIR_CARDS, _MOST_IN_A_ROW = 360, 48, 16  # so that the page stays light at any size
_SIDE = 220


class Exhibit(NamedTuple):
    """Two pictures with a caption. `facts` are what the page filters by."""

    pictures: list[str]
    labels: list[str]
    title: str
    origin: str
    facts: dict[str, str]


@dataclass(frozen=True)
class Galleries:
    errors: list[Exhibit] = field(default_factory=list)
    disagreements: list[Exhibit] = field(default_factory=list)
    suspects: list[Exhibit] = field(default_factory=list)


def galleries(
    study: Study,
    scored: Sequence[ScoredJob],
    errors: pd.DataFrame,
    disagreements: pd.DataFrame,
    suspects: pd.DataFrame,
    store: Path,
) -> Galleries:
    painter = _Painter(study, scored, store)
    # The surest false box is the worst, and the largest missed one.
    errors = errors.assign(severity=errors["score"].fillna(errors["area"])).sort_values(
        "severity", ascending=False, kind="stable"
    )
    chosen = _varied(errors, ["model", "kind"], ["class", "size"], _MOST_ERROR_CARDS)
    if len(disagreements):
        largest = disagreements.sort_values("size", ascending=False, kind="stable")
        disagreements = _varied(largest, ["finder", "other"], ["class"], _MOST_PAIR_CARDS)
    return Galleries(
        list(in_threads(painter.error, rows(chosen))),
        list(in_threads(painter.disagreement, rows(disagreements))),
        list(in_threads(painter.suspect, rows(suspects.head(2 * _MOST_IN_A_ROW)))),
    )


def _varied(ranked: pd.DataFrame, row: list[str], turns: list[str], most: int) -> pd.DataFrame:
    """The first few of each `row`, still in order. `turns` take turns and a photo is shown once, for variety."""
    ranked = ranked.drop_duplicates([*row, "image_id"])
    each = int(np.clip(most // max(1, ranked.groupby(row).ngroups), 3, _MOST_IN_A_ROW))
    in_turns = ranked.iloc[ranked.groupby([*row, *turns]).cumcount().argsort(kind="stable")]
    return ranked[ranked.index.isin(in_turns.groupby(row).head(each).index)]


class _Painter:
    def __init__(self, study: Study, scored: Sequence[ScoredJob], store: Path) -> None:
        self._store, self._photos, self._truth = store, study.dataset.images, study.dataset.boxes
        self._true_in = self._truth.groupby("image_id").indices
        self._said = {}
        for each in first_seed(scored):
            said = each.matches.predictions[each.matches.confident(each.threshold)]
            self._said[each.job.model, each.job.fold or 0] = said, said.groupby("image_id").indices

    def error(self, error: dict[str, Any]) -> Exhibit:
        scene, labelled = self._scene(error), self._true_box(error)
        subjects = [*labelled, *([] if error["kind"] == MISSED else [(error, PREDICTION)])]
        title = error["class"] if error["kind"] == MISSED else f"{error['class']} {error['score']:.2f}"
        if error["kind"] in (WRONG_CLASS, BOTH):
            title += f", labelled {error['true_class']}"
        pictures = scene.close_and_whole(subjects, self._predicted(error["model"], error))
        facts = {name: error[name] for name in ("model", "class", "kind", "size")}
        return Exhibit(pictures, [], f"{error['model']}: {title}", scene.origin, facts)

    def disagreement(self, box: dict[str, Any]) -> Exhibit:
        scene, models = self._scene(box), [box["finder"], box["other"]]
        pictures = [scene.close([(box, TRUTH)], self._predicted(model, box), named=True) for model in models]
        return Exhibit(pictures, models, box["class"], scene.origin, {"finder": models[0], "other": models[1]})

    def suspect(self, doubt: dict[str, Any]) -> Exhibit:
        scene, labelled = self._scene(doubt), self._true_box(doubt)
        label = labelled[0][0]["class"] if labelled else ""
        titles = {OTHER_CLASS: f"{label}, or rather {doubt['class']}?", UNLABELLED: f"unlabelled {doubt['class']}?"}
        title = titles.get(doubt["reason"], f"{label}: {doubt['reason']}?")
        subjects = [*labelled, *([] if doubt["reason"] == NOTHING_THERE else [(doubt, PREDICTION)])]
        return Exhibit(scene.close_and_whole(subjects, []), [], f"{title} ({doubt['suspicion']:.2f})", scene.origin, {})

    def _true_box(self, row: dict[str, Any]) -> list[tuple[dict[str, Any], str]]:
        return [(rows(self._truth.loc[[row["box"]]])[0], TRUTH)] if row["box"] >= 0 else []

    def _predicted(self, model: str, row: dict[str, Any]) -> list[dict[str, Any]]:
        said, positions = self._said[model, row["fold"] or 0]
        return rows(said.iloc[positions.get(row["image_id"], [])])

    def _scene(self, row: dict[str, Any]) -> _Scene:
        (photo,) = rows(self._photos.loc[[row["image_id"]]])
        return _Scene(photo, rows(self._truth.iloc[self._true_in.get(row["image_id"], [])]), self._store)


class _Scene:
    """One photo and its true boxes. `subjects` are boxes with their colours, drawn thick."""

    def __init__(self, photo: dict[str, Any], truth: list[dict[str, Any]], store: Path) -> None:
        self._photo, self._truth = photo, truth
        self._file, self._pixels = stored_path(store, photo["sha256"] + photo["suffix"]), list[Pixels]()
        self.origin = f"{photo['source']}/{photo['source_path']}"

    def close_and_whole(self, subjects: list[tuple[dict[str, Any], str]], said: list[dict[str, Any]]) -> list[str]:
        """Other predictions would crowd the close view, so only the whole photo has them."""
        close = self.close(subjects, [])
        return [close, data_uri(marked(self._pixels[0], self._marks(subjects, said, False), side=_SIDE))]

    def close(self, subjects: list[tuple[dict[str, Any], str]], said: list[dict[str, Any]], named: bool = False) -> str:
        boxes = np.array([in_shares(box, self._photo) for box, _ in subjects]).clip(0, 1)
        window = window_around(
            (*boxes[:, :2].min(0), *boxes[:, 2:].max(0)), self._photo["width"], self._photo["height"]
        )
        if not self._pixels:  # no larger than this view needs
            self._pixels.append(
                images.load(self._file, round(_SIDE / min(window[2] - window[0], window[3] - window[1])))
            )
        return data_uri(marked(self._pixels[0], self._marks(subjects, said, named), window, _SIDE))

    def _marks(self, subjects: list[tuple[dict[str, Any], str]], said: list[dict[str, Any]], named: bool) -> list[Mark]:
        return [
            *(Mark(in_shares(box, self._photo), TRUTH, bold=False) for box in self._truth),
            *(
                Mark(in_shares(box, self._photo), PREDICTION, False, f"{box['class']} {box['score']:.2f}" * named)
                for box in said
            ),
            *(Mark(in_shares(box, self._photo), colour) for box, colour in subjects),
        ]
