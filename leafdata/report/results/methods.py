"""A methods paragraph, written from what really ran."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version

import pandas as pd

from leafdata.core.words import counted, listed
from leafdata.curate.corruptions import CORRUPTIONS
from leafdata.curate.duplicates.groups import OPTIONAL_RULES, RULES
from leafdata.curate.selection import SPARE
from leafdata.detectors.tiles import OVERLAP, tile_size
from leafdata.detectors.yolo_spec import PAPERS, own_options, parse_yolo_spec
from leafdata.metrics.average_precision import THRESHOLD_WITHOUT_EVIDENCE
from leafdata.metrics.designs import FEWEST_SEEDS
from leafdata.report.results.outcome import Outcome
from leafdata.report.results.settings_tables import own_settings
from leafdata.report.tables import METRIC_TITLES
from leafdata.study.analysis.scoring import ScoredJob
from leafdata.study.record import ImageCounts, Origin, Study, StudyRecord
from leafdata.study.tuning import FIRST_RATES, REACH, trial_epochs

_USUAL_SETTINGS = ("lr0", "momentum", "weight_decay")
_TITLES = {
    "lr0": "learning rate",
    "weight_decay": "weight decay",
    "backbone_lr": "backbone's share of the learning rate",
    "max_gradient": "gradients clipped at",
}
_MIXING = ("mosaic", "mixup")
_ONLINE_AUGMENTATION = (*_MIXING, "hsv_h", "hsv_s", "hsv_v", "degrees", "translate", "scale", "fliplr", "flipud")


def methods(study: Study, scored: Sequence[ScoredJob], outcome: Outcome) -> str:
    return " ".join(
        [*_data(study), *_training(study, scored), *_tiles(study.record), *_scoring(study, scored, outcome)]
    )


def _span(values: Sequence[float], pattern: str = ",") -> str:
    return " to ".join(dict.fromkeys(format(value, pattern) for value in (min(values), max(values))))


def _data(study: Study) -> Iterator[str]:
    record, splits, settings = study.record, study.record.splits, study.record.recipe.split
    tested = study.dataset.images.loc[list({image for split in splits for image in split.test})]
    folded = len(splits) > 1
    purpose = ", which only gave the training sets" if record.on else " for cross-validation"
    scheme = f"{len(splits)} folds{purpose} (seed {settings.seed})" if folded else ""
    yield from _curation(record.origin or Origin(photos={}, rules_off=[], copies_trained_on=False), record.account)
    yield (
        f"Whole groups were placed in {scheme or f'a hold-out split ({settings.holdout})'}, "
        f"with {counted(len(record.classes), 'class', 'classes')}."
    )
    photos, val = _span([split.train_photos for split in splits]), _span([len(split.val) for split in splits])
    origin = f"another dataset ({record.on})" if record.on else listed(sorted(set(tested["source"])), 20)
    yield (
        f"{'In each fold the' if folded else 'The'} training part had {photos} photos and the validation part (val) "
        f"{val}. None of the test photos from {origin}, {len(tested):,} in all, shared a group with one that its "
        "model saw."
    )
    yield from record.facts
    if any(variants := [split.train_variants for split in splits]):
        kinds = [step if isinstance(step, str) else next(iter(step)) for step in record.recipe.augment.transforms]
        yield f"After splitting, {_span(variants)} variants of training photos were added ({listed(kinds, 20)})."


def _curation(origin: Origin, account: ImageCounts | None) -> Iterator[str]:
    copies = "one stood for each"
    if origin.copies_trained_on:
        copies = "the training part held all copies of its photos, one stood for each elsewhere"
    if not (rules := [RULES[rule] for rule in OPTIONAL_RULES if rule not in origin.rules_off]):
        yield f"Copies of a photo were found by their pixels, and {copies}."
    else:
        only = f", but only by these signs: {'; '.join(rules)}" if origin.rules_off else ""
        yield f"Copies of a photo were found by their pixels, {copies}, and photos of one subject were grouped{only}."
    if not account:
        return
    if columns := listed(account.grouped_by):
        yield f"So were those with the same {columns}." if rules else f"Photos with the same {columns} were grouped."
    if unused := {
        why: number for why, number in account.unused.items() if why != SPARE or not origin.copies_trained_on
    }:
        reasons = listed((f"{number:,} ({reason})" for reason, number in unused.items()), 20)
        yield f"Of {counted(account.images, 'image')}, these were not used: {reasons}."
    if account.derived:
        yield f"For {counted(account.derived, 'photo')} without boxes, never scored, a leaf box was derived."


def _training(study: Study, scored: Sequence[ScoredJob]) -> Iterator[str]:
    train, own = study.record.recipe.train, [each.job for each in scored if not each.job.outside]
    if plugins := list(dict.fromkeys(job.model for job in own if study.has_own_loop(job))):
        whose, runs = "their" if plugins[1:] else "its", counted(len({job.seed for job in own}), "seed")
        yield f"{listed(plugins, 20)} had training code of {whose} own, run at up to {train.imgsz} px with {runs}."
    if failed := list(dict.fromkeys(job.model for job in study.record.jobs if job.failure)):
        yield f"A job of {listed(failed, 20)} failed, so {'they have' if failed[1:] else 'it has'} no scores or tests."
    own = [job for job in own if job.model not in plugins]
    if outside := list(dict.fromkeys(each.job.model for each in scored if each.job.outside)):
        yield f"The predictions of {listed(outside, 20)} were made elsewhere, for exports of the same split."
    if not own:
        return
    receipts = [study.receipt(job) for job in own]

    def said(key: str) -> list[str]:
        return sorted({str(receipt[key]) for receipt in receipts if key in receipt})

    models, seeds = list(dict.fromkeys(job.model for job in own)), len({job.seed for job in own})
    epochs = _span([receipt.get("epochs", train.epochs) for receipt in receipts])
    mixing = train.epochs - train.close_mosaic
    used = [name for name in _ONLINE_AUGMENTATION if getattr(train, name) and (mixing > 0 or name not in _MIXING)]
    online = listed((f"{name} {getattr(train, name):g}" for name in used), 20)
    closed = (
        f", with no mixing of photos after epoch {mixing}" if train.close_mosaic and set(used) & set(_MIXING) else ""
    )
    in_folds = ", the same in every fold" if study.record.folds_share_seeds else ", different in each fold"
    of_folds = in_folds if len(study.record.splits) > 1 else ""
    table = own_settings(study, own)
    ways = {model: _way(row, table) for model, row in table.iterrows()}
    alike = len(set(ways.values())) == 1
    start, by = (f" {each}" for each in next(iter(ways.values()))) if alike else ("", "")
    yield (
        f"{listed(models, 20)} {'were' if models[1:] else 'was'} trained{start} with {counted(seeds, 'seed')}"
        f"{of_folds}, for {epochs} epoch{'s' * (epochs != '1')} at {train.imgsz} px and batch {train.batch}"
        f"{f',{by}' * alike}."
    )
    for way in () if alike else dict.fromkeys(ways.values()):
        some = [model for model, own_way in ways.items() if own_way == way]
        yield f"{listed(some, 20)} {'were' if some[1:] else 'was'} trained {' '.join(way)}."
    yield from (*_designs(study.record), *_tuning(study.record))
    yield f"Online augmentation was {online or 'off'}{closed}. The epoch with the best mAP50-95 on val was kept."
    precision = f" in {listed(said('precision'))}" if said("precision") else ""
    yield (
        f"{'Their' if models[1:] else 'Its'} training ran on {listed(said('hardware') or said('device'))}{precision}, "
        f"with PyTorch {listed(said('torch'))} and Ultralytics {listed(said('ultralytics'))}."
    )
    if rebuilt := [model for model in models if _is_a_papers(study, model)]:
        yield f"For {listed(rebuilt, 20)}, details that the paper leaves open were reconstructed by leafdata."


def _tiles(record: StudyRecord) -> Iterator[str]:
    sizes = {job.model: tile_size(job.detector or job.model, record.recipe.train.imgsz) for job in record.jobs}
    for size in dict.fromkeys(filter(None, sizes.values())):
        yield (
            f"{listed((model for model in sizes if sizes[model] == size), 20)} also learnt from tiles of {size} px, "
            f"cut from the training photos after splitting with {OVERLAP:.0%} overlap or more, and so took more steps "
            "in an epoch. Predictions on the tiles and on the whole photo were merged, and scored on whole photos."
        )


def _way(own: pd.Series[str], table: pd.DataFrame) -> tuple[str, str]:
    """A model's start, and its optimiser with the usual settings and any in which the models differ."""
    more = [key for key in table.columns[2:] if table[key].nunique() > 1 or (key == "backbone_lr" and own[key] != "1")]
    settings = ", ".join(f"{_TITLES.get(key, key)} {own[key]}" for key in dict.fromkeys([*_USUAL_SETTINGS, *more]))
    return own["start"], f"by {own['optimizer']} ({settings})"


