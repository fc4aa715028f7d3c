"""`leafdata exclude` and `include`: the user's word on an image, which outranks every rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from leafdata.api._findings import to_leave_out
from leafdata.api.dedupe import ensure_kinship
from leafdata.core.errors import LeafdataError, UsageError, suggestion
from leafdata.core.findings import EXCLUDABLE, KINDS
from leafdata.core.progress import SILENT, Progress
from leafdata.core.words import listed
from leafdata.curate.selection import SPARE
from leafdata.workspace import decisions, model_labels, view
from leafdata.workspace.database import Database
from leafdata.workspace.lookup import as_names, named
from leafdata.workspace.store import Location, Workspace, open_workspace


@dataclass(frozen=True)
class ExcludeResult:
    """`changed` has `id`, `file` and `excluded` (the reason, or nothing) for each image whose fate changed."""

    changed: pd.DataFrame
    in_use: int
    confirmed: int | None = None


def exclude(
    files: Location | Sequence[Location] = (),
    *,
    workspace: Location | None = None,
    findings: Sequence[str] = (),
    reason: str | None = None,
    progress: Progress = SILENT,
) -> ExcludeResult:
    """Leave images out of training, scoring and exports. Nothing is deleted, and `include` undoes it.

    A named image takes its spare copies with it. For a finding, a copy without that fault stands in.

    Args:
        files: Each an image id, a path, the end of a path, or a pattern such as `train/blurry_*`.
        findings: Names from `check`, such as `blur`. Every image with that finding is excluded.
        reason: Kept on record, after the finding's name.
    """
    store, (names, findings) = open_workspace(workspace, progress), _names_and_findings(files, findings)
    with store.changing() as database:
        named(database, view.ingested_images(store, database), names)  # so that a slip does not wait for dedupe
        ensure_kinship(store, database, progress)
        before = _images(store, database)
        chosen = named(database, before, names)
        spares = (before["excluded"] == SPARE) & before["photo"].isin(chosen.loc[chosen["excluded"] == "", "photo"])
        ids = _with_twins(before, chosen).union(before.index[spares])
        rows = [(image, "", reason or "excluded by the user") for image in ids]
        if findings:
            poor = to_leave_out(store, database, findings, progress)
            rows += [(image, name, f"{name}: {reason}" if reason else name) for image, name in poor.to_numpy()]
        decisions.exclude(database, rows)
        return _changes(before, _images(store, database))


def include(
    files: Location | Sequence[Location] = (),
    *,
    workspace: Location | None = None,
    findings: Sequence[str] = (),
    confirm: bool = False,
    progress: Progress = SILENT,
) -> ExcludeResult:
    """Take images back, or pick the one that stands for copies which disagree. The arguments are `exclude`'s.

    An image that was excluded for two findings comes back when both are included, or when it is named.

    Args:
        confirm: Only vouch for the boxes that a model proposed for these files, so that they may be scored.
    """
    if confirm and (findings or not files):
        raise UsageError("--confirm takes only the files whose labels you have checked. Name them, or a pattern.")
    store, (names, findings) = open_workspace(workspace, progress), _names_and_findings(files, findings)
    with store.changing() as database:
        before = _images(store, database)
        chosen = named(database, before, names)
        if confirm:
            model_labels.confirm(database, chosen.index)
            return replace(_changes(before, _images(store, database)), confirmed=int(chosen["model_labelled"].sum()))
        gone_together = (before["photo"] + before["reason"]).isin(chosen["photo"] + chosen["reason"])
        ids = _with_twins(before, chosen).union(before.index[gone_together])
        decisions.include(database, ids.tolist(), findings)
        _pick(database, before, chosen[(chosen["reason"] == "") & (chosen["excluded"] != "")])
        return _changes(before, _images(store, database))


def _names_and_findings(files: Location | Sequence[Location], findings: Sequence[str]) -> tuple[list[str], list[str]]:
    names, findings = as_names(files), as_names(findings)
    if not names and not findings:
        raise UsageError("Name at least one file, or a finding of `leafdata check` with --finding.")
    for name in set(findings) - KINDS.keys():
        raise UsageError(f"There is no finding {name}.{suggestion(name, KINDS) or f' There are {listed(KINDS, 20)}.'}")
    for name in set(findings) - set(EXCLUDABLE):
        raise UsageError(f"{name} is a finding about the whole dataset, so no image can be left out for it.")
    return names, findings


def _images(store: Workspace, database: Database) -> pd.DataFrame:
    return view.for_screening(store, database, withdrawn_too=True).images


def _changes(before: pd.DataFrame, after: pd.DataFrame) -> ExcludeResult:
    changed = after.loc[after["excluded"] != before["excluded"], ["file", "excluded"]]
    return ExcludeResult(changed.reset_index(names="id"), int((after["excluded"] == "").sum()))


def _with_twins(images: pd.DataFrame, chosen: pd.DataFrame) -> pd.Index[str]:
    """Files with the same bytes and labels share a fate, or one would just stand in for the other."""
    return images.index[(images["sha256"] + images["labels_hash"]).isin(chosen["sha256"] + chosen["labels_hash"])]


def _pick(database: Database, images: pd.DataFrame, picks: pd.DataFrame) -> None:
    """Overrule the rule that excludes these, in place of any earlier pick for their photos."""
    for _, withdrawn in picks[picks["problem"] != ""].iterrows():
        raise LeafdataError(f"{withdrawn['file']}: {withdrawn['problem']}. Mend the source and ingest it again.")
    for _, rivals in picks[picks.duplicated("photo", keep=False)].groupby("photo"):
        raise LeafdataError(f"{listed(rivals['file'])} are copies of one photo. Pick one of them.")
    decisions.pick(database, images, picks.index)
