"""Segmentation masks as pictures."""

import cv2
import numpy as np
import pytest
from helpers.datasets import account, encoded, leaf_photo, texture, write
from helpers.labels import RUST, RUST_ROW, SCAB, mask, read
from PIL import Image, ImageFilter
from scipy import ndimage

import leafdata
from leafdata import LeafdataError

ONE, OTHER = RUST[1:], SCAB[1:]
WHITE = mask((255, *ONE))
RED, GREEN = (128, 0, 0), (0, 128, 0)
PHOTO = {"images/a.jpg": ...}


@pytest.mark.parametrize(
    ("photo", "its_mask"),
    [
        ("images/north/a.jpg", "masks/north/a.png"),
        ("train/img/a.jpg", "train/ground truth/a.png"),
        ("train_images/a.png", "train_masks/a_mask.png"),
        ("JPEGImages/a.jpg", "SegmentationClass/a.png"),
        ("a.jpg", "a.png"),
        ("a.jpg", "a.jpg.png"),
        ("a_rgb.png", "a_label.png"),
        ("fotos/a.jpg", "mascaras/a.png"),
        ("data/image_07.jpg", "data/mask_07.png"),
        ("p1/images/p1.jpg", "p1/masks/8f3.png"),
    ],
)
def test_a_mask_finds_its_photo_and_is_none_itself(photo, its_mask):
    assert read({photo: ..., its_mask: WHITE}, classes=["rust"]) == {photo: [RUST]}


def soft():
    picture = Image.new("L", (100, 80))
    picture.paste(255, ONE)
    return encoded(picture.filter(ImageFilter.GaussianBlur(0.8)), "PNG")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.png", mask((1, *ONE))),
        ("a.png", mask((1, *ONE), mode="1")),
        ("a.png", mask(((255, 255, 255), *ONE), mode="RGB")),
        ("a.png", mask(((0, 0, 0, 255), *ONE), mode="RGBA")),
        ("a.png", mask((0, *ONE), backdrop=255)),
        ("a.png", mask((1, *ONE), mode="P", palette=[68, 1, 84, 253, 231, 36])),
        ("a.png", mask((0, *ONE), mode="P", backdrop=1, palette=[255, 255, 255, 0, 0, 0])),
        ("a.png", encoded(Image.fromarray(np.pad(np.full((20, 20), 700, np.uint16), [(30, 30), (40, 40)])), "PNG")),
        ("a.tif", mask((1.0, *ONE), mode="F", kind="TIFF")),
        ("a.png", mask((255, 80, 60, 120, 100), size=(200, 160))),
        ("a.png", soft()),
        ("a.jpg", mask((255, *ONE), kind="JPEG")),
        ("a.jpg", mask((RED, *ONE), mode="RGB", kind="JPEG")),
    ],
)
def test_one_class_however_it_is_saved(name, content):
    assert read(PHOTO | {f"masks/{name}": content}, classes=["rust"]) == {"images/a.jpg": [RUST]}


def test_the_patches_are_those_that_scipy_finds():
    random = np.random.default_rng(0)
    values = ndimage.maximum_filter(random.integers(1, 3, (80, 100)) * (random.random((80, 100)) < 0.006), 7)
    expected = sorted(
        (name, x.start, y.start, x.stop, y.stop)
        for value, name in enumerate(["rust", "scab"], 1)
        for y, x in ndimage.find_objects(ndimage.label(values == value, np.ones((3, 3)))[0])
    )
    files = PHOTO | {"masks/a.png": encoded(Image.fromarray(values.astype(np.uint8)), "PNG")}
    assert len(expected) > 15
    assert read(files, classes=["rust", "scab"]) == {"images/a.jpg": expected}


NUMBERED, COLOURED = mask((1, *ONE), (2, *OTHER)), mask((RED, *ONE), (GREEN, *OTHER), mode="RGB")
FREELY = mask(((250, 9, 9), *ONE), ((9, 9, 250), *OTHER), mode="RGB")


