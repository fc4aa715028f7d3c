"""The Markdown pages that go with an exported model and an exported dataset."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version

import pandas as pd

from leafdata.core.dataset import Dataset
from leafdata.core.words import counted, listed
from leafdata.curate.scorable import told_unscored
from leafdata.curate.selection import exclusions
from leafdata.detectors.tiles import OVERLAP, tile_size
from leafdata.report.tables import (
    Column,
    count,
    interval_column,
    markdown,
    markdown_text,
    metric_column,
    names,
    tabulate,
)
from leafdata.study.record import JobRecord, Quote, Study

_NO_LICENCE = "none was found; ask its makers before you share it"


def _page(title: str, sections: Mapping[str, Sequence[str]]) -> bytes:
    parts = [
        f"# {markdown_text(title)}",
        *(f"## {name}\n\n" + "\n\n".join(texts) for name, texts in sections.items() if texts),
    ]
    return (
        "\n\n".join([*(part.strip() for part in parts), f"Made with leafdata {version('leafdata')}."]) + "\n"
    ).encode()


def _sources(licences: Mapping[str, str], photos: Mapping[str, int]) -> str:
    table = pd.DataFrame(
        [(name, licence or _NO_LICENCE, photos.get(name)) for name, licence in licences.items()],
        columns=["source", "licence", "photos"],
    )
    columns, caption = (
        [*names("source", "licence"), *[count("photos")] * bool(photos)],
        "A licence is as its source states it.",
    )
    return markdown(tabulate("", "Sources and licences", table, columns, caption, text_columns=2))


def model_card(
    study: Study,
    job: JobRecord,
    scores: Sequence[Quote],
    threshold: float,
    licences: Mapping[str, str],
    how_to_run: str,
    notes: Sequence[str],
) -> bytes:
    """`scores` are those of its study, or of the one that a final model follows."""
    record, train, split = study.record, study.record.settings_of(job), study.split(job.fold)
    variants = f" and {counted(split.train_variants, 'augmented variant')}" if split.train_variants else ""
    epochs, start = (
        study.receipt(job).get("epochs", train.epochs),
        "from pretrained weights" if train.pretrained else "from scratch",
    )
    learnt = (
        f"It is {record.designs.get(job.model, job.model)}, trained {start} on {counted(split.train_photos, 'photo')}"
        f"{variants}, for {counted(epochs, 'epoch')} at {train.imgsz} px. "
        f"It comes from run {study.short_name} of {record.made:%Y-%m-%d}."
    )
    chosen = "the median of those of its study's models" if record.final else "where the mean F1 on val was best"
    use = [how_to_run, f"Keep the boxes that score {threshold:.3f} or more. That threshold is {chosen}."]
    if tile := tile_size(job.detector or job.model, train.imgsz):
        use.append(
            f"The file holds only the network. For the scores below, run it on the whole photo and on tiles of "
            f"{tile} px that overlap by {OVERLAP:.0%}, and merge the boxes, as `leafdata predict` does."
        )
    sections = {
        "Data": [markdown_text(learnt), _sources(licences, {})],
        "Classes": ["\n".join(f"- {number}: {markdown_text(name)}" for number, name in enumerate(record.classes))],
        "Use": use,
        "Scores": list(_scores(study, scores)),
        "Limits": ["\n".join(f"- {markdown_text(each)}" for each in (*_limits(study, job), *notes))],
    }
    return _page(job.title, sections)


def _scores(study: Study, scores: Sequence[Quote]) -> Iterator[str]:
    if not scores:
        yield "It has not been scored on test photos. `leafdata eval` with the same settings does that."
        return
    if final := study.record.final:
        yield (
            "This model learnt from every usable photo, so it has no score of its own. These are the scores of the "
            f"same model in study {final.study[:8]}, each on photos that it had not seen."
        )
    elif len(study.record.jobs) > len(study.record.recipe.models):
        yield "These are the scores of all this model's trainings in its study together, and not of this file alone."
    columns = [
        metric_column(),
        Column("value"),
        interval_column("low", "high", ""),
    ]
    table = pd.DataFrame(scores).astype({"low": float, "high": float})
    title = f"On the test photos ({final.scored_on if final else study.scored_on})"
    caption = "With too few groups of test photos there is no interval." if table["low"].isna().any() else ""
    yield markdown(tabulate("", title, table, columns, caption))


def _limits(study: Study, job: JobRecord) -> Iterator[str]:
    yield "The scores hold for photos like those of its sources. In another field or season they are often lower."
    yield "It knows only the classes above, and may give one of them to anything else."
    if study.dataset.boxes["derived"].any():
        yield "Some of its boxes were put around whole leaves by leafdata, and drawn by nobody."
    yield from study.record.facts
    if "ultralytics" in study.record.revisions.get(job.model, {"ultralytics": ""}):
        yield "Ultralytics' code, which it is built on, is under the AGPL-3.0."


def dataset_card(parts: Mapping[str, Dataset], whole: Dataset, licences: Mapping[str, str], split: str) -> bytes:
    """`whole` is the workspace that the `parts` are from, and `split` says how they were drawn."""
    originals = whole.images[whole.images["parent"] == ""]
    exported = pd.concat(part.images for part in parts.values())
    photos = exported[exported["parent"] == ""]
    table = pd.DataFrame({name: part.boxes["class"].value_counts() for name, part in parts.items()}, whole.classes)
    boxes = table.fillna(0).reset_index(names="class")
    sizes = listed(f"{counted(len(part.images), 'picture')} in {name}" for name, part in parts.items())
    limits = [
        *(f"Not used: {counted(number, 'image')}, {reason}." for reason, number in exclusions(originals).items()),
        *told_unscored(originals),
    ]
    if variants := len(exported) - len(photos):
        limits.append(f"Of the pictures, {variants:,} are augmented variants of training photos.")
    if derived := int(photos["derived"].sum()):
        limits.append(f"For {counted(derived, 'photo')}, leafdata put a box around the leaf, and nobody drew one.")
    sections = {
        "Contents": [
            f"There are {sizes}. {markdown_text(split)}",
            markdown(tabulate("", "Boxes", boxes, [*names("class"), *map(count, parts)], "")),
        ],
        "Origin": [_sources(licences, photos["source"].value_counts().reindex(licences, fill_value=0).to_dict())],  # type: ignore[arg-type]
        "Limits": ["\n".join(f"- {markdown_text(each)}" for each in limits)] if limits else [],
    }
    return _page("Dataset card", sections)
