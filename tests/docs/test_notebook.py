"""Runs the cells of the notebook for a hosted GPU in a real kernel, with a folder for its drive."""

import sys
import threading
import time
from pathlib import Path

import nbformat
import psutil
import pytest
from helpers.processes import posix_only
from helpers.studies import EXAMPLES, patches
from nbclient import NotebookClient
from nbclient.exceptions import DeadKernelError

pytestmark = [pytest.mark.slow, posix_only]


def client(drive):
    """Its environment is the one that the tests run in, so it installs nothing."""
    notebook = nbformat.read(EXAMPLES / "hosted_gpu.ipynb", 4)
    nbformat.validate(notebook)
    settings = notebook.cells[1]
    settings.source = settings.source.replace("/content/drive/MyDrive", str(drive)).replace("dataset.zip", "field")
    settings.source += f"\nENVIRONMENT = {sys.prefix!r}"
    settings.source += "\nOPTIONS = '-m yolov8n --kfold 2 --epochs 8 --imgsz 64 --threads 1'"
    return NotebookClient(notebook)


def test_it_runs_the_whole_job_and_goes_on_after_a_disconnect(tmp_path):
    drive = tmp_path / "My drive"
    patches(drive / "field", range(20))
    first, second = client(drive), client(drive)

    def disconnect():
        while not list(drive.glob("leafdata-study/*/runs/jobs/*/model/checkpoint.pt")):
            time.sleep(0.05)
        kernel = psutil.Process(first.km.provisioner.pid)
        for process in (kernel, *kernel.children(recursive=True)):
            process.kill()

    threading.Thread(target=disconnect, daemon=True).start()
    with pytest.raises(DeadKernelError):
        first.execute()
    assert not Path(drive, "leafdata-study/results/report.html").exists()
    outputs = [output for cell in second.execute().cells for output in cell.get("outputs", ())]
    assert "resumed after epoch" in "".join(output.get("text", "") for output in outputs)
    assert "yolov8n reaches mAP50-95" in outputs[-1].data["text/html"]
