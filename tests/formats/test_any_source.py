import os
import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers.datasets import (
    SIZE,
    account,
    boxes_by_path,
    by_path,
    encoded,
    ingested,
    jpeg,
    labelled,
    snapshot,
    texture,
    voc,
    write,
    zipped,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import leafdata
from leafdata import LeafdataError
from leafdata.core import images, limits
from leafdata.core.classes import class_key
from leafdata.formats.source.files import open_source

ROW, BOX = "0 0.5 0.5 0.2 0.25\n", ("rust", 40, 30, 60, 50)
CLEAN = {"classes.txt": "rust\nscab\n", "a.jpg": ..., "a.txt": ROW}
CLUTTER = dict.fromkeys(["__MACOSX/._a.jpg", "._a.jpg", "._a.txt", "Thumbs.db", ".DS_Store"], b"\x00\x05\xff")


@pytest.mark.parametrize("wrapper", ["", "export/", "Downloads/export/v2/"])
@pytest.mark.parametrize("as_zip", [False, True])
def test_wrappers_zips_and_clutter_change_nothing(wrapper, as_zip):
    write(f"source/{wrapper}", CLEAN | CLUTTER)
    result = leafdata.ingest(zipped("source", "source.zip") if as_zip else "source")
    assert boxes_by_path() == {f"{wrapper}a.jpg": [BOX]}
    assert account(result.sources[0])["ignored", "hidden or system file"] == {"other files": 5}


@pytest.mark.skipif(os.name == "nt", reason="links need privileges on Windows")
def test_link_loops_are_read_once():
    source = write("source/photos", CLEAN).parent
    labelled("neighbour", {"b": ["rust"]})
    (source / "photos/loop").symlink_to(source.resolve())
    (source / "alias").symlink_to("photos")
    (source / "up").symlink_to("..")
    (source / "dead.jpg").symlink_to("gone.jpg")
    leafdata.ingest(source)
    assert boxes_by_path() == {"photos/a.jpg": [BOX]}


def flat(mode, colour):
    return Image.new(mode, SIZE, colour)


GREEN = flat("RGB", (40, 160, 60))
KINDS = {
    "a.JPG": (lambda: encoded(GREEN), (40, 160, 60)),
    "a.jpeg": (lambda: encoded(GREEN, progressive=True), (40, 160, 60)),
    "clear.png": (lambda: encoded(flat("RGBA", (0, 0, 0, 0)), "PNG"), (255, 255, 255)),
    "half.png": (lambda: encoded(flat("RGBA", (0, 0, 0, 128)), "PNG"), (127, 127, 127)),
    "palette.png": (lambda: encoded(GREEN.quantize(4), "PNG"), (40, 160, 60)),
    "clear_palette.png": (lambda: encoded(GREEN.quantize(4), "PNG", transparency=0), (255, 255, 255)),
    "grey.jpg": (lambda: encoded(flat("L", 90)), (90, 90, 90)),
    "deep.png": (lambda: encoded(flat("I;16", 90 * 256), "PNG"), (90, 90, 90)),
    "deep.tif": (lambda: encoded(flat("I;16", 90 * 256), "TIFF"), (90, 90, 90)),
    "print.jpg": (lambda: encoded(GREEN.convert("CMYK")), (40, 160, 60)),
    "a.webp": (lambda: encoded(GREEN, "WEBP"), (40, 160, 60)),
    "a.bmp": (lambda: encoded(GREEN, "BMP"), (40, 160, 60)),
    "a.tiff": (lambda: encoded(GREEN, "TIFF"), (40, 160, 60)),
    "stereo.jpg": (lambda: encoded(GREEN, "MPO", save_all=True, append_images=[flat("RGB", "red")]), (40, 160, 60)),
    "a.HEIC": (lambda: encoded(GREEN, "HEIF"), (40, 160, 60)),
    "really_png.jpg": (lambda: encoded(GREEN, "PNG"), (40, 160, 60)),
    "really_webp.png": (lambda: encoded(GREEN, "WEBP"), (40, 160, 60)),
    "phone.jpg": (lambda: encoded(GREEN) + b"MotionPhoto_Data" * 50, (40, 160, 60)),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", KINDS)
def test_every_kind_of_picture_becomes_rgb(name):
    make, colour = KINDS[name]
    before = snapshot(write("source", {name: make(), f"{Path(name).stem}.xml": voc(BOX)}))
    leafdata.ingest("source")
    assert boxes_by_path() == {name: [BOX]}
    (stored,) = Path("leafdata-workspace/images").glob("*/*")
    pixels = images.load(stored)
    assert pixels.shape == (80, 100, 3)
    assert np.abs(pixels[40, 50].astype(int) - colour).max() <= 4
    assert snapshot("source") == before


@pytest.mark.parametrize(
    "data", [b"", b"<html>404</html>", jpeg(1)[:-400], jpeg(1)[:100], encoded(GREEN.effect_spread(9), "PNG")[:-40]]
)
def test_a_broken_image_is_set_aside_by_name(data):
    (source,) = leafdata.ingest(write("source", CLEAN | {"b.jpg": data, "b.txt": ROW})).sources
    assert boxes_by_path() == {"a.jpg": [BOX]}
    assert source.set_aside[["path", "reason"]].to_numpy().tolist() == [["b.jpg", "unreadable image"]]
    assert account(source)["set aside", "unreadable image"] == {"images": 1, "boxes": 1}


@pytest.mark.parametrize("as_zip", [False, True])
def test_awkward_names_are_kept_apart(as_zip):
    names = [
        "my leaf",
        "v1.2.final",
        "v1.2",
        "a,b",
        "ใบข้าว",
        "叶子 1",
        "north/1",
        "south/1",
        "[x]*" if os.name != "nt" else "[x]",
    ]
    labelled("source", {name: [f"class {number}"] for number, name in enumerate(names)})
    leafdata.ingest(zipped("source", "source.zip") if as_zip else "source")
    found = {path: boxes[0][0] for path, boxes in boxes_by_path().items()}
    assert found == {f"{name}.jpg": f"class {number}" for number, name in enumerate(names)}


def test_backslashes_in_a_zip_are_folders():
    with zipfile.ZipFile("source.zip", "w") as archive:
        for name, data in {"images\\a.jpg": jpeg(1), "labels\\a.txt": ROW, "classes.txt": "rust"}.items():
            entry = zipfile.ZipInfo()
            entry.filename = name  # given to ZipInfo, it would be mended on Windows
            archive.writestr(entry, data)
    leafdata.ingest("source.zip")
    assert boxes_by_path() == {"images/a.jpg": [BOX]}


@pytest.mark.parametrize(
    "row",
    [
        "\ufeff0 0.5 0.5 0.2 0.25",
        "0 0.5 0.5 0.2 0.25\r\n\r\n",
        "\r0 0.5 0.5 0.2 0.25\r",
        "\n 0\t0.5\t0.5  0.2\t0.25 \n\n",
        "0 0,5 0,500 0,2 0,25",
        "0.0 5e-1 5.0E-01 .2 2.5e-1",
    ],
)
def test_rows_as_people_save_them(row):
    assert ingested(CLEAN | {"a.txt": row, "classes.txt": "\ufeffrust \r\nscab\r\n\r\n"}) == {"a.jpg": [BOX]}


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("classes.txt", CLEAN | {"classes.txt": "échaudure".encode("cp1252")}),
        ("a.xml", {"a.jpg": ..., "a.xml": voc(("échaudure", *BOX[1:])).encode("cp1252")}),
        ("b.csv", {"a.jpg": ..., "b.csv": b"filename,class,xmin,ymin,xmax,ymax\na.jpg,\xe9chaudure,40,30,60,50"}),
    ],
)
def test_another_encoding_is_asked_for_not_guessed(name, files):
    with pytest.raises(LeafdataError, match=rf"{name}.*--encoding"):
        ingested(files)
    assert ingested(files, encoding="cp1252") == {"a.jpg": [("échaudure", *BOX[1:])]}


