"""Runs each command in the manual's code blocks, page by page, on drawn datasets under the names that the pages use."""

import json
import re
import shlex
import shutil
import sys
from contextlib import chdir
from functools import partial
from itertools import pairwise
from pathlib import Path
from runpy import run_path

import pytest
from helpers.datasets import leaf_photo, plantvillage_name, run, write, zipped
from helpers.manual import PAGES
from helpers.studies import EXAMPLES, OWN, TINY, patches

import leafdata
from leafdata.api.demo import ROBOFLOW, write_sources
from leafdata.report.app import mongo

pytestmark = pytest.mark.slow

SMALL = [f"--{name}={value}" for name, value in TINY.items()]
QUICK_MODELS = re.compile(r"yolov8n|cm-yolo|.*own_detector.*|mmdet-results")
FROM_AN_EMPTY_FOLDER = ("README.md", "tutorial.md")


def commands_in(text):
    blocks = "".join(re.findall(r"^```(?:text\n.*?|\n(.*?))^```", text, re.DOTALL | re.MULTILINE))
    # test_runner.py has the cluster that --ray needs.
    return [line for line in re.findall(r"^(?:\$ )?leafdata (.*)", blocks, re.MULTILINE) if "--ray" not in line]


def chapters():
    """A page's commands follow one another. In the tutorial, each chapter starts anew."""
    for path, text in PAGES.items():
        for number, chapter in enumerate(text.split("\n## ") if path.name == "tutorial.md" else [text]):
            if commands := commands_in(chapter):
                yield pytest.param(path.name, commands, id=f"{path.stem}-{number}")


def cut_down(line):
    """One epoch and two folds; and only the plan, for models and recipes that would take minutes."""
    words = shlex.split(line.replace("--kfold 5", "--kfold 2"), comments=True)
    if words[0] not in ("train", "eval", "run"):
        return words + ["--imgsz=64"] * (words[0] == "models")
    if "--all" in words:  # it takes the study's settings
        return words
    models = [word for flag, word in pairwise(words) if flag == "-m"]
    slow = {"run", "--ablate", "small-data"}.intersection(words) or not all(map(QUICK_MODELS.fullmatch, models))
    return [*words, *SMALL, *["--dry-run"] * bool(slow)]


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """The files that the pages name, and a workspace in which the README's study is done."""
    with chdir(root := tmp_path_factory.mktemp("manual")):
        write_sources(Path("drawn"), leaves=24)
        zipped(shutil.copytree(f"drawn/{ROBOFLOW}", "dataset"), "dataset.zip")
        shutil.copytree("dataset", "roboflow-apple")
        for folder, first in (("field-photos", 100), ("new-photos", 200), ("other-farm", 300)):
            patches(folder, range(first, first + (24 if first == 100 else 4)), ("healthy", "Bean rust"))
        zipped("other-farm", "other-farm.zip")
        for path in list(patches("trial/north", [400, 401]).iterdir()):
            path.rename(path.with_name(f"day1_{path.name}"))
        for number, name in enumerate(["Tomato___healthy", "Tomato___Leaf_Mold", "Apple___scab"] * 2):
            write("PlantVillage", {f"{name}/{plantvillage_name(number, f'RS {number}00.JPG')}": leaf_photo(number)})
        numbers = [*range(100, 124), *range(200, 204)]
        rows = "".join(f"IMG_{number}.jpg,plot {number // 2},variety {number % 2}\n" for number in numbers)
        write(".", {"plots.csv": f"file,plot,variety\n{rows}"})
        shutil.copy(EXAMPLES / "own_detector.py", "."), shutil.copy(EXAMPLES / "own_parts.py", ".")
        leafdata.ingest(["dataset.zip", "field-photos"], metadata="plots.csv")
        leafdata.augment()
        leafdata.evaluate(kfold=2, ttest=True, out="results", **TINY)
        leafdata.train("yolov8n", **TINY)
        write_predictions_made_elsewhere()
    return root


def write_predictions_made_elsewhere():
    for fold in (1, 2):
        leafdata.export(f"exported{fold}", "coco", fold=fold)
        truth = shutil.copy(f"exported{fold}/test/annotations.json", ".")
        said = [box | {"score": 0.9} for box in json.loads(Path(truth).read_bytes())["annotations"]]
        write(
            ".",
            {f"mmdet-results/fold{fold}/test.json": said, "predictions.json": said, "other-predictions.json": said[1:]},
        )
    for labels in Path("dataset/test/labels").iterdir():
        write("predicted-labels", {labels.name: re.sub(r"(?m)$", " 0.9", labels.read_text())})


