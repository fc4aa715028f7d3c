"""LabelMe, X-AnyLabeling, CVAT, roLabelImg, VIA and Label Studio, with each shape that they draw."""

import base64
import csv
import io
import json
import math

import numpy as np
import pytest
from helpers.datasets import account, voc, write
from helpers.labels import RUST, RUST_ROW, SCAB, SCAB_ROW, coco, cvat, label_studio, labelme, mask, read, shapes_of, via
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.patches import Ellipse, Rectangle
from pycocotools import mask as coco_masks

import leafdata
from leafdata import LeafdataError
from leafdata.formats.source import shapes

PHOTO = {"a.jpg": ...}
DIAMOND = [[50, 30], [60, 40], [50, 50], [40, 40]]
WIDE, UPENDED = ("rust", 30, 35, 70, 45), ("rust", 45, 20, 55, 60)
PERCENT = {"x": 40, "y": 37.5, "width": 20, "height": 25, "rotation": 0}
RECTANGLE = {"name": "rect", "x": 40, "y": 30, "width": 20, "height": 20}
PATCH = base64.b64encode(mask((1, 2, 1, 22, 21), size=(25, 25))).decode()


def boxes(name, content, **options):
    return read(PHOTO | {name: content}, **options)["a.jpg"]


def as_csv(*rows):
    csv.writer(text := io.StringIO()).writerows(
        [json.dumps(c) if isinstance(c, dict | list) else c for c in row] for row in rows
    )
    return text.getvalue()


@given(st.floats(1, 50), st.floats(1, 50), st.floats(-720, 720))
def test_turned_shapes_lie_where_matplotlib_draws_them(across, down, degrees):
    oval = Ellipse((7, 9), 2 * across, 2 * down, angle=degrees).get_extents().extents
    assert shapes.ellipse("", 7, 9, across, down, math.radians(degrees)).box == pytest.approx(oval, abs=0.01)
    corners = Rectangle((7, 9), across, down, angle=degrees, rotation_point="center").get_corners()
    shape = shapes.turned("", (7, 9, 7 + across, 9 + down), math.radians(degrees))
    assert shape.box == pytest.approx([*corners.min(0), *corners.max(0)])
    assert not shape.outline or shape.outline == pytest.approx(corners.ravel())


@given(st.integers(0, 10**6))
def test_the_box_of_runs_is_that_of_pycocotools(seed):
    random = np.random.default_rng(seed)
    pixels = random.random(random.integers(1, 9, 2)) < 0.15
    pixels.flat[random.integers(pixels.size)] = True
    runs = np.diff(np.flatnonzero(np.diff(pixels.ravel(), prepend=False)), prepend=0, append=pixels.size)
    x, y, width, height = coco_masks.toBbox(coco_masks.encode(np.asfortranarray(pixels, np.uint8)))
    assert shapes.box_of_runs(runs, pixels.shape[1]) == (x, y, x + width, y + height)


@pytest.mark.parametrize(
    "shape",
    [
        ("rectangle", [[60, 30], [40, 50]]),
        ("rectangle", [[40, 30], [60, 30], [60, 50], [40, 50]]),
        ("circle", [[50, 40], [56, 48]]),
        ("mask", [[38, 29], [62, 53]], {"mask": PATCH}),
        *(
            (kind, DIAMOND)
            for kind in ("polygon", None, "rotation", "oriented_rectangle", "quadrilateral", "linestrip")
        ),
    ],
)
def test_each_shape_of_labelme(shape):
    assert boxes("labels/renamed.json", labelme(("rust", *shape))) == [RUST]


def test_labelmes_groups_flags_and_faults():
    pieces = [("rust", "polygon", points, {"group_id": 0}) for points in (DIAMOND[:3], [*DIAMOND[2:], [41, 41]])]
    apart = [(name, "rectangle", [box[:2], box[2:]], {"group_id": 1}) for name, *box in (SCAB, ("scab", 1, 1, 5, 5))]
    files = {
        "a.json": labelme(*pieces, *apart, ("_background_", "polygon", DIAMOND)),
        "b.json": labelme(flags={"blurred": True}),
        "c.json": labelme(("rust", "spline", DIAMOND)),
    }
    assert read(files | {f"{name}.jpg": ... for name in "abc"}) == {
        "a.jpg": [RUST, ("scab", 1, 1, 5, 5), SCAB],
        "b.jpg": [],
        "c.jpg": "c.json, shape 1: the shape 'spline' is not known",
    }
    assert shapes_of({"a.json": labelme(("rust", "rectangle", DIAMOND, {"difficult": True}))}) == [(True, False, "")]


