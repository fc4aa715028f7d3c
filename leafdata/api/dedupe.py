"""`leafdata dedupe`, `join` and `part`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from leafdata.core.dataset import Dataset
from leafdata.core.errors import LeafdataError, UsageError, suggestion
from leafdata.core.files import csv_bytes
from leafdata.core.fingerprint import fingerprint
from leafdata.core.own_files import OwnFiles, page_path
from leafdata.core.progress import SILENT, Progress
from leafdata.core.words import counted, listed
from leafdata.curate.duplicates.groups import RULES, find_kin, require_optional
from leafdata.curate.selection import CONFLICT, SPARE
from leafdata.curate.split.leaks import Evidence, Leak, leak_of
from leafdata.report.pages.groups import groups_page
from leafdata.workspace import decisions, freshness, metadata, steps, view
from leafdata.workspace.database import Database
from leafdata.workspace.lookup import as_names, named
from leafdata.workspace.matches import current_matches, forget_outdated_search, with_signatures
from leafdata.workspace.store import Location, Workspace, open_workspace


@dataclass(frozen=True)
class DedupeResult:
    """The kinship of the workspace's images.

    Attributes:
        links: How many each rule made.
        conflicts: The copies that disagree on classes, with `id`, `photo`, `file` and `classes`.
        leak: That of the sources' own split.
        page: Shows conflicts and groups. A CSV file of the same name lists every link. A dry run has neither.
    """

    images: int
    photos: int
    groups: int
    largest_group: int
    spare_copies: int
    links: pd.DataFrame
    conflicts: pd.DataFrame
    leak: Leak
    page: Path | None

    def told(self) -> str:
        leak = f" In the sources' own split, {self.leak.told()}" if self.leak.copies or self.leak.related else ""
        return (
            f"{counted(self.images, 'image')}: {counted(self.photos, 'photo')} in {counted(self.groups, 'group')}, "
            f"the largest of {counted(self.largest_group, 'photo')}. "
            f"{counted(self.spare_copies, 'spare copy', 'spare copies')} will not be used.{leak}"
        )


@dataclass(frozen=True)
class RegroupResult:
    """`members` has the `file`, `photo` and `group` of each image in the groups that were touched."""

    members: pd.DataFrame


def dedupe(
    *,
    workspace: Location | None = None,
    without: str | Collection[str] | None = None,
    group_by: str | Sequence[str] | None = None,
    show: Location | Sequence[Location] = (),
    out: Location | None = None,
    progress: Progress = SILENT,
) -> DedupeResult:
    """Find copies, and photos of one subject. Nothing is deleted.

    Args:
        without: Rules to turn off, which is remembered. An empty collection turns all on again.
        group_by: Metadata columns. Images that agree in all of them are one group. It is remembered likewise.
        show: Put just these images' groups on the page, not those that most need a look.
        out: The HTML file, or a folder for `groups.html`. By default the workspace.
    """
    without = None if without is None else as_names(without)
    require_optional(without or ())
    store = open_workspace(workspace, progress)
    page = None if store.is_dry_run else page_path(Path(out or store.folder), "groups.html", ".csv")
    with store.changing() as database:
        shown = named(database, view.ingested_images(store, database), as_names(show)).index if show else None
        update_kinship(store, database, progress, without, group_by)
        dataset, links = view.for_screening(store, database, withdrawn_too=True), database.read("links")
        evidence = Evidence(links, database.read("cuts"))
    if page:
        files = {side: links[side].map(dataset.images["file"]) for side in ("first", "second")}
        table, listing = f"{page.stem}.csv", links.assign(**files, group=links["first"].map(dataset.images["group"]))
        content = groups_page(table, dataset, links, shown, store.cache)
        OwnFiles(page.parent).write({table: csv_bytes(listing), page.name: content})
    return _summary(dataset, links, evidence, page)


def join(files: Sequence[Location], *, workspace: Location | None = None, progress: Progress = SILENT) -> RegroupResult:
    """Make one group of these images' groups. Each is an id, a path, the end of a path or a pattern."""
    store = open_workspace(workspace, progress)
    with store.changing() as database:
        images = view.for_kinship(store, database, [])
        chosen = named(database, images, as_names(files))
        if len(chosen) < 2:
            raise UsageError("Name at least two images to join.")
        earlier = images["joined"].isin(set(chosen["joined"]) - {""})
        together = images[earlier | images.index.isin(chosen.index)]
        return _rule(store, database, together.assign(joined=fingerprint(list(together.index))), progress)