@pytest.fixture
def closing_the_app(monkeypatch):
    """Ctrl-C as soon as it is open."""

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("webbrowser.open", lambda _: None)
    monkeypatch.setattr("leafdata.api.app.time", type("Clock", (), {"sleep": interrupt}))


@pytest.mark.parametrize(("page", "commands"), list(chapters()))
def test_the_commands_of_a_page_run(page, commands, prepared, closing_the_app):
    fresh = shutil.ignore_patterns("leafdata-workspace", "results") if page in FROM_AN_EMPTY_FOLDER else None
    shutil.copytree(prepared, ".", ignore=fresh, dirs_exist_ok=True)
    for line in commands:
        if line.split()[0] == "app" and not mongo.find_server():
            continue
        if "3fa2" in line:  # these stand for the names of two runs
            names = leafdata.runs().runs.sort_values("command")["name"].tolist()
            line = line.replace("3fa2", names[0]).replace("91c0", names[-1])
        done = run(*cut_down(line))
        assert done.exit_code == 0, f"leafdata {line}\n{done.output}"
        if page == "README.md" and line.startswith("augment"):  # the same jobs, so that they are not trained twice
            shutil.copytree(prepared / "leafdata-workspace/runs/jobs", "leafdata-workspace/runs/jobs")


def test_the_python_of_the_manual_runs(prepared, monkeypatch, capsys):
    shutil.copytree(prepared, ".", dirs_exist_ok=True)
    Path("leafdata-workspace").rename("study")
    monkeypatch.setattr(leafdata, "evaluate", partial(leafdata.evaluate, **TINY), raising=False)
    (code,) = re.findall(r"```python\n(.*?)```", "".join(PAGES.values()), re.DOTALL)
    exec(code.replace("kfold=5", "kfold=2"), {})
    assert "cm-yolo is" in capsys.readouterr().out


def run_example(monkeypatch, name, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *arguments, "--imgsz=64"])
    return run_path(EXAMPLES / name)


def test_the_example_compares_detectors(monkeypatch):
    source = (EXAMPLES / "own_detector.py").read_text()
    write(".", {"a.py": source, "b.py": source.replace("LEVELS = 16", "LEVELS = 2")})
    models = "--models", "a.py:ColourPatches", "b.py:ColourPatches"
    study = run_example(monkeypatch, "compare_detectors.py", str(patches("field", range(20))), *models)["study"]
    assert study.outcome.tests["n_folds"].tolist() == [5] * 4


def test_the_example_shows_the_leak_to_a_model_that_only_memorises(monkeypatch):
    for path in list(patches("field", range(30)).iterdir()):
        shutil.copy(path, path.with_stem(f"again_{path.stem}"))
    zipped("field", "leaves.zip")
    write(".", {"memory.py": MEMORISER})
    table = run_example(monkeypatch, "cost_of_leaks.py", "leaves.zip", "--model=memory.py:Memory", "--seeds=1")["table"]
    assert table.droplevel("seed")["map50"].to_dict() == {"leaked": 1, "unseen copies": 0, "unseen": 0}
    assert table["files"].tolist() == [21, 6, 6]


def test_the_example_finds_no_winner_among_the_runs_of_one_model(monkeypatch, capsys):
    run_example(monkeypatch, "repeated_runs.py", str(patches("field", range(30))), f"--model={OWN}", "--seeds=2")
    assert "1 against 1: a winner by the bootstrap in 0.0%, and by today's test in 0.0%" in capsys.readouterr().out


MEMORISER = """
import cv2
import numpy as np

class Memory:
    def train(self, context):
        paths = list((context.data / "train/images").iterdir())
        self.seen = np.array([cv2.imread(str(path))[..., ::-1] for path in paths], float)
        self.labels = [np.loadtxt(context.data / f"train/labels/{path.stem}.txt") for path in paths]

    def predict(self, pictures):
        for picture in pictures:
            gaps = abs(self.seen - picture).mean((1, 2, 3))
            kind, x, y, w, h = self.labels[gaps.argmin()] * (1, *picture.shape[1::-1] * 2)
            yield [[x - w / 2, y - h / 2, x + w / 2, y + h / 2, 0.9, kind]] * int(gaps.min() < 4)
"""