def test_a_keypoint_is_counted_and_a_point_for_an_object_sets_its_photo_aside():
    box, tip, ruler = ("rust", "polygon", DIAMOND), ("rust", "point", [[50, 40]]), ("cm", "line", [[1, 1], [9, 1]])
    files = {
        "a.json": labelme(box, tip, ruler),
        "b.json": labelme(box, ("rust", "point", [[5, 5]])),
        "c.json": labelme(ruler),
    }
    (source,) = leafdata.ingest(write("source", files | {f"{name}.jpg": ... for name in "abc"})).sources
    assert account(source)["ignored", "points and lines"] == {"boxes": 2}
    assert source.set_aside["detail"].tolist() == [
        "b.json, shape 2: a point or a line gives no box",
        "c.json, shape 1: a point or a line gives no box",
    ]


@pytest.mark.parametrize(
    ("shape", "box"),
    [
        ('box xtl="40" ytl="30" xbr="60" ybr="50"', RUST),
        ('box xtl="30" ytl="35" xbr="70" ybr="45" rotation="90.00"', UPENDED),
        ('ellipse cx="50" cy="40" rx="20" ry="5"', WIDE),
        ('ellipse cx="50" cy="40" rx="20" ry="5" rotation="270"', UPENDED),
        ('polygon points="50,30;60,40;50,50;40,40"', RUST),
        ('polyline points="50,30;60,40;50,50;40,40"', RUST),
        # As cvat-sdk encodes three pixels from (42, 30) and from (42, 31), and three from (40, 32).
        ('mask rle="13, 3, 6, 3, 4, 3, 22" left="38" top="29" width="9" height="6"', ("rust", 40, 30, 45, 33)),
    ],
)
def test_each_shape_of_cvat(shape, box):
    assert boxes("annotations.xml", cvat(f'<{shape} label="rust"/><tag label="sunny"/>')) == [box]


def test_a_cvat_project_keeps_namesakes_and_parts_apart():
    images = "".join(
        f'<image name="1.jpg" subset="{subset}"><box label="{name}" xtl="{x}" ytl="{y}" xbr="{r}" ybr="{b}"/></image>'
        for subset, (name, x, y, r, b) in {"north": RUST, "south": SCAB}.items()
    )
    files = {
        "annotations.xml": f"<annotations>{images}</annotations>",
        "images/north/1.jpg": ...,
        "images/south/1.jpg": ...,
    }
    assert read(files) == {"images/north/1.jpg": [RUST], "images/south/1.jpg": [SCAB]}


def test_cvats_tracks_label_the_frames_of_a_video():
    box = '<box frame="{}" outside="{}" xtl="40" ytl="30" xbr="60" ybr="50"/>'.format
    text = f'<annotations><track id="0" label="rust">{box(7, 0)}{box(8, 1)}</track></annotations>'
    found = read({"annotations.xml": text, "images/frame_000007.PNG": ..., "images/frame_000008.PNG": ...})
    assert found == {"images/frame_000007.PNG": [RUST], "images/frame_000008.PNG": "no labels (see --unlabelled)"}


def rle(compressed):
    pixels = np.zeros((80, 100), np.uint8, order="F")
    pixels[30:50, 40:60] = 1
    if compressed:
        return {"size": [80, 100], "counts": coco_masks.encode(pixels)["counts"].decode()}
    runs = np.diff(np.flatnonzero(np.diff(pixels.ravel("F"), prepend=0)), prepend=0, append=pixels.size)
    return {"size": [80, 100], "counts": runs.tolist()}


@pytest.mark.parametrize(
    ("box", "more", "meant"),
    [
        (WIDE, {"attributes": {"occluded": False, "rotation": 90.0}, "segmentation": []}, UPENDED),
        (RUST, {"attributes": {"occluded": False, "rotation": 30.0}, "segmentation": rle(False), "iscrowd": 1}, RUST),
        (WIDE, {"bbox": [], "segmentation": rle(False)}, RUST),
        (WIDE, {"bbox": [0, 0, 0, 0], "segmentation": rle(True)}, RUST),
    ],
)
def test_cvats_coco(box, more, meant):
    assert boxes("c.json", coco({"a.jpg": [box]}, **more)) == [meant]
    assert [crowd for _, crowd, _ in shapes_of({})] == [False]


def test_a_real_crowd_stays_one():
    document = coco({"a.jpg": [RUST, SCAB]})
    document["annotations"][0] |= {"iscrowd": 1, "segmentation": rle(False)}
    assert [crowd for _, crowd, _ in shapes_of(PHOTO | {"c.json": document})] == [True, False]