@pytest.mark.parametrize(
    ("content", "files", "classes"),
    [
        (NUMBERED, {}, "rust,scab"),
        (NUMBERED, {}, "background,rust,scab"),
        (NUMBERED, {"classes.txt": "rust\nscab"}, ""),
        (NUMBERED, {"class_names.txt": "_background_\nrust\nscab"}, ""),
        (NUMBERED, {"_classes.csv": "Pixel Value, Class\n0, background\n1, rust\n2, scab"}, ""),
        (mask((1, *ONE), (2, *OTHER), (255, 70, 60, 80, 70)), {}, "rust,scab"),
        (mask((128, *ONE), (255, *OTHER)), {}, "rust,scab"),
        (mask((255, *ONE), (128, *OTHER)), {}, "255=rust,128=scab"),
        (mask((1, *ONE), (2, *OTHER), mode="P", palette=[0, 0, 0, 9, 9, 99, 9, 99, 9]), {}, "rust,scab"),
        (COLOURED, {}, "rust,scab"),
        (NUMBERED, {"classes.txt": "scab\nrust", "mask_grayscale_map.json": {"colors": {"rust": 1, "scab": 2}}}, ""),
        (FREELY, {"label_colors.txt": "0 0 0 background\n9 9 250 scab\n250 9 9 rust"}, ""),
        (FREELY, {}, "#FA0909=rust,#0909fa=scab"),
        (
            FREELY,
            {"labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\nscab:9,9,250::\nrust:250,9,9::"},
            "",
        ),
        (FREELY, {"class_dict.csv": "name,r,g,b\nscab,9,9,250\nrust,250,9,9"}, ""),
    ],
)
def test_several_classes(content, files, classes):
    found = read(PHOTO | files | {"masks/a.png": content}, classes=classes.split(",") if classes else None)
    assert found == {"images/a.jpg": [RUST, SCAB]}


def test_a_lone_value_keeps_its_own_class():
    files = PHOTO | {"masks/a.png": mask((2, *OTHER)), "images/b.jpg": ..., "masks/b.png": mask()}
    assert read(files, classes=["rust", "scab"]) == {"images/a.jpg": [SCAB], "images/b.jpg": []}


@pytest.mark.parametrize(
    ("content", "classes", "message"),
    [
        (WHITE, None, r"masks.a\.png does not say what class it marks"),
        (NUMBERED, None, r"masks.a\.png: nothing names the masks' values 1 and 2.*1=rust,2=scab"),
        (FREELY, ["rust", "scab"], "nothing names the masks' values #0909fa and #fa0909"),
    ],
)
def test_a_class_is_never_made_up(content, classes, message):
    with pytest.raises(LeafdataError, match=message):
        read(PHOTO | {"masks/a.png": content}, classes=classes)


@pytest.mark.parametrize("pattern", ["masks/{}/a.png", "{}_masks/a.png", "masks/a_{}.png", "images/a_{}.png"])
def test_a_mask_for_each_class(pattern):
    files = {pattern.format("rust"): WHITE, pattern.format("scab"): mask((255, *OTHER))}
    assert read(PHOTO | files) == {"images/a.jpg": [RUST, SCAB]}


def test_the_class_of_the_photo_goes_to_its_mask():
    files = {
        f"{kind}/{name}/{name}1.{end}": content
        for name in ("rust", "scab")
        for kind, end, content in (("images", "jpg", ...), ("masks", "png", WHITE))
    }
    with pytest.raises(LeafdataError, match='If rust and scab are the classes, pass --classes "rust,scab"'):
        read(files)
    assert list(read({}, classes=["rust", "scab"]).values()) == [[RUST], [("scab", *ONE)]]
    assert list(read({"t.csv": "file,label\nrust1,a\nscab1,b"}).values()) == [[("a", *ONE)], [("b", *ONE)]]


