"""Gives every model the same number of short trials, inside each fold's own train and val parts."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from leafdata.core.errors import LeafdataError
from leafdata.core.recipe import Training
from leafdata.study.jobs.plan import Job
from leafdata.study.record import TrialRecord

TRIAL_SHARE = 0.25  # of the epochs
REACH = 10  # each key is tried from a tenth of the model's own value to ten times it
TUNED_KEYS = ("lr0", "weight_decay")

# A few trials tell most if they are spread over the learning rate. The model's own settings come first.
FIRST_RATES = (1, 3, 1 / 3)


def trial_epochs(settings: Training) -> int:
    return math.ceil(settings.epochs * TRIAL_SHARE)


def searched(jobs: Sequence[Job]) -> list[Job]:
    """One for each model and fold. Its other seeds take what it finds."""
    return [job for job in jobs if not (job.repeat or job.outside)]


def tuned(
    jobs: Sequence[Job], trials: int, run: Callable[[list[Job]], Mapping[str, str]]
) -> tuple[list[Job], list[TrialRecord]]:
    """The jobs with their best settings, and every trial. `run` finishes some jobs, and gives their failures.

    Each search is seeded, and a finished trial is reused. So after an interruption the same trials are asked for again.
    """
    searches, records = {(job.model, job.fold): _Search(job) for job in searched(jobs)}, []
    for numbers in [
        range(1, min(trials, len(FIRST_RATES)) + 1),
        *([each] for each in range(len(FIRST_RATES) + 1, trials + 1)),
    ]:
        asked = [(search, *search.ask(number)) for search in searches.values() for number in numbers]
        failures = run([job for _, _, job in asked])
        for search, trial, job in asked:
            if cause := failures.get(job.folder.path.name):
                raise LeafdataError(
                    f"{job.title} failed: {cause} (log: {job.folder.log}). The finished trials are kept."
                )
            score = float(json.loads(job.folder.receipt.read_bytes())["val"])
            search.study.tell(trial, score)
            tried = job.spec.settings.model_dump(include=set(TUNED_KEYS))
            records.append(
                TrialRecord(model=job.model, fold=job.fold, folder=job.folder.path.name, settings=tried, score=score)
            )
    return [job if job.outside else job.with_settings(searches[job.model, job.fold].best()) for job in jobs], records


class _UnfinishedError(Exception):
    """A trial has yet to run."""


def if_tuned_before(jobs: Sequence[Job], trials: int) -> tuple[list[Job], list[TrialRecord]] | None:
    """As `tuned`, if that would run nothing."""

    def run(asked: list[Job]) -> dict[str, str]:
        if not all(job.finished for job in asked):
            raise _UnfinishedError
        return {}

    with suppress(_UnfinishedError):
        return tuned(jobs, trials, run)
    return None


class _Search:
    """Its parameters are factors on the model's own settings, so every model has the same room."""

    def __init__(self, job: Job) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(n_startup_trials=len(FIRST_RATES), seed=job.spec.seed)
        self._job, self.study = job, optuna.create_study(direction="maximize", sampler=sampler)
        for factor in FIRST_RATES:
            self.study.enqueue_trial(dict.fromkeys(TUNED_KEYS, 1.0) | {"lr0": factor})

    def ask(self, number: int) -> tuple[Any, Job]:
        trial, own = self.study.ask(), self._job.spec.settings
        factors = {key: trial.suggest_float(key, 1 / REACH, REACH, log=True) for key in TUNED_KEYS}
        share = trial_epochs(own) / own.epochs
        shorter = {
            "epochs": trial_epochs(own),
            "warmup_epochs": own.warmup_epochs * share,
            "close_mosaic": math.ceil(own.close_mosaic * share),
        }
        return trial, self._job.with_settings(self._scaled(factors).model_copy(update=shorter), number)

    def best(self) -> Training:
        """Of equals, the first, which is the model's own."""
        return self._scaled(max(self.study.trials, key=lambda trial: trial.value or 0).params)

    def _scaled(self, factors: Mapping[str, float]) -> Training:
        own = self._job.spec.settings
        changed = {key: float(f"{getattr(own, key) * factor:.3g}") for key, factor in factors.items() if factor != 1}
        return own.model_copy(update=changed)
