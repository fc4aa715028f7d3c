"""`score` takes predictions in any format, by the ids that they declare."""

import pytest
from helpers.datasets import voc, write
from helpers.labels import RUST, RUST_ROW, SCAB, SCAB_ROW, coco, cvat, label_studio, labelme

import leafdata
from leafdata import LeafdataError

TRUTH = {"a.jpg": [RUST], "b.jpg": [SCAB]}
FOLDER = {"images/a.jpg": ..., "images/b.jpg": ..., "labels/a.txt": RUST_ROW, "labels/b.txt": SCAB_ROW}
SWAPPED = {"a.txt": f"1{RUST_ROW[1:]} 0.9", "b.txt": f"0{SCAB_ROW[1:]} 0.9"}
HALVED = coco({name: [(box[0], *(at / 2 for at in box[1:]))] for name, (box,) in TRUTH.items()}, score=0.9)
HALVED["images"] = [image | {"width": 50, "height": 40} for image in HALVED["images"]]


def each(suffix, content):
    return {f"said/{name[0]}.{suffix}": content(name, *box) for name, (box,) in TRUTH.items()}


def percent(label, x1, y1, x2, y2):
    return {"x": x1, "y": y1 / 0.8, "width": x2 - x1, "height": (y2 - y1) / 0.8, "rectanglelabels": [label]}


SAID = {
    "own ids": {
        "said.json": coco({"b.jpg": [SCAB], "a.jpg": [("Rust", *RUST[1:])]}, ("scab", "mildew", "Rust"), score=0.9)
    },
    "SAHI": {
        "said.json": [
            {
                "image_id": n,
                "file_name": name,
                "category_id": 2 - n,
                "category_name": label,
                "bbox": [x, y, r - x, b - y],
                "score": 0.9,
            }
            for n, (name, ((label, x, y, r, b),)) in enumerate(TRUTH.items())
        ]
    },
    "turned": {
        "said.json": [
            {"image_id": name[0], "category_id": n, "poly": [x, y, r, y, r, b, x, b], "score": 0.9}
            for n, (name, ((_, x, y, r, b),)) in enumerate(TRUTH.items(), 1)
        ]
    },
    "smaller copies": {"said.json": HALVED},
    "classes.txt": {f"said/{name}": text for name, text in (SWAPPED | {"classes.txt": "scab\nrust"}).items()},
    "data.yaml": {f"said/labels/{name}": text for name, text in SWAPPED.items()}
    | {"said/data.yaml": "names: [scab, rust]"},
    "uploads": {"said/0a1b2c3d-a.txt": f"{RUST_ROW} 0.9", "said/b.txt": f"{SCAB_ROW} 0.9"},
    "table": {"said.csv": "image_id,label,x1,y1,x2,y2,conf\na,rust,40,30,60,50,.9\nb,scab,10,8,30,24,.9"},
    "shares": {"said.csv": "file,name,cx,cy,w,h,score\na.jpg,rust,.5,.5,.2,.25,.9\nb.jpg,scab,.2,.2,.2,.2,.9"},
    "VOC": each("xml", lambda _, *box: voc((*box, "<score>0.9</score>"))),
    "LabelMe": each("json", lambda _, label, *box: labelme((label, "rectangle", [box[:2], box[2:]], {"score": 0.9}))),
    "DOTA": each("txt", lambda _, label, x1, y1, x2, y2: f"{x1} {y1} {x2} {y1} {x2} {y2} {x1} {y2} {label} 0.9"),
    "CVAT": {
        f"said/{n}.xml": cvat(
            '<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"><attribute name="score">0.9</attribute></box>'.format(
                *box
            ),
            name,
        )
        for n, (name, (box,)) in enumerate(TRUTH.items())
    },
    "Label Studio": {
        "said.json": [
            label_studio(percent(*box), image=name, key="predictions", score=0.9) for name, (box,) in TRUTH.items()
        ]
    },
}


@pytest.fixture(params=["truth.json", "truth"])
def truth(request):
    write(".", {"truth.json": coco(TRUTH)})
    write("truth", FOLDER | {"classes.txt": "rust\nscab"})
    return request.param


@pytest.mark.parametrize("kind", SAID)
def test_right_predictions_score_one_in_any_format(truth, kind):
    write(".", SAID[kind])
    result = leafdata.score(truth, next(iter(SAID[kind])).partition("/")[0])
    assert (result.map50_95, result.precision, result.predictions) == (1, 1, 2)


def test_classes_gives_the_models_order_and_leaves_the_truths_alone(truth):
    write("said", SWAPPED)
    assert leafdata.score(truth, "said").map50 == 0
    assert leafdata.score(truth, "said", classes="Scab,rust").map50_95 == 1


def test_a_truth_without_ids_needs_none_for_predictions_with_names():
    write("truth", {"a.jpg": ..., "b.jpg": ..., "a.xml": voc(RUST), "b.xml": voc(SCAB)})
    write(".", SAID["table"] | {f"said/{name}": text for name, text in SWAPPED.items()})
    assert leafdata.score("truth", "said.csv").map50_95 == 1
    with pytest.raises(LeafdataError, match="which class has which id"):
        leafdata.score("truth", "said")


def test_cvats_truth_is_scored_as_it_is_ingested():
    document = coco({"a.jpg": [("rust", 30, 35, 70, 45), SCAB]}, attributes={"occluded": False, "rotation": 90})
    document["annotations"][1] |= {"iscrowd": 1, "segmentation": {"counts": [8, 16], "size": [80, 100]}}
    write(".", {"cvat/annotations/instances_default.json": document})
    write(".", {"said.json": coco({"a.jpg": [("rust", 45, 20, 55, 60), SCAB]}, score=0.9)["annotations"]})
    assert leafdata.score("cvat", "said.json").classes["map50_95"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,rust,40,30,60,50,", "line 2: a prediction needs a box and a confidence"),
        ("z,rust,40,30,60,50,.9", "image z, which the truth lacks"),
        ("a,rost,40,30,60,50,.9", "class rost, which the truth lacks"),
        ("a,1,40,30,60,50,.9", "gives classes by id"),
        ("a,rust,40,30,x,50,.9", "line 2: 'x' is not a number"),
    ],
)
def test_a_fault_is_an_error_and_never_a_zero(rows, message):
    write(".", {"truth.json": coco(TRUTH), "said.csv": f"image_id,label,x1,y1,x2,y2,conf\n{rows}"})
    with pytest.raises(LeafdataError, match=rf"said\.csv.*{message}"):
        leafdata.score("truth.json", "said.csv")


def test_a_table_may_use_the_truths_ids_unless_they_are_names_too():
    rows = "image_id,category_id,x1,y1,x2,y2,score\n1,1,40,30,60,50,.9\n2,2,10,8,30,24,.9"
    write(".", {"truth.json": coco(TRUTH), "said.csv": rows, "crossed.json": coco({"2.jpg": [RUST], "1.jpg": [SCAB]})})
    assert leafdata.score("truth.json", "said.csv").map50_95 == 1
    with pytest.raises(LeafdataError, match="image 1 is the id of one photo in the truth, and the name of another"):
        leafdata.score("crossed.json", "said.csv")
