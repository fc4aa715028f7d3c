"""How the models of a study were trained, where that is not the same for all."""

from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from leafdata.core.recipe import OWN_KEYS
from leafdata.core.words import counted, listed
from leafdata.detectors.yolo_spec import TIMM
from leafdata.report.tables import TICK, Column, Table, names, tabulate
from leafdata.study.record import JobRecord, Study
from leafdata.study.tuning import TUNED_KEYS, trial_epochs


def start_of(study: Study, job: JobRecord) -> str:
    if not study.record.settings_of(job).pretrained:
        return "from scratch"
    return (
        "from a pretrained backbone" if TIMM in study.record.designs.get(job.model, "") else "from pretrained weights"
    )


def own_settings(study: Study, jobs: Iterable[JobRecord]) -> pd.DataFrame:
    """As text, with a row for each model. A value that was tuned in each fold is a range."""
    by_model: dict[str, list[JobRecord]] = {}
    for job in jobs:
        by_model.setdefault(job.model, []).append(job)
    rows = {}
    for model, own in by_model.items():
        settings = [study.record.settings_of(job) for job in own]
        values = {key: sorted(getattr(each, key) for each in settings) for key in OWN_KEYS if key != "pretrained"}
        spans = {key: " to ".join(dict.fromkeys(map(_text, (some[0], some[-1])))) for key, some in values.items()}
        rows[model] = {"start": start_of(study, own[0])} | spans
    return pd.DataFrame.from_dict(rows, "index")


def _text(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value).lower() if isinstance(value, bool) else str(value)


def differences(study: Study) -> Iterator[Table]:
    jobs = [job for job in study.record.jobs if not (job.outside or study.has_own_loop(job))]
    table, tuned = own_settings(study, jobs), TUNED_KEYS if study.record.trials else ()
    if differing := [key for key in table.columns if key in tuned or table[key].nunique() > 1]:
        keys = list(dict.fromkeys(["start", *differing]))
        caption = "All else was the same for every model, the data, the epochs and the image size included."
        frame = table[keys].reset_index(names="model")
        yield tabulate("settings", "Settings that differ", frame, names("model", *keys), caption, text_columns=2)


def caveat(tables: Sequence[Table]) -> str:
    """For a table of scores, which may be printed without that of the settings."""
    keys = [key for table in tables for key in table.numbers.columns[1:] if table.numbers[key].nunique() > 1]
    return f" The models also differ in their {listed(keys, 20)}." if keys else ""


def trials(study: Study) -> Iterator[Table]:
    if not (record := study.record).trials:
        return
    tried = sorted(record.trials, key=lambda each: (record.recipe.models.index(each.model), each.fold or 0))
    frame = pd.DataFrame(
        {
            "search": f"{each.model} {each.fold}",
            "model": each.model,
            "fold": each.fold,
            **each.settings,
            "val": each.score,
        }
        for each in tried
    )
    frame["chosen"] = frame.index.isin(frame.groupby("search")["val"].idxmax())
    keys = ["model", *(["fold"] if record.splits[1:] else [])]
    columns = [
        *names(*keys),
        *(Column(key, shown="g") for key in TUNED_KEYS),
        Column("val", "val mAP50-95"),
        Column("chosen", shown=lambda row: TICK * row["chosen"]),
    ]
    epochs = counted(trial_epochs(record.recipe.train), "epoch")
    caption = f"Each had {epochs}, and no test photo. The first has the model's own settings."
    yield tabulate("trials", "Tuning trials", frame, columns, caption)