def _tuning(record: StudyRecord) -> Iterator[str]:
    if record.trials:
        trials = f"{counted(record.recipe.tune, 'trial')} of {counted(trial_epochs(record.recipe.train), 'epoch')}"
        what, how = (
            "the learning rate and weight decay were those",
            f"chosen with Optuna within a factor of {REACH} of the model's own",
        )
        if record.recipe.tune <= len(FIRST_RATES):
            factors = listed(f"{each:.2g}" for each in FIRST_RATES[: record.recipe.tune])
            what, how = "the learning rate was the one", f"at {factors} times the model's own"
        yield f"For each model{' and fold' * bool(record.splits[1:])}, {what} that did best on val in {trials}, {how}."


def _designs(record: StudyRecord) -> Iterator[str]:
    """What a short name stands for, and which options are not leafdata's."""
    own: dict[str, None] = {}
    for model, design in record.designs.items():
        if model.lower().partition("+")[0] not in (*PAPERS, design.partition("+")[0]):
            yield f"{model} is {design}."
        own |= dict.fromkeys(own_options(design))
    if own:
        yield f"The {'options' if len(own) > 1 else 'option'} {listed(own, 20)} came from this study's own code."


def _is_a_papers(study: Study, model: str) -> bool:
    """Or a variant of one that was asked for by the paper's name."""
    asked = next(job.detector or job.model for job in study.record.jobs if job.model == model)
    papers = {spec.name for spec in map(parse_yolo_spec, PAPERS) if spec}
    return (design := study.record.designs.get(model)) is not None and (
        design in papers or asked.lower().partition("+")[0] in PAPERS
    )


