"""leafdata 0.2 wrote format 1 too, with fewer facts in a study's record. Never edit the files in `stored/0.2/`.

They are a database and its runs as text, with every table in use, and three tables that 0.2 made from it.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers.datasets import by_path, jpeg, write
from helpers.studies import OWN, patches

import leafdata

STORED, WORKSPACE = Path(__file__).with_name("stored") / "0.2", Path("leafdata-workspace")


@pytest.fixture(autouse=True)
def version_1(in_own_folder):
    """Any picture of the right size will do for a photo."""
    WORKSPACE.mkdir()
    with closing(sqlite3.connect(WORKSPACE / "leafdata.sqlite")) as database:
        database.executescript((STORED / "leafdata.sql").read_text("utf-8"))
        for table in ("images", "variants"):
            for sha256, *size in database.execute(f"SELECT sha256, width, height FROM {table}"):
                write(WORKSPACE / table, {f"{sha256[:2]}/{sha256}.jpg": jpeg(sha256, tuple(size))})
    for name, content in json.loads((STORED / "runs.json").read_bytes()).items():
        write(WORKSPACE, {name: content})
        if name.endswith(".npz"):
            np.savez(WORKSPACE / name, **content | {"boxes": np.reshape(content["boxes"], (-1, 6))})


def assert_as_stored(made):
    stored = pd.read_csv(STORED / Path(made).name)
    pd.testing.assert_frame_equal(pd.read_csv(made)[stored.columns], stored)


def test_its_photos_labels_decisions_and_split_are_all_there():
    assert leafdata.status().steps["augment"] == "up to date"
    leafdata.export("tables", "csv")
    assert_as_stored("tables/images.csv")
    assert_as_stored("tables/boxes.csv")


@pytest.mark.slow
def test_its_study_gives_the_same_scores():
    assert "CC0" in leafdata.rebuild_report(out="results").report.read_text("utf-8")
    assert_as_stored("results/results.csv")


def test_its_weights_predict():
    import torch
    from ultralytics.nn.tasks import DetectionModel

    layers = {"backbone": [[-1, 1, "Conv", [8, 3, 2]]] * 3, "head": [[[2], 1, "Detect", ["nc"]]], "nc": 2}
    state = DetectionModel(dict(layers), verbose=False).state_dict()
    stored = {"configuration": layers, "state": {name: 0 * values for name, values in state.items()}, "imgsz": 64}
    torch.save(stored, next(WORKSPACE.glob("runs/jobs/tiny*/model")) / "weights.pt")
    found = leafdata.predict(patches("new", [50]), model="tiny.yaml", confidence=0, device="cpu")
    assert set(found.boxes["class"]) == {"apple scab", "rust"}


@pytest.mark.slow
def test_work_goes_on_in_it():
    before = {path: part for path, part in by_path("part").items() if part}  # these pictures are not copies
    leafdata.ingest(patches("more", range(20, 24)))
    assert len(leafdata.evaluate([OWN], imgsz=64, device="cpu").plan.to_run) == 1
    assert before.items() <= by_path("part").items()
    assert len(leafdata.runs().runs) == 2
