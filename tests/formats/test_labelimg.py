from pathlib import Path

import numpy as np
import pytest
from helpers.datasets import account, boxes_by_path, ingested, voc, write
from helpers.labels import HEADER, RUST, RUST_ROW, SCAB, SCAB_ROW, createml, turned_photo
from PIL import Image

import leafdata
from leafdata import LeafdataError
from leafdata.core import images

LABELS = {"xml": voc(RUST), "txt": RUST_ROW, "json": createml("a.jpg", "rust", 50, 40, 20, 20)}


@pytest.mark.parametrize("suffix", LABELS)
@pytest.mark.parametrize(
    ("photos", "labels"), [(".", "."), ("JPEGImages", "Annotations"), ("day1/img", "day1/xmls"), ("fotos", "etiquetas")]
)
def test_labels_beside_the_images_or_in_a_sibling_folder(suffix, photos, labels):
    files = {f"{photos}/a.jpg": ..., f"{labels}/a.{suffix}": LABELS[suffix], f"{labels}/classes.txt": "rust"}
    made_from_them = {"labels.csv": f"{HEADER}a.jpg,100,80,rust,41,31,60,50"}
    (source,) = leafdata.ingest(write("source", files | made_from_them)).sources
    assert list(boxes_by_path().values()) == [[RUST]]
    assert account(source)["ignored", "repeats other labels"] == {"label files": 1, "boxes": 1}


def test_sittings_in_different_formats():
    files = {"a.jpg": ..., "a.xml": voc(RUST), "a.txt": RUST_ROW, "b.jpg": ..., "b.txt": SCAB_ROW}
    disagreeing = {"c.jpg": ..., "c.xml": voc(RUST), "c.txt": SCAB_ROW, "classes.txt": "rust\nscab"}
    (source,) = leafdata.ingest(write("source", files | disagreeing)).sources
    assert boxes_by_path() == {"a.jpg": [RUST], "b.jpg": [SCAB]}
    assert source.set_aside["detail"].item() == "c.xml: c.txt labels the same image differently"


def test_a_label_never_goes_to_a_namesake_in_another_folder():
    files = {"north/1.xml": voc(SCAB), "north/2.jpg": ..., "north/2.xml": voc(RUST), "south/1.jpg": ...}
    (source,) = leafdata.ingest(write("source", files)).sources
    assert boxes_by_path() == {"north/2.jpg": [RUST]}
    assert sorted(source.set_aside["path"]) == ["north/1.xml", "south/1.jpg"]


def test_a_label_that_fits_two_images_is_not_guessed():
    files = {"a.jpg": ..., "a.png": ..., "b.jpg": ..., "b.png": ..., "a.xml": voc(RUST)}
    (source,) = leafdata.ingest(
        write("source", files | {"b.xml": voc(SCAB, head="<filename>b.png</filename>")})
    ).sources
    assert boxes_by_path() == {"b.png": [SCAB]}
    assert "a.jpg or to a.png" in source.set_aside["detail"].iloc[0]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF"])
def test_pictures_are_measured_and_loaded_upright(orientation, kind):
    data, size, box = turned_photo(orientation, kind)
    facts, pixels = images.inspect(data), images.load(data)
    assert (facts.width, facts.height) == size == pixels.shape[1::-1] == images.load_with_size(data, 50)[1]
    assert Image.fromarray(np.uint8(pixels[..., 1] > 128)).getbbox() == box[1:]
    assert images.load(data, 50).shape[1::-1] == (size[0] // 2, size[1] // 2)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_the_stated_size_tells_which_pixels_boxes_refer_to(orientation):
    data, size, box = turned_photo(orientation)
    files = {"old.jpg": data, "old.xml": voc(SCAB, size=(100, 80)), "new.jpg": data, "new.xml": voc(box, size=size)}
    assert ingested(files) == {"new.jpg": [box], "old.jpg": [box]}


@pytest.mark.slow
@pytest.mark.parametrize("orientation", range(2, 9))
def test_where_nothing_tells_boxes_are_upright_unless_the_user_says(orientation):
    data, (width, height), box = turned_photo(orientation)
    (source,) = leafdata.ingest(
        write("source", {"a.jpg": data, "a.txt": SCAB_ROW, "classes.txt": "rust\nscab"})
    ).sources
    assert boxes_by_path() == {"a.jpg": [("scab", width // 10, height // 10, width * 3 // 10, height * 3 // 10)]}
    assert "--boxes-frame" in source.account["reason"].sum()
    assert ingested({}, boxes_frame="stored") == {"a.jpg": [box]}


@pytest.mark.parametrize("label_file", ["a.xml", "a.xml.xml", "a.jpg.xml", "A.XML"])
def test_pairing_is_by_the_label_files_own_name_first(label_file):
    labels = voc(RUST, size=(0, 0), head="<filename>b.jpg</filename>")
    assert ingested({"a.jpg": ..., "b.jpg": ..., label_file: labels}) == {"a.jpg": [RUST]}


def test_a_renamed_label_file_is_paired_by_the_name_that_it_states():
    assert ingested({"a.jpg": ..., "007.xml": voc(RUST, head="<filename>C:\\x\\a.jpg</filename>")}) == {"a.jpg": [RUST]}


def test_coordinates_are_kept_as_they_are():
    part = "<part><name>tip</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></part>"
    corners = "<bndbox><xmin>1.25</xmin><xmax>60.5</xmax><ymin>1</ymin><ymax>50</ymax></bndbox>"
    labels = f"<annotation><object>{part}<name>rust</name>{corners}</object></annotation>"
    assert ingested({"a.jpg": ..., "a.xml": labels}) == {"a.jpg": [("rust", 1.25, 1, 60.5, 50)]}


def test_an_xml_that_declares_its_encoding_needs_no_option():
    labels = ('<?xml version="1.0" encoding="GBK"?>' + voc(("锈病", *RUST[1:]))).encode("gbk")
    assert ingested({"a.jpg": ..., "a.xml": labels}) == {"a.jpg": [("锈病", *RUST[1:])]}


@pytest.mark.parametrize("class_list", [{"classes.txt": "rust"}, {"classes.txt": ""}, {}])
def test_ids_without_names_are_refused(class_list):
    files = {"a.jpg": ..., "a.txt": f"{SCAB_ROW}\n3 0.5 0.5 0.2 0.25", **class_list}
    with pytest.raises(LeafdataError, match=r"a\.txt.*ids 1 and 3.*--classes"):
        ingested(files)
    assert ingested(files, classes="x, scab, y, rust") == {"a.jpg": [SCAB, RUST]}
    Path("names.txt").write_text("x\nrust\ny\nscab\n")
    assert ingested(files, classes="names.txt") == {"a.jpg": [("rust", *SCAB[1:]), ("scab", *RUST[1:])]}


def test_each_folder_uses_its_own_class_list():
    files = {"may/a.jpg": ..., "may/a.txt": RUST_ROW, "june/a.jpg": ..., "june/a.txt": RUST_ROW}
    found = ingested(files | {"may/classes.txt": "rust", "june/classes.txt": "scab"})
    assert found == {"june/a.jpg": [("scab", *RUST[1:])], "may/a.jpg": [RUST]}
