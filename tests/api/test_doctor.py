import os
import subprocess
import sys

import pytest
from helpers.datasets import write
from helpers.processes import posix_only

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("files", "code", "words"),
    [
        ({"cv2.py": "raise ImportError('libGL.so.1: cannot open shared object file')"}, 1, "apt install libgl1"),
        (
            {"opencv_contrib_python-5.1.dist-info/METADATA": "Name: opencv-contrib-python\nVersion: 5.1"},
            0,
            "clash in one cv2",
        ),
        pytest.param({"nvidia-smi": "#!/bin/sh\necho RTX 4090"}, 0, "cannot use RTX 4090", marks=posix_only),
    ],
)
def test_doctor_names_what_is_wrong_and_its_remedy(files, code, words, tmp_path):
    for name in files:
        (write(tmp_path, files) / name).chmod(0o755)
    broken = {"PYTHONPATH": str(tmp_path), "PATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        [sys.executable, "-m", "leafdata", "doctor"], env=os.environ | broken, capture_output=True, text=True
    )
    assert (done.returncode, words in done.stdout) == (code, True)
