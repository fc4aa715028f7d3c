"""The whole job, offline, on a read-only source whose names are markup, formulas and paths."""

import csv
import io
import json
import os
import re
import shutil
import sqlite3
import stat
import subprocess
import sys
import zipfile
from contextlib import chdir, closing
from pathlib import Path
from xml.sax.saxutils import escape

import pytest
from helpers.datasets import boxes_by_path, run, snapshot, write
from helpers.processes import WATCHER
from helpers.studies import OWN, Page, patches

import leafdata

CLASSES = ["=HYPERLINK(1)<img src=x onerror=f()>", "../../up\\and/out", "@{{7*7}} [red]'; DROP TABLE boxes; -- $%\""]
STEMS = ["=1+1 <img src=x>", "-..\\..\\out", "@\x1b[2J[bold] $x^$ %s {a}", "+nul\"'&\n"]
SOURCE, MODEL = "+<img src=x>\x1b[2J", "@<img src> $^$"
STUDY = ["--imgsz", "64", "--device", "cpu"]
JOB = [
    ["audit", SOURCE, "--out", "out/audit.html"],
    ["ingest", SOURCE, "--metadata", "plots.csv"],
    ["check", "--out", "out"],
    ["dedupe", "--out", "out"],
    ["classes"],
    ["exclude", "IMG_29.jpg", "--reason", "=cmd<img src=x>"],
    ["split", "--kfold", "2"],
    ["augment"],
    ["augment", "--preview", "--out", "out/preview.jpg"],
    ["status"],
    *(["export", f"out/{format}", "--format", format] for format in ("yolo", "coco", "voc", "csv")),
    [
        "eval",
        "-m",
        f"{MODEL}={OWN}",
        "--kfold",
        "2",
        "--by",
        "=<img src=x>",
        "--out",
        "out/results",
        "--verify",
        *STUDY,
    ],
    ["predict", SOURCE, "--out", "out/predictions", "--device", "cpu"],
    ["recompute", "out/results", "--out", "out/again"],
    ["runs"],
    ["clean"],
]
# One process for all the commands. Root may write anywhere, so the files' modes prove nothing, and a hook watches too.
DRIVER = """
import json, os, sys
from leafdata.cli.main import app

source, job = json.load(sys.stdin)

def watch(event, arguments):
    changes = event in ("os.mkdir", "os.remove", "os.rename") or (event == "open" and arguments[2] & os.O_ACCMODE)
    assert not changes or source not in str(arguments[0]).split(os.sep), (event, arguments)

sys.addaudithook(watch)
for command in job:
    assert not app(command, standalone_mode=False), command
"""
pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name == "nt", reason="Windows allows no such names")]


def hostile_source():
    root = patches(SOURCE, range(30), [escape(name) for name in CLASSES])
    for number, stem in enumerate(STEMS):
        for suffix in (".jpg", ".xml"):
            shutil.copy(root / f"IMG_{number}{suffix}", write(root / "test", {".keep": ""}) / f"{stem}{suffix}")
            (root / f"IMG_{number + 10}{suffix}").rename(root / f"{stem}2{suffix}")
    (root / "train").mkdir()
    for path in list(root.glob("*.*")):
        path.rename(root / "train" / path.name)
    rows = "".join(f"IMG_{number}.jpg,{['-1+1', '<img src=x>'][number % 2]}\n" for number in range(30))
    write(".", {"plots.csv": f"file,=<img src=x>\n{rows}"})
    for path in (root, *root.rglob("*")):
        path.chmod(path.stat().st_mode & ~(stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH))
    return root


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in (folder, *folder.rglob("*"))}


