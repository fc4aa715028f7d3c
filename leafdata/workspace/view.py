"""The workspace as it stands, as one dataset. Whatever can be worked out from the tables is, and never goes stale."""

import posixpath
from dataclasses import replace
from functools import reduce

import pandas as pd

from leafdata.core.dataset import Dataset
from leafdata.core.recipe import Augmentation, Splitting
from leafdata.curate import scorable, selection
from leafdata.curate.augment.quota import with_chosen_variants
from leafdata.curate.split import gate, splitter
from leafdata.workspace import hold_out, metadata
from leafdata.workspace.database import Database
from leafdata.workspace.store import Workspace, stored_paths


def ingested_images(workspace: Workspace, database: Database) -> pd.DataFrame:
    images = database.read("images").set_index("id").sort_values(["source", "source_path"])
    path = workspace.image_paths(images["sha256"] + images["suffix"])
    return images.assign(path=path, file=images["source"] + "/" + images["source_path"])


def with_kinship(database: Database, images: pd.DataFrame) -> pd.DataFrame:
    return images.join(database.read("kinship").set_index("image_id"))


def _curated(workspace: Workspace, database: Database) -> pd.DataFrame:
    """The ingested images, with all that their sources, the user and `dedupe` say of them."""
    images = with_kinship(database, ingested_images(workspace, database))
    reasons = database.read("exclusions").sort_values("reason").groupby("image_id")["reason"].agg("; ".join)
    return (
        images.join(database.read("sources").set_index("name")[["train_only", "keep_derived"]], on="source")
        .fillna({"photo": "", "group": "", "view": 0, "padded": False, "beside_cut": False})
        .astype({"beside_cut": bool})
        .assign(
            reason=reasons.reindex(images.index, fill_value=""),
            picked=images.index.isin(database.read("picks")["image_id"]),
            model_labelled=images.index.isin(database.read("model_labelled")["image_id"]),
        )
    )


def for_screening(workspace: Workspace, database: Database, withdrawn_too: bool = False) -> Dataset:
    """The ingested images alone, without outlines. It needs no `dedupe`: failing that, the same bytes are one photo."""
    images = _curated(workspace, database)
    known = images[["photo", "view"]].where(images["photo"] != "").groupby(images["sha256"]).transform("first")
    images[["photo", "view"]] = known.fillna({"photo": images["sha256"], "view": 0})
    boxes = _named(database.read("boxes", without=["outline"]), images, database.read("classes"))
    images = images.join(selection.select(images, boxes))
    dataset = Dataset(images, boxes[boxes["class"].notna()], ())
    return dataset if withdrawn_too else dataset.where(images["problem"] == "")


def dedupe_settings(database: Database) -> dict[str, list[str]]:
    step = database.step("dedupe")
    return step.settings if step else {"without": [], "group_by": []}


def for_kinship(workspace: Workspace, database: Database, group_by: list[str]) -> pd.DataFrame:
    """The ingested images, with all that may link them."""
    images = ingested_images(workspace, database)
    facts = metadata.table(database, images)
    values = [facts.reindex(columns=[name])[name].astype("str").str.casefold() for name in group_by]
    return (
        images.join(database.read("rulings").set_index("image_id"))
        .fillna({"joined": "", "camp": ""})
        .assign(
            alone=lambda table: table["alone"].eq(True),
            taken_at=facts.reindex(columns=["taken_at"])["taken_at"].astype("str").fillna(""),
            column=reduce(lambda key, more: key + "\n" + more, values).fillna("") if values else "",
        )
    )


def classes_of(dataset: Dataset, ids: pd.Index[str]) -> list[str]:
    """For each of these images, its classes in a line."""
    classes = dataset.boxes[dataset.boxes["image_id"].isin(ids)].groupby("image_id")["class"].unique()
    return [", ".join(sorted(classes.get(image, ["background"]))) for image in ids]


