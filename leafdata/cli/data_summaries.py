"""What the results of work on the data say to a person."""

from typing import TYPE_CHECKING

import pandas as pd

from leafdata.cli.lines import Lines, Next, Note, quoted
from leafdata.core.findings import KINDS
from leafdata.core.words import counted, listed
from leafdata.report.tables import Table

if TYPE_CHECKING:
    from leafdata.api.audit import AuditResult
    from leafdata.api.augment import AugmentResult, PreviewResult
    from leafdata.api.check import CheckResult
    from leafdata.api.classes import ClassesResult, RemoveResult
    from leafdata.api.dedupe import DedupeResult, RegroupResult
    from leafdata.api.exclude import ExcludeResult
    from leafdata.api.export import ExportResult
    from leafdata.api.ingest import IngestResult
    from leafdata.api.run import RecipesResult
    from leafdata.api.split import SplitResult
    from leafdata.api.status import StatusResult

_MOST_LINES = 12
_COMPARE = Next("eval --kfold 5 --ttest --out results")


def _table(title: str, frame: pd.DataFrame, text_columns: int = 1, has_total: bool = False) -> Table:
    cells = [[cell if isinstance(cell, str) else f"{cell:,}" for cell in row] for row in frame.itertuples(index=False)]
    return Table(title, [name.replace("_", " ") for name in frame.columns], cells, "", text_columns, has_total)


def _first_of(lines: list[str], where_all_are: str) -> Lines:
    yield from (f"  {line}" for line in lines[:_MOST_LINES])
    if len(lines) > _MOST_LINES:
        yield f"  and {len(lines) - _MOST_LINES:,} more; {where_all_are} lists all."


def _set_aside(files: pd.DataFrame) -> Lines:
    if len(files):
        yield Note(f"Set aside: {counted(len(files), 'file')}.")
        files = files.sort_values("detail", key=lambda details: details == "", kind="stable")
        lines = files["path"] + ": " + files["reason"] + (": " + files["detail"]).where(files["detail"] != "", "")
        yield from _first_of(lines.tolist(), "`leafdata status --json`")


def _composition(title: str, counts: pd.DataFrame) -> Table:
    names = counts["counted"].where(counts["class"] == "", counts["class"] + " boxes")
    return _table(title, pd.concat([names.rename(""), counts.drop(columns=["counted", "class"])], axis="columns"))


def _excluded(reasons: dict[str, int]) -> Lines:
    for reason, number in reasons.items():
        yield f"Not used: {counted(number, 'image')}, {reason}."


def ingest(result: IngestResult) -> Lines:
    for source in result.sources:
        total = pd.DataFrame([{"outcome": "seen", "reason": "", **source.account.sum(numeric_only=True).to_dict()}])
        yield _table(f"{source.name} ({source.format})", pd.concat([source.account, total]), 2, has_total=True)
        yield from _set_aside(source.set_aside)
        changes = {"added": source.added, "updated": source.updated, "no longer given, so excluded": source.withdrawn}
        changed = listed(f"{counted(number, 'image')} {change}" for change, number in changes.items() if number)
        yield f"{changed}." if changed else "No image has changed."
    yield f"{counted(len(result.classes), 'class', 'classes')}: {listed(result.classes, 40)}."
    yield from map(Note, result.notes)
    yield Next("check")


def status(result: StatusResult) -> Lines:
    if result.sources.empty:
        yield f"{result.workspace} holds no sources."
        yield Next("ingest SOURCE")
        return
    sources = result.sources.assign(
        name=result.sources["name"] + result.sources["train_only"].map({True: " (train only)", False: ""})
    )
    yield _table(f"Workspace {result.workspace}", sources.drop(columns="train_only"), 2)
    yield _composition("In use", result.parts)
    yield from _excluded(result.excluded)
    yield from _set_aside(result.set_aside)
    for column, images, values in result.metadata.itertuples(index=False):
        yield f"Metadata {column}: {counted(values, 'value')} on {counted(images, 'image')}."
    yield "; ".join(f"{step}: {state}" for step, state in result.steps.items()) + "."
    yield f"{counted(result.variants, 'variant')}; {counted(result.trained_models, 'trained model')}."
    if result.steps["split"] != "up to date":
        yield Next("split")
    else:
        yield Next("augment") if result.steps["augment"] == "out of date" else _COMPARE


def classes(result: ClassesResult) -> Lines:
    lists = {name: result.classes[name].map(", ".join) for name in ("spellings", "sources")}
    yield _table("Classes", result.classes.assign(**lists), 3)
    if result.dropped:
        yield f"Left out of at least one source by --drop or --only, until --restore: {listed(result.dropped, 40)}."
    yield from map(Note, result.notes)
    yield Next("check")


def remove(result: RemoveResult) -> Lines:
    yield f"Removed {listed(result.sources)}: {counted(result.images, 'image')}."
    yield Next("split" if result.remaining else "ingest SOURCE")


