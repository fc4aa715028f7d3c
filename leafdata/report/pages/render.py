"""Renders a page as one file that opens offline."""

import base64
import hashlib
from pathlib import Path

import jinja2
from markupsafe import Markup

from leafdata.core.words import counted
from leafdata.report.drawing import PREDICTION, TRUTH


def render(template: str, **content: object) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("leafdata.report.pages"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(counted=counted, truth_colour=TRUTH, prediction_colour=PREDICTION)
    # The one script that a page may run is named by its hash.
    script = Path(__file__).with_name("templates").joinpath("filter.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment.globals.update(script=Markup(script), script_hash=digest)
    return environment.get_template(template).render(content).encode()