def load(workspace: Workspace, database: Database, outlines: bool = False, split: Splitting | None = None) -> Dataset:
    """Every ingested image and every variant, excluded ones too. Outlines are large, so they come only on request.

    `split` is for settings that are not stored yet.
    """
    images, names, without = _curated(workspace, database), database.read("classes"), [] if outlines else ["outline"]
    boxes = _named(database.read("boxes", without), images, names)
    held_out = hold_out.named_by(database, images, (split or split_settings(database) or Splitting()).hold_out)
    images = _as_originals(images.assign(held_out=held_out), boxes)
    variants = _variants(workspace, database, images)
    if len(variants):
        images = pd.concat([images, variants])
        boxes = pd.concat([boxes, _named(database.read("variant_boxes", without), variants, names)], ignore_index=True)
    boxes = boxes[boxes["class"].notna()]
    present = boxes.loc[boxes["image_id"].isin(images.index[images["problem"] == ""]), "class"]
    return placed(database, Dataset(images, boxes, tuple(sorted(present.unique()))))


def source_alone(workspace: Workspace, database: Database, source: str) -> Dataset:
    """One source's images, chosen among their copies as if there were no other."""
    images = _curated(workspace, database).query("source == @source")
    boxes = _named(database.read("boxes", ["outline"]), images, database.read("classes"))
    boxes = boxes[boxes["image_id"].isin(images.index)]
    images = images.assign(held_out=False, beside_cut=False)  # no training set lies across its cuts
    return Dataset(_as_originals(images, boxes), boxes[boxes["class"].notna()], ())


def _as_originals(images: pd.DataFrame, boxes: pd.DataFrame) -> pd.DataFrame:
    images = images.join(selection.select(images, boxes))
    unscored = scorable.unscored(images, boxes[boxes["class"].notna()])
    images = images.assign(unscored=unscored, scored=(images["excluded"] == "") & (unscored == ""))
    return images.assign(parent="", number=0, name=images["source_path"], original_sha256=images["sha256"])


def _named(boxes: pd.DataFrame, images: pd.DataFrame, names: pd.DataFrame) -> pd.DataFrame:
    sourced = boxes.assign(source=boxes["image_id"].map(images["source"]).astype("str"))
    return sourced.merge(names.rename(columns={"name": "class"}), "left", ["source", "label"]).drop(columns="source")


def _variants(workspace: Workspace, database: Database, originals: pd.DataFrame) -> pd.DataFrame:
    """A variant takes its photo, its group and its fate from its original."""
    own = database.read("variants").set_index("id").sort_values(["parent", "number"])
    inherited = originals.loc[own["parent"]].set_axis(own.index)
    stems = [posixpath.splitext(name)[0] for name in inherited["name"]]
    return inherited.assign(
        **own[["parent", "number", "sha256", "width", "height"]],
        path=stored_paths(workspace.variants, own["sha256"] + ".jpg"),
        name=[f"{stem}_aug{number}.jpg" for stem, number in zip(stems, own["number"], strict=True)],
        source_path="",
        plain=True,
        scored=False,
    )


def split_settings(database: Database) -> Splitting | None:
    step = database.step("split")
    return Splitting(**step.settings) if step else None


def augment_settings(database: Database) -> Augmentation:
    step = database.step("augment")
    return Augmentation(**step.settings) if step else Augmentation()


def slots(database: Database, scheme: str) -> pd.Series[str]:
    return database.read("placements", scheme=scheme).set_index("sha256")["slot"]


def placed(database: Database, dataset: Dataset) -> Dataset:
    """With `part` and `fold`, which say where an image is used, and so are empty for one that is not."""
    images, settings = dataset.images, split_settings(database) or Splitting()
    part = gate.sound_slots(images, slots(database, splitter.holdout_scheme(settings)), holding_out=True)
    fold = gate.sound_slots(images, slots(database, splitter.folds_scheme(settings)), holding_out=False)
    near = gate.near_scored(images, images["scored"] & part.isin(["val", "test"]), database.read("cuts"))
    used = (images["excluded"] == "") & (images["scored"] & (part != "train") | (part == "train") & ~near)
    if (images["parent"] != "").any():
        train = with_chosen_variants(dataset.where(used & (part == "train")), augment_settings(database))
        used &= (images["parent"] == "") | images.index.isin(train.images.index)
    fold_number = pd.to_numeric(fold.where(images["scored"] & (fold != "train"))).astype("Int64")
    return replace(dataset, images=images.assign(part=part.astype("str").where(used).fillna(""), fold=fold_number))