def check(result: CheckResult) -> Lines:
    from leafdata.curate.quality import shortcuts

    if len(result.summary):
        touched = result.summary["classes"].map(lambda number: f"{number:,}" if number else "")
        yield _table(f"Findings in {counted(result.images, 'image')}", result.summary.assign(classes=touched), 2)
        if told := shortcuts.told(result.shortcuts):
            yield Note(f"{told} {KINDS['shortcut'].advice}")
        yield "Nothing was removed. `leafdata exclude --finding NAME` leaves images out, and `include` takes them back."
    else:
        yield f"Nothing was found in {counted(result.images, 'image')}."
    yield from [Note(result.advice)] if result.advice else ()
    yield f"Pictures, samples of each class and plots: {result.page}"
    yield Next("split")


def dedupe(result: DedupeResult) -> Lines:
    if len(links := result.links[result.links["links"] > 0]):
        yield _table("Links between images", links, 2)
    yield result.told()
    if len(result.conflicts):
        rivals = (result.conflicts["file"] + " (" + result.conflicts["classes"] + ")").groupby(
            result.conflicts["photo"]
        )
        yield Note(f"Set aside until `leafdata include FILE` picks a copy: {counted(rivals.ngroups, 'photo')}.")
        yield from _first_of(rivals.agg(" or ".join).tolist(), "--json")
    yield f"Groups and conflicts, side by side: {result.page}"
    yield Next("split")


def regroup(result: RegroupResult) -> Lines:
    groups = result.members.groupby("group")["file"]
    yield f"{counted(len(result.members), 'image')} now in {counted(groups.ngroups, 'group')}:"
    yield from _first_of([listed(files, 3) for _, files in groups], "--json")
    yield Next("split")


def audit(result: AuditResult) -> Lines:
    yield from (Note(sentence, "bold") for sentence in result.sentences)
    if len(rules := result.pairs["rule"].value_counts()):
        yield f"Pairs by rule: {listed((f'{number:,} {rule}' for rule, number in rules.items()), 20)}."
    if result.unreadable:
        yield Note(f"Left out: {counted(len(result.unreadable), 'file')}.")
        yield from _first_of(result.unreadable, "--json")
    yield f"The pairs, side by side: {result.page}"
    repair = ", or `split --keep-original` to repair this split" if result.copies or result.related else ""
    yield f"Next: `leafdata ingest SOURCE`, then `leafdata split`{repair}."


def split(result: SplitResult) -> Lines:
    yield _composition(f"Hold-out split: {result.holdout}", result.parts)
    if result.folds is not None:
        yield _composition(f"{result.kfold} folds", result.folds)
    yield from _excluded(result.excluded)
    yield from map(Note, result.notes)
    yield Next("augment")


def augment(result: AugmentResult) -> Lines:
    yield f"{counted(result.variants, 'variant')} of {counted(result.photos, 'photo')}, {result.made:,} of them new."
    if result.copies:
        yield f"Each training set grows x{1 + result.copies:g}, with variants of its own photos. None is ever scored."
    yield _COMPARE


def preview(result: PreviewResult) -> Lines:
    yield f"Each row is a photo and its first variants: {result.sheet}"
    yield "Next: the same command without --preview."


def recipes(result: RecipesResult) -> Lines:
    name = result.recipes["name"][0]
    if result.copy:
        yield f"Copied {name} to {result.copy}."
        yield Next(f"run {quoted(result.copy)} SOURCE")
    elif result.text:
        yield from result.text.expandtabs().splitlines()
        # A comment, so that the output is a recipe too.
        yield f"# This recipe is valid. Next: leafdata run {quoted(name)} SOURCE"
    else:
        growth = result.recipes["growth"].map("x{:g}".format)
        yield _table("Recipes", result.recipes.drop(columns="description").assign(growth=growth), 3)
        yield Next("recipes NAME")


def exclude(result: ExcludeResult) -> Lines:
    if result.confirmed is not None:
        yield f"Confirmed the model's labels of {counted(result.confirmed, 'image')}."
        yield Next("split")
        return
    fates = result.changed["excluded"].map(lambda reason: f": not used, {reason}" if reason else ": now in use")
    yield f"{counted(len(result.changed), 'image')} changed; {result.in_use:,} in use."
    yield from _first_of([file + fate for file, fate in zip(result.changed["file"], fates, strict=True)], "--json")
    yield Next("split")


def export(result: ExportResult) -> Lines:
    counts = pd.DataFrame({"images": result.images, "boxes": result.boxes}).reset_index(names="part")
    yield _table(f"Wrote {result.out} as {result.format}" + (f", fold {result.fold}" if result.fold else ""), counts)
    yield (
        "Next: train on it elsewhere, and give `leafdata eval` the folder of predictions with -m."
        if result.fold
        else _COMPARE
    )
