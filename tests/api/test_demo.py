import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers.datasets import tables, write
from helpers.processes import WATCHER
from PIL import Image

import leafdata
from leafdata.api._trained import find_trained
from leafdata.api.demo import RUST, draw_leaf
from leafdata.core.boxes import box_iou, corners
from leafdata.workspace.store import Workspace

pytestmark = pytest.mark.slow


def test_the_demo_learns_offline_and_says_that_it_is_synthetic():
    watcher = write("watcher", {"sitecustomize.py": WATCHER}).resolve()
    environment = os.environ | {"PYTHONPATH": str(watcher), "NETWORK_LOG": str(watcher / "network.log")}
    for switch in ("YOLO_OFFLINE", "YOLO_CONFIG_DIR", "NO_ALBUMENTATIONS_UPDATE"):
        environment.pop(switch)
    done = subprocess.run([sys.executable, "-m", "leafdata", "demo", "--json"], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert (watcher / "network.log").read_text() == ""

    result = json.loads(done.stdout)
    assert [source["format"] for source in result["ingested"]["sources"]] == ["YOLO", "Pascal VOC", "class folders"]
    assert result["deduped"]["spare_copies"] > 0
    assert result["deduped"]["leak"]["copies"] > 0
    assert "synthetic" in result["notice"]
    assert result["notice"] in Path("leafdata-demo/report.html").read_text("utf-8")
    assert pd.read_csv("leafdata-demo/results.csv").query("`class` == 'all'")["map50"].min() > 0.5
    scored = tables("leafdata-demo/workspace")[0].query("scored")
    assert scored.groupby(scored["source_path"].str.extract(r"(bean_\d+)")[0])["fold"].nunique().max() == 1

    # A new photo, large, not square, and stored on its side.
    leaf, canvas = draw_leaf(np.random.default_rng(7), [RUST] * 2), Image.new("RGB", (1200, 1024), (160, 150, 165))
    canvas.paste(Image.fromarray(leaf.pixels).resize((1024, 1024)), (176, 0))
    exif = Image.Exif()
    exif[0x0112] = 6
    canvas.transpose(Image.Transpose.ROTATE_90).save("new.jpg", exif=exif)
    found = leafdata.predict("new.jpg", workspace="leafdata-demo/workspace", confidence=0.3).boxes
    truth = np.array([box for _, box in leaf.boxes]) * 4.0 + [176, 0, 176, 0]
    assert (box_iou(truth, corners(found[found["class"] == RUST])).max(axis=1) > 0.5).all()

    # Its heat lies on the lesions.
    from leafdata.detectors.networks.grad_cam import heat_map

    trained = find_trained(Workspace("leafdata-demo/workspace"), "yolov8n", None)
    heat = heat_map(trained.network("cpu"), np.asarray(canvas), trained.threshold)
    y, x = np.unravel_index(heat.argmax(), heat.shape)
    assert any(x1 <= x <= x2 and y1 <= y <= y2 for x1, y1, x2, y2 in truth)