def test_objects_that_touch_stay_apart():
    left, right = ("rust", 40, 30, 50, 50), ("rust", 50, 30, 60, 50)
    files = {
        "SegmentationClass/a.png": mask((1, *ONE)),
        "SegmentationObject/a.png": mask((1, *left[1:]), (2, *right[1:])),
    }
    files |= {"images/b.jpg": ..., "masks/b_1.png": mask((1, *left[1:])), "masks/b_2.png": mask((1, *right[1:]))}
    assert read(PHOTO | files, classes=["rust"]) == {"images/a.jpg": [left, right], "images/b.jpg": [left, right]}


def test_drawn_boxes_outrank_masks():
    files = PHOTO | {"labels/a.txt": RUST_ROW, "classes.txt": "rust\nscab", "masks/a.png": FREELY}
    (source,) = leafdata.ingest(write("source", files)).sources
    assert (source.images, source.boxes) == (1, 1)
    assert account(source)["ignored", "repeats other labels"] == {"label files": 1}


def test_pictures_in_a_folder_of_masks_that_are_none_stop_the_command():
    files = {"images/north/a.jpg": ..., "images/south/b.jpg": ..., "masks/north/a.jpg": ..., "masks/south/b.jpg": ...}
    with pytest.raises(LeafdataError, match=r"masks.north.a\.jpg.*--ignore"):
        read(files)
    assert len(read({}, ignore=["masks"])) == 2


def test_namesakes_in_class_folders_are_photos():
    cut_out = Image.new("RGB", (100, 80))
    cut_out.paste(texture(1, (20, 20)), (40, 30))
    files = {"rust/1.png": encoded(cut_out, "PNG"), "scab/1.jpg": leaf_photo(1), "label rot/1.jpg": encoded(cut_out)}
    assert len(read(files)) == 3


def test_audit_does_not_take_blank_masks_for_copies():
    files = {
        f"{part}/{kind}": content
        for part in ("train", "test")
        for kind, content in {"images/a.jpg": ..., "masks/a.png": mask()}.items()
    }
    result = leafdata.audit(write("source", files))
    assert (result.held_out, result.copies) == (1, 0)


@pytest.mark.parametrize("size", [(50, 40), (73, 58), (200, 160)])
def test_resizing_leaves_no_boxes_along_the_edges(size):
    pixels = cv2.resize(cv2.circle(np.zeros((80, 100), np.uint8), (50, 40), 10, 255, -1), size)
    ((_, *box),) = read(PHOTO | {"masks/a.png": encoded(Image.fromarray(pixels), "PNG")}, classes=["rust"])[
        "images/a.jpg"
    ]
    assert box == pytest.approx(ONE, abs=2)


def test_one_folder_of_masks_never_hides_another():
    files = PHOTO | {"masks/a.png": NUMBERED, "binary_masks/a.png": mask((255, *ONE), (255, *OTHER))}
    assert read(files, classes=["rust", "scab"]) == {"images/a.jpg": [RUST, SCAB]}
    assert read({"masks/a.png": WHITE}, classes=["rust"])["images/a.jpg"].endswith("labels the same image differently")


def test_naming_one_kind_of_mask_leaves_the_other_its_name():
    found = read(PHOTO | {"leaf_masks/a.png": mask((255, 5, 5, 95, 75)), "rust_masks/a.png": WHITE}, classes=["rust"])
    assert found == {"images/a.jpg": [("leaf", 5, 5, 95, 75), RUST]}


def test_labelmes_folder_for_each_photo_has_its_own_list():
    files = {}
    for name, names in {"a": "rust\nscab", "b": "scab\nrust"}.items():
        own = {"img.png": ..., "label_viz.png": ..., "label.png": COLOURED, "label_names.txt": f"_background_\n{names}"}
        files |= {f"{name}_json/{file}": content for file, content in own.items()}
    assert read(files) == {"a_json/img.png": [RUST, SCAB], "b_json/img.png": [("rust", *OTHER), ("scab", *ONE)]}


def test_a_list_that_may_start_with_the_backdrop_is_asked_about():
    with pytest.raises(LeafdataError, match=r"classes\.txt: its first name, soil, could be"):
        read(PHOTO | {"masks/a.png": NUMBERED, "classes.txt": "soil\nrust\nscab"})
