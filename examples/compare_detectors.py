"""Compares detectors over five folds, with both t-tests.

python compare_detectors.py roboflow-apple --epochs 36 --imgsz 192
"""

import argparse

import leafdata


class Printer(leafdata.Progress):
    def say(self, message: str) -> None:
        print(message, flush=True)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sources", nargs="+")
parser.add_argument("--models", nargs="+", default=["yolov8n", "cm-yolo"], help="the first is the baseline")
parser.add_argument("--epochs", type=int)
parser.add_argument("--imgsz", type=int)
asked = parser.parse_args()

leafdata.ingest(asked.sources)
print(leafdata.split(kfold=5).folds.to_string(index=False))
leafdata.augment()
study = leafdata.evaluate(asked.models, kfold=5, ttest=True, epochs=asked.epochs, imgsz=asked.imgsz, progress=Printer())
print(*study.outcome.verdicts, study.report, sep="\n")
