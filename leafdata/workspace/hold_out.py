"""Which images `--hold-out` names: those of a source, or those with a value in a metadata column."""

import pandas as pd

from leafdata.core.errors import LeafdataError
from leafdata.core.words import listed
from leafdata.workspace import metadata
from leafdata.workspace.database import Database

_REMEMBERED = "The setting is remembered until `leafdata split --hold-out none`."


def named_by(database: Database, images: pd.DataFrame, choices: list[str]) -> pd.Series[bool]:
    chosen = pd.Series(False, images.index)
    if choices:
        facts = _facts(database, images)
        for column, value in (_parsed(choice, facts) for choice in choices):
            chosen |= _fitting(facts[column], value) if column in facts else False
    return chosen


def require_clear(database: Database, images: pd.DataFrame, choices: list[str]) -> None:
    """Each choice must name some of these ingested images, and leave none in doubt."""
    for choice in choices:
        facts = _facts(database, images)
        column, value = _parsed(choice, facts)
        if (values := facts.get(column)) is None:
            raise LeafdataError(
                f"--hold-out {choice}: there is no such column, only {listed(facts.columns, 20)}. {_REMEMBERED}"
            )
        if not _fitting(values, value).any():
            known = listed(sorted(values.dropna().unique()), 20)
            raise LeafdataError(f"--hold-out {choice}: no image has that {column}. There are {known}. {_REMEMBERED}")
        # A photo whose neighbours have a value, and which has none, may well be from the place that is held out.
        unknown = values.isna() & values.notna().groupby(images["source"]).transform("any") & (images["excluded"] == "")
        if unknown.any():
            raise LeafdataError(
                f"--hold-out {choice}: there is no {column} for {listed(images.loc[unknown, 'file'], 3)}. "
                "Give them one and ingest again, or exclude them."
            )


def _facts(database: Database, images: pd.DataFrame) -> pd.DataFrame:
    return metadata.table(database, images).assign(source=images["source"])


def _parsed(choice: str, facts: pd.DataFrame) -> tuple[str, str]:
    is_a_source = "=" not in choice or (facts["source"] == choice).any()
    column, value = ("source", choice) if is_a_source else choice.split("=", 1)
    return column.strip().lower(), value


def _fitting(values: pd.Series[str], value: str) -> pd.Series[bool]:
    return values.str.casefold() == value.strip().casefold()
