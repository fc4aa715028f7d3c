import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml
from helpers.datasets import run, write
from helpers.networks import stock_checkpoint
from helpers.studies import EXAMPLES, OWN, TINY, patches

import leafdata
from leafdata import LeafdataError
from leafdata.detectors import registry

QUICK = {"imgsz": 96, "device": "cpu", "out": "results"}


@pytest.fixture(autouse=True)
def _ingested():
    leafdata.ingest(patches("field", range(30)))


def test_the_worked_example_learns_and_an_edit_retrains_it():
    shutil.copy(EXAMPLES / "own_detector.py", "mine.py")
    outcome = leafdata.evaluate(["mine.py:ColourPatches"], seeds=2, **QUICK).outcome
    assert outcome.summary["map50"].min() > 0.9
    assert "Spread over seeds" in [table.title for table in outcome.tables]
    assert len(leafdata.predict("field/IMG_1.jpg").boxes.query("`class` == 'scab'")) == 1
    assert leafdata.evaluate(["mine:ColourPatches"], dry_run=True, **QUICK).plan.to_run == []
    write(".", {"mine.py": Path("mine.py").read_text().replace("LEVELS = 16", "LEVELS = 8")})
    assert len(leafdata.evaluate(["mine.py:ColourPatches"], dry_run=True, **QUICK).plan.to_run) == 1


def test_an_edit_to_any_file_that_the_model_imports_changes_it_and_no_other_edit_does():
    model = "import numpy, helper\nclass Mine:\n    def train(self): from parts.head import SIZE\n    predict = train\n"
    used = {"helper.py": "", "parts/__init__.py": "", "parts/head.py": "from . import size", "parts/size.py": ""}
    write("lab", used | {"mine.py": model, "notes.py": ""})
    definitions = [registry.find("lab/mine.py:Mine").definition()]
    for name, text in (used | {"notes.py": ""}).items():
        write("lab", {name: f"{text}\nSIZE = 2"})
        definitions.append(registry.find("lab/mine.py:Mine").definition())
    assert (len(set(definitions)), definitions[-1]) == (5, definitions[-2])


def test_first_attempts_at_naming_models_are_told_the_way():
    with pytest.raises(leafdata.UsageError, match=r'"FILE\.py:CLASS"'):
        leafdata.evaluate(["yolov8n", Path])
    assert "takes one -m" in run("train", "-m", "yolov8n", "-m", OWN).stderr


@pytest.mark.slow
def test_the_methods_account_for_unused_images_and_for_a_publishers_augmentation():
    export = patches("export/train", range(40, 70)).parent
    shutil.copytree(export / "train", export / "valid", ignore=shutil.ignore_patterns("IMG_[56]*"))
    write(export, {"README.roboflow.txt": "The following augmentation was applied to create 3 versions of each"})
    leafdata.ingest(export)
    leafdata.exclude("IMG_3.jpg", reason="wrong crop")
    leafdata.evaluate([OWN], kfold=2, **QUICK)
    methods = Path("results/methods.txt").read_text("utf-8")
    assert "Of 70 images, these were not used: 10 (spare copy) and 1 (wrong crop)." in methods
    assert "20 photos published only in augmented versions" in methods
    assert "39 in all" in methods


def test_an_entry_point_names_a_class(monkeypatch, tmp_path):
    files = {
        "METADATA": "Name: lab\nVersion: 1",
        "entry_points.txt": "[leafdata.detectors]\npatches = own_detector:ColourPatches",
    }
    write("lab-1.dist-info", files)
    for folder in (tmp_path, EXAMPLES):
        monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(registry, "_entry_points", registry._entry_points.__wrapped__)
    assert registry.names()[-1] == "patches"
    assert registry.find("patches").definition() == registry.find(OWN).definition()


@pytest.mark.slow
def test_a_class_that_misbehaves_fails_alone_and_is_told_why():
    source = (
        "class {}:\n    def train(self, context): pass\n    def predict(self, pictures): return [{}] * len(pictures)\n"
    )
    answers = {"Sides": [[9, 9, 4, 4, 0.5, 0]], "FromOne": [[0, 0, 9, 9, 0.5, 2]], "Crash": "1 / 0"}
    write(".", {"bad.py": "".join(source.format(*each) for each in answers.items())})
    with pytest.raises(leafdata.JobsFailedError) as raised:
        leafdata.evaluate([OWN, "bad.py:Sides", "bad.py:FromOne", "bad.py:Crash"], **QUICK)
    assert "It gave the row [9.0, 9.0, 4.0, 4.0, 0.5, 0.0]" in str(raised.value)
    assert "ZeroDivisionError: division by zero, at bad.py, line 9, in predict" in str(raised.value)
    assert "class id 2, but the ids are 0 to 1" in str(raised.value)
    assert set(raised.value.result.outcome.results["model"]) == {OWN}


