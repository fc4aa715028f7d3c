import json
import os
import subprocess
import sys
import typing
from pathlib import Path

import pytest
from helpers.datasets import field, labelled, run, snapshot

import leafdata
from leafdata.api._options import TrainingKeywords
from leafdata.cli import output
from leafdata.cli.model_commands import TRAINING


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from leafdata.cli.main import app; app(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-X", "utf8", "-c", script], capture_output=True, check=True
    ).stdout.split()
    assert b"typer" in loaded
    assert not {b"numpy", b"pandas", b"torch", b"cv2", b"PIL", b"pydantic", b"scipy"} & set(loaded)


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("ingest field nowhere", 1, "nowhere does not exist"),
        ("ingest empty", 1, "empty holds no photos"),
        ("ingest field empty -w new/workspace", 1, "empty holds no photos"),
        ("ingest field/IMG_1000.jpg", 1, "not a folder or a whole zip"),
        ("ingest .", 1, "would lie inside the source"),
        ("ingest field -w other", 1, "holds other files"),
        ("ingest field --rename rusty=x", 1, "Did you mean rust?"),
        ("ingest field --rename rust", 2, "OLD=NEW"),
        ("ingest field --only mildew", 1, "Its classes are rust and scab"),
        ("ingest field --encoding klingon", 2, "not known"),
        ("status -w nowhere", 1, "no workspace at nowhere"),
        ("split -w nowhere", 1, "no workspace at nowhere"),
        ("augment -w nowhere", 1, "no workspace at nowhere"),
        ("split --ratio 8:0:1", 2, "such as 8:1:1"),
        ("split --kfold 1", 2, "kfold"),
        ("dedupe --without bytes", 2, "can be turned off"),
        ("export out --fold 9", 2, "1 to 5"),
        ("exclude nothing.jpg", 1, "No image"),
        ("exclude --finding blurr", 2, "Did you mean blur"),
        ("classes --drop mildew", 1, "There are rust and scab"),
        ("remove orchard", 1, "no source orchard"),
        ("ingest field --path-pattern {plot", 2, "name up to ten fields"),
        ("ingest field --metadata plots.csv", 1, "plots.csv does not exist"),
        ("eval -m yolov8n -m yolo8n --kfold 5", 1, "no model yolo8n. Did you mean yolov8n"),
        ("eval -m yolov8n --kfold 5 --ttest", 2, "only one"),
        ("eval --ttest", 2, "needs folds"),
        ("eval -m yolov8n -m yolov8n", 2, "named twice"),
        ("eval --set epoch=3", 1, "Did you mean train.epochs"),
        ("eval --recipe nameless", 1, "no recipe nameless"),
        ("eval --device tpu", 2, "not known"),
        ("eval --out field/IMG_1000.jpg", 1, "cannot be written"),
        ("train -m resnet", 1, "no model resnet"),
        ("run cm-yolo field -m yolo8n", 1, "no model yolo8n"),
        ("run cm-yolo field --set augment.copys=2", 1, "Did you mean augment.copies"),
        ("recipes default --copy field/IMG_1000.xml", 1, "exists"),
        ("audit empty", 1, "empty holds no photos"),
        ("split --keep-original --hold-out field", 2, "Give one of them"),
        ("eval -m cm-yolo+ssd2", 1, "no option ssd2. Did you mean ss2d"),
        ("eval -m cm-yolo -m yolov8n+ss2d+msda+diou", 2, "are one model"),
        ("eval -m retinanet+se", 1, "retinanet takes no options"),
        ("eval -m mine.yaml", 1, "mine.yaml does not exist"),
        ("eval -m nowhere.at.all:Mine", 1, "cannot be imported"),
        ("eval --by plot", 2, "no such column"),
        ("eval --on nowhere", 1, "nowhere does not exist"),
        ("eval --threads 0", 2, "at least 1"),
        ("eval --device 99", 1, "no such GPU"),
        ("run default field --ray auto --device mps", 2, "--device can only be cpu"),
        ("score field nowhere.json --classes rust,scab", 1, "nowhere.json does not exist"),
        ("recompute field", 1, "lacks manifest.json"),
        ("export-model model.tflite", 2, "ends in .pt, in .onnx"),
        ("runs --delete", 2, "Name the runs"),
        ("runs abc", 1, "No study is called abc"),
        ("report", 1, "no study"),
        ("predict nowhere", 1, "nowhere does not exist"),
        ("demo --out field", 1, "not an empty folder"),
        ("demo -w leafdata-workspace", 1, "data of your own"),
    ],
)
def test_a_mistake_gives_one_message_and_changes_nothing(arguments, code, message):
    Path("empty").mkdir()
    labelled("other", {"a": ["rust"]})
    run("ingest", field(photos=10))
    before = snapshot("."), sorted(Path().rglob("*"))
    result = run(*arguments.split())
    assert (result.exit_code, result.stdout) == (code, "")
    assert result.stderr.splitlines()[-1].startswith("Error: ")
    assert message in result.stderr
    assert (snapshot("."), sorted(Path().rglob("*"))) == before


