"""Labels, metadata, predictions and users all name photos by paths. Each is tried here through its own command."""

import unicodedata

import pytest
from helpers.datasets import boxes_by_path, by_path, labelled, write

import leafdata
from leafdata import LeafdataError
from leafdata.core import images
from leafdata.formats.source.paths import IMAGE_SUFFIXES, PathIndex, folders_of

TIE, NONE = "tie", "none"
COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "café.jpg") for form in ("NFC", "NFD"))


def coco(names):
    return {
        "images": [{"id": number, "file_name": name, "width": 100, "height": 80} for number, name in enumerate(names)],
        "annotations": [
            {"id": number, "image_id": number, "category_id": 1, "bbox": [1 + 20 * number, 1, 9, 9]}
            for number in range(len(names))
        ],
        "categories": [{"id": 1, "name": "rust"}],
    }


def by_labels(paths, stated):
    write("source", dict.fromkeys([*paths, "other.jpg"], ...) | {"labels.json": coco([stated, "other.jpg"])})
    details = "".join(leafdata.ingest("source").sources[0].set_aside["detail"])
    return TIE if "could belong" in details else next((path for path in boxes_by_path() if path in paths), NONE)


def by_metadata(paths, stated):
    labelled("source", {path.removesuffix(".jpg"): ["rust"] for path in paths})
    leafdata.ingest("source", metadata=write(".", {"plots.csv": f"file,plot\n{stated},north"}) / "plots.csv")
    (path,) = (path for path, plot in by_path("plot").items() if plot)
    return path


def by_predictions(paths, stated):
    """The same box is offered for each photo's own, and only the photo that is meant can have it."""
    write(".", {"truth.json": (truth := coco(paths))})
    for path, box in zip(paths, truth["annotations"], strict=True):
        write(".", {"said.json": [box | {"file_name": stated, "score": 0.9}]})
        if leafdata.score("truth.json", "said.json").recall:
            return path
    return NONE


def by_user(paths, stated):
    leafdata.ingest(labelled("source", {path.removesuffix(".jpg"): ["rust"] for path in paths}))
    (file,) = leafdata.exclude(stated).changed["file"]
    return file.removeprefix("source/")


def found(way, paths, stated):
    try:
        return way(paths.split(), stated)
    except LeafdataError as error:
        return TIE if "could be" in str(error) else NONE


@pytest.mark.parametrize("way", [by_labels, by_metadata, by_predictions, by_user])
@pytest.mark.parametrize(
    ("paths", "stated", "meant"),
    [
        ("north/a.jpg north/b.jpg", "a.jpg", "north/a.jpg"),
        ("north/a.jpg north/ba.jpg", "c.jpg", NONE),
        ("north/a.jpg south/a.jpg", "a.jpg", TIE),
        ("north/a.jpg south/a.jpg", "south/a.jpg", "south/a.jpg"),
        ("north/a.jpg south/a.jpg", ".\\south\\a.jpg", "south/a.jpg"),
        ("x/day1/a.jpg y/day1/a.jpg", "day1/a.jpg", TIE),
        ("x/day1/a.jpg y/day1/a.jpg", "y/day1/a.jpg", "y/day1/a.jpg"),
        ("north/a.jpg south/a.jpg", "SOUTH/A.JPG", "south/a.jpg"),
        ("north/a.jpg south/A.jpg", "A.jpg", "south/A.jpg"),
        (f"north/{COMPOSED} north/b.jpg", DECOMPOSED, f"north/{COMPOSED}"),
    ],
)
def test_all_follow_one_rule_on_endings_case_and_ties(way, paths, stated, meant):
    assert found(way, paths, stated) == meant


@pytest.mark.parametrize(
    ("way", "paths", "stated", "meant"),
    [
        # A file may have been written on another machine. A user is at this one, so all of their path must fit.
        *((way, "n/a.jpg s/a.jpg", "D:\\x\\s\\a.jpg", "s/a.jpg") for way in (by_labels, by_metadata, by_predictions)),
        (by_user, "north/a.jpg north/b.jpg", "south/a.jpg", NONE),
        (by_user, "a.jpg north/a.jpg", "a.jpg", "a.jpg"),
        (by_user, "a.jpg source/a.jpg", "source/a.jpg", "a.jpg"),
        (by_user, "a.jpg a[1].jpg a1.jpg", "a[1].jpg", "a[1].jpg"),
        (by_user, "a.jpg b.jpg", "a", NONE),
        (by_labels, "a.jpg b.jpg", "a.png", "a.jpg"),
        (by_labels, "a.jpg b.jpg", "a", "a.jpg"),
        (by_labels, "train/images/a.jpg val/images/a.jpg", "images/val/a.jpg", "val/images/a.jpg"),
        (by_metadata, "a.jpg b.jpg", "a", "a.jpg"),
        (by_metadata, "leaf-1.jpg b.jpg", "Leaf 1.png", "leaf-1.jpg"),
        (by_metadata, "leaf-1.jpg leaf_1.jpg", "LEAF_1.jpg", "leaf_1.jpg"),
        (by_predictions, "a.jpg b.jpg", "a.png", NONE),
        (by_predictions, "a.jpg A.jpg", "A", "A.jpg"),
        (by_predictions, "a.jpg a.png", "a", TIE),
        (by_predictions, "a.jpg 000042.jpg", "42", "000042.jpg"),
    ],
)
def test_what_is_particular_to_each(way, paths, stated, meant):
    assert found(way, paths, stated) == meant


def test_every_format_that_is_decoded_is_looked_for():
    assert set(images._SUFFIX_OF.values()) <= IMAGE_SUFFIXES


def test_a_thousand_namesakes_are_each_told_apart_by_few_comparisons():
    compared = []
    index = PathIndex(
        (f"trial/plot{n}/1.jpg" for n in range(1000)), folders=lambda f: compared.append(f) or folders_of(f)
    )
    assert [index.find(f"D:\\plot{n}\\1.JPG") for n in range(1000)] == [[n] for n in range(1000)]
    assert len(compared) == 2000
