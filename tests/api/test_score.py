import contextlib
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers.datasets import field, run, write
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy import stats

import leafdata


def coco_files(seed):
    """Decimal corners, boxes of every size, crowds, tied scores, overlaps of just a half, and stated areas."""
    random = np.random.default_rng(seed)
    images = [
        {"id": int(n), "file_name": f"{n}_leaf.jpg", "width": 400, "height": 300} for n in random.permutation(90)[:7]
    ]
    truth, said = [], []
    for image in images[1:]:
        for _ in range(random.integers(1, 7)):
            box = np.r_[random.integers(0, 900, 2) / 10, random.choice([8.2, 32, 50.6, 96, 120.4], 2)]
            ids = {"image_id": image["id"], "category_id": int(random.choice([3, 7]))}
            area = float(box[2] * box[3] * random.choice([1, 0.6]))
            truth.append(
                {"id": len(truth) + 1, **ids, "bbox": box.tolist(), "area": area, "iscrowd": int(len(truth) % 6 == 5)}
            )
            near = [box * [1, 1, 1, 0.5], box + random.integers(-30, 30, 4) / 10, box][: random.integers(4)]
            said += [{**ids, "bbox": each.tolist(), "score": random.integers(1, 6) / 5} for each in near]
    said += [{"image_id": image["id"], "category_id": 9, "bbox": [1, 1, 40, 40], "score": 0.5} for image in images]
    categories = [{"id": number, "name": name} for number, name in {7: "scab", 3: "rust", 9: "absent"}.items()]
    write(
        ".",
        {
            "truth.json": {"info": {}, "images": images, "annotations": truth, "categories": categories},
            "said.json": said,
        },
    )
    return said


@pytest.mark.slow
@given(st.integers(0, 10**6))
def test_the_scores_and_each_size_are_pycocotools(seed):
    coco_files(seed)
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO("truth.json")
        evaluation = COCOeval(truth, truth.loadRes("said.json"), "bbox")
        for step in (evaluation.evaluate, evaluation.accumulate, evaluation.summarize):
            step()
    ours = leafdata.score("truth.json", "said.json", verify=True)
    figures = [ours.map50_95, ours.map50, *ours.sizes["map50_95"].fillna(-1)]
    np.testing.assert_allclose(figures, evaluation.stats[[0, 1, 3, 4, 5]], atol=1e-9, rtol=0)


def test_the_json_document():
    coco_files(0)
    document = json.loads(run("score", "truth.json", "said.json", "--json").stdout)
    assert 0 < document["map50_95"] < document["map50"] < 1
    assert [(each["class"], each["map50"] is None) for each in document["classes"]] == [
        ("rust", False),
        ("scab", False),
        ("absent", True),
    ]
    assert "As Ultralytics computes" in run("score", "truth.json", "said.json", "--protocol", "ultralytics").stdout


def test_no_predictions_score_zero():
    coco_files(0)
    Path("empty").mkdir()
    assert leafdata.score("truth.json", write(".", {"none.json": []}) / "none.json").map50 == 0
    assert leafdata.score("truth.json", "empty").map50 == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "truth", ["yolo/test", "yolo/test/labels", "coco/test", "coco/test/annotations.json", "voc/test"]
)
def test_every_export_takes_both_kinds_of_predictions(truth):
    leafdata.ingest(field(photos=30))
    for kind in ("yolo", "coco", "voc"):
        leafdata.export(kind, kind)
    labels = sorted(Path("yolo/test/labels").iterdir())
    write("said", {path.name: "\ufeff" + path.read_text().replace("\n", " 0.9\r\n") for path in labels})
    document = json.loads(Path("coco/test/annotations.json").read_text())
    names = {image["id"]: image["file_name"] for image in document["images"]}
    as_ultralytics = [
        box | {"score": 0.9, "image_id": 1, "file_name": names[box["image_id"]]} for box in document["annotations"]
    ]
    write(".", {"said.json": as_ultralytics})
    classes = "rust,scab" if truth.startswith("voc") else None
    for said in ("said", "said.json"):
        assert leafdata.score(truth, said, classes=classes).map50_95 == 1
    with pytest.raises(leafdata.LeafdataError, match="holds the parts test, train, val"):
        leafdata.score("yolo", "said")


