"""YOLO's rows in all their lengths, DOTA's, and the lists that name their ids."""

from pathlib import Path

import numpy as np
import pytest
from helpers.datasets import write
from helpers.labels import RUST, RUST_ROW, SCAB, SCAB_ROW, coco, read, shapes_of

import leafdata
from leafdata import LeafdataError

DIAMOND = "0 0.5 0.375 0.6 0.5 0.5 0.625 0.4 0.5"
BOXES = np.array([[8 + 11 * n, 6 + 8 * n, 30 + 11 * n, 20 + 10 * n] for n in range(6)], float)


def rows(text, **files):
    return read({"a.jpg": ..., "a.txt": text, "classes.txt": "rust\nscab"} | files)["a.jpg"]


@pytest.mark.parametrize("row", [RUST_ROW, DIAMOND, "0 0.4 0.375 0.6 0.375 0.5 0.625"])
@pytest.mark.parametrize("end", ["", " 0.87", " 1", " 12", " 0.87 12"])
def test_a_confidence_or_a_track_id_changes_no_box(row, end):
    assert rows(row + end) == [RUST]


@pytest.mark.slow
@pytest.mark.parametrize("tracked", [False, True])
@pytest.mark.parametrize("with_score", [False, True])
@pytest.mark.parametrize("kind", ["boxes", "obb", "masks", "points", "points and visibility"])
def test_whatever_ultralytics_saves_is_read_and_scored(kind, with_score, tracked):
    import torch
    from ultralytics.engine.results import Results

    tail = [*([np.arange(1, 7)] * tracked), np.linspace(0.4, 0.9, 6), np.zeros(6)]
    centres, sides = (BOXES[:, :2] + BOXES[:, 2:]) / 2, BOXES[:, 2:] - BOXES[:, :2]
    given = {"boxes": np.column_stack([BOXES, *tail])}
    if kind == "obb":
        given = {"obb": np.column_stack([centres, sides[:, ::-1], np.full(6, np.pi / 2), *tail])}
    elif kind == "masks":
        given["masks"] = np.zeros((6, 80, 100))
        for layer, (x1, y1, x2, y2) in zip(given["masks"], BOXES.astype(int), strict=True):
            layer[y1 : y2 + 1, x1 : x2 + 1] = 1  # a contour passes through the pixels' centres
    elif kind != "boxes":
        points = centres[:, None] + sides[:, None] * [[-0.3, 0.1], [0.4, -0.2], [0, 0.3]]
        given["keypoints"] = np.dstack([points, np.full((6, 3), 0.9)]) if "visibility" in kind else points
    result = Results(
        np.zeros((80, 100, 3), np.uint8), "a.jpg", {0: "rust"}, **{k: torch.tensor(v) for k, v in given.items()}
    )
    result.save_txt("said/a.txt", with_score)
    truth = [("rust", *box) for box in BOXES.tolist()]
    assert rows(Path("said/a.txt").read_text()) == truth
    write(".", {"truth.json": coco({"a.jpg": truth})})
    if with_score:
        assert leafdata.score("truth.json", "said").map50_95 == 1
    else:
        with pytest.raises(LeafdataError, match="save_conf=True"):
            leafdata.score("truth.json", "said")


@pytest.mark.parametrize(
    ("points", "described"),
    [
        (" 0.1 0.1 0.9 0.9", "kpt_shape: [2, 2]"),
        (" 0.1 0.1 2 0 0 0", "kpt_shape:\n- 2\n- 3"),
        (" 0.45 0.5 2 0.5 0.6 1", ""),
    ],
)
def test_keypoints_are_no_polygon(points, described):
    assert rows(RUST_ROW + points, **{"data.yaml": described}) == [RUST]


def test_random_polygons_are_never_taken_for_keypoints():
    from leafdata.formats.source.yolo_rows import RowLayout, layout_of

    random = np.random.default_rng(0)
    for _ in range(300):
        corners, number = random.integers(3, 9), random.integers(1, 30)
        angles = np.sort(random.uniform(0, 2 * np.pi, (number, corners)))
        around = np.dstack([np.cos(angles), np.sin(angles)]) * random.uniform(0.02, 0.2, (number, 1, 2))
        polygons = (random.uniform(0.2, 0.8, (number, 1, 2)) + around).reshape(number, -1)
        assert layout_of(["\n".join(f"0 {' '.join(map(str, row))}" for row in polygons)], []) == RowLayout()


def test_a_confidence_before_the_box():
    assert rows("0 0.93 0.5 0.5 0.2 0.25\n1 0.98 0.2 0.2 0.2 0.2") == [RUST, SCAB]


def test_an_angle_after_a_box_stops_the_command():
    with pytest.raises(LeafdataError, match=r"a\.txt, line 2: the last number, 1\.57, is no confidence"):
        rows(f"{RUST_ROW} 0.4\n{SCAB_ROW} 1.57")


def test_a_polygon_that_has_lost_a_number_is_a_fault():
    assert rows(f"{DIAMOND}\n{DIAMOND[:-4]}") == "a.txt, line 2: the polygon has an x without its y"


def test_dota():
    text = "imagesource:drone\ngsd:0.01\n50 30 60 40 50 50 40 40 leaf rust 1\n10.0 8.0 30 8 30 24 10 24 scab"
    found = read({"a.jpg": ..., "labelTxt/a.txt": text, "b.jpg": ..., "labelTxt/b.txt": ""})
    assert found == {"a.jpg": [("leaf rust", *RUST[1:]), SCAB], "b.jpg": []}
    assert [difficult for difficult, *_ in shapes_of({})] == [True, False]


@pytest.mark.parametrize(
    ("listed", "ids"),
    [
        ("rust\n\nscab", (0, 2)),
        ("rust\n\nscab\n\n", (0, 1)),
        ("\nrust\nscab", (0, 1)),
        ("rust\r\r\nscab\r\r\n", (0, 1)),
    ],
)
def test_the_ids_in_use_tell_whether_a_blank_line_counts(listed, ids):
    assert rows(f"{ids[0]}{RUST_ROW[1:]}\n{ids[1]}{SCAB_ROW[1:]}", **{"classes.txt": listed}) == [RUST, SCAB]


def test_where_they_do_not_the_list_is_named():
    with pytest.raises(LeafdataError, match=r"classes\.txt has a blank line, so id 2 could be scab or mildew"):
        rows(f"2{SCAB_ROW[1:]}", **{"classes.txt": "rust\n\nscab\nmildew"})
    assert leafdata.ingest("source", classes="rust,,scab").classes == ["scab"]
    with pytest.raises(LeafdataError, match=r"classes\.txt has a blank line"):
        leafdata.ingest("source", classes="source/classes.txt")


def test_corners_where_a_centre_and_a_size_should_be():
    text = "\n".join("0 {} {} {} {}".format(*box) for box in BOXES / [100, 80, 100, 80])
    assert rows(text) == [("rust", *box) for box in BOXES.tolist()]
