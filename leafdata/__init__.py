"""From folders of labelled plant photos to a detector comparison that survives review.

Each command is one function here. They are imported on first use, so that `import leafdata` is instant.
"""

import importlib
from typing import TYPE_CHECKING

from leafdata.core.errors import LeafdataError as LeafdataError
from leafdata.core.errors import UsageError as UsageError
from leafdata.core.progress import Progress as Progress
from leafdata.detectors.parts import attention as attention
from leafdata.detectors.parts import block as block
from leafdata.detectors.parts import box_loss as box_loss

if TYPE_CHECKING:
    from leafdata.api.app import app as app
    from leafdata.api.app import apply_tags as apply_tags
    from leafdata.api.audit import LeakError as LeakError
    from leafdata.api.audit import audit as audit
    from leafdata.api.augment import augment as augment
    from leafdata.api.augment import preview as preview
    from leafdata.api.check import check as check
    from leafdata.api.classes import classes as classes
    from leafdata.api.classes import remove as remove
    from leafdata.api.dedupe import dedupe as dedupe
    from leafdata.api.dedupe import join as join
    from leafdata.api.dedupe import part as part
    from leafdata.api.demo import demo as demo
    from leafdata.api.doctor import InstallationError as InstallationError
    from leafdata.api.doctor import doctor as doctor
    from leafdata.api.evaluate import evaluate as evaluate
    from leafdata.api.evaluate import train as train
    from leafdata.api.exclude import exclude as exclude
    from leafdata.api.exclude import include as include
    from leafdata.api.explain import explain as explain
    from leafdata.api.export import export as export
    from leafdata.api.export_model import export_model as export_model
    from leafdata.api.ingest import ingest as ingest
    from leafdata.api.models import models as models
    from leafdata.api.predict import predict as predict
    from leafdata.api.report import JobsFailedError as JobsFailedError
    from leafdata.api.report import rebuild_report as rebuild_report
    from leafdata.api.report import recompute as recompute
    from leafdata.api.run import recipes as recipes
    from leafdata.api.run import run as run
    from leafdata.api.runs import clean as clean
    from leafdata.api.runs import runs as runs
    from leafdata.api.score import score as score
    from leafdata.api.split import split as split
    from leafdata.api.status import status as status
else:
    _NAMES_IN = {
        "app": ["app", "apply_tags"],
        "audit": ["LeakError", "audit"],
        "augment": ["augment", "preview"],
        "check": ["check"],
        "classes": ["classes", "remove"],
        "dedupe": ["dedupe", "join", "part"],
        "demo": ["demo"],
        "doctor": ["InstallationError", "doctor"],
        "evaluate": ["evaluate", "train"],
        "exclude": ["exclude", "include"],
        "explain": ["explain"],
        "export": ["export"],
        "export_model": ["export_model"],
        "ingest": ["ingest"],
        "models": ["models"],
        "predict": ["predict"],
        "report": ["JobsFailedError", "rebuild_report", "recompute"],
        "run": ["recipes", "run"],
        "runs": ["clean", "runs"],
        "score": ["score"],
        "split": ["split"],
        "status": ["status"],
    }
    _MODULE_OF = {name: module for module, names in _NAMES_IN.items() for name in names}
    __all__ = ["LeafdataError", "Progress", "UsageError", "attention", "block", "box_loss", *_MODULE_OF]

    def __getattr__(name):
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'leafdata' has no attribute {name!r}")
        from leafdata.api._isolation import isolated, isolating

        with isolated():  # importing a library may set variables too
            found = getattr(importlib.import_module(f"leafdata.api.{_MODULE_OF[name]}"), name)
        return globals().setdefault(name, found if isinstance(found, type) else isolating(found))

    def __dir__():
        return __all__
