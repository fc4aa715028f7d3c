"""What the results of work with models say to a person."""

from typing import TYPE_CHECKING

import pandas as pd

from leafdata.cli.lines import Lines, Next, Note, quoted
from leafdata.core.words import counted, listed
from leafdata.detectors.yolo_spec import own_options
from leafdata.report.tables import (
    Column,
    Table,
    count,
    interval_column,
    metric_column,
    metrics,
    names,
    p_column,
    tabulate,
)

if TYPE_CHECKING:
    from leafdata.api.app import ApplyTagsResult, AppResult
    from leafdata.api.demo import DemoResult
    from leafdata.api.doctor import DoctorResult
    from leafdata.api.explain import ExplainResult
    from leafdata.api.export_model import ExportModelResult
    from leafdata.api.models import Model
    from leafdata.api.predict import PredictResult
    from leafdata.api.report import EvaluateResult, FinalResult, RecomputeResult
    from leafdata.api.run import RunResult
    from leafdata.api.runs import CleanResult, RunsResult
    from leafdata.api.score import ScoreResult
    from leafdata.report.results.outcome import Outcome

_SCORES = [count("boxes"), *metrics(best=False)]
_SCORED_ON = Column("scored_on", "scored on", "")


def models(result: list[Model]) -> Lines:
    table = pd.DataFrame(map(vars, result))
    columns, caption = (
        [*names("name"), count("parameters"), Column("gflops", "GFLOPs", ".1f")],
        "As they predict (fused).",
    )
    if "fps" in table:
        columns += [Column("megabytes", "MB", ".1f"), Column("milliseconds", "ms", ".1f"), count("fps", "FPS")]
        device, batch = table[["device", "batch"]].dropna().iloc[0]
        caption += f" Untrained, on {device}: ms at batch 1, FPS at batch {batch:.0f}."
    yield tabulate("", "Detectors", table, columns, caption)
    own = next((each.name for each in result if own_options(each.name)), None)
    yield Next(f"train -m {quoted(own)} --plugin FILE" if own else f"train -m {quoted(result[0].name)}")


def evaluate(result: EvaluateResult) -> Lines:
    if result.final:
        yield from _final(result.final)
        return
    if result.datasets_table:
        yield from _on_several(result, result.datasets_table)
        return
    if result.outcome is None:
        yield from (f"to run: {job}" for job in result.plan.to_run)
        yield from (f"reused: {job}" for job in result.plan.reused)
        yield "Next: the same command without --dry-run."
        return
    yield from _findings(result.outcome)
    if result.report:
        yield f"Report: {result.report}"
    if not result.outcome.failures:
        if not result.report:
            yield "`leafdata eval` with the same settings scores the test part."
        yield Next("app" if result.report else f"predict PHOTOS -m {quoted(result.outcome.results['model'][0])}")


def _final(final: FinalResult) -> Lines:
    yield (
        f"Trained {final.model} on all {counted(final.photos, 'photo')}, for {counted(final.epochs, 'epoch')}. "
        f"Its confidence threshold is {final.threshold:.3f}."
    )
    columns = [
        metric_column(),
        Column("value"),
        interval_column("low", "high", ""),
    ]
    caption = (
        "The final model has seen every photo, so it has no score of its own. Quote these, as the study's. "
        "They pool all its test photos, and so may differ from its mean over folds."
    )
    yield tabulate("", f"{final.model} in run {final.study} ({final.scored_on})", final.scores, columns, caption)
    yield Next("export-model model.pt")


def _on_several(result: EvaluateResult, table: Table) -> Lines:
    for each in (result, *result.others):
        yield f"Report: {each.report}"
        yield from map(Note, each.outcome.notes if each.outcome else ())
        yield from (Note(verdict, "bold") for verdict in (each.outcome.verdicts if each.outcome else ()))
    yield table
    yield f"Next: open the reports. This table is in {result.datasets_file}"


def _findings(outcome: Outcome) -> Lines:
    yield from outcome.tables
    yield from map(Note, outcome.notes)
    yield from (Note(verdict, "bold") for verdict in outcome.verdicts)


def run(result: RunResult) -> Lines:
    yield from (f"Not used: {counted(number, 'image')}, {reason}." for reason, number in result.split.excluded.items())
    yield from evaluate(result.evaluation)


def demo(result: DemoResult) -> Lines:
    yield from (line for line in evaluate(result.evaluation) if not isinstance(line, Next))
    yield Note(result.notice)
    yield f"Next: open the report, try `leafdata status -w {quoted(result.workspace)}`, then ingest your own photos."


def recompute(result: RecomputeResult) -> Lines:
    yield from _findings(result.outcome)
    yield f"Every file has its hash, and all {counted(len(result.tables), 'table')} come out as reported."
    yield f"Next: open {result.report}" if result.report else "Next: the same command with --out DIR writes the report."


def score(result: ScoreResult) -> Lines:
    yield from _scores(result, "First: " if result.other else "")
    if result.other and result.comparison is not None:
        yield from _scores(result.other, "Second: ")
        columns = [metric_column()]
        for which in ("first", "second"):
            columns += [Column(which), interval_column(f"{which}_low", f"{which}_high", "")]
        columns += [Column("difference", shown="+.3f"), interval_column("ci_low", "ci_high"), p_column("p", "p")]
        yield tabulate("", "The second against the first", result.comparison, columns, "")
        yield Note(str(result.verdict), "bold")
    yield "Next: to compare them with other models in a study, `leafdata eval -m MODEL -m FOLDER`."


