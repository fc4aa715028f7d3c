"""Tiles against the plain model and against SAHI, and the ranking of unlabelled photos against a random choice."""

import shutil
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from helpers.datasets import tables, voc

import leafdata
from benchmarks import sources
from benchmarks.timing import api, best_of, cli, peer, print_row, scratch
from leafdata.core.files import new_folder


def spotted_leaves(photos, size):
    """Real healthy leaves, four by three, enlarged. Three to eight lesions of about 20 px are drawn on them."""
    if (root := sources.KEPT_IN / f"spotted-{photos}-{size[0]}").exists():
        return root
    leaves = sorted(sources.real_data().glob("plantvillage/**/*healthy*/*.JPG"))
    with new_folder(root) as folder:
        for number in range(photos):
            random = np.random.default_rng(number)
            rows = [np.hstack([cv2.imread(str(each)) for each in random.choice(leaves, 4)]) for _ in range(3)]
            photo, boxes = cv2.resize(np.vstack(rows), size, interpolation=cv2.INTER_CUBIC), []
            while len(boxes) < 3 + number % 6:
                (x, y), radii = random.integers(20, np.subtract(size, 20)).tolist(), random.integers(8, 13, 2).tolist()
                if photo[y, x, 1] > photo[y, x, [0, 2]].max():
                    cv2.ellipse(
                        photo, (x, y), radii, 0, 0, 360, random.integers((20, 45, 70), (50, 80, 120)).tolist(), -1
                    )
                    boxes.append(("spot", x - radii[0], y - radii[1], x + radii[0] + 1, y + radii[1] + 1))
            cv2.imwrite(str(folder / f"{number}.jpg"), cv2.GaussianBlur(photo, (0, 0), 1))
            (folder / f"{number}.xml").write_text(voc(*boxes, size=size))
    return root


def _without_groups(source):
    """The mosaics share leaves, but no lesion."""
    leafdata.ingest(source)
    leafdata.dedupe(without=["tile", "look"])


def tiles():
    """The photos are 6.25 times the training size, as 12 MP are at 640 px."""
    with scratch():
        _without_groups(spotted_leaves(60, (1200, 900)))
        for models, epochs in ((["yolov8n", "yolov8n+p2"], 40), (["yolov8n+tiles"], 6)):
            started = time.perf_counter()
            outcome = leafdata.evaluate(
                models, epochs=epochs, imgsz=192, settings={"close_mosaic": 2, "warmup_epochs": 1}
            ).outcome
            print(f"{epochs} epochs, {time.perf_counter() - started:.0f} s")
            print(outcome.summary.query("`class` == 'all'")[["model", "boxes", "map50", "map50_95"]], flush=True)
        leafdata.export_model("tiled.pt")
        _against_sahi(Path("leafdata-workspace").resolve(), Path("tiled.pt").resolve(), 192)


def _against_sahi(workspace, weights, tile):
    for photos in (8, 32):
        source = spotted_leaves(photos, (2000, 1500))
        ways = (
            lambda source=source: cli("predict", source, "-w", workspace, "--confidence", 0.25),
            lambda source=source: api(
                f"leafdata.predict({str(source)!r}, workspace={str(workspace)!r}, confidence=0.25)"
            ),
        )
        theirs = (
            best_of(1, lambda source=source: peer("sahi_predictions", source, weights, tile)) if photos == 8 else None
        )
        print_row(
            "predict", f"{photos} of 3 MP in tiles of {tile} px", *(best_of(1, way) for way in ways), "SAHI", theirs
        )


def ranking(added=50, seeds=3):
    """A study on a few photos ranks the rest. Then its choice, or a random one, is labelled and trained on."""
    settings, rows = {"epochs": 30, "imgsz": 96, "batch": 8, "settings": {"close_mosaic": 30, "warmup_epochs": 1}}, []
    with scratch():
        leafdata.ingest(source := sources.real_data() / "roboflow-apple", workspace="all")
        leafdata.split(workspace="all")
        photos = tables("all")[0].query("excluded == ''")
        groups = np.random.default_rng(0).permutation(photos["group"].unique().tolist())
        test, first, pool = (
            photos.loc[photos["group"].isin(own), "source_path"].tolist() for own in np.split(groups, [50, 70])
        )
        print(f"{len(first)} photos to start, {len(pool)} to choose {added} from, and {len(test)} to test on")

        def copied(name, paths):
            for path in map(Path, paths):
                Path(name).mkdir(exist_ok=True)
                shutil.copy(source / path, name)
                shutil.copy(source / path.parents[1] / "labels" / f"{path.stem}.txt", name)
            shutil.copy(source / "data.yaml", name)
            return name

        leafdata.ingest(copied("first", first), workspace="first-study")
        leafdata.evaluate(["yolov8n"], kfold=3, workspace="first-study", **settings)
        order = leafdata.predict(copied("pool", pool), workspace="first-study", format="yolo", out="ranked").to_label
        in_order = [{Path(path).name: path for path in pool}[Path(file).name] for file in order["file"]]
        copied("test", test)
        for seed in range(seeds):
            for name, chosen in {
                "ranked": in_order,
                "random": list(np.random.default_rng(seed).permutation(pool)),
            }.items():
                workspace = f"{name}-{seed}"
                leafdata.ingest(copied(f"{workspace}-photos", [*first, *chosen[:added]]), workspace=workspace)
                leafdata.split(workspace=workspace, seed=seed)
                outcome = leafdata.evaluate(["yolov8n"], on="test", workspace=workspace, **settings).outcome
                rows.append((name, seed, *outcome.summary[["map50", "map50_95"]].iloc[-1]))
                print(rows[-1], flush=True)
    print(pd.DataFrame(rows, columns=["choice", "seed", "map50", "map50_95"]).groupby("choice").agg(["mean", "std"]))
