import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers.datasets import field, run, write
from helpers.studies import TINY
from scipy import stats

import leafdata
from leafdata.core.errors import UsageError
from leafdata.core.recipe import Recipe
from leafdata.metrics.significance import compare
from leafdata.metrics.uncertainty import Estimate
from leafdata.report.results.verdict import StudyDesign, verdicts
from leafdata.study.record import stored_studies

# It misses a share of the photos, which depends a little on its seed.
LUCKY = """
import numpy as np

class Mine:
    def train(self, context):
        self.seed = context.seed

    def predict(self, pictures):
        for picture in pictures:
            height, width = picture.shape[:2]
            found = np.random.default_rng([self.seed, {salt}, int(picture.sum())]).random() < {found}
            yield [[0.1 * width, height / 8, 0.4 * width, height / 2, 0.5, 0]] * int(found)
"""


def models(*shares):
    write(
        ".",
        {f"{name}.py": LUCKY.format(found=found, salt=ord(name)) for name, found in zip("abc", shares, strict=False)},
    )
    return [f"{name}={name}.py:Mine" for name in "abc"[: len(shares)]]


def said(differences, models=("base", "new"), groups=100, **claim):
    recipe, folds = Recipe(models=list(models), **claim), np.array(differences)
    table = compare(
        {"map50_95": {"new": Estimate(folds.mean(), folds=folds)}}, recipe.models, recipe.primary, recipe.margin
    )
    return verdicts(StudyDesign(recipe, True, True, groups, {}, ()), table, pd.Series({"base": 0.5, "new": 0.6}))


def with_p(p):
    spread = np.array([-2, -1, 0, 1, 2]) / 100
    return spread + stats.t.isf(p / 2, 4) * stats.sem(spread)


@pytest.mark.parametrize(
    ("differences", "options", "words"),
    [
        (with_p(0.001), {}, "new is better than base in mAP50-95"),
        (-with_p(0.001), {}, "new is worse than base in mAP50-95"),
        (with_p(0.019), {}, "corrected p = 0.064). The plain test's p = 0.019 is too small"),
        (with_p(0.5), {"margin": 0.032}, "a difference of about 0.039. About 11 folds might show one of 0.032."),
        (with_p(0.5) * 3, {}, "To show one of 0.02 would take more photos, since even 20 folds would not do."),
        ([0.1] * 5, {}, "+0.100 in every fold, which gives no p"),
        (with_p(0.001), {"groups": 4}, "No winner is named: base scored 0.500 and new 0.600 in mAP50-95, but a test"),
        (with_p(0.5), {"margin": 0.03}, "new is not worse than base by more than 0.03"),
        (with_p(0.5), {"margin": 0.02}, "A loss of more than 0.02 is not ruled out, as the interval reaches -0.024."),
        (with_p(0.01), {"models": ["base", "new", "c"]}, "The interval does not allow for the number of models."),
        (with_p(0.01), {"models": ["base", "new", "c"], "primary": "new"}, "In the primary comparison, new is better"),
        (with_p(0.01), {"models": ["base", "new", "c"], "primary": "c"}, "In a secondary comparison, new is not shown"),
        (with_p(0.5), {"models": ["base", "crashed", "new"]}, "The test of crashed against base is withheld"),
    ],
)
def test_what_a_verdict_says(differences, options, words):
    assert words in said(differences, **options)[0]


@pytest.mark.slow
def test_one_seed_names_no_winner_and_says_so_first_and_more_seeds_reuse_it():
    leafdata.ingest(field(photos=60, classes=["rust"]))
    leafdata.split(ratio="3:1:6")
    names = models(0.15, 0.95)
    planned = run("eval", *(f"-m{name}" for name in names), "--dry-run", "--device", "cpu").stderr
    assert "can name no winner, because so few runs cannot tell a model from its luck. Add `--seeds 3`" in planned
    once = leafdata.evaluate(names, **TINY).outcome
    assert once.verdicts[0].startswith("No winner is named: a scored 0.")
    assert once.intervals[["p", "difference_low"]].isna().all(axis=None)
    thrice = leafdata.evaluate(names, seeds=3, **TINY)
    assert (len(thrice.plan.reused), thrice.plan.cautions) == (2, [])
    assert thrice.outcome.verdicts[0].startswith("b is better than a in mAP50-95")
    assert "This study could show a difference of about" in thrice.outcome.verdicts[0]
    assert thrice.outcome.intervals.dropna(subset="p")["metric"].tolist() == ["map50", "map50_95"]


