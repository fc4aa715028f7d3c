"""A study's figures, each as PNG and PDF."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import MaxNLocator

from leafdata.core.boxes import Floats
from leafdata.curate.corruptions import STRENGTHS
from leafdata.metrics.average_precision import (
    MEAN,
    RECALL_POINTS,
    defined_mean,
    plain_curves,
    positions_by_class,
    true_boxes,
)
from leafdata.report.results.outcome import Outcome, with_file_names
from leafdata.report.results.score_tables import per_fold
from leafdata.report.tables import METRIC_TITLES
from leafdata.study.analysis import breakdown
from leafdata.study.analysis.robustness import CLEAN
from leafdata.study.analysis.scoring import ScoredJob
from leafdata.study.record import Study

# Okabe and Ito's, which are told apart with any colour vision.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
_DASHES = ["-", "--", ":"]
_MOST_NAMED = len(_COLOURS) * len(_DASHES)
_OTHER_SCRIPTS = ("Noto Sans", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI", "Arial Unicode MS")
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,  # a $ in a class's name is text
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3
    "figure.constrained_layout.use": True,
}


@dataclass(frozen=True)
class Drawn:
    name: str
    title: str
    png: bytes
    pdf: bytes


def figures(study: Study, scored: Sequence[ScoredJob], outcome: Outcome) -> list[Drawn]:
    others = sorted({font.name for font in fontManager.ttflist if font.name.startswith(_OTHER_SCRIPTS)})
    fonts = ["DejaVu Sans", *(others if not "".join(study.record.classes).isascii() else ())]
    with mpl.rc_context(_STYLE | {"font.family": fonts}), warnings.catch_warnings(action="ignore"):
        drawn = [
            Drawn(name, title, _saved(figure, "png"), _saved(figure, "pdf"))
            for name, title, figure in _all(study, scored, outcome)
        ]
    return with_file_names(drawn)


def _saved(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=200, metadata={"CreationDate": None} if kind == "pdf" else None)
    figure.set_layout_engine("none")  # the layout has been worked out
    return buffer.getvalue()


def _all(study: Study, scored: Sequence[ScoredJob], outcome: Outcome) -> Iterator[tuple[str, str, Figure]]:
    classes, metric, jobs_of = study.record.classes, study.record.recipe.metric, breakdown.by_model(scored)
    if len(study.record.splits) > 1 and len(jobs_of) > 1:
        yield "folds", "Each line is one fold", _fold_pairs(outcome.results, metric)
    curves = {model: _class_curves(jobs, classes) for model, jobs in jobs_of.items()}
    means = {model: defined_mean(np.array(list(own.values())), 0) for model, own in curves.items() if own}
    yield "precision-recall", "Precision and recall at IoU 0.5, mean over classes", _precision_recall(means)
    for model, own in curves.items():
        yield f"precision-recall-{model}", f"{model}, by class", _precision_recall(own)
    if histories := {model: rows for model, jobs in jobs_of.items() if len(rows := _histories(study, jobs))}:
        yield "training", "Training: each job faintly, and each model's mean", _training(histories)
    yield (
        "train-test-gap",
        "The gap between seen and unseen photos",
        _gaps(breakdown.over_parts(scored, metric), metric),
    )
    if outcome.robustness is not None:
        yield "robustness", "What each model keeps of its score on unaltered photos", _robustness(outcome.robustness)
    for model, matrix in outcome.confusion.items():
        yield f"confusion-{model}", f"{model}: shaded by the share of each row", _confusion(matrix)


def _line(number: int) -> dict[str, Any]:
    return {"color": _COLOURS[number % len(_COLOURS)], "linestyle": _DASHES[number // len(_COLOURS) % len(_DASHES)]}


def _short(names: Sequence[object] | pd.Index) -> list[str]:
    return [text if len(text) <= 36 else f"{text[:17]}…{text[-18:]}" for text in map(str, names)]


def _one_axes(width: float = 5.2, height: float = 3.4) -> tuple[Figure, Axes]:
    figure = Figure((width, height))
    return figure, figure.subplots()


def _fold_pairs(results: pd.DataFrame, metric: str) -> Figure:
    scores = per_fold(results[results["class"] == MEAN])[metric].droplevel("class").unstack("fold", sort=False)
    figure, axes = _one_axes()
    lines = [axes.plot(scores[fold].to_numpy(), marker="o", **_line(number))[0] for number, fold in enumerate(scores)]
    slanted: dict[str, Any] = {"rotation": 30, "ha": "right"} if len(scores) > 2 else {}
    axes.set_xticks(range(len(scores)), _short(scores.index), **slanted)
    axes.set(ylabel=METRIC_TITLES[metric], xlim=(-0.3, len(scores) - 0.7))
    if len(lines) <= _MOST_NAMED:
        figure.legend(lines, [f"fold {fold}" for fold in scores], loc="outside right upper")
    return figure


def _class_curves(jobs: Sequence[ScoredJob], classes: Sequence[str]) -> dict[str, Floats]:
    """The mean over the jobs that have the class, so that the area under each is its AP50."""
    curves: dict[str, list[Floats]] = {name: [] for name in classes}
    for matches in (each.matches for each in jobs):
        boxes = true_boxes(matches)
        for name, own in zip(boxes.index, positions_by_class(matches.predictions, list(boxes.index)), strict=True):
            curves[name].append(plain_curves(matches.hits[:1, own], matches.false[:1, own], boxes[name])[0])
    return {name: np.mean(own, 0) for name, own in curves.items() if own}


def _precision_recall(curves: Mapping[str, Floats]) -> Figure:
    figure, axes = _one_axes(5.6)
    lines = [axes.plot(RECALL_POINTS, curve, **_line(number))[0] for number, curve in enumerate(curves.values())]
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
    if len(lines) <= _MOST_NAMED:
        labels = [
            f"{name} {curve.mean():.3f}" for name, curve in zip(_short(list(curves)), curves.values(), strict=True)
        ]
        figure.legend(lines, labels, loc="outside right upper", title="AP50", fontsize=8 if len(lines) < 15 else 6)
    return figure


def _histories(study: Study, jobs: Sequence[ScoredJob]) -> pd.DataFrame:
    files = [study.folder(each.job).epochs for each in jobs]
    tables = [pd.read_csv(file).assign(job=number) for number, file in enumerate(files) if file.exists()]
    tables = [table for table in tables if {"epoch", "loss", "map50_95"} <= set(table)]
    return pd.concat(tables) if tables else pd.DataFrame()


def _training(histories: Mapping[str, pd.DataFrame]) -> Figure:
    figure, lines = Figure((8.4, 3.2)), list[Any]()
    for axes, (column, title) in zip(
        figure.subplots(1, 2), {"loss": "training loss", "map50_95": "val mAP50-95"}.items(), strict=True
    ):
        lines = []
        for number, history in enumerate(histories.values()):
            by_job = history.pivot(index="epoch", columns="job", values=column)
            axes.plot(by_job, alpha=0.2, linewidth=0.7, **_line(number))
            lines += axes.plot(by_job.mean(axis="columns"), marker="o" if len(by_job) == 1 else "", **_line(number))
        axes.set(xlabel="epoch", ylabel=title, ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(lines, _short(list(histories)), loc="outside right upper")
    return figure


def _gaps(parts: pd.DataFrame, metric: str) -> Figure:
    figure, axes = _one_axes(height=1.4 + 0.35 * len(parts))
    axes.hlines(parts.index, parts["test"], parts["train_sample"], "0.75")
    for number, (part, marker) in enumerate({"train_sample": "o", "val": "s", "test": "D"}.items()):
        axes.plot(
            parts[part], parts.index, marker, color=_COLOURS[number], label=part.removesuffix("_sample"), clip_on=False
        )
    axes.set_yticks(parts.index, _short(list(parts["model"])))
    axes.set(xlabel=METRIC_TITLES[metric], ylim=(len(parts) - 0.5, -0.5))
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def _robustness(kept: pd.DataFrame) -> Figure:
    figure, lines = Figure((8.4, 4.4)), list[Any]()
    *panels, for_legend = figure.subplots(2, 4, sharey=True).flat
    for axes, (kind, own) in zip(
        panels, kept[kept["corruption"] != CLEAN].groupby("corruption", sort=False), strict=True
    ):
        lines = [
            axes.plot([100, *(100 * rows["kept"])], marker="o", markersize=3, **_line(number))[0]
            for number, (_, rows) in enumerate(own.groupby("model", sort=False))
        ]
        axes.set_xticks(range(1 + len(STRENGTHS)), ["none", *STRENGTHS], size=7)
        axes.set(title=kind, ylim=(0, max(105, 105 * np.nanmax([1, *kept["kept"]]))))
    figure.supylabel("score kept (%)", size=9)
    for_legend.set_axis_off()
    for_legend.legend(lines, _short(list(kept["model"].unique())), loc="center").set_in_layout(False)
    return figure


def _confusion(matrix: pd.DataFrame) -> Figure:
    side, counts = min(14, 2.6 + 0.3 * len(matrix)), matrix.to_numpy()
    figure, axes = _one_axes(side + 0.8, side)
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    axes.imshow(shares, "Greens", vmin=0, vmax=1)
    if len(matrix) <= 100:
        size = 9 if len(matrix) <= 40 else 6
        axes.set_xticks(
            range(len(matrix)), _short(matrix.index), rotation=40, ha="right", rotation_mode="anchor", size=size
        )
        axes.set_yticks(range(len(matrix)), _short(matrix.index), size=size)
    for row, column in np.argwhere(counts > 0) if len(matrix) <= 40 else ():
        colour = "white" if shares[row, column] > 0.55 else "black"
        axes.text(
            column, row, f"{counts[row, column]}", ha="center", va="center", color=colour, size=8, in_layout=False
        )
    axes.set(xlabel="predicted", ylabel="labelled")
    axes.spines[["top", "right"]].set_visible(True)
    return figure