TURN = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
POINTS = "".join(f"<pt><x>{x}</x><y>{y}</y></pt>" for x, y in DIAMOND)


@pytest.mark.parametrize(
    ("text", "box"),
    [
        ("<robndbox><cx>50</cx><cy>40</cy><w>40</w><h>10</h><angle>1.570796</angle></robndbox>", UPENDED),
        (f"<polygon><username>x</username>{POINTS}</polygon>", RUST),
        (f"<bndbox><xmin>30</xmin><ymin>35</ymin><xmax>70</xmax><ymax>45</ymax></bndbox>{TURN}", UPENDED),
    ],
)
def test_what_other_tools_make_of_voc(text, box):
    assert boxes("a.xml", f"<annotation><objects><object><name>rust</name>{text}</object></objects></annotation>") == [
        box
    ]


@pytest.mark.parametrize(
    ("shape", "box"),
    [
        (RECTANGLE, RUST),
        ({"name": "circle", "cx": 50, "cy": 40, "r": 10}, RUST),
        ({"name": "ellipse", "cx": 50, "cy": 40, "rx": 20, "ry": 5}, WIDE),
        ({"name": "ellipse", "cx": 50, "cy": 40, "rx": 20, "ry": 5, "theta": 1.571}, UPENDED),
        ({"name": "polygon", "all_points_x": [50, 60, 50, 40], "all_points_y": [30, 40, 50, 40]}, RUST),
    ],
)
def test_each_shape_of_via(shape, box):
    assert boxes("via_region_data.json", via((shape, {"maladie": "rust"}))) == [box]


VIA_HEADER = "#filename file_size file_attributes region_count region_id region_shape_attributes region_attributes"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("ticks.json", via((RECTANGLE, {"Class": {"rust": True, "scab": False}, "note": "old"}))),
        (
            "old.json",
            {
                "x": {
                    "filename": "a.jpg",
                    "regions": {"0": via((RECTANGLE, {"name": "rust"}))["a.jpg123"]["regions"][0]},
                }
            },
        ),
        (
            "project.json",
            {
                "_via_img_metadata": via((RECTANGLE, {"kind": "1"})),
                "_via_attributes": {"region": {"kind": {"options": {"1": "rust"}}}},
            },
        ),
        ("export.csv", as_csv(VIA_HEADER.split(), ["a.jpg", 1, {}, 1, 0, RECTANGLE, {"label": "rust"}])),
    ],
)
def test_each_file_of_via(name, content):
    assert boxes(name, content) == [RUST]


def test_via_without_a_class_or_with_two_candidates():
    with pytest.raises(LeafdataError, match=r"v\.json.*stage or maladie.*--class-column"):
        boxes("v.json", via(*((RECTANGLE, {"stage": n, "maladie": name}) for n, name in ("1a", "2a", "2b"))))
    with pytest.raises(LeafdataError, match=r"v\.json does not say what class.*--classes"):
        boxes("v.json", via((RECTANGLE, {})))
    assert boxes("v.json", via((RECTANGLE, {})), classes=["rust"]) == [RUST]


@pytest.mark.parametrize(
    ("values", "box"),
    [
        ([PERCENT | {"rectanglelabels": ["rust"]}], RUST),
        # It turns about its first corner, in pixels and not in percent.
        ([{"x": 55, "y": 25, "width": 40, "height": 12.5, "rotation": 90, "rectanglelabels": ["rust"]}], UPENDED),
        ([{"x": 50, "y": 50, "radiusX": 20, "radiusY": 6.25, "rotation": 90, "ellipselabels": ["rust"]}], UPENDED),
        ([{"points": [[x, y / 0.8] for x, y in DIAMOND], "polygonlabels": ["rust"]}], RUST),
        ([PERCENT | {"id": "x"}, PERCENT | {"id": "x", "labels": ["rust"]}, {"choices": ["sunny"]}], RUST),
    ],
)
def test_each_shape_of_label_studio(values, box):
    assert boxes("project-3.json", [label_studio(*values)]) == [box]


def test_each_patch_of_a_brush_is_a_box():
    # As label-studio-sdk packs three patches on 10 by 8 pixels.
    packed = [0, 0, 1, 64, 57, 27, 253, 191, 252, 246, 1, 63, 254, 31, 0, 159, 255, 65, 128, 71, 254]
    task = label_studio({"format": "rle", "rle": packed, "brushlabels": ["rust"]}, original_width=10, original_height=8)
    assert boxes("p.json", [task]) == [("rust", 0, 0, 30, 10), RUST, ("rust", 90, 70, 100, 80)]