@pytest.fixture(scope="module")
def done_once(tmp_path_factory):
    root = tmp_path_factory.mktemp("whole") / "one" / "two"
    watcher = write(root / "watcher", {"sitecustomize.py": WATCHER})
    environment = os.environ | {"PYTHONPATH": str(watcher), "NETWORK_LOG": str(watcher / "network.log")}
    with chdir(root):
        source = hostile_source()
        before = snapshot(source), stamps(source)
        order = json.dumps([SOURCE, JOB]).encode()
        done = subprocess.run([sys.executable, "-c", DRIVER], input=order, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return root, before, (done.stdout + done.stderr).decode()


@pytest.fixture
def out(done_once):
    return done_once[0] / "out"


def test_the_source_is_unchanged_and_nothing_lands_elsewhere(done_once):
    root, before, _ = done_once
    with chdir(root):
        assert (snapshot(SOURCE), stamps(Path(SOURCE))) == before
    assert {path.name for path in root.iterdir()} == {SOURCE, "plots.csv", "watcher", "leafdata-workspace", "out"}
    assert [*root.parent.iterdir(), *root.parents[1].iterdir()] == [root, root.parent]
    assert not [path for path in (root / "out").rglob("*") if re.search(r'[<>:"\\|?*\x00-\x1f]', path.name)]


def test_nothing_tries_the_network(done_once):
    assert (done_once[0] / "watcher/network.log").read_text() == ""


def test_the_terminal_shows_names_as_text(done_once):
    said = done_once[2]
    assert "\x1b" not in said
    assert all(name in said for name in CLASSES)


def test_pages_show_names_as_text(out):
    pages = {path.relative_to(out).as_posix(): Page(path) for path in out.rglob("*.html")}
    assert set(pages) == {"audit.html", "check.html", "groups.html", "results/report.html", "again/report.html"}
    for name, page in pages.items():
        assert "<img src=x" in page.text, name
        assert all(attributes["src"].startswith("data:") for tag, attributes in page.tags if tag == "img"), name
        assert not [key for _, attributes in page.tags for key in attributes if key.startswith("on")], name
    assert all(name in pages["results/report.html"].text for name in CLASSES)


def test_no_cell_of_any_spreadsheet_is_a_formula(out):
    with zipfile.ZipFile(out / "results/bundle.zip") as bundle:
        texts = {name: bundle.read(name).decode() for name in bundle.namelist() if name.endswith(".csv")}
    texts |= {path: path.read_text("utf-8") for path in out.rglob("*.csv")}
    cells = {(name, cell) for name, text in texts.items() for row in csv.reader(io.StringIO(text)) for cell in row}
    assert {cell for _, cell in cells} >= {f"'{CLASSES[0]}", f"'{MODEL}", "'-1+1", "'=cmd<img src=x>"}
    assert not [each for each in cells if re.match(r"[=+@\t\r]|-(?![\d.]+(e-\d+)?$)", each[1])]


def test_markdown_and_latex_show_names_as_text(out):
    tables = out / "results/tables"
    assert not [path for path in tables.glob("*.md") if re.search(r"(?<!\\)[<\[]", path.read_text("utf-8"))]
    if shutil.which("pdflatex"):
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", f"-output-directory={Path.cwd()}", "all"]
        done = subprocess.run(command, cwd=tables, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-1500:]


@pytest.mark.parametrize("format", ["yolo", "coco", "voc"])
def test_an_export_gives_the_names_back(out, format):
    assert leafdata.ingest(out / format).classes == sorted(CLASSES)
    assert all(boxes_by_path().values())


def test_a_moved_workspace_reports_and_predicts_as_before(done_once, out):
    moved = shutil.copytree(done_once[0] / "leafdata-workspace", "moved ใบ #1")
    hidden = (done_once[0] / "leafdata-workspace").rename(done_once[0] / "hidden")
    try:
        leafdata.rebuild_report(workspace=moved, out="again")
        found = leafdata.predict(patches("new", [40]), workspace=moved, device="cpu").boxes
    finally:
        hidden.rename(done_once[0] / "leafdata-workspace")
    assert Path("again/results.csv").read_bytes() == (out / "results/results.csv").read_bytes()
    assert found["class"].tolist() == [CLASSES[0]]


def test_every_command_leaves_a_newer_workspace_untouched(done_once):
    newer = shutil.copytree(done_once[0] / "leafdata-workspace", Path("leafdata-workspace"))
    (study,) = leafdata.runs().runs["name"]
    with closing(sqlite3.connect(newer / "leafdata.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")
    write(newer, {"cache/incoming/theirs": "kept"})
    before, photos = snapshot(newer), patches("new", [40])
    for command in (
        f"ingest {photos}; status; classes; remove a; check; exclude a; include a; augment; export out; dedupe; split; "
        f"join a b; part a; train -m yolov8n; predict {photos}; explain {photos}; export-model a.onnx; eval; report; "
        f"app; app --apply-tags; run default; runs; runs {study} --delete; clean --unfinished"
    ).split(";"):
        done = run(*command.split())
        assert (done.exit_code, "format version 99" in done.stderr, "Upgrade" in done.stderr) == (1, True, True), (
            command
        )
    assert snapshot(newer) == before
