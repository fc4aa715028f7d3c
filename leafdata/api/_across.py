"""`eval --on`: the same models on one other dataset, or on several with a table of them all."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from leafdata.api._options import StudyOptions
from leafdata.api._other_data import read_other_data
from leafdata.api._planning import plan_scoring, plan_training
from leafdata.api._running import run_study
from leafdata.api.report import EvaluateResult, ReportOptions, report_on, results_folder
from leafdata.core.errors import UsageError
from leafdata.core.files import csv_bytes, safe_stem
from leafdata.core.own_files import OwnFiles
from leafdata.core.progress import Progress
from leafdata.core.words import numbered_apart
from leafdata.report.results.field_tables import across_datasets
from leafdata.report.tables import latex, markdown
from leafdata.study.trained import TrainedModel
from leafdata.workspace.classes import require_known
from leafdata.workspace.store import Location, Workspace

_FILES = [f"datasets.{kind}" for kind in ("csv", "md", "tex")]


def evaluate_on(
    store: Workspace,
    sources: Sequence[str],
    trained: Sequence[TrainedModel],
    options: StudyOptions,
    rename: Mapping[str, str],
    reporting: ReportOptions,
    out: Location | None,
    progress: Progress,
) -> EvaluateResult:
    """Without `trained` models, the options' are trained. Every dataset is read before any is scored."""
    if len(set(sources)) < len(sources):
        raise UsageError("--on names one dataset twice.")
    names, several = numbered_apart(Path(each).stem for each in sources), len(sources) > 1
    folders = [results_folder(store, Path(out, safe_stem(name)) if out and several else out, name) for name in names]
    home = OwnFiles(Path(out or store.folder))
    home.require_room(_FILES if several else [])
    with store.in_use():
        classes = trained[0].study.record.classes if trained else None
        others = [read_other_data(store, each, rename, classes, progress, not several) for each in sources]
        require_known(list(rename), [name for other in others for name in other.own_classes], "--rename")
        results = []
        for other in others:
            reporting.check(store, other)
        for other, folder in zip(others, folders, strict=True):
            if trained:
                planned = plan_scoring(store, trained, options, other, progress)
            else:
                planned = plan_training(store, "eval", options, other, progress)
            plan, study = run_study(store, "eval", options, planned, other.name, progress)
            results.append(
                report_on(store, study, plan, folder, reporting, progress) if study else EvaluateResult(plan)
            )
    outcomes = {name: each.outcome for name, each in zip(names, results, strict=True) if each.outcome}
    if not several or not outcomes:
        return results[0]
    scores, table = across_datasets(outcomes, options.recipe.metric)
    home.write(dict(zip(_FILES, [csv_bytes(scores), markdown(table).encode(), latex(table).encode()], strict=True)))
    return replace(
        results[0], others=results[1:], datasets=scores, datasets_table=table, datasets_file=home.folder / _FILES[0]
    )