def test_an_empty_label_file_is_a_background_and_a_missing_one_is_not():
    files = CLEAN | {"empty.jpg": ..., "empty.txt": "", "bare.jpg": ...}
    (source,) = leafdata.ingest(write("source", files)).sources
    assert boxes_by_path() == {"a.jpg": [BOX], "empty.jpg": []}
    assert account(source)["set aside", "no labels (see --unlabelled)"] == {"images": 1}
    assert ingested({}, unlabelled="background") == {"a.jpg": [BOX], "bare.jpg": [], "empty.jpg": []}


def test_boxes_are_clipped_or_reordered_and_counted():
    labels = voc(("rust", -3, 10, 50, 82), ("rust", 60, 50, 40, 30), BOX)
    (source,) = leafdata.ingest(write("source", {"a.jpg": ..., "a.xml": labels})).sources
    assert boxes_by_path() == {"a.jpg": [("rust", 0, 10, 50, 80), BOX, BOX]}
    assert account(source)["repaired", "clipped to the image"]["boxes"] == 1
    assert account(source)["repaired", "corners reordered"]["boxes"] == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "row",
    [
        "0 .5 .5 0 .2",
        "0 nan .5 .2 .2",
        "0 .5 .5 .2",
        "rust .5 .5 .2 .2",
        "0 .5 .5 1,200 .2",
        "0 50 40 20 20",
        "0.5 .5 .5 .2 .2",
    ],
)
def test_one_bad_row_sets_the_whole_image_aside(row):
    (source,) = leafdata.ingest(write("source", CLEAN | {"b.jpg": ..., "b.txt": ROW + row})).sources
    assert list(boxes_by_path()) == ["a.jpg"]
    assert source.set_aside["detail"].item().startswith("b.txt, line 2: ")
    assert account(source)["set aside", "faulty labels"]["boxes"] == 2


