"""Renders a page as one file that opens offline."""

from pathlib import Path

import jinja2

from leafdata.core.files import write_bytes
from leafdata.core.words import counted
from leafdata.report.drawing import PREDICTION, TRUTH


def write_page(path: Path, template: str, **content: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("leafdata.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(counted=counted, truth_colour=TRUTH, prediction_colour=PREDICTION)
    write_bytes(path, environment.get_template(template).render(content).encode())
