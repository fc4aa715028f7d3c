"""Builds the FiftyOne dataset and reads its tags. FiftyOne connects to its database when this is imported."""

import random
import secrets
import uuid
from pathlib import Path
from typing import Any

import fiftyone as fo
import msgspec
from fiftyone import ViewField

from leafdata.metrics.errors import MISSED
from leafdata.report.app.tags import Tag
from leafdata.report.drawing import PREDICTION, TRUTH

_MODEL_COLOURS = [PREDICTION, "#ffd400", "#ff7a00", "#b388ff", "#ffffff"]


def build(contents: dict[str, Any], tags: list[Tag], folder: Path) -> Any:
    """Through FiftyOne's own format on disk, which it loads many times faster than it takes `Sample` objects."""
    tags_on: dict[tuple[str, str], list[str]] = {}
    for tag in tags:
        tags_on.setdefault((tag.image_id, tag.box), []).append(tag.text)
    _export_schema(contents["entries"], folder)
    samples = b",".join(msgspec.json.encode(_document(entry, tags_on)) for entry in contents.pop("entries"))
    (folder / "samples.json").write_bytes(b'{"samples": [%b]}' % samples)

    taken = fo.dataset_exists("leafdata")  # on a server of the user's own
    name = f"leafdata-{uuid.uuid4().hex[:6]}" if taken else "leafdata"
    dataset = fo.Dataset.from_dir(str(folder), fo.types.FiftyOneDataset, name=name, progress=False)
    colours = dict(zip(["truth", *contents["models"]], [TRUTH, *_MODEL_COLOURS], strict=False))
    fields = [{"path": field, "fieldColor": colour} for field, colour in colours.items()]
    dataset.app_config.color_scheme = fo.ColorScheme(color_by="field", fields=fields, opacity=1)
    dataset.save()
    for name, view in _views(dataset, contents).items():
        dataset.save_view(name, view)
    return dataset


def _export_schema(entries: list[dict[str, Any]], folder: Path) -> None:
    """Export one sample that has every field that any has."""
    facts: dict[str, Any] = {}
    boxes: dict[str, dict[str, Any]] = {}
    for entry in entries:
        facts |= entry["facts"]
        for field, own in entry["boxes"].items():
            boxes.setdefault(field, {}).update(item for box in own for item in box.items())
    fields = {field: fo.Detections(detections=[fo.Detection(**box)]) for field, box in boxes.items()}
    specimen = fo.Dataset()
    try:
        sample = fo.Sample(entries[0]["path"], **facts | {"findings": [""], "errors": [""]}, **fields)
        specimen.add_sample(sample, dynamic=True)
        specimen.export(str(folder), fo.types.FiftyOneDataset, export_media=False, progress=False)
    finally:
        specimen.delete()


def _document(entry: dict[str, Any], tags_on: dict[tuple[str, str], list[str]]) -> dict[str, Any]:
    image = entry["facts"]["image_id"]

    def detection(box: dict[str, Any]) -> dict[str, Any]:
        tags = tags_on.get((image, box.get("box", "none")), [])
        return {"_id": {"$oid": secrets.token_hex(12)}, "_cls": "Detection", "attributes": {}, "tags": tags, **box}

    return {
        "filepath": entry["path"],
        "tags": tags_on.get((image, ""), []),
        "metadata": {"_cls": "ImageMetadata", "width": entry["width"], "height": entry["height"]},
        "_media_type": "image",
        "_rand": random.uniform(0.999, 1),
        **entry["facts"],
        **{name: {"_cls": "Detections", "detections": [*map(detection, own)]} for name, own in entry["boxes"].items()},
    }


def _views(dataset: Any, contents: dict[str, Any]) -> dict[str, Any]:
    views = {}
    for kind in contents["kinds"]:
        view = dataset.match(ViewField("errors").contains(kind))
        if kind == MISSED:
            view = view.filter_labels(
                "truth", ViewField.any([ViewField(model) == MISSED for model in contents["models"]])
            )
        for model in contents["models"] if kind != MISSED else ():
            view = view.filter_labels(model, ViewField("error") == kind, only_matches=False)
        views[f"error: {kind}"] = view
    if dataset.has_field("suspicion"):
        views["labels that may be wrong"] = dataset.exists("suspicion").sort_by("suspicion", reverse=True)
    views |= {f"check: {name}": dataset.match(ViewField("findings").contains(name)) for name in contents["findings"]}
    views["all groups"] = dataset.group_by("group")
    return views | {
        f"group {name} ({size} images)": dataset.match(ViewField("group") == name)
        for name, size in contents["groups"].items()
    }


def tags_in(dataset: Any) -> list[Tag]:
    tagged = dataset.match({"$or": [{"tags.0": {"$exists": True}}, {"truth.detections.tags.0": {"$exists": True}}]})
    found = []
    for image, own, boxes, of_boxes in zip(
        *tagged.values(["image_id", "tags", "truth.detections.box", "truth.detections.tags"]), strict=True
    ):
        for box, texts in (("", own), *zip(boxes or (), of_boxes or (), strict=True)):
            found += [Tag(image, box, text) for text in texts or () if box is not None]
    return found