def test_spellings_of_one_class_merge_and_say_so():
    result = leafdata.ingest(labelled("source", {"a": ["Early Blight"], "b": ["early_blight"], "c": ["EB"]}))
    assert result.classes == ["EB", "Early Blight"]
    assert result.notes == ["One class, Early Blight, stands for Early Blight and early_blight."]
    assert leafdata.ingest("source", rename={"eb": "early blight"}).classes == ["early blight"]


@pytest.mark.parametrize(("first", "second"), [("1-2", "12"), ("-1", "1"), ("ข้าว", "ขาว"), ("C+", "C"), ("_", "-")])
def test_different_classes_stay_apart(first, second):
    assert class_key(first) != class_key(second)


def test_class_lists_in_different_orders_merge_by_name():
    write("one", CLEAN)
    write("two", {"classes.txt": "scab\nrust", "b.jpg": ..., "b.txt": ROW})
    leafdata.ingest(["one", "two"])
    assert boxes_by_path() == {"a.jpg": [BOX], "b.jpg": [("scab", *BOX[1:])]}


def test_the_same_bytes_with_different_classes_wait_for_a_pick():
    leafdata.ingest(labelled("source", {"a": (jpeg(1), ["rust"]), "b": (jpeg(1), ["scab"]), "c": ["rust"]}))
    assert leafdata.dedupe().conflicts[["file", "classes"]].to_numpy().tolist() == [
        ["source/a.jpg", "rust"],
        ["source/b.jpg", "scab"],
    ]
    conflict = "copies disagree on classes"
    assert by_path("excluded") == {"a.jpg": conflict, "b.jpg": conflict, "c.jpg": ""}
    leafdata.include("b.jpg")
    assert by_path("excluded") == {"a.jpg": "spare copy", "b.jpg": "", "c.jpg": ""}
    leafdata.include("a.jpg")
    assert by_path("excluded") == {"a.jpg": "", "b.jpg": "spare copy", "c.jpg": ""}


def export_in(folder):
    return {
        f"{folder}/data.yaml": "names: [rust]",
        f"{folder}/train/images/a.jpg": ...,
        f"{folder}/train/labels/a.txt": ROW,
    }


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.pdf": b"%PDF", "b.pdf": b""}, "no photos: found only 2 .pdf"),
        ({"a.jpg": ..., "b.jpg": ...}, "2 photos but no labels"),
        ({"train/images/a.jpg": ..., "valid/images/b.jpg": ...}, "2 photos but no labels"),
        ({"a.jpg": ..., "z.xml": voc(BOX)}, "none of its labels"),
        ({"a.jpg": b"", "a.xml": voc(BOX)}, "no photo can be used.*a.jpg"),
        (export_in("apples") | export_in("pears"), "several datasets: apples.*pears.*leafdata ingest"),
        (export_in("apples") | {"rice/a.jpg": ..., "rice/a.xml": voc(BOX)}, r"apples \(YOLO\) and rice \(Pascal VOC\)"),
    ],
)
def test_never_an_empty_success(files, message):
    with pytest.raises(LeafdataError, match=message):
        ingested(files)
    assert not Path("leafdata-workspace").exists()