COMMANDS = [
    "ingest field",
    "status",
    "classes --rename rust=brown",
    "check",
    "dedupe",
    "split",
    "augment",
    "exclude IMG_1000.jpg",
    "include IMG_1000.jpg",
    "export out --format coco",
    "augment --preview",
    "audit field",
    "join IMG_1001.jpg IMG_1002.jpg",
    "part IMG_1001.jpg",
    "recipes",
    "run default --dry-run --device cpu",
    "models yolov8n",
    "eval --kfold 5 --dry-run",
    "runs",
    "clean",
    "doctor",
    "status",
]


def test_every_command_names_the_next():
    field()
    for command in COMMANDS:
        result = run(*command.split())
        assert result.exit_code == 0, result.stderr
        assert result.stdout.splitlines()[-1].startswith("Next: ")


@pytest.mark.slow
def test_json_is_the_whole_of_standard_output():
    field()
    documents = {command.split()[0]: json.loads(run(*command.split(), "--json").stdout) for command in COMMANDS}
    assert documents["ingest"]["sources"][0]["images"] == 40
    assert list(documents["models"][0]) == ["name", "parameters", "gflops"]
    assert len(documents["eval"]["plan"]["to_run"]) == 10
    assert set(documents["status"]["steps"].values()) == {"up to date"}


@pytest.mark.slow
def test_a_missing_split_is_made_on_the_way_and_said():
    run("ingest", field())
    said = run("eval", "--dry-run", "--device", "cpu").stderr
    assert all(words in said for words in ("Ran dedupe first", "Ran split first", "Plan: 2 jobs to run on CPU"))


def test_the_workspace_may_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("LEAFDATA_WORKSPACE", "elsewhere")
    run("ingest", field())
    assert run("status", "-w", "elsewhere").exit_code == 0


def test_names_are_not_terminal_markup():
    assert "[bold]x[/] :smile:" in run("ingest", labelled("source", {"a": ["[bold]x[/] :smile:"]})).stdout


@pytest.mark.parametrize("arguments", [["--debug", "status"], ["status", "--debug"]])
def test_debug_lets_the_traceback_through(arguments):
    assert type(run(*arguments).exception).__name__ == "LeafdataError"


def test_the_training_options_are_the_apis_keywords():
    assert set(TRAINING) == {*TrainingKeywords.__optional_keys__, "workspace"}


def test_every_result_has_a_summary():
    results = set()
    commands = {name for name in leafdata.__all__ if name.islower()} - {"attention", "block", "box_loss"}
    for function in (getattr(leafdata, name) for name in commands):
        result = typing.get_type_hints(function)["return"]
        results |= set(typing.get_args(result)) if isinstance(result, typing.Union) else {result}
    assert {each.__name__ for each in results} == set(output.SUMMARIES)


@pytest.mark.slow
def test_a_report_is_drawn_under_a_notebook_whose_plotting_backend_is_not_installed(finished):
    command = [sys.executable, "-m", "leafdata", "report"]
    done = subprocess.run(command, env=os.environ | {"MPLBACKEND": "of_the_host"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
