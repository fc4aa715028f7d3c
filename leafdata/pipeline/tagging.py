"""`leafdata app --apply-tags`."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import pandas as pd

from leafdata.core.classes import class_key
from leafdata.core.dataset import Dataset, rows
from leafdata.core.progress import SILENT, Progress
from leafdata.core.words import listed
from leafdata.pipeline.browsing import holding_tags
from leafdata.pipeline.screening import exclude
from leafdata.report.browser.contents import box_key
from leafdata.report.browser.tags import Tag, read_tags, write_tags
from leafdata.workspace import view
from leafdata.workspace.database import Database
from leafdata.workspace.relabelling import relabel
from leafdata.workspace.store import Location, Workspace


@dataclass(frozen=True)
class TagsApplied:
    """`relabelled` has `file`, `was` and `now` for each box. `notes` say why any tag was left as it is."""

    excluded: list[str]
    relabelled: pd.DataFrame
    notes: list[str]


def apply_tags(*, workspace: Location | None = None, progress: Progress = SILENT) -> TagsApplied:
    """Act on the tags set in the app: `exclude` on a photo, and `relabel:CLASS` on a true box or a whole photo."""
    store = Workspace(workspace)
    store.require()
    with holding_tags(store) as file:
        tags = read_tags(file)
        with store.changing(progress) as database:
            dataset = view.for_screening(store, database, withdrawn_too=True)
            classes = {class_key(name): name for name in dataset.boxes["class"].unique()}
            orders = [tag for tag in tags if tag.is_an_order and tag.image_id in dataset.images.index]
            beside = {place: list(own) for place, own in groupby(sorted(orders), lambda tag: tag[:2])}
            stuck = {tag: cause for tag in orders if (cause := _obstacle(tag, beside[tag[:2]], classes))}
            orders = [tag for tag in orders if tag not in stuck]
            changes = list(_relabel(database, dataset, [tag for tag in orders if tag.new_class], classes))
        if unwanted := [tag.image_id for tag in orders if tag.excludes]:
            exclude(unwanted, workspace=store.folder, reason="tagged in the app", progress=progress)
        write_tags(file, [tag for tag in tags if tag in stuck or not tag.is_an_order])
    files = dataset.images["file"]
    notes = [f"{files[tag.image_id]}: the tag {tag.text} is left, since {cause}." for tag, cause in stuck.items()]
    return TagsApplied(files[unwanted].tolist(), pd.DataFrame(changes, columns=["file", "was", "now"]), notes)


def _obstacle(tag: Tag, beside: list[Tag], classes: dict[str, str]) -> str:
    if tag.new_class is None:
        return "only a whole photo can be excluded" if tag.box else ""
    if class_key(tag.new_class) not in classes:
        return f"it must be relabel:CLASS, with one of {listed(sorted(classes.values()), 20)}"
    rivals = {class_key(other.new_class) for other in beside if other.new_class}
    return "another tag names another class" if len(rivals) > 1 else ""


def _relabel(
    database: Database, dataset: Dataset, tags: list[Tag], classes: dict[str, str]
) -> Iterator[tuple[str, str, str]]:
    images = dataset.images
    for image_id, own in groupby(sorted(tags), lambda tag: tag.image_id):
        image, wished = images.loc[image_id], {tag.box: classes[class_key(tag.new_class or "")] for tag in own}
        boxes = database.read("boxes", image_id=image_id)
        was = boxes["label"].map(database.read("classes", source=image["source"]).set_index("label")["name"])
        now = pd.Series([wished.get(box_key(box), wished.get("")) for box in rows(boxes)], dtype="str")
        now = now[now.notna() & was.notna() & (now != was)]
        if len(now):
            relabel(database, image, boxes, now)
            # It stands for its photo from now on, or its copies would be in conflict with it.
            database.delete_each("picks", "image_id", images.index[images["photo"] == image["photo"]])
            database.write_rows("picks", ["image_id"], [(image_id,)])
            yield from ((image["file"], old, new) for old, new in zip(was[now.index], now, strict=True))