@pytest.mark.slow
def test_limits_refuse_one_file_and_let_the_rest_go_on(monkeypatch):
    monkeypatch.setattr(limits, "BOXES_PER_IMAGE", 3)
    huge = encoded(Image.new("1", (16_000, 16_000)), "PNG")
    files = {"huge.png": huge, "huge.txt": ROW, "dense.jpg": ..., "dense.txt": ROW * 4, "long.jpg": ...}
    (source,) = leafdata.ingest(write("source", CLEAN | files | {"long.txt": " " * (2**24 + 1)})).sources
    assert list(boxes_by_path()) == ["a.jpg"]
    assert source.set_aside["detail"].str.contains("limit").tolist() == [True] * 3


def test_a_zip_bomb_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "DATASET_FILE_BYTES", 2**20)
    with zipfile.ZipFile("bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.jpg", bytes(2**23))
    with pytest.raises(LeafdataError, match="expands over 100 times"):
        leafdata.ingest("bomb.zip")


def test_nothing_outside_the_source_is_reached():
    write(".", {"secret.jpg": ..., "secret.txt": "hidden"})
    entity = f'<!DOCTYPE a [<!ENTITY x SYSTEM "{Path("secret.txt").resolve().as_uri()}">]>' + voc(("&x;", *BOX[1:]))
    table = "filename,class,xmin,ymin,xmax,ymax\n../secret.jpg,rust,1,1,9,9"
    with zipfile.ZipFile(
        zipped(write("source", CLEAN | {"b.jpg": ..., "b.xml": entity, "c.csv": table}), "s.zip"), "a"
    ) as z:
        z.writestr("../escaped.jpg", jpeg(2))
    for source in ("source", "s.zip"):
        (result,) = leafdata.ingest(source).sources
        assert boxes_by_path() == {"a.jpg": [BOX]}
        assert "entities" in result.set_aside.set_index("path").loc["b.jpg", "detail"]
        shutil.rmtree("leafdata-workspace")
    assert not list(Path().rglob("escaped.jpg"))


@given(st.integers(0, 10**6), st.booleans())
@settings(max_examples=300)
def test_a_damaged_jpeg_is_accepted_only_if_it_decodes(seed, progressive):
    random, data = np.random.default_rng(seed), bytearray(encoded(texture(1), progressive=progressive))
    at = random.integers(len(data))
    data[at : at + random.choice([4, 400, 10**6])] = random.choice([b"\xff" + random.bytes(3), b"", random.bytes(40)])

    def works(read):
        try:
            read(bytes(data))
        except images.UnreadableImageError:
            return False
        return True

    assert works(images.inspect) == works(lambda data: images.load(data, 64))


@pytest.mark.parametrize("kind", ["tar", "gztar", "bztar", "xztar", "zstdtar"])
def test_a_tar_is_read_as_its_folder_is(kind):
    write("field/ใบ 1", CLEAN | CLUTTER)
    os.link("field/ใบ 1/a.txt", "field/ใบ 1/b.txt")
    write("field/ใบ 1", {"b.jpg": ...})
    (source,) = leafdata.ingest(shutil.make_archive("leaves.v2", kind, "field")).sources
    assert (source.name, boxes_by_path()) == ("leaves.v2", {"ใบ 1/a.jpg": [BOX], "ใบ 1/b.jpg": [BOX]})


@pytest.mark.parametrize("kind", ["tar", "gztar"])
def test_a_tar_that_is_cut_off_anywhere_is_refused(kind):
    archive = Path(shutil.make_archive("leaves", kind, write("field", CLEAN)))
    whole = archive.read_bytes()
    for length in [*range(0, len(whole.rstrip(b"\0")), 512), len(whole.rstrip(b"\0")) - 5]:
        archive.write_bytes(whole[:length])
        with pytest.raises(LeafdataError, match=archive.name), open_source(archive):
            pass


def test_a_tar_reaches_nothing_outside_and_is_no_bomb(monkeypatch):
    write(".", {"secret.jpg": ..., "zeros": bytes(2**23)})
    with tarfile.open("s.tar", "w") as archive:
        archive.add(write("field", CLEAN | {"b.txt": ROW}), ".")
        archive.add("secret.jpg", "../b.jpg")
        link = tarfile.TarInfo("b.jpg")
        link.type, link.linkname = tarfile.SYMTYPE, str(Path("secret.jpg").resolve())
        archive.addfile(link)
    leafdata.ingest("s.tar")
    assert boxes_by_path() == {"a.jpg": [BOX]}
    monkeypatch.setattr(limits, "DATASET_FILE_BYTES", 2**20)
    with tarfile.open("bomb.tgz", "w:gz") as archive:
        archive.add("zeros")
    with pytest.raises(LeafdataError, match="expands over 100 times"):
        leafdata.ingest("bomb.tgz")
