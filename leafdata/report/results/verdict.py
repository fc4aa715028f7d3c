"""The result of a comparison, in sentences that a paper can quote."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from leafdata.core.recipe import Recipe
from leafdata.core.words import listed
from leafdata.metrics.designs import BY_THRESHOLD, FEWEST_SEEDS
from leafdata.metrics.significance import USEFUL_DIFFERENCE
from leafdata.metrics.uncertainty import ALPHA, FEWEST_GROUPS, MOST_FOLDS, MOST_SEEDS
from leafdata.report.tables import METRIC_TITLES, interval, p_value

_ON_FOLDS = "`--kfold 5 --ttest`"


@dataclass(frozen=True)
class StudyDesign:
    """What decides whether a study can name a winner. All of it is known before any training.

    Attributes:
        tested: Whether its folds are given the t-tests.
        groups: How many groups of test photos have a box.
        seeds: How many each model has.
        outside: The models whose predictions were made elsewhere.
        patchy: The classes that only some folds have.
    """

    recipe: Recipe
    folded: bool
    tested: bool
    groups: int
    seeds: Mapping[str, int]
    outside: Collection[str]
    patchy: Collection[str] = ()

    def obstacle(self, model: str) -> str:
        """Why this model cannot be tested against the baseline, with the remedy; or nothing."""
        pair = self.recipe.models[0], model
        if self.groups < FEWEST_GROUPS:
            remedy = "Add photos." if self.folded else f"Add photos, or use {_ON_FOLDS}."
            return f"a test needs {FEWEST_GROUPS} groups of test photos, where there {_only(self.groups)}. {remedy}"
        if self.folded:
            return "" if self.tested else "no test was asked for. Add `--ttest`."
        if self.recipe.metric in BY_THRESHOLD:
            return f"{self.recipe.metric} moves with a threshold that one val part sets. Use {_ON_FOLDS}."
        if any(each in self.outside for each in pair):
            return f"predictions made elsewhere are one run, which cannot tell a model from its luck. Use {_ON_FOLDS}."
        if min(self.seeds[each] for each in pair) < FEWEST_SEEDS:
            return f"so few runs cannot tell a model from its luck. Add `--seeds {FEWEST_SEEDS}`, or {_ON_FOLDS}."
        return ""


def verdicts(design: StudyDesign, comparisons: pd.DataFrame, means: pd.Series[float]) -> list[str]:
    """One for each model but the baseline, on the recipe's metric. `comparisons` are from `significance.compare`."""
    own = comparisons[comparisons["metric"] == design.recipe.metric].set_index("model", drop=False)
    baseline, *others = design.recipe.models
    return [
        " ".join(_verdict(design, own.loc[model], means))  # type: ignore[arg-type]
        if model in own.index
        else f"The test of {model} against {baseline} is withheld, because a job failed."
        for model in others
    ]


def _verdict(design: StudyDesign, test: pd.Series, means: pd.Series[float]) -> Iterator[str]:
    model, baseline, title, recipe = test["model"], test["baseline"], METRIC_TITLES[test["metric"]], design.recipe
    several, is_primary = len(recipe.models) > 2, model == recipe.primary
    has_margin = bool(recipe.margin) and (is_primary or not several)
    if obstacle := design.obstacle(model):
        scores = f"{baseline} scored {means[baseline]:.3f} and {model} {means[model]:.3f} in {title}"
        yield f"No winner is named: {scores}, {'and' if obstacle.startswith('so few') else 'but'} {obstacle}"
        yield from ["The margin is not tested either."] * has_margin
        return
    unproven = f"{model} is not shown to differ from {baseline} in {title}"
    if math.isnan(test["p_holm"]):
        where = "in every fold" if design.folded else "in every run and group"
        yield f"{unproven}: the difference is {test['difference']:+.3f} {where}, which gives no p."
        yield from ["Without an interval, the margin cannot be tested either."] * has_margin
        return
    kinds = ["corrected"] * design.folded + ["Holm-adjusted"] * (several and not is_primary)
    evidence = _evidence(test, test["p_holm"], f"{' and '.join(kinds)} p".strip())
    role = (
        ""
        if not (several and recipe.primary)
        else "In the primary comparison, "
        if is_primary
        else "In a secondary comparison, "
    )
    if test["p_holm"] < ALPHA:
        side = "better" if test["difference"] > 0 else "worse"
        yield f"{role}{model} is {side} than {baseline} in {title} ({evidence})."
    else:
        yield f"{role}{unproven} ({evidence})."
        if test["p_corrected"] < ALPHA:
            yield "The interval does not allow for the number of models."
        elif test["p"] < ALPHA:
            yield f"The plain test's {_p('p', test['p'])} is too small, since folds share training data."
    if design.patchy:
        yield (
            f"That difference is the mean of the folds' own, and only some folds have {listed(design.patchy, 10)}; "
            f"with every class weighing the same, it is {means[model] - means[baseline]:+.3f}."
        )
    if recipe.margin and has_margin:
        yield _within_margin(test, recipe.margin)
    yield _power(
        design, test, recipe.margin if recipe.margin and (has_margin or not recipe.primary) else USEFUL_DIFFERENCE
    )