@pytest.mark.slow
def test_ultralytics_files_train_and_then_need_not_exist():
    document = registry.find("cm-yolo").configuration(2, 64)
    write(".", {"mine.yaml": yaml.safe_dump({key: document[key] for key in ("scales", "backbone", "head")})})
    with pytest.raises(LeafdataError, match="Choose one with a line `scale: n`"):
        leafdata.models(["mine.yaml"])
    write(".", {"mine.yaml": Path("mine.yaml").read_text() + "scale: n\n"})
    assert leafdata.models(["mine.yaml"], classes=5)[0].parameters == 3_290_527
    stock_checkpoint("yolov8n", "best.pt")
    assert "Only the layers of best.pt" in run("eval", "-m", "mine.yaml", "-m", "best.pt", "--dry-run").stderr
    notes = leafdata.train("best.pt", **TINY).outcome.notes
    assert any(note.startswith("Pretrained weights filled 87.7% of best.pt") for note in notes)
    Path("best.pt").unlink()
    assert leafdata.predict("field/IMG_1.jpg", confidence=0).photos == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("data.yaml", "names: [rust]", "needs the layers `backbone` and `head`"),
        ("broken.yaml", "head: [", "not valid YAML"),
        ("seg.yaml", "backbone: [[-1, 1, Conv, [8]]]\nhead: [[[0], 1, Segment, []]]", "not a detector of boxes"),
        ("new.yaml", "backbone: [[-1, 1, Mamba, [8]]]\nhead: [[[0], 1, Detect, [nc]]]", "Mamba"),
        (
            "run.yaml",
            "activation: open('ran', 'w')\nbackbone: [[-1, 1, Conv, [8]]]\nhead: [[[0], 1, Detect, [nc]]]",
            "activation",
        ),
        ("text.pt", "not weights", "text.pt is not a checkpoint"),
    ],
)
def test_a_file_that_is_no_model_is_refused_before_any_training(name, content, message):
    write(".", {name: content})
    with pytest.raises(LeafdataError, match=message):
        leafdata.evaluate([name], dry_run=True, **TINY)
    assert not Path("ran").exists()


def predict_elsewhere(fold):
    """Perfect boxes: as COCO results for fold 1, and as YOLO text for fold 2."""
    leafdata.export(f"out{fold}", "coco" if fold == 1 else "yolo", fold=fold)
    for part in ("val", "test"):
        if fold == 1:
            boxes = json.loads(Path(f"out1/{part}/annotations.json").read_text())["annotations"]
            write("theirs/fold1", {f"{part}.json": [box | {"score": 0.2} for box in boxes]})
        else:
            labels = Path(f"out2/{part}/labels").iterdir()
            write(f"theirs/fold2/{part}", {path.name: path.read_text().replace("\n", " 0.2\n") for path in labels})


@pytest.mark.slow
def test_predictions_from_another_framework_join_the_study():
    def study():
        return leafdata.evaluate([f"mine={OWN}", "theirs/"], kfold=2, ttest=True, **QUICK).outcome

    leafdata.split(kfold=2)
    predict_elsewhere(1)
    with pytest.raises(LeafdataError, match="fold 2, which has not been exported"):
        study()
    predict_elsewhere(2)
    assert (study().results.query("model == 'theirs'").loc[:, "precision":"map50_95"] == 1).all(axis=None)
    assert set(pd.read_csv("results/ttest.csv")["model"]) == {"theirs"}
    assert str(EXAMPLES) not in Path("results/report.html").read_text("utf-8")
    assert leafdata.predict("field/IMG_1.jpg", model="mine").model == "mine, fold 1"
    Path("theirs/fold1/val.json").replace("theirs/fold1/test.json")
    with pytest.raises(LeafdataError, match="which the truth lacks"):
        study()


@pytest.mark.slow
def test_predictions_for_an_earlier_export_or_of_nothing_are_refused():
    leafdata.export("first", "coco")
    boxes = json.loads(Path("first/test/annotations.json").read_text())["annotations"]
    write(".", {"theirs/test.json": [box | {"score": 0.9} for box in boxes], "hollow/test.json": []})
    assert leafdata.evaluate(["theirs"], **QUICK).outcome.summary["map50"].min() == 1
    with pytest.raises(LeafdataError, match="holds no box at all"):
        leafdata.evaluate(["hollow"], dry_run=True, **QUICK)
    leafdata.ingest(patches("more", range(100, 130), ("blight",)))
    leafdata.export("second", "coco")
    with pytest.raises(LeafdataError, match="made for an earlier export"):
        leafdata.evaluate(["theirs"], **QUICK)


@pytest.mark.slow
def test_scoring_on_other_data_leaves_out_what_the_models_saw():
    from PIL import Image

    other = patches("orchard", range(100, 112), ("RUST", "Scab", "mildew"))
    for number in range(30):  # every photo of the workspace again, larger and mirrored
        with Image.open(f"field/IMG_{number}.jpg") as picture:
            picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT).resize((150, 120)).save(other / f"again{number}.jpg")
        shutil.copy(f"field/IMG_{number}.xml", other / f"again{number}.xml")
        write(
            other,
            {
                f"again{number}.xml": (other / f"again{number}.xml")
                .read_text()
                .replace("100</w", "150</w")
                .replace("80</h", "120</h")
            },
        )
    leafdata.train(OWN, imgsz=96, device="cpu")
    before, tested = leafdata.status(), leafdata.split().parts.set_index("counted").loc["photos", "test"]
    outcome = leafdata.evaluate([OWN], on="orchard", **QUICK).outcome
    assert outcome.summary["boxes"].iloc[-1] == 8 + tested
    assert f"Of 38 photos in orchard, {30 - tested} were left out as seen, or grouped with those." in outcome.notes
    assert any("boxes of mildew" in note for note in outcome.notes)
    after = leafdata.status()
    assert (after.sources.equals(before.sources), after.trained_models, after.steps) == (True, 1, before.steps)
    leafdata.clean()
    again = leafdata.rebuild_report()
    assert (again.outcome.summary.equals(outcome.summary), again.report.parent.name) == (True, "results-on-orchard")