def part(
    files: Location | Sequence[Location],
    *,
    workspace: Location | None = None,
    alone: bool = False,
    undo: bool = False,
    progress: Progress = SILENT,
) -> RegroupResult:
    """Take these images, with their copies, out of their groups. They stay linked only to each other.

    Args:
        alone: Leave their copies behind too, except those with the same bytes.
        undo: Forget what `join` and `part` have said of them.
    """
    store = open_workspace(workspace, progress)
    with store.changing() as database:
        update_kinship(store, database, progress)
        images = view.with_kinship(database, view.for_kinship(store, database, []))
        chosen, same = named(database, images, as_names(files)), "sha256" if alone else "photo"
        chosen = images[images[same].isin(chosen[same])]
        camp = "" if undo else fingerprint(list(chosen.index))
        return _rule(store, database, chosen.assign(joined="", camp=camp, alone=alone and not undo), progress)


def _rule(store: Workspace, database: Database, ruled: pd.DataFrame, progress: Progress) -> RegroupResult:
    before = database.read("kinship").set_index("image_id")["group"]
    decisions.rule_on_groups(database, ruled)
    update_kinship(store, database, progress)
    images = view.with_kinship(database, view.ingested_images(store, database))
    groups = (before.reindex(images.index, fill_value=""), images["group"])
    touched = pd.concat([group.isin(set(group[ruled.index]) - {""}) for group in groups], axis="columns").any(
        axis="columns"
    )
    return RegroupResult(
        images.loc[touched, ["file", "photo", "group"]].sort_values(["group", "photo"], ignore_index=True)
    )


def update_kinship(
    store: Workspace,
    database: Database,
    progress: Progress,
    without: Collection[str] | None = None,
    group_by: str | Sequence[str] | None = None,
) -> bool:
    """Bring kinship up to date, and say whether that took any work."""
    settings = view.dedupe_settings(database)
    if without is not None:
        settings["without"] = sorted(without)
    if group_by is not None:
        settings["group_by"] = _columns(store, database, as_names(group_by))
    images = view.for_kinship(store, database, settings["group_by"])
    store.require_images(images)
    inputs = freshness.dedupe_inputs(images)
    if forget_outdated_search(database):
        progress.say("An earlier leafdata searched these images, and may have missed kin. Searching them again.")
    if database.step("dedupe") == (settings, inputs):
        return False
    matches = current_matches(store, database, images, progress)
    earlier_cuts = database.read("cuts") if settings == view.dedupe_settings(database) else None
    kinship = find_kin(with_signatures(database, images), matches, settings["without"], earlier_cuts)
    new = images.index.difference(pd.Index(database.read("kinship")["image_id"]))
    steps.store_groups(database, kinship, settings, inputs)
    for note in decisions.extend_exclusions(database, images.join(kinship.members), new, "photo"):
        progress.say(note)
    if settings["group_by"] and len(lacking := images.loc[images["column"] == "", "source"].value_counts()):
        where = listed(f"{counted(number, 'image')} of {source}" for source, number in lacking.items())
        progress.say(f"--group-by cannot link {where}, with no {listed(settings['group_by'])}. See ingest --metadata.")
    if beside := kinship.members.loc[kinship.members["beside_cut"], "photo"].nunique():
        progress.say(
            f"Long runs of shots were cut into blocks, and the {counted(beside, 'photo')} beside the cuts will not be "
            "scored. To keep a whole run together, use --group-by or `leafdata join`."
        )
    return True


def _columns(store: Workspace, database: Database, wanted: list[str]) -> list[str]:
    known = [*metadata.table(database, view.ingested_images(store, database)).columns]
    for name in wanted:
        if name.lower() not in known:
            hint = f" There are {listed(known, 20)}." if known else " Ingest with --metadata or --path-pattern."
            raise LeafdataError(f"--group-by {name}: no image has that column.{suggestion(name, known) or hint}")
    return sorted({name.lower() for name in wanted})


def ensure_kinship(
    store: Workspace, database: Database, progress: Progress, group_by: str | Sequence[str] | None = None
) -> None:
    if update_kinship(store, database, progress, group_by=group_by):
        kin = database.read("kinship")
        photos, groups = counted(kin["photo"].nunique(), "photo"), counted(kin["group"].nunique(), "group")
        progress.say(f"Ran dedupe first: {counted(len(kin), 'image')}, {photos}, {groups}.")


def _summary(dataset: Dataset, links: pd.DataFrame, evidence: Evidence, page: Path | None) -> DedupeResult:
    images, by_rule = dataset.images, links.groupby("rule").size().reindex(list(RULES), fill_value=0)
    conflicts = images[images["excluded"] == CONFLICT].sort_values("photo", kind="stable")
    return DedupeResult(
        images=len(images),
        photos=images["photo"].nunique(),
        groups=images["group"].nunique(),
        largest_group=int(images.groupby("group")["photo"].nunique().max()),
        spare_copies=int((images["excluded"] == SPARE).sum()),
        links=pd.DataFrame({"rule": by_rule.index, "evidence": list(RULES.values()), "links": by_rule.to_numpy()}),
        conflicts=conflicts[["photo", "file"]]
        .assign(classes=view.classes_of(dataset, conflicts.index))
        .reset_index(names="id"),
        leak=leak_of(images, evidence),
        page=page,
    )