def _scores(result: ScoreResult, which: str) -> Lines:
    mean = {
        "class": "all",
        "boxes": result.classes["boxes"].sum(),
        **{name: getattr(result, name) for name in result.classes.columns[2:]},
    }
    table = pd.concat([result.classes[result.classes["boxes"] > 0], pd.DataFrame([mean])])
    title = f"{which}{counted(result.predictions, 'prediction')} on {counted(result.images, 'image')}"
    caption = f"Precision and recall are at IoU 0.5 and confidence {result.confidence:g}."
    yield tabulate("", title, table, [*names("class"), *_SCORES], caption, has_total=True)
    yield tabulate(
        "", "By size", result.sizes, [*names("size"), *_SCORES], "Small is under 32 x 32 px, and large over 96 x 96."
    )
    if result.ultralytics is not None:
        theirs = result.ultralytics[result.ultralytics["boxes"] > 0]
        yield tabulate("", "As Ultralytics computes them", theirs, [*names("class"), *_SCORES], "", has_total=True)
    yield from map(Note, result.notes)
    if result.verified is not None:
        yield f"pycocotools gives the same AP for every class; the largest gap is {result.verified:.1g}."


def predict(result: PredictResult) -> Lines:
    pictures = result.boxes.assign(
        picture=result.boxes.groupby(list(result.boxes.filter(["file", "frame"])), dropna=False).ngroup()
    )
    counts = pictures.groupby("class").agg(boxes=("file", "size"), photos=("picture", "nunique")).reset_index()
    yield f"The model is {result.model} of run {result.run}, trained for {counted(result.epochs, 'epoch')}."
    yield from map(Note, result.notes)
    unit = "picture" if "frame" in result.by_photo else "photo"
    title = f"{result.model} on {counted(result.photos, unit)}, confidence {result.confidence:.3f}"
    columns = [*names("class"), count("boxes"), count("photos", f"{unit}s")]
    yield tabulate("", title, counts, columns, "") if len(counts) else f"{title}: no box. Try a lower --confidence."
    yield from (Note(f"Skipped {cause}.") for cause in result.unreadable)
    if result.to_label is None or not result.out:
        yield f"Next: look at the pictures, predictions.csv and photos.csv in {result.out}"
        return
    written, folder = int((result.to_label["written_as"] != "").sum()), result.out / "to-label"
    yield f"to-label.csv ranks {counted(len(result.to_label), 'photo')}, of which {written:,} are in {folder}."
    yield f"Next: correct them in your labelling tool, then `leafdata ingest {quoted(folder)}`."


def explain(result: ExplainResult) -> Lines:
    yield f"{counted(len(result.pictures), 'heat map')} of {listed(result.models, 20)}."
    yield from (Note(f"Skipped {cause}.") for cause in result.unreadable)
    yield f"Next: open {result.page}"


def export_model(result: ExportModelResult) -> Lines:
    yield f"Wrote {result.model} to {listed(result.files)}, and its model card to {result.card}."
    yield result.how_to_run
    gaps = f"within {result.corner_gap:.1g} px and {result.score_gap:.1g} in score"
    if result.boxes:
        yield f"In ONNX Runtime, {counted(result.boxes, 'box', 'boxes')} on val photos agree with PyTorch's, {gaps}."
    elif result.files[0].suffix != ".pt":
        yield "It is sure of no box on the val photos, so only its scores were compared with PyTorch's. They agree."
    yield f"Next: run it, and keep the boxes that score {result.confidence:.3f} or more."


def app(result: AppResult) -> Lines:
    yield f"Closed the app, which showed {counted(result.images, 'image')}."
    if result.tags:
        yield f"{counted(result.tags, 'tag')} to exclude or relabel are kept for the next time."
    yield Next("app --apply-tags" if result.tags else "status")


def apply_tags(result: ApplyTagsResult) -> Lines:
    images, boxes = counted(len(result.excluded), "image"), counted(len(result.relabelled), "box", "boxes")
    yield f"Excluded {images}, and relabelled {boxes}."
    yield from (
        f"  {file}: {was} is now {now}" for file, was, now in result.relabelled.head(12).itertuples(index=False)
    )
    yield from map(Note, result.notes)
    yield Next("status")


def runs(result: RunsResult) -> Lines:
    if result.runs.empty:
        yield "Nothing has been trained."
        yield Next("eval")
        return
    about = [
        *names("name", "made", "command"),
        Column("models", shown=lambda row: listed(row["models"], 3)),
        _SCORED_ON,
    ]
    sizes = [*map(count, ("epochs", "imgsz", "jobs", "failed")), count("megabytes", "MB")]
    yield tabulate(
        "", "Runs", result.runs, [*about, *sizes], "Runs may share jobs, and so their space.", text_columns=5
    )
    if result.scores is not None:
        caption = "Scores compare only where the test photos are the same. For a test, name both models in one `eval`."
        yield tabulate(
            "", "Scores", result.scores, [*names("run", "model"), _SCORED_ON, *_SCORES], caption, text_columns=3
        )
    if result.settings is not None and len(result.settings):
        yield tabulate(
            "", "Settings that differ", result.settings, names(*result.settings.columns), "", text_columns=99
        )
    yield Next("runs NAME NAME" if result.scores is None else "report NAME")


def clean(result: CleanResult) -> Lines:
    yield f"Freed {result.megabytes:,.1f} MB. Deleted {counted(result.runs, 'run')} and {counted(result.jobs, 'job')}."
    yield Next("runs")


def doctor(result: DoctorResult) -> Lines:
    for finding in result.findings:
        yield Note(
            f"{finding.state:8}{finding.subject}: {finding.found}",
            {"ok": "", "warning": "yellow"}.get(finding.state, "red"),
        )
        if finding.remedy:
            yield f"{'':8}{finding.remedy}"
    yield "Next: leafdata demo"