def test_roboflows_first_category_has_no_yolo_id():
    categories = [
        {"id": 0, "name": "leaves", "supercategory": "none"},
        {"id": 1, "name": "rust", "supercategory": "leaves"},
    ]
    image, box = (
        {"id": 0, "file_name": "a.jpg", "width": 100, "height": 50},
        {"image_id": 0, "category_id": 1, "bbox": [0, 0, 50, 50]},
    )
    write(
        ".",
        {
            "truth.json": {"images": [image], "annotations": [box], "categories": categories},
            "said/a.txt": "0 .25 .5 .5 1 .9",
        },
    )
    assert leafdata.score("truth.json", "said").map50 == 1
    write(".", {"said.json": json.dumps([box | {"score": 1, "category_id": 0}]).encode("utf-16")})
    with pytest.raises(leafdata.LeafdataError, match="category id 0, which the truth lacks"):
        leafdata.score("truth.json", "said.json")


def test_a_class_list_beside_the_predictions_gives_their_ids():
    coco_files(0)
    name = json.loads(Path("truth.json").read_text())["images"][0]["file_name"].replace(".jpg", ".txt")
    write("said", {name: "0 .5 .5 .2 .2 .9", "classes.txt": "Absent\nrust\nscab"})
    assert leafdata.score("truth.json", "said").notes[0].startswith("Not scored: 1 prediction of absent")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image_id": 1234}, "image id 1234, which the truth lacks"),
        ({"category_id": 0}, "category id 0, which the truth lacks. The truth has 3 (rust)"),
        ({"bbox": [1, 2, 3]}, "said.json is not a COCO results file"),
        ({"bbox": [9, 9, -3, 4]}, "not x, y, width, height"),
        ({"score": None}, "$[0].score"),
        ({"score": float("nan")}, "malformed"),
        ("0 .5 .5 .2 .2", "line 1: a row is class, centre x, centre y, width, height and score"),
        ("\n3 .5 .5 .2 .2 .9", "line 2: the truth has no such class id"),
        ("0 50 50 20 20 .9", "between 0 and 1"),
        (None, "image stranger, which the truth lacks"),
    ],
)
def test_a_fault_in_the_predictions_is_an_error_and_never_a_zero(change, message):
    first, *rest = coco_files(0)
    if isinstance(change, dict):
        write(".", {"said.json": [first | change, *rest]})
    else:
        write("said", {f"{first['image_id']}_leaf.txt": change} if change else {"stranger.txt": ""})
    result = run("score", "truth.json", "said.json" if isinstance(change, dict) else "said")
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


def test_scoring_loads_no_picture_library():
    """It would add a fifth to the time of a small job."""
    script = "import sys, leafdata; leafdata.score; print(*sys.modules)"
    assert not {"PIL", "cv2"} & set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def two_files(names, found):
    """One box on each photo. Each set of predictions finds it on those photos."""
    images = [{"id": n, "file_name": name, "width": 99, "height": 99} for n, name in enumerate(names)]
    boxes = [{"id": n, "image_id": n, "category_id": 1, "bbox": [5, 5, 40, 40]} for n in range(len(names))]
    said = {f"{name}.json": [boxes[n] | {"score": 0.9} for n in own] for name, own in zip("ab", found, strict=True)}
    write(".", said | {"truth.json": {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "a"}]}})
    return "truth.json", "a.json", "b.json"


def test_two_sets_of_predictions_are_compared_photo_by_photo():
    files = two_files([f"IMG_{1000 + n}.jpg" for n in range(30)], [range(12), range(2, 26)])
    result = leafdata.score(*files)
    recall = result.comparison.set_index("metric").loc["recall"]
    paired = stats.ttest_rel(np.isin(range(30), range(2, 26)) * 1, (np.arange(30) < 12) * 1)
    assert recall[["p", "ci_low", "ci_high"]].tolist() == pytest.approx([paired.pvalue, *paired.confidence_interval()])
    assert (recall["first"], recall["second"]) == (result.recall, result.other.recall) == (0.4, 0.8)
    said = run("score", *files).stdout
    assert "These predictions of b.json score higher than those of a.json in mAP50-95" in said
    assert "covers the choice of photos only" in said
    assert json.loads(run("score", *files, "--json").stdout)["verdict"] == result.verdict


def test_versions_of_a_photo_count_once_in_that_comparison():
    result = leafdata.score(
        *two_files([f"IMG_{1000 + n // 9}_jpg.rf.{n:032}.jpg" for n in range(36)], [range(9), range(30)])
    )
    assert result.verdict.startswith("No test is made")
    assert "the photos form 4 groups" in result.notes[-1]
