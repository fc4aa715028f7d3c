"""Reads the dataset of `eval --on`, and finds which of its photos the models have seen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from leafdata.api.dedupe import update_kinship
from leafdata.core.classes import class_key
from leafdata.core.dataset import Dataset
from leafdata.core.errors import LeafdataError
from leafdata.core.progress import Progress
from leafdata.core.words import counted, listed
from leafdata.formats.read.dataset import read_source
from leafdata.study.jobs.plan import Parts
from leafdata.workspace import classes as class_names
from leafdata.workspace import metadata, sources, view
from leafdata.workspace.database import Database
from leafdata.workspace.sources import taking_in
from leafdata.workspace.store import Location, Workspace


@dataclass(frozen=True)
class OtherData:
    """One copy of each of its photos, in the workspace's classes.

    Attributes:
        groups: The group of each content hash, in the workspace and this dataset together.
        unknown: Its classes that the workspace lacks.
        lacking: The columns of --group-by for which some of its photos have no value.
    """

    name: str
    dataset: Dataset
    groups: pd.Series[str]
    unknown: list[str]
    set_aside: int
    lacking: list[str]

    def unseen_in(self, parts: Parts) -> Dataset:
        seen = pd.concat(parts[part].images["original_sha256"] for part in ("train", "val")).map(self.groups)
        unseen = self.dataset.where(~self.dataset.images["group"].isin(seen))
        if unseen.boxes.empty:
            raise LeafdataError(f"{self.name} has no labelled photo that the models have not seen, or seen kin of.")
        return replace(unseen, classes=parts["train"].classes)

    def notes(self, tests: Sequence[Dataset]) -> Iterator[str]:
        photos = len(self.dataset.images)
        left_out = " to ".join(
            f"{number:,}"
            for number in sorted({photos - pick(len(test.images) for test in tests) for pick in (min, max)})
        )
        yield f"Of {counted(photos, 'photo')} in {self.name}, {left_out} are left out as seen, or grouped with those."
        if len(unscored := self.dataset.images["source_path"].drop(index=tests[0].images.index)):
            yield f"{'For the first fold, they' if tests[1:] else 'They'} are {listed(unscored, 10)}."
        if self.lacking:
            yield f"{self.name} has no {listed(self.lacking)}, so a photo may share that with the training photos."
        if tests[1:]:
            yield "Each fold's model is scored on the rest, so boxes and errors are counted once for each fold."
        if self.unknown:
            yield f"Left out: the boxes of {listed(self.unknown, 20)}, which the models do not know."
        if self.set_aside:
            yield f"{counted(self.set_aside, 'file')} of {self.name} could not be used. `leafdata ingest` says why."


def read_other_data(store: Workspace, source: Location, progress: Progress) -> OtherData:
    """It is ingested and deduplicated in a transaction that is then undone. Only its pictures stay, for the report."""
    with store.locked(), taking_in(store) as intake, store.trying() as database:
        known, name, set_aside = _spellings(store, database), str(source), 0
        if name not in set(database.read("sources")["name"]):
            path = Path(source).expanduser()
            options = sources.earlier_options(database, path)
            with read_source(path, options, intake.keep, progress) as tables:
                name = sources.record(
                    database, path, tables, options, {"train_only": None, "keep_derived": None}
                ).source
            class_names.name_labels(database, name, tables.labels, {}, options.only, False)
            set_aside = int(((tables.ledger["kind"] == "images") & (tables.ledger["outcome"] == "set aside")).sum())
            intake.admit()
        theirs = database.read("classes", source=name).dropna()
        ours = theirs["name"].map(lambda each: known.get(class_key(each)))
        if ours.isna().all():
            has, know = (listed(sorted(set(names)), 20) for names in (theirs["name"], known.values()))
            raise LeafdataError(
                f"{source} has {has or 'no labelled photo'}, and the models know only {know}. "
                "`leafdata classes --rename` can make the names agree."
            )
        class_names.set_names(database, theirs, ours)
        update_kinship(store, database, progress)
        kin = view.with_kinship(database, view.ingested_images(store, database)).drop_duplicates("sha256")
        dataset, unknown = view.source_alone(store, database, name), sorted(set(theirs.loc[ours.isna(), "name"]))
        dataset = dataset.where(dataset.images["scored"])
        facts = metadata.table(database, dataset.images).reindex(columns=view.dedupe_settings(database)["group_by"])
        lacking = list(facts.columns[facts.isna().any()])
        return OtherData(name, dataset, kin.set_index("sha256")["group"], unknown, set_aside, lacking)


def _spellings(store: Workspace, database: Database) -> dict[str, str]:
    """The workspace's class for each key of a name that it has, or that one of its sources gave it."""
    table = database.read("classes")
    table = table[table["name"].isin(view.load(store, database).classes)]
    return {
        class_key(spelling): name
        for column in ("label", "name")
        for spelling, name in zip(table[column], table["name"], strict=True)
    }