def _scoring(study: Study, scored: Sequence[ScoredJob], outcome: Outcome) -> Iterator[str]:
    if not scored:
        return
    caps = _span([each.matches.cap for each in scored])
    yield f"AP is COCO's, with up to {caps} boxes for an image and class. Precision and recall are at IoU 0.5."
    if tuned := [each.threshold for each in scored if each.threshold != THRESHOLD_WITHOUT_EVIDENCE]:
        shares = f"{study.record.plateau / 2:.0%} to {study.record.plateau:.0%}"
        middle = f"the middle of the range in which mean F1 on val was within {shares} of its best"
        rule = middle if study.record.plateau else "that of the best mean F1 on val"
        yield f"The confidence threshold was {rule}, which came to {_span(tuned, '.3f')}."
    if len(tuned) < len(scored):
        yield f"Without val predictions, or a correct box among them, the threshold was {THRESHOLD_WITHOUT_EVIDENCE}."
    if robustness := study.record.robustness:
        yield (
            f"For robustness, every model was scored on the same altered test photos, at up to {robustness.side} px: "
            f"{listed(CORRUPTIONS, 9)}, each at three strengths."
        )
    yield from _statistics(study.record, outcome)
    yield f"All scores were computed by leafdata {version('leafdata')}."


def _statistics(record: StudyRecord, outcome: Outcome) -> Iterator[str]:
    recipe, folded = record.recipe, len(record.splits) > 1
    if folded and not record.on:
        yield "For a model's own interval, its predictions were ranked within each fold and all scored together."
    if outcome.intervals["ci_low"].notna().any():
        many_runs = folded or outcome.results["seed"].nunique() >= FEWEST_SEEDS
        runs = f", to which that between {'folds' if folded else 'any seeds'} was added" if many_runs else ""
        yield f"The 95% intervals are t intervals, with a jackknife over groups of test photos for the variance{runs}."
    tested = set(
        outcome.intervals.loc[(outcome.intervals["metric"] == recipe.metric) & outcome.intervals["p"].notna(), "model"]
    )
    if not tested:
        return
    photos = " and the jackknife's variance for the test photos" if record.on else ""
    paired = f"paired by fold, with Nadeau and Bengio's correction for shared training data{photos}"
    test = paired if folded else "on the jackknife's variance and that between each model's seeds"
    yield f"Models were compared on {METRIC_TITLES[recipe.metric]} by a two-sided t-test {test}."

    def when(key: str) -> str:
        return f"{'after' if key in record.chosen_late else 'before'} the test scores were known"

    if recipe.primary:
        yield f"{recipe.primary} against {recipe.models[0]} was named as the primary comparison {when('primary')}."
    if len(recipe.models) > 2:
        yield f"{'The other' if recipe.primary else 'The'} p values were adjusted for the number of models (Holm)."
    if recipe.margin and (recipe.primary in tested or len(recipe.models) == 2):
        yield (
            f"Non-inferiority was tested by whether the 95% interval lay above -{recipe.margin:g}, "
            f"a margin that was set {when('margin')}."
        )
