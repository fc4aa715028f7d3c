"""Reads the dataset of `eval --on`, and finds which of its photos the models have seen."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from leafdata.api._reading import ReadRequest, read_into
from leafdata.api.dedupe import update_kinship
from leafdata.core.classes import class_key
from leafdata.core.dataset import Dataset
from leafdata.core.errors import LeafdataError
from leafdata.core.graphs import both_ways
from leafdata.core.progress import Progress
from leafdata.core.words import counted, listed
from leafdata.curate.scorable import told_unscored
from leafdata.study.record import Remark
from leafdata.workspace import classes as class_names
from leafdata.workspace import metadata, view
from leafdata.workspace.database import Database
from leafdata.workspace.sources import taking_in
from leafdata.workspace.store import Location, Workspace


@dataclass(frozen=True)
class OtherData:
    """One copy of each of its photos, in the models' classes.

    Attributes:
        groups: The group of each content hash, in the workspace and this dataset together.
        cuts: The hashes, `first` and `second` and both ways round, that may be kin though they lie in two groups.
        unknown: Its classes that the models lack.
        lacking: The columns of --group-by for which some of its photos have no value.
        unscored: A sentence on any of its photos that no test may hold.
        own_classes: As it names them.
    """

    name: str
    dataset: Dataset
    groups: pd.Series[str]
    cuts: pd.DataFrame
    unknown: list[str]
    set_aside: int
    lacking: list[str]
    unscored: list[str]
    own_classes: list[str]

    def unseen(self, seen: Collection[str]) -> Dataset:
        """What is left to test a model on that has seen the photos with these hashes."""
        images, near = self.dataset.images, self.cuts[self.cuts["first"].isin(seen)]
        same_leaf = [*seen, *near.loc[near["rule"] == "look", "second"]]
        kin = images["group"].isin(self.groups[self.groups.index.isin(same_leaf)]) | images["sha256"].isin(
            near["second"]
        )
        unseen = self.dataset.where(~kin)
        if unseen.boxes.empty:
            told = f"{self.name} has no labelled photo to score that the models have not seen, or seen kin of."
            raise LeafdataError(" ".join([told, *self.unscored]))
        return unseen

    def remarks(self, tests: Sequence[Dataset]) -> Iterator[Remark]:
        photos = len(self.dataset.images)
        sizes = sorted({photos - pick(len(test.images) for test in tests) for pick in (min, max)})
        left_out = " to ".join(f"{number:,}" for number in sizes)
        yield Remark(
            f"Of {counted(photos, 'photo')} in {self.name}, {left_out} {'was' if left_out == '1' else 'were'} left out "
            "as seen, or grouped with those."
        )
        if len(unscored := self.dataset.images["source_path"].drop(index=tests[0].images.index)):
            yield Remark("", f"Left out{' for the first fold' if tests[1:] else ''}: {listed(unscored, 10)}.")
        yield from map(Remark, self.unscored)
        if self.lacking:
            yield Remark(
                f"{self.name} has no column {listed(self.lacking)}, so its photos may be from the same "
                f"{listed(self.lacking)} as the training photos."
            )
        if tests[1:]:
            yield Remark("Each fold's model was scored on the rest, so boxes and errors count once for each fold.")
        if self.unknown:
            fact = f"Left out: the boxes of {listed(self.unknown, 20)}, which the models do not know."
            yield Remark(fact, "`--rename THEIRS=OURS` scores one as a class that they do.")
        if self.set_aside:
            fact = f"{counted(self.set_aside, 'file')} of {self.name} could not be used."
            yield Remark(fact, "`leafdata ingest` says why.")


def read_other_data(
    store: Workspace,
    source: Location,
    rename: Mapping[str, str],
    classes: Sequence[str] | None,
    progress: Progress,
    is_alone: bool = True,
) -> OtherData:
    """It is ingested and deduplicated in a transaction that is then undone. Only its pictures stay, for the report.

    `classes` are those that the models know; by default the workspace's. Unless it `is_alone`, a class to
    `rename` may be another dataset's.
    """
    with store.locked(), taking_in(store) as intake, store.trying() as database:
        classes = tuple(classes or view.load(store, database).classes)
        known, name, set_aside = _spellings(database, classes), str(source), 0
        if name not in set(database.read("sources")["name"]):
            request = ReadRequest(Path(source).expanduser())
            tables, options, changes = read_into(store, database, intake, request, progress)
            class_names.name_labels(database, name := changes.source, tables.labels, {}, options.only, False)
            set_aside = int(((tables.ledger["kind"] == "images") & (tables.ledger["outcome"] == "set aside")).sum())
            intake.admit(database)
        theirs = database.read("classes", source=name).dropna()
        class_names.require_known(list(rename) if is_alone else [], theirs["name"].tolist(), "--rename")
        for old, new in ((old, new) for old, new in rename.items() if class_key(new) not in known):
            raise LeafdataError(f"--rename {old}={new}: the models know only {listed(classes, 20)}.")
        ours = theirs["name"].map(lambda each: known.get(class_key(class_names.new_name(rename, each) or each)))
        if ours.isna().all():
            has, know = (listed(sorted(set(names)), 20) for names in (theirs["name"], known.values()))
            raise LeafdataError(
                f"{source} has {has or 'no labelled photo'}, and the models know only {know}. "
                "`--rename THEIRS=OURS` can make the names agree."
            )
        class_names.set_names(database, theirs, ours)
        update_kinship(store, database, progress)
        kin = view.with_kinship(database, view.ingested_images(store, database))
        dataset, unknown = view.source_alone(store, database, name), sorted(set(theirs.loc[ours.isna(), "name"]))
        unscored = list(told_unscored(dataset.images, f"Not scored in {name}"))
        dataset = replace(dataset.where(dataset.images["scored"]), classes=classes)
        facts = metadata.table(database, dataset.images).reindex(columns=view.dedupe_settings(database)["group_by"])
        lacking = list(facts.columns[facts.isna().any()])
        groups = kin.drop_duplicates("sha256").set_index("sha256")["group"]
        cuts = _cuts(database, kin)
        return OtherData(name, dataset, groups, cuts, unknown, set_aside, lacking, unscored, theirs["name"].tolist())


def _cuts(database: Database, images: pd.DataFrame) -> pd.DataFrame:
    """Between all copies of the two photos."""
    pairs = both_ways(database.read("cuts"))
    for end in ("first", "second"):
        copies = images[["photo", "sha256"]].drop_duplicates()
        pairs = pairs.assign(photo=pairs[end].map(images["photo"]).astype("str")).merge(copies)
        pairs = pairs.assign(**{end: pairs["sha256"]}).drop(columns="sha256")
    return pairs[["first", "second", "rule"]]


def _spellings(database: Database, classes: Sequence[str]) -> dict[str, str]:
    """The class for the key of each of its names: its own, one that a source gave it, or one that it has had since."""
    own, aliases = {class_key(name): name for name in classes}, dict[str, str]()
    for label, name in database.read("classes").dropna()[["label", "name"]].to_numpy():
        if meant := own.get(class_key(name)) or own.get(class_key(label)):
            aliases |= dict.fromkeys(map(class_key, (label, name)), meant)
    return aliases | own
