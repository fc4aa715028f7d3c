"""`leafdata doctor`."""

import importlib.util
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import distributions, version
from os import PathLike
from pathlib import Path
from typing import Literal

from leafdata.core.errors import LIBGL_REMEDY, LeafdataError, lacks_libgl
from leafdata.core.parallel import cores
from leafdata.core.words import counted, listed
from leafdata.detectors import nvidia
from leafdata.detectors.devices import usable_cards
from leafdata.report.app import mongo
from leafdata.workspace.store import Workspace

_OPENCV = "4.14.0.94"
_LITTLE_DISK_GB = 5
_EXTRAS = {"detr": "transformers", "onnx": "onnxruntime", "ray": "ray"}


@dataclass(frozen=True)
class Finding:
    """A `warning` costs speed or one feature; a `fault` stops the main job."""

    subject: str
    state: Literal["ok", "warning", "fault"]
    found: str
    remedy: str = ""


@dataclass(frozen=True)
class DoctorResult:
    findings: list[Finding]


class InstallationError(LeafdataError):
    """`doctor` found a fault. `result` holds all that it found."""

    def __init__(self, result: DoctorResult) -> None:
        faulty = [finding.subject for finding in result.findings if finding.state == "fault"]
        super().__init__(f"leafdata cannot work until this is mended: {listed(faulty)}.")
        self.result = result


def doctor(*, workspace: str | PathLike[str] | None = None) -> DoctorResult:
    """Look over this installation, and name a remedy for whatever is wrong. It changes nothing.

    Raises:
        InstallationError: If there is a fault.
    """
    system = Finding(
        "leafdata", "ok", f"{version('leafdata')}, Python {platform.python_version()}, {platform.system()}"
    )
    extras = ", ".join(
        f"{name} {'yes' if importlib.util.find_spec(module) else 'no'}" for name, module in _EXTRAS.items()
    )
    result = DoctorResult(
        [system, *_pytorch(), _opencv(), _mongod(), _disk(Workspace(workspace).folder), Finding("extras", "ok", extras)]
    )
    if any(finding.state == "fault" for finding in result.findings):
        raise InstallationError(result)
    return result


def _pytorch() -> Iterator[Finding]:
    try:
        import torch
        import torchvision
    except Exception as error:  # noqa: BLE001  a mismatched pair fails in many ways
        yield Finding("PyTorch", "fault", str(error), "Install torch and torchvision together, as pytorch.org shows.")
        return
    cards = [torch.cuda.get_device_name(number) for number in usable_cards()]
    cuda = f"for CUDA {torch.version.cuda}" if torch.version.cuda else "without CUDA"
    build = f"PyTorch {torch.__version__} {cuda}, torchvision {torchvision.__version__}"
    if not cards and (idle := nvidia.idle_cards()):
        yield Finding("CUDA build", "warning", f"{build}, cannot use {idle[0]}", idle[1])
    else:
        yield Finding("CUDA build", "ok", build)
    if cards:
        yield from _gpu(cards)
    elif torch.backends.mps.is_available():
        yield Finding("device", "ok", "Apple GPU")
    else:
        from leafdata.detectors.training.precision import best_precision

        found = f"no GPU; {counted(cores(), 'CPU core')}, training in {best_precision('cpu')}"
        yield Finding("device", "warning", found, "Use a small --imgsz and few --epochs here, or --ray to reach a GPU.")


def _gpu(cards: list[str]) -> Iterator[Finding]:
    import torch

    from leafdata.detectors.papers.scan import triton_works

    try:
        torch.ones(1, device="cuda").add(1).item()
    except RuntimeError as error:
        yield Finding(
            "device",
            "fault",
            f"{cards[0]}: {str(error).splitlines()[0]}",
            "Install a PyTorch build that supports this card.",
        )
        return
    yield Finding("device", "ok", listed(cards, 8))
    if not triton_works(torch.device("cuda:0")):
        remedy = "On Linux install a C compiler and Python's headers; on Windows, pip install triton-windows."
        yield Finding("Triton", "warning", "it does not run, so cm-yolo's scan takes a slower way on the card", remedy)


def _opencv() -> Finding:
    builds = {
        each.name: each.version for each in distributions() if each.name.lower().replace("_", "-").startswith("opencv-")
    }
    wanted = f"opencv-python=={_OPENCV} opencv-python-headless=={_OPENCV}"
    again = f"pip uninstall -y {' '.join(builds)} && pip install {wanted}" if builds else f"pip install {wanted}"
    # In a process of its own, since a mixed installation can crash on import.
    tried = subprocess.run([sys.executable, "-P", "-c", "import cv2; cv2.resize"], capture_output=True, text=True)
    cause = tried.stderr.strip().rpartition("\n")[2]
    if tried.returncode and lacks_libgl(cause):
        return Finding("OpenCV", "fault", cause, LIBGL_REMEDY)
    found = listed(f"{name} {number}" for name, number in sorted(builds.items()))
    if len(set(builds.values())) > 1:
        return Finding("OpenCV", "fault" if tried.returncode else "warning", f"{found} clash in one cv2 folder", again)
    return (
        Finding("OpenCV", "fault", cause or "it crashes on import", again)
        if tried.returncode
        else Finding("OpenCV", "ok", found)
    )


def _mongod() -> Finding:
    if not (server := mongo.find_server()):
        return Finding("mongod", "warning", "none, so `leafdata app` cannot open", mongo.REMEDY)
    return Finding("mongod", "ok", f"the server in {mongo.URI_VARIABLE}" if "://" in server else server)


def _disk(folder: Path) -> Finding:
    nearest = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
    free = shutil.disk_usage(nearest).free / 1e9
    if free < _LITTLE_DISK_GB:
        return Finding(
            "disk",
            "warning",
            f"{free:.1f} GB free at {nearest}",
            "Run `leafdata clean`, delete old runs, or pass -w on another disk.",
        )
    return Finding("disk", "ok", f"{free:,.0f} GB free at {nearest}")
