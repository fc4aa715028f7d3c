"""A workspace of format 1 opens, whole, in every later release. Never edit or remake `stored/0.3.zip`.

It holds a workspace with two finished studies, and in `expected/` what leafdata 0.3.0 made of it.
`stored/make_0_3.py` shows how.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from helpers.datasets import by_path, field, run, snapshot
from helpers.studies import Page

import leafdata
from leafdata.detectors import revisions

WORKSPACE, EXPECTED = Path("leafdata-workspace"), Path("expected")
SMALL = {"imgsz": 64, "batch": 4, "device": "cpu"}


@pytest.fixture(autouse=True)
def said(in_own_folder):
    """What 0.3.0 printed with --json."""
    shutil.unpack_archive(Path(__file__).with_name("stored") / "0.3.zip")
    return json.loads((EXPECTED / "said.json").read_bytes())


def assert_same_tables(made, expected, but=()):
    files = [path.relative_to(expected) for path in expected.rglob("*.csv") if path.stem not in but]
    assert files
    for name in files:
        stored = pd.read_csv(expected / name)
        pd.testing.assert_frame_equal(pd.read_csv(made / name)[stored.columns], stored, rtol=0, atol=1e-9, obj=name)


def tables_and_columns(workspace):
    with closing(sqlite3.connect(Path(workspace, "leafdata.sqlite"))) as database:
        entries = database.execute("SELECT name, type FROM sqlite_schema").fetchall()
        return {name: set(database.execute(f"PRAGMA {kind}_info({name})")) for name, kind in entries}


def test_it_has_the_schema_of_a_new_workspace():
    leafdata.status()
    leafdata.ingest(field(photos=2), workspace="fresh")
    assert tables_and_columns(WORKSPACE) == tables_and_columns("fresh")


def test_its_photos_labels_decisions_and_split_are_as_they_were(said):
    for command in ("split", "status"):
        now = json.loads(run(command, "--json").stdout)
        kept = said[command].keys() - {"format_version", "notes"}
        assert {key: now[key] for key in kept} == {key: said[command][key] for key in kept}
    assert leafdata.augment().made == 0
    leafdata.export("tables", "csv")
    assert_same_tables(Path("tables"), EXPECTED / "tables")
    assert leafdata.export("pictures", "yolo").images == {"train": 18, "val": 3, "test": 3}


def test_its_studies_give_the_same_scores_and_only_changed_code_trains_its_hold_out_jobs_again(monkeypatch):
    before = snapshot(WORKSPACE / "runs/jobs")
    assert len(leafdata.evaluate(["yolov8n", "cm-yolo"], epochs=1, dry_run=True, **SMALL).plan.to_run) == 2
    monkeypatch.setattr(revisions, "revisions", lambda parts: dict.fromkeys(parts, ""))
    assert leafdata.evaluate(["yolov8n", "cm-yolo"], epochs=1, dry_run=True, **SMALL).plan.to_run == []
    name = leafdata.runs().runs.query("scored_on == '2 folds'")["name"].item()
    study = leafdata.rebuild_report(name, by="plot", out="results")
    assert (len(leafdata.runs().runs), snapshot(WORKSPACE / "runs/jobs")) == (2, before)
    assert_same_tables(Path("results"), EXPECTED / "results", but=["intervals", "differences"])
    assert "Every fold was trained with the same seed" in Page(study.report).text


def test_its_bundle_gives_its_numbers_again():
    again = leafdata.recompute(EXPECTED / "results/bundle.zip")
    assert {"results.csv", "ttest.csv", "tables/models.csv", "tables/by-plot.csv"} <= set(again.tables)
    assert "tables/intervals.csv" in again.outcome.notes[-1]


@pytest.mark.parametrize("model", ["tiny.yaml", "mine"])
def test_its_models_predict_the_same_boxes(said, model):
    """The one has a layer of the papers', and the other a pickled `Training`."""
    expected = pd.DataFrame(said[model]).drop(columns="file")
    found = leafdata.predict("new", model=model, confidence=0, device="cpu").boxes.head(len(expected))
    pd.testing.assert_series_equal(found["score"], expected["score"], rtol=1e-3)
    pd.testing.assert_frame_equal(found[expected.columns], expected, atol=0.11)


@pytest.mark.slow
def test_work_goes_on_in_it():
    before = by_path("part")
    leafdata.ingest("new", rename={"scab": "tavelure"})
    leafdata.dedupe()
    assert leafdata.train("mine.py:Patches", **SMALL).outcome.summary["map50"].min() > 0.9
    assert before.items() <= by_path("part").items()


@pytest.mark.parametrize("command", ["dedupe", "split"])
def test_the_copies_that_it_missed_on_opencv_5_are_found_unasked_and_searched_for_only_once(command):
    with closing(sqlite3.connect(WORKSPACE / "leafdata.sqlite", autocommit=True)) as database:
        database.executescript("DELETE FROM matches; DELETE FROM links; UPDATE kinship SET photo = image_id;")
    first, second = run(command), run(command)
    assert ("Searching them again" in first.stderr, second.stderr) == (True, "")
    leafdata.export("tables", "csv")
    assert_same_tables(Path("tables"), EXPECTED / "tables")
