"""Measures a dataset's leak, and writes it again without one: `python repair_a_split.py SOURCE OUT`."""

import sys
import tempfile

import leafdata

source, out = sys.argv[1:]
print("Before:", *leafdata.audit(source, out="before.html").sentences)
with tempfile.TemporaryDirectory() as workspace:
    leafdata.ingest(source, workspace=workspace)
    print(*leafdata.split(workspace=workspace, keep_original=True).notes, sep="\n")
    leafdata.export(out, "yolo", workspace=workspace)
print("After:", *leafdata.audit(out, out="after.html").sentences)
