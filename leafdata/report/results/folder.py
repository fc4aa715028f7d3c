"""Makes sure, before any training, that a report will overwrite nothing of the user's."""

import re
from pathlib import Path

from leafdata.core.own_files import OwnFiles

_FIXED = r"report\.html|(results|ttest|errors|suspects)\.csv|methods\.(txt|tex)|bundle\.zip"
_TABLES = (
    r"tables/(all|models|ablation|settings|trials|folds|seeds|intervals|differences|train-test-gap|errors|error-gains|ultralytics|"
    r"photos|robustness|class-intervals|"
    r"(classes|ttest|by|confusion)(-[a-z0-9-]+)?)\.(csv|md|tex)"
)
_FIGURES = r"figures/(folds|training|robustness|train-test-gap|(precision-recall|confusion)(-[a-z0-9-]+)?)\.(png|pdf)"
_OF_A_REPORT = re.compile("|".join([_FIXED, _TABLES, _FIGURES]), re.IGNORECASE)


def is_of_a_report(name: str) -> bool:
    """Whether some study's report has a file of this name."""
    return bool(_OF_A_REPORT.fullmatch(name))


def require_room(out: Path) -> None:
    names = [
        path.relative_to(out).as_posix() for pattern in ("*", "tables/*", "figures/*") for path in out.glob(pattern)
    ]
    in_the_way = [name for name in ("tables", "figures") if (out / name).is_file()]
    OwnFiles(out).require_room([*in_the_way, *sorted(filter(is_of_a_report, names))])
