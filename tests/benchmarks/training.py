"""Training beside stock Ultralytics, on the same split, model and settings."""

import os
import shutil
from pathlib import Path

import numpy as np

import leafdata
from benchmarks import sources
from benchmarks.timing import cli, peer, print_row, scratch
from leafdata.core.parallel import cores
from leafdata.core.recipe import load_recipe


def seeds():
    apple = sources.real_data() / "roboflow-apple"
    _race("`roboflow-apple`, 3 seeds, 15 epochs at 128 px", apple, seeds=3, epochs=15, imgsz=128)


def train():
    apple = sources.real_data() / "roboflow-apple"
    _race("`roboflow-apple`, 8 epochs at 320 px", apple, epochs=8, imgsz=320)


def train_large():
    """More photos than the 128 that Ultralytics keeps decoded. Their boxes are random, so the scores mean nothing."""
    _race("250 of 12 MP, 8 epochs at 320 px", sources.large_photos(250), epochs=8, imgsz=320)


def gpu_study():
    """For two cores, run it under `taskset -c 0,1`."""
    source, epochs = sources.for_a_card(), int(os.environ.get("EPOCHS", "30"))
    title = f"`{source.name}`, 5 folds, {epochs} epochs at 640 px, {cores()} cores"
    _race(title, source, kfold=5, device="0", epochs=epochs, imgsz=640)


def _race(title, source, seeds=1, kfold=None, device="cpu", **settings):
    """Ours is all of `eval`, with its resizing, timing and report. The stock loop is handed a ready split."""
    folds = range(1, kfold + 1) if kfold else [None]
    with scratch():
        leafdata.ingest(source)
        for fold in folds:
            leafdata.export(f"fold{fold or ''}", "yolo", fold=fold)
        shutil.rmtree("leafdata-workspace/cache")
        options = {"seeds": seeds, "device": device, **settings, **({"kfold": kfold} if kfold else {})}
        ours = cli("eval", "-m", "yolov8n", *(f"--{name}={value}" for name, value in options.items()))
        results = leafdata.rebuild_report().outcome.results
        _print_scores(
            f"ours, in {ours.seconds:.1f} s", results.query("`class` == 'all'")[["map50", "map50_95"]].to_numpy()
        )
        runs = [(f"fold{fold or ''}", seed) for fold in folds for seed in range(seeds)]
        same = load_recipe().with_settings(settings).train.model_dump_json()
        theirs = peer("stock_ultralytics", same, device, *(f"{data}:{seed}" for data, seed in runs))
        print_row("eval", title, ours, None, "stock Ultralytics", theirs)
        _print_scores("stock", [_stock_scores(data, seed) for data, seed in runs])


def _print_scores(name, values):
    print(f"    {name}: mAP50 and mAP50-95 of each run {np.round(values, 3).tolist()}", flush=True)


def _stock_scores(data, seed):
    said = Path(f"stock-{data}-{seed}/test/predictions.json")
    if not said.exists():  # it writes no file where it finds no box
        return 0, 0
    scored = leafdata.score(f"{data}/test", said)
    return scored.map50, scored.map50_95
