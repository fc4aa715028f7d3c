"""Compares two detectors over five folds: `python compare_detectors.py SOURCE...`."""

import sys

import leafdata


class Printer(leafdata.Progress):
    def say(self, message: str) -> None:
        print(message)


leafdata.ingest(sys.argv[1:])
leafdata.exclude(findings=["blur"], reason="too soft to label")
print(leafdata.split(kfold=5).folds)
leafdata.augment()
result = leafdata.evaluate(["yolov8n", "yolo11n"], kfold=5, ttest=True, epochs=12, imgsz=128, progress=Printer())
print(*result.outcome.verdicts, result.report, sep="\n")
