"""Every command in turn, through the CLI and the API, on 200, 5,000 and 50,000 drawn photos."""

import os
import shlex
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

from benchmarks import sources
from benchmarks.timing import api, cli, mongodb, peer, scratch
from leafdata.core.recipe import recipe_file

SIZES = [int(size) for size in os.environ.get("SIZES", "200 5000 50000").split()]
GUESSES = [f"{name}={Path(__file__).with_name('guessing.py')}:{name}" for name in ("Guess", "OtherGuess")]
PEER_MINUTES = float(os.environ.get("PEER_MINUTES", "inf"))
SPEAKING = "progress = leafdata.Progress(); progress.say = lambda text: print(text, flush=True); "


class Step(NamedTuple):
    """`call` follows `leafdata.` in Python. `peer` is a title, a function of peers.py and its arguments."""

    command: str
    call: str
    peer: tuple = ()


def steps(size):
    source, more = str(sources.distinct_photos(size)), str(sources.web_photos(100))
    files = [str(sources.coco_predictions(size, classes=5) / name) for name in ("truth.json", "0.json")]
    photo, models = f"{source}/train/images/000000.jpg", " ".join(f"-m {each}" for each in GUESSES)
    return [
        Step(f"audit {source}", f"audit({source!r})"),
        Step(f"ingest {source}", f"ingest({source!r})", ("FiftyOne import", "fiftyone_import", source)),
        Step("check", "check()", ("CleanVision", "cleanvision_issues", source)),
        Step("dedupe", "dedupe()", ("MobileNetV3 pass", "mobilenet_embeddings", source)),
        Step("classes --rename rust=rot", "classes(rename={'rust': 'rot'})"),
        Step("exclude *01.jpg", "exclude('*01.jpg')"),
        Step("include *01.jpg", "include('*01.jpg')"),
        Step("join 000000.jpg 000001.jpg", "join(['000000.jpg', '000001.jpg'])"),
        Step("part 000002.jpg", "part('000002.jpg')"),
        Step("split", "split()"),
        Step("status", "status()"),
        Step("export out", "export('out')"),
        Step("train -m yolov8n --epochs 1 --imgsz 64 --batch 64", "train('yolov8n', epochs=1, imgsz=64, batch=64)"),
        Step(f"explain {photo}", f"explain({photo!r})"),
        Step("export-model model.onnx", "export_model('model.onnx')"),
        Step("predict out/test", "predict('out/test', out='predictions')"),
        Step(f"eval {models} --kfold 2 --ttest --imgsz 64", f"evaluate({GUESSES}, kfold=2, ttest=True, imgsz=64)"),
        Step("report --out results", "rebuild_report(out='results')"),
        Step("recompute results", "recompute('results')"),
        Step("app --no-browser", "app(browser=False, progress=progress)"),
        Step("runs", "runs()"),
        Step(f"score {shlex.join(files)}", f"score(*{files})", ("pycocotools", "pycocotools_scores", *files)),
        Step(
            "augment --recipe cm-yolo --copies 1",
            "augment(recipe='cm-yolo', copies=1)",
            ("plain albumentations", "plain_albumentations", source, recipe_file("cm-yolo"), 1),
        ),
        Step(f"run default {more} --dry-run --set augment.copies=0", f"run('default', {more!r}, dry_run=True, "
             "settings={'augment.copies': 0})"),
        Step(f"ingest {more}", f"ingest({more!r})"),
        Step("remove 640px-100", "remove('640px-100')"),
        Step("clean", "clean()"),
    ]  # fmt: skip


def _measured(step, size, pace):
    """The costs through the CLI and through the API, each in a folder of its own, and the peer's.

    `pace` has each peer's seconds for a photo at the last size, by which a slow one is left out at the largest.
    """
    until = "The app is at" if step.command.startswith("app") else None
    with chdir("cli"):
        by_cli = cli(*shlex.split(step.command), until=until)
    with chdir("api"):
        by_api = api(f"{SPEAKING}leafdata.{step.call}", until=until)
    by_peer = None
    if step.peer and (size < max(SIZES) or pace.get(step.peer[0], 0) * size <= 60 * PEER_MINUTES):
        with scratch():
            by_peer = peer(*step.peer[1:])
        pace[step.peer[0]] = by_peer.seconds / size
    print(size, step.command.split()[0], by_cli, by_api, by_peer, file=sys.stderr, flush=True)
    return by_cli, by_api, by_peer


def _print_row(step, by_size):
    slower = [max(by_cli, by_api).seconds for by_cli, by_api, _ in by_size]
    cells = [
        f"{by_cli.seconds:.1f}, {by_api.seconds:.1f} s; {max(by_cli.megabytes, by_api.megabytes):,.0f} MB"
        for by_cli, by_api, _ in by_size
    ]
    ratios = [f"{costs[2].seconds / ours:.1f}x" for costs, ours in zip(by_size, slower, strict=True) if costs[2]]
    growth, rival = f"{slower[-1] / slower[-2]:.1f}x" if slower[1:] else "", "".join(step.peer[:1])
    print(f"| `{step.command.split()[0]}` | {' | '.join(cells)} | {growth} | {rival} {', '.join(ratios)} |")


def commands():
    by_size, pace = [], {}
    for size in SIZES:
        with scratch(), mongodb() as os.environ["FIFTYONE_DATABASE_URI"]:
            for way in ("cli", "api"):
                Path(way).mkdir()
            by_size.append([_measured(step, size, pace) for step in steps(size)])
            pages = {page.name: page.stat().st_size / 1e6 for page in Path("cli").rglob("*.html")}
            print(f"    pages at {size:,}, in MB: {pages}", file=sys.stderr)
            if kept := os.environ.get("KEEP_PAGES_IN"):
                for page in Path("cli").rglob("*.html"):
                    shutil.copy(page, Path(kept, f"{size}-{page.name}"))
    print(f"\n| command | {' | '.join(f'{size:,}' for size in SIZES)} | growth | peer, and ratio at each size |")
    print("|---" * (len(SIZES) + 3) + "|")
    for step, *costs in zip(steps(SIZES[0]), *by_size, strict=True):
        _print_row(step, costs)


def without_photos():
    print("\n| command | CLI | API |\n|---|---|---|")
    for command, call in (("models cm-yolo", "models('cm-yolo')"), ("recipes", "recipes()"), ("doctor", "doctor()")):
        with scratch():
            print(f"| `{command}` | {cli(*command.split()).seconds:.1f} s | {api(f'leafdata.{call}').seconds:.1f} s |")
