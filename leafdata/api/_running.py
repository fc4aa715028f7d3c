"""Announces a planned study, runs its trials and jobs, and stores it."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from leafdata.api._options import StudyOptions
from leafdata.api._planning import PlannedStudy, what_it_can_show
from leafdata.api.report import Plan
from leafdata.core.parallel import importing
from leafdata.core.progress import Progress
from leafdata.core.words import counted, listed
from leafdata.detectors.devices import Device, choose_devices, if_a_card_is_idle
from leafdata.study import tuning
from leafdata.study.analysis import costs
from leafdata.study.analysis.robustness import measure_robustness
from leafdata.study.jobs import external, ray_backend
from leafdata.study.jobs.local import LocalBackend
from leafdata.study.jobs.plan import Job
from leafdata.study.jobs.runner import Backend, run_jobs
from leafdata.study.jobs.staging import to_learn
from leafdata.study.record import Command, Study, chosen_late, save_study
from leafdata.workspace.image_cache import at_size
from leafdata.workspace.store import Workspace


def run_study(
    store: Workspace, command: Command, options: StudyOptions, planned: PlannedStudy, on: str, progress: Progress
) -> tuple[Plan, Study | None]:
    devices, recipe, jobs = choose_devices(options.device) if options.device else None, planned.recipe, planned.jobs
    brought = [(job, external.read_external(job, store.runs)) for job in jobs if job.outside and not job.finished]
    # Which jobs are left is known only after the trials.
    pending, facts = [job for job in jobs if not job.outside and (planned.trials or not job.finished)], planned.facts
    with _backend(options, devices, jobs) if pending else nullcontext() as backend:
        plan = _announced(planned, pending, backend, progress)
        for warning in if_a_card_is_idle(choose_devices()[0]) if pending and not (devices or options.ray) else ():
            progress.say(warning)
        for remark in planned.remarks:
            progress.say(str(remark))
        plan = replace(plan, cautions=list(what_it_can_show(options, planned)) if command == "eval" else [])
        for caution in plan.cautions:
            progress.say(caution)
        if options.dry_run:
            return plan, None
        for job, found in brought:
            external.store_external(job, found)
        if planned.trials:
            jobs, trials = tuning.tuned(jobs, planned.trials, partial(_finish, store, backend, progress))
            pending, facts = [job for job in jobs if not job.finished], facts | {"trials": trials}
            plan = replace(
                plan, to_run=[job.title for job in pending], reused=[job.title for job in jobs if job.finished]
            )
        failures = _finish(store, backend, progress, pending)
    earlier = None if pending else costs.earlier_costs(store.runs, jobs)
    measured = earlier or costs.measure_costs(jobs, failures, devices[0] if devices else None, progress)
    fields: dict[str, Any] = {
        "command": command,
        "recipe": recipe,
        "ttest": options.tested,
        "costs": measured,
        "on": on,
        "chosen_late": chosen_late(store.runs, recipe, jobs),
    }
    if options.robustness:
        device = devices[0] if devices else None
        fields["robustness"] = measure_robustness(jobs, failures, store.runs, store.cache, device, progress)
    return plan, save_study(store.runs, jobs, failures, planned.remarks, **fields, **facts)


def _finish(store: Workspace, backend: Backend | None, progress: Progress, jobs: list[Job]) -> dict[str, str]:
    """Run those that are unfinished, and return their failures."""
    if not (backend and (pending := list({job.folder: job for job in jobs if not job.finished}.values()))):
        return {}
    for parts in {job.fold: job.parts for job in pending}.values():
        for part in parts.values():
            at_size(part, pending[0].spec.settings.imgsz, store.cache, progress)
    for job in {(job.fold, job.spec.tile): job for job in pending if not job.folder.receipt.exists()}.values():
        if job.spec.tile:  # here, so that jobs which start together do not each cut them
            pictures, _ = (len(to_learn(job, part, store.cache, progress).images) for part in ("train", "val"))
            photos = counted(len(job.parts["train"].images), "picture")
            progress.say(
                f"{job.title} learns from {photos} and {pictures - len(job.parts['train'].images):,} tiles of them."
            )
    with importing(costs.needed_modules(pending)):
        return run_jobs(pending, backend, store.cache, progress)


def _backend(options: StudyOptions, devices: list[Device] | None, jobs: list[Job]) -> AbstractContextManager[Backend]:
    trained, threads = sum(not job.outside for job in jobs), options.threads
    if options.ray:
        return ray_backend.connected(options.ray, trained, devices is None, threads)
    return nullcontext(LocalBackend(devices or choose_devices(), jobs[0].spec.settings, trained, threads))


def _announced(planned: PlannedStudy, pending: list[Job], backend: Backend | None, progress: Progress) -> Plan:
    recipe, jobs, waiting = planned.recipe, planned.jobs, {job.title for job in pending}
    reused, train = [job.title for job in jobs if job.title not in waiting], recipe.train
    where = f" on {backend.description}, up to {min(backend.most_at_once, len(pending))} at a time" if backend else ""
    trained = 0 if planned.trials else sum(job.folder.receipt.exists() for job in pending)
    only = f" ({trained} trained already, and only to predict)" if trained else ""
    starts = {job.model: job.spec.settings.pretrained for job in jobs if not job.outside}
    start = "pretrained" if all(starts.values()) else "from scratch"
    if len(set(starts.values())) > 1:
        start += f" except for {listed([model for model, pretrained in starts.items() if pretrained], 20)}"
    how = f", {counted(train.epochs, 'epoch')} at {train.imgsz} px, batch {train.batch}, {start}"
    progress.say(
        f"Plan: {counted(len(pending), 'job')} to run{where}{only}; {len(reused)} reused. "
        f"{listed(recipe.models, 20)}{how if starts else ''}."
    )
    for model, settings in {job.model: job.spec.settings for job in pending}.items() if not recipe.tune else ():
        if own := [f"{key}={value}" for key, value in settings if value != getattr(train, key) and key != "pretrained"]:
            progress.say(f"{model} has its own {listed(own, 20)}.")
    if planned.trials and pending:
        trials = counted(planned.trials * len(tuning.searched(jobs)), "trial")
        epochs = counted(tuning.trial_epochs(train), "epoch")
        progress.say(f"First come {trials} of {epochs}. Any trial or job that is finished is reused.")
    return Plan(backend.description if backend else "", [job.title for job in pending], reused)