def _within_margin(test: pd.Series, margin: float) -> str:
    model, baseline = test["model"], test["baseline"]
    if test["ci_low"] > -margin:
        still = "Still, " if test["ci_high"] < 0 else ""
        return f"{still}{model} is not worse than {baseline} by more than {margin:g}, by that interval."
    return f"A loss of more than {margin:g} is not ruled out, as the interval reaches {test['ci_low']:+.3f}."


def _power(design: StudyDesign, test: pd.Series, target: float) -> str:
    could = f"This study could show a difference of about {test['detectable']:.3f}."
    runs = "folds" if design.folded else "seeds"
    if test["detectable"] <= target:
        return could
    # Each fold needs a group of its own.
    if not test["runs_needed"] <= (design.groups if design.folded else MOST_SEEDS):
        most = min(MOST_FOLDS, design.groups) if design.folded else MOST_SEEDS
        return f"{could} To show one of {target:g} would take more photos, since even {most} {runs} would not do."
    return f"{could} About {test['runs_needed']:.0f} {runs} might show one of {target:g}."


def of_one_model(design: StudyDesign, score: pd.Series, pooled: bool) -> str:
    """`score` is its row of the intervals."""
    model, title = score["model"], METRIC_TITLES[score["metric"]]
    lead = "As trained here, " if not design.folded and design.seeds[model] < FEWEST_SEEDS else ""
    told = f"{lead}{model} reaches {title} {score['value']:.3f}{' over the pooled folds' * pooled}"
    if math.isfinite(score["ci_low"]):
        return f"{told} (95% interval {interval(score['ci_low'], score['ci_high'], '')})."
    if design.groups < FEWEST_GROUPS:
        return f"{told}. An interval needs {FEWEST_GROUPS} groups of test photos, where there {_only(design.groups)}."
    return f"{told}. There is no interval, since every group scores alike."


def of_two_files(first: str, second: str, test: pd.Series, groups: int) -> str:
    """`groups` is how many have a true box."""
    title = METRIC_TITLES[test["metric"]]
    if math.isnan(test["p"]):
        few = f"a test needs {FEWEST_GROUPS} groups of photos with boxes, where there {_only(groups)}"
        cause = few if groups < FEWEST_GROUPS else "it is the same in every group, which gives no p"
        return f"No test is made: the difference in {title} is {test['difference']:+.3f}, but {cause}."
    side = "higher" if test["difference"] > 0 else "lower"
    claim = f"score {side} than" if test["p"] < ALPHA else "are not shown to differ from"
    return (
        f"These predictions of {second} {claim} those of {first} in {title} ({_evidence(test, test['p'], 'p')}). "
        "The interval covers the choice of photos only, and says nothing of another training run."
    )


def on_augmented(augmented: pd.Series[bool], figures: pd.DataFrame, metric: str) -> str:
    """`augmented` is for each test photo. `figures` has each model's score on `all` of them and on the `unaltered`."""
    altered, title = int(augmented.sum()), METRIC_TITLES[metric]
    fact = f"This rests on augmented photos, which are {altered:,} of the {len(augmented):,} that were scored"
    if figures.empty:
        return f"{fact}, and there is no figure for unaltered ones."
    whole, unaltered = (
        listed((f"{score:.3f} for {model}" for model, score in figures[on].items()), 20) for on in figures
    )
    return f"{fact}. On all, {title} is {whole}; on the {len(augmented) - altered:,} unaltered, it is {unaltered}."


def _only(groups: int) -> str:
    return f"{'is' if groups == 1 else 'are'} only {groups}"


def _evidence(test: pd.Series, p: float, name: str) -> str:
    return (
        f"difference {test['difference']:+.3f}, 95% interval {interval(test['ci_low'], test['ci_high'])}, {_p(name, p)}"
    )


def _p(name: str, value: float) -> str:
    return f"{name} = {p_value(value)}".replace("= <", "< ")
