import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from helpers.datasets import field, write
from helpers.decodes import decodes_in_jobs

import leafdata
from leafdata.core.progress import SILENT
from leafdata.study.jobs import decoded, local

STUDY = {"kfold": 2, "epochs": 2, "imgsz": 64, "batch": 4, "device": "cpu", "threads": 1}


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.mark.slow
def test_a_study_decodes_each_photo_once_and_one_too_large_for_the_store_gives_the_same_numbers(temporary, monkeypatch):
    for workspace in ("roomy", "cramped"):
        leafdata.ingest(field(photos=20) if workspace == "roomy" else "field", workspace=workspace)
    _, counts = decodes_in_jobs("yolov8n", workspace="roomy", **STUDY)
    assert list(counts.values()) == [1] * 20
    monkeypatch.setattr(
        local,
        "decoded_store",
        lambda jobs, cache, _, progress: decoded.decoded_store(jobs, cache, 5 * 3 * 64**2, progress),
    )
    _, counts = decodes_in_jobs("yolov8n", workspace="cramped", **STUDY)
    assert set(counts.values()) == {1, 2}
    roomy, cramped = (
        pd.concat(map(pd.read_csv, sorted(Path(each).glob("runs/jobs/*/model/epochs.csv"))))
        for each in ("roomy", "cramped")
    )
    assert len(roomy) == 4
    pd.testing.assert_frame_equal(roomy, cramped, check_exact=True)
    assert not list(temporary.glob("leafdata-decoded-*"))


def test_the_store_of_a_killed_command_is_removed_and_that_of_a_running_one_is_not(temporary):
    (ended := subprocess.Popen([sys.executable, "-c", ""])).wait()
    names = [f"leafdata-decoded-{owner}-x" for owner in (ended.pid, os.getpid(), "mine")]
    write(temporary, {f"{name}/pixels": "" for name in names})
    with decoded.decoded_store([], Path("cache"), 0, SILENT):
        pass
    assert {each.name for each in temporary.glob("leafdata-decoded-*")} == set(names[1:])