SHORT = {"image": "/data/upload/3/0a1b2c3d-a.jpg", "id": 1, "annotator": 1, "annotation_id": 1, "lead_time": 2.5}
SHORT |= {"label": [PERCENT | {"rectanglelabels": ["rust"], "original_width": 100, "original_height": 80}]}


@pytest.mark.parametrize(("name", "content"), [("min.json", [SHORT]), ("p.csv", as_csv(SHORT, SHORT.values()))])
def test_label_studios_shorter_exports(name, content):
    assert boxes(name, content) == [RUST]


@pytest.mark.parametrize(
    "address",
    [
        "/data/upload/3/0a1b2c3d-my_leaf_1.jpg",
        "/data/local-files/?d=field%5Cmy%20leaf%20(1).jpg",
        "https://example.invalid/x/my%20leaf%20(1).jpg?signature=a.png",
        "s3://bucket/field/my leaf (1).jpg",
    ],
)
def test_label_studios_names_for_a_photo(address):
    task = label_studio(PERCENT | {"rectanglelabels": ["rust"]}, image=address)
    assert read({"field/my leaf (1).jpg": ..., "p.json": [task]}) == {"field/my leaf (1).jpg": [RUST]}


def test_label_studios_skipped_unanswered_and_twice_answered_tasks():
    rust, scab = ({"result": [{"value": PERCENT | {"rectanglelabels": [name]}}]} for name in ("rust", "scab"))
    answers = {"a": [rust, scab | {"was_cancelled": True}], "b": [], "c": [rust, scab], "d": [{"result": []}]}
    answers["e"] = [scab, rust | {"ground_truth": True}]
    tasks = [
        {"data": {"img": f"{name}.jpg"}, "annotations": own, "predictions": [scab]} for name, own in answers.items()
    ]
    assert read({f"{name}.jpg": ... for name in answers} | {"p.json": tasks}) == {
        "a.jpg": [RUST],
        "b.jpg": "no labels (see --unlabelled)",
        "c.jpg": "p.json: it labels the image twice, and differently",
        "d.jpg": [],
        "e.jpg": [RUST],
    }


@pytest.mark.parametrize(
    ("photo", "label", "is_its"),
    [
        ("a", "0a1b2c3d-a", True),
        ("my leaf", "9f8e7d6c__my%20leaf", True),
        ("a", "9f8e7d6c__0a1b2c3d-a", True),
        ("0a1b2c3d-a", "a", True),
        ("0a1b2c3d-a", "9f8e7d6c-a", False),
        ("a", "20240508-a", False),
    ],
)
def test_the_prefix_of_an_upload(photo, label, is_its):
    files = {f"images/{photo}.jpg": ..., f"labels/{label}.txt": RUST_ROW, "images/b.jpg": ..., "labels/b.txt": ""}
    assert (read(files, classes=["rust"])[f"images/{photo}.jpg"] == [RUST]) == is_its


def test_label_studios_own_ids_outrank_its_list():
    notes = {"categories": [{"id": 1, "name": "scab"}, {"id": 0, "name": "rust"}]}
    files = PHOTO | {"labels/a.txt": f"{RUST_ROW}\n{SCAB_ROW}", "classes.txt": "scab\nrust", "notes.json": notes}
    assert read(files) == {"a.jpg": [RUST, SCAB]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", labelme(flags={"__ignore__": False, "rust": True, "scab": False})),
        ("all.xml", cvat('<tag label="rust"/>')),
        ("p.json", [label_studio({"choices": ["rust"]})]),
        ("v.json", {"x": {"filename": "a.jpg", "regions": [], "file_attributes": {"disease": "rust"}}}),
    ],
)
def test_a_tag_alone_gives_a_derived_box(name, content):
    assert boxes(name, content) == [("rust",)]


def test_createmls_other_keys():
    box = {"label": "rust", "coordinates": {"x": 50, "y": 40, "width": 20, "height": 20}}
    assert boxes("c.json", [{"imagefilename": "a.jpg", "annotation": [box]}]) == [RUST]


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.xml", voc(("rust", 0.4, 0.375, 0.6, 0.625))), ("c.json", coco({"a.jpg": [("rust", 0.4, 0.375, 0.6, 0.625)]}))],
)
def test_shares_in_a_format_of_pixels(name, content):
    assert boxes(name, content) == [RUST]


def test_a_tag_of_a_class_that_is_boxed_elsewhere_is_no_background():
    files = {"a.json": labelme(("rust", "polygon", DIAMOND)), "b.json": labelme(flags={"rust": True}), "b.jpg": ...}
    assert read(PHOTO | files)["b.jpg"] == "b.json: it tags the image rust, and gives no box of that"
