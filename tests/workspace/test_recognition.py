"""A source is its photos, and a photo its pixels."""

import shutil
from pathlib import Path

import pytest
from helpers.datasets import boxes_by_path, by_path, field, jpeg, labelled, tables, with_exif, write, zipped

import leafdata

ROW = "{} 0.5 0.5 0.2 0.25"


def yolo(root, names="rust\nmould", photos=10):
    files = {f"images/IMG_{n:02}.jpg": jpeg(f"{root}{n}") for n in range(photos)}
    labels = {f"labels/IMG_{n:02}.txt": ROW.format(n % 2) for n in range(photos)}
    return write(root, files | labels | {"classes.txt": names})


def moved(folder):
    Path("disk").mkdir()
    return Path(shutil.move(folder, "disk"))


def renamed(folder):
    return folder.rename("autumn")


def as_zip(folder):
    return zipped(folder, "backup.zip", "inside/")


@pytest.mark.parametrize("go", [moved, renamed, as_zip])
def test_it_keeps_its_options_and_decisions_wherever_it_goes_though_a_label_is_edited(go):
    leafdata.ingest(yolo("field"), classes="scab,blight", rename={"scab": "tavelure"}, train_only=True)
    leafdata.exclude("IMG_03.jpg")
    before = list(by_path("id").values())
    (source,) = leafdata.ingest(go(write("field", {"labels/IMG_04.txt": ROW.format(1)}))).sources
    images, boxes = tables()
    assert (source.name, source.added, source.withdrawn, list(images["id"])) == ("field", 0, 0, before)
    assert list(images.index[images["excluded"] != ""]) == [3]
    assert boxes["class"].value_counts().to_dict() == {"blight": 6, "tavelure": 4}
    assert leafdata.status().sources["train_only"].all()


def test_edited_exif_keeps_each_photos_place_and_variants():
    leafdata.ingest(field(photos=20))
    leafdata.split()
    leafdata.augment()
    before = [by_path(column) for column in ("id", "part", "fold")]
    for path in Path("field").glob("*.jpg"):
        path.write_bytes(with_exif(path.read_bytes(), "plot 7"))
    leafdata.ingest("field")
    leafdata.split()
    assert ([by_path(column) for column in ("id", "part", "fold")], leafdata.augment().made) == (before, 0)


@pytest.mark.parametrize("data", [jpeg("field3"), with_exif(jpeg("field3"), "tagged")], ids=["bytes", "pixels"])
def test_an_excluded_photo_stays_so_when_another_source_brings_it(data):
    leafdata.ingest(yolo("field"))
    leafdata.exclude("IMG_03.jpg")
    leafdata.ingest(labelled("other", {"same": (data, ["mould"]), "x": ["rust"], "y": ["rust"]}))
    leafdata.dedupe()
    assert [path for path, why in by_path("excluded").items() if why] == ["images/IMG_03.jpg", "same.jpg"]


def test_other_pixels_under_the_same_names_are_other_photos():
    leafdata.ingest(yolo("card", photos=8))
    leafdata.exclude("IMG_03.jpg")
    write("card", {f"images/IMG_{n:02}.jpg": jpeg(f"next week {n}") for n in range(8)})
    (source,) = leafdata.ingest("card").sources
    leafdata.clean()
    assert (source.added, source.updated, source.withdrawn) == (8, 0, 8)
    assert (tables()[0]["excluded"] == "").sum() == 8
    assert len(list(Path("leafdata-workspace").glob("images/*/*"))) == 16


def test_a_source_that_only_shares_some_photos_is_another():
    leafdata.ingest(yolo("field"))
    write("mixed", {f"images/IMG_0{n}.jpg": jpeg(f"field{n}") for n in range(3)})
    write("mixed", {f"labels/IMG_0{n}.txt": ROW.format(n % 2) for n in range(3)} | {"classes.txt": "rust\nmould"})
    assert leafdata.ingest("mixed").sources[0].name == "mixed"
    assert len(tables()[0]) == 13


def test_classes_are_for_the_source_that_has_no_list():
    bare = yolo("bare", photos=2)
    (bare / "classes.txt").unlink()
    write(".", {"names.txt": "mould\nrust"})
    leafdata.ingest([bare, yolo("named", "healthy\nscab", 4)], classes="names.txt")
    assert tables()[1]["class"].value_counts().to_dict() == {"healthy": 2, "scab": 2, "mould": 1, "rust": 1}


def test_an_encoding_is_only_for_text_that_is_not_utf_8():
    old, new = yolo("old", "brûlure\nb".encode("cp1252"), 2), yolo("new", "brûlure\nb", 2)
    declared = labelled("declared", {"a": ["brûlure"]})
    write(declared, {"a.xml": '<?xml version="1.0" encoding="UTF-8"?>' + (declared / "a.xml").read_text("utf-8")})
    assert leafdata.ingest([old, new, declared], encoding="cp1252").classes == ["b", "brûlure"]
    assert leafdata.ingest(write(old, {"classes.txt": "brûlure\nb"})).classes == ["b", "brûlure"]
    assert boxes_by_path()["a.jpg"][0][0] == "brûlure"