@pytest.mark.slow
def test_folds_have_their_own_seeds_and_a_claim_is_recorded_with_when_it_was_made():
    leafdata.ingest(field(photos=45, classes=["rust"]))
    names = models(0.8, 0.8, 0.3)

    def methods(**claim):
        result = leafdata.evaluate(names, kfold=3, **claim, **TINY)
        return result.outcome, result.report.with_name("methods.txt").read_text("utf-8")

    for _ in range(2):
        outcome, text = methods(primary="B")
        assert "b against a was named as the primary comparison before the test scores were known" in text
    (study,) = stored_studies(Path("leafdata-workspace/runs"))
    seeds = {(job.fold, job.seed, json.loads(study.folder(job).spec.read_bytes())["seed"]) for job in study.record.jobs}
    assert seeds == {(1, 0, 1000), (2, 0, 2000), (3, 0, 3000)}
    assert not any("same seed" in note for note in outcome.notes)
    outcome, text = methods(primary="b", margin=0.9)
    assert "comparison before the test" in text
    assert "a margin that was set after the test scores were known" in text
    assert ["not worse than a by more than 0.9" in each for each in outcome.verdicts] == [True, False]
    assert leafdata.recompute("leafdata-workspace/results/bundle.zip").outcome.verdicts == outcome.verdicts
    assert "c against a was named as the primary comparison after" in methods(primary="c")[1]

    on = leafdata.evaluate(on=field("other", 12, ["rust"]), ttest=True, primary="b", device="cpu").outcome
    gaps = on.results.query("`class` == 'all'").pivot_table("map50", "fold", "model").eval("b - a")
    test = on.tests.set_index(["model", "metric"]).loc["b", "map50"]
    assert test["p"] == pytest.approx(stats.ttest_1samp(gaps, 0).pvalue)
    assert test["p"] < test["p_corrected"] == test["p_holm"]

    swapped = leafdata.evaluate(names[:0:-1], kfold=3, primary="b", **TINY).report.with_name("methods.txt")
    assert "b against c was named as the primary comparison after" in swapped.read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"primary": "a"}, "compared with the baseline: b"),
        ({"primary": "z"}, "primary model is z"),
        ({"margin": 5}, "margin is 5"),
    ],
)
def test_a_claim_that_cannot_be_tested_is_refused(options, words):
    leafdata.ingest(field(photos=10))
    with pytest.raises(leafdata.LeafdataError, match=words):
        leafdata.evaluate(models(1, 0.5), dry_run=True, **options)
    with pytest.raises(UsageError, match="Name two models"):
        leafdata.evaluate(models(1), dry_run=True, margin=0.01)


@pytest.mark.slow
def test_more_seeds_on_other_data_are_of_the_same_models_and_settings():
    leafdata.ingest(field(photos=20, classes=["rust"]))
    leafdata.evaluate(models(0.3, 0.9), **TINY)
    for asked, to_run in (({"seeds": 3}, 6), ({"kfold": 2, "ttest": True}, 4)):
        said = leafdata.evaluate(on=field("other", 8, ["rust"]), dry_run=True, device="cpu", **asked).plan
        assert (len(said.to_run), {title[0] for title in said.to_run}, said.cautions) == (to_run, {"a", "b"}, [])
    planned = run("eval", "--on", "other", "--seeds", 3, "--dry-run", "--device", "cpu").stderr
    assert "(2 trained already, and only to predict)" in planned
