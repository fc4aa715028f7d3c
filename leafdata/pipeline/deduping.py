"""`leafdata dedupe`."""

from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from leafdata.core.errors import UsageError
from leafdata.core.progress import SILENT, Progress
from leafdata.core.words import counted, listed
from leafdata.curate.kinship import COPY_RULES, RULES, find_kin
from leafdata.curate.selection import CONFLICT, SPARE
from leafdata.workspace import freshness, view
from leafdata.workspace.database import Database
from leafdata.workspace.store import Location, Workspace


@dataclass(frozen=True)
class Deduped:
    """The kinship of the workspace's images.

    Attributes:
        links: How many each rule made.
        conflicts: The copies that disagree on classes, with `id`, `photo`, `file` and `classes`.
        held_out, leaking: Of the images that the sources' own splits hold out, how many have kin in their train part.
    """

    images: int
    photos: int
    groups: int
    largest_group: int
    spare_copies: int
    links: pd.DataFrame
    conflicts: pd.DataFrame
    held_out: int
    leaking: int


def dedupe(
    *, workspace: Location | None = None, without: Collection[str] | None = None, progress: Progress = SILENT
) -> Deduped:
    """Find copies, and photos of one subject. Nothing is deleted.

    Args:
        without: Rules to turn off, which is remembered. An empty collection turns all on again.
    """
    optional = [rule for rule in RULES if rule not in COPY_RULES]
    for rule in set(without or ()) - set(optional):
        raise UsageError(f"--without {rule}: the rules that can be turned off are {listed(optional, 20)}.")
    store = Workspace(workspace)
    with store.changing(progress) as database:
        update_kinship(store, database, progress, without)
        return _summary(store, database)


def update_kinship(
    store: Workspace, database: Database, progress: Progress, without: Collection[str] | None = None
) -> bool:
    """Bring kinship up to date, and say whether that took any work."""
    images, last = view.ingested_images(store, database), database.step("dedupe")
    store.require_images(images)
    earlier = last.settings if last else {"without": []}
    settings, inputs = earlier if without is None else {"without": sorted(without)}, freshness.dedupe_inputs(images)
    if last == (settings, inputs):
        return False
    kinship = find_kin(images, settings["without"], progress)
    database.write("kinship", kinship.members.reset_index(names="image_id"))
    database.delete("links")
    database.write("links", kinship.links)
    database.record_step("dedupe", settings, inputs)
    return True


def ensure_kinship(store: Workspace, database: Database, progress: Progress) -> None:
    if update_kinship(store, database, progress):
        kin = database.read("kinship")
        photos, groups = counted(kin["photo"].nunique(), "photo"), counted(kin["group"].nunique(), "group")
        progress.say(f"Ran dedupe first: {counted(len(kin), 'image')}, {photos}, {groups}.")


def _summary(store: Workspace, database: Database) -> Deduped:
    dataset = view.load(store, database)
    images = dataset.images[dataset.images["parent"] == ""]
    links = database.read("links").groupby("rule").size().reindex(list(RULES), fill_value=0)
    conflicts = images[images["excluded"] == CONFLICT].sort_values("photo", kind="stable")
    held_out = images[images["published_part"].isin(["val", "test"])]
    return Deduped(
        images=len(images),
        photos=images["photo"].nunique(),
        groups=images["group"].nunique(),
        largest_group=max(images.groupby("group")["photo"].nunique(), default=0),
        spare_copies=int((images["excluded"] == SPARE).sum()),
        links=pd.DataFrame({"rule": links.index, "evidence": list(RULES.values()), "links": links.to_numpy()}),
        conflicts=conflicts[["photo"]]
        .assign(
            file=conflicts["source"] + "/" + conflicts["source_path"],
            classes=view.classes_of(dataset, conflicts.index),
        )
        .reset_index(names="id"),
        held_out=len(held_out),
        leaking=int(held_out["group"].isin(images.loc[images["published_part"] == "train", "group"]).sum()),
    )
