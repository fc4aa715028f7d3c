"""Counts how often each picture is decoded while a study's jobs run, in the command's process and in theirs."""

import os
import sys
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import leafdata
from leafdata.core import images

LOGGING = """
import hashlib, os
from leafdata.core import images

def logged(source, *more, load=images.load_with_size):
    with open(os.environ["DECODES"], "a") as log:
        log.write(hashlib.sha256(source.read_bytes()).hexdigest() + "\\n")
    return load(source, *more)

images.load_with_size = logged
"""


def decodes_in_jobs(*models, **options):
    """The study's result, and the count for each picture."""
    hook, log, evaluate = Path("hook").absolute(), Path("decodes.txt").absolute(), leafdata.evaluate
    hook.mkdir(exist_ok=True), (hook / "sitecustomize.py").write_text(LOGGING), log.write_text("")
    module = sys.modules["leafdata.api._running"]
    path = os.pathsep.join(filter(None, [str(hook), os.environ.get("PYTHONPATH")]))

    def run_jobs(*arguments, real=module.run_jobs):
        with (
            patch.dict(os.environ, PYTHONPATH=path, DECODES=str(log)),
            patch.object(images, "load_with_size", images.load_with_size),
        ):
            exec(LOGGING, {})
            return real(*arguments)

    with patch.object(module, "run_jobs", run_jobs):
        return evaluate(models, **options), Counter(log.read_text().split())
