"""Writes a study's results folder."""

import base64
import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from leafdata.core.boxes import CORNERS
from leafdata.core.files import csv_bytes
from leafdata.core.own_files import OwnFiles
from leafdata.metrics.errors import KINDS
from leafdata.metrics.matching import SIZES
from leafdata.report.pages.render import render
from leafdata.report.results.bundle import bundle
from leafdata.report.results.figures import figures
from leafdata.report.results.folder import is_of_a_report
from leafdata.report.results.gallery import Galleries, galleries
from leafdata.report.results.methods import methods
from leafdata.report.results.outcome import RESULT_COLUMNS, Outcome
from leafdata.report.tables import latex, latex_document, latex_text, markdown
from leafdata.study.analysis import breakdown, label_issues
from leafdata.study.analysis.scoring import ScoredJob
from leafdata.study.record import ReportContext, Study

_DECIMALS = {"score": 5, "suspicion": 5, **dict.fromkeys(CORNERS, 1)}
_FILTERS = ["model", "class", "kind", "size"]


def number_files(outcome: Outcome) -> dict[str, bytes]:
    """Every score of the report, as CSV files by name."""
    tables = {"results": outcome.results[RESULT_COLUMNS], **({} if outcome.tests is None else {"ttest": outcome.tests})}
    tables |= {f"tables/{table.name}": table.numbers for table in (*outcome.tables, *outcome.more_tables)}
    return {f"{name}.csv": csv_bytes(table) for name, table in tables.items()}


def write_results(
    out: Path, study: Study, scored: Sequence[ScoredJob], context: ReportContext, outcome: Outcome, store: Path | None
) -> Path:
    """Write it all, and return the path of `report.html`. Without the `store` of photos there are no galleries."""
    tables, numbers = [*outcome.tables, *outcome.more_tables], number_files(outcome)
    paragraph, drawn = methods(study, scored, outcome), figures(study, scored, outcome) if scored else []
    texts = {
        "methods.txt": f"{paragraph}\n",
        "methods.tex": f"{latex_text(paragraph)}\n",
        "tables/all.tex": latex_document(tables),
        **{f"tables/{table.name}.tex": latex(table) for table in tables},
        **{f"tables/{table.name}.md": markdown(table) for table in tables},
    }
    failures, lists = _failures(study, scored, store) if scored else ({}, {})
    pictures = {f"figures/{each.name}.{kind}": getattr(each, kind) for each in drawn for kind in ("png", "pdf")}
    files = numbers | lists | pictures | {name: text.encode() for name, text in texts.items()}
    page = render(
        "report.html",
        record=study.record,
        outcome=outcome,
        tables=tables,
        figures=[(each, f"data:image/png;base64,{base64.b64encode(each.png).decode()}") for each in drawn],
        methods=paragraph,
        licences=context.licences,
        failures=failures,
    )
    # What an earlier report wrote and this one does not would be another study's.
    OwnFiles(out).write({**files, "bundle.zip": bundle(study, context, numbers), "report.html": page}, is_of_a_report)
    return out / "report.html"


def _failures(
    study: Study, scored: Sequence[ScoredJob], store: Path | None
) -> tuple[dict[str, object], dict[str, bytes]]:
    """What the page shows of them, and the files that list them all."""
    errors, suspects = breakdown.all_errors(scored), label_issues.suspected_labels(scored)
    disagreements = label_issues.found_by_one(scored, study.record.recipe.models[0])
    images = study.dataset.images
    files = images["source"] + "/" + images["source_path"]
    listed_suspects = suspects.rename(columns={"class": "suggested_class"}).assign(
        file=suspects["image_id"].map(files), labelled_class=suspects["box"].map(study.dataset.boxes["class"])
    )
    listed_suspects = listed_suspects.fillna({name: suspects["box"].map(study.dataset.boxes[name]) for name in CORNERS})
    lists = {
        "errors.csv": errors.assign(file=errors["image_id"].map(files))[
            ["model", "fold", "file", "kind", "class", "true_class", "score", "size", *CORNERS]
        ],
        "suspects.csv": listed_suspects[["file", "reason", "suspicion", "labelled_class", "suggested_class", *CORNERS]],
    }
    choices = [list(breakdown.by_model(scored)), sorted(set(errors["class"])), KINDS, list(SIZES)]
    shown = {
        "galleries": galleries(study, scored, errors, disagreements, suspects, store) if store else Galleries(),
        "choices": dict(zip(_FILTERS, choices, strict=True)),
        "counts": json.loads(errors.groupby(_FILTERS).size().reset_index(name="count").to_json(orient="records")),
        "kinds": errors["kind"].value_counts().reindex(KINDS, fill_value=0).to_dict(),
        "disagreements": _counted(disagreements),
    }
    return shown, {name: csv_bytes(table.round(_DECIMALS)) for name, table in lists.items()}


def _counted(disagreements: pd.DataFrame) -> list[tuple[str, str, int]]:
    return list(disagreements.groupby(["finder", "other"], sort=False).size().reset_index().itertuples(index=False))
