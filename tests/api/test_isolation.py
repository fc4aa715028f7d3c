"""Each script is a caller in a fresh process, since libraries change most when they are first imported."""

import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from helpers.datasets import field, write

import leafdata
from leafdata.core.offline import switches

CALLER = """
import os, random, sys
import numpy as np
from PIL import Image
{before}

def state():
    seeds = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]
    return dict(os.environ), seeds, np.get_printoptions(), Image.open, {more}

random.seed(1), np.random.seed(2)
before = state()
import leafdata
{calls}
after = state()
assert after == before, (before[0].items() ^ after[0].items(), [one == other for one, other in zip(before, after)])
"""
SEEDING = """
import os, random, numpy, torch
random.seed(0), numpy.random.seed(0), torch.manual_seed(0), os.environ.update(MINE="set")
class Mine:
    train = predict = print
"""


def run_caller(script, **variables):
    environment = {name: value for name, value in os.environ.items() if name not in switches()} | variables
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.arrow
def test_preparing_data_leaves_the_callers_state_as_it_was():
    calls = f"leafdata.ingest({field(photos=10).name!r}); leafdata.check(); leafdata.augment()"
    run_caller(CALLER.format(before="", more="0", calls=calls), YOLO_VERBOSE="the caller's own")


@pytest.mark.slow
def test_building_and_running_models_leaves_it_too():
    write(".", {"mine.py": SEEDING})
    leafdata.ingest(field(photos=10))
    calls = """
leafdata.models(["yolov8n", "ssdlite", "mine.py:Mine"], imgsz=64, speed=True, batch=1, device="cpu")
leafdata.train("yolov8n", epochs=1, imgsz=64, device="cpu")
leafdata.predict("field", device="cpu")"""
    more = "torch.get_rng_state().tolist(), torch.get_num_threads(), cv2.getNumThreads()"
    run_caller(CALLER.format(before="import cv2, torch; torch.manual_seed(3)", more=more, calls=calls))


def test_the_switches_are_on_during_a_call_and_off_after_a_failure(monkeypatch):
    class Watcher(leafdata.Progress):
        def update(self, *_):
            leafdata.recipes()  # a call within a call must not turn them off
            seen.append(os.environ.get("YOLO_OFFLINE"))

    seen = []
    monkeypatch.delenv("YOLO_OFFLINE")
    with pytest.raises(leafdata.LeafdataError):
        leafdata.ingest(field(photos=2), rename={"mildew": "mould"}, progress=Watcher())
    assert (set(seen), os.environ.get("YOLO_OFFLINE")) == ({"true"}, None)


def test_calls_that_overlap_in_threads_leave_nothing_set(monkeypatch):
    class StartingAnother(leafdata.Progress):
        def update(self, *_):
            other.start()
            began.wait(30)

    class Outlasting(leafdata.Progress):
        def update(self, *_):
            began.set()
            first_ended.wait(30)
            seen.append(os.environ.get("YOLO_OFFLINE"))

    monkeypatch.delenv("YOLO_OFFLINE")
    seen, began, first_ended, source = [], threading.Event(), threading.Event(), field(photos=1)
    other = threading.Thread(target=lambda: leafdata.ingest(source, workspace="other", progress=Outlasting()))
    leafdata.ingest(source, progress=StartingAnother())
    first_ended.set()
    other.join()
    assert (seen, os.environ.get("YOLO_OFFLINE")) == (["true"], None)


def test_a_function_of_the_api_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(leafdata.ingest)) is leafdata.ingest


AFTER_ULTRALYTICS = """
import pathlib, torch, ultralytics.nn.tasks as tasks, leafdata

class Running:
    def __reduce__(self):
        return open, ("ran-on-loading", "w")

layers = {"backbone": [[-1, 1, "Conv", [8, 3, 2]]], "head": [[[0], 1, "Detect", ["nc"]]], "nc": 1}
model = tasks.DetectionModel(layers, verbose=False)
torch.save({"model": model}, "sound.pt")
torch.save({"model": model, "more": Running()}, "pickled.pt")
model.yaml["activation"] = "open('ran-on-building', 'w') and torch.nn.SiLU()"
torch.save({"model": model}, "activated.pt")

assert leafdata.models(["sound.pt"], imgsz=64)[0].parameters
for name in ("pickled.pt", "activated.pt"):
    try:
        leafdata.models([name], imgsz=64)
    except leafdata.LeafdataError as error:
        pathlib.Path(f"refused-{name}").write_text(str(error), "utf-8")
assert not tasks.SAFE_LOAD
"""


@pytest.mark.slow
def test_a_file_of_weights_runs_no_code_though_the_caller_imported_ultralytics_first():
    run_caller(AFTER_ULTRALYTICS, YOLO_OFFLINE="true", YOLO_CONFIG_DIR=str(Path.cwd()))
    assert list(Path().glob("ran-*")) == []
    assert all(name in Path(f"refused-{name}").read_text("utf-8") for name in ("pickled.pt", "activated.pt"))
