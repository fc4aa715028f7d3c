import runpy

import numpy as np
import pandas as pd
import pytest
from helpers.boxes import truth_of
from helpers.studies import EXAMPLES
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from leafdata.metrics.average_precision import PLATEAU, Tally
from leafdata.metrics.designs import Design, ModelScores
from leafdata.metrics.matching import match
from leafdata.metrics.uncertainty import Estimate, jackknife


@pytest.fixture(scope="module")
def simulation():
    return runpy.run_path(EXAMPLES / "honest_verdicts.py")


@given(st.integers(0, 10**6), st.integers(3, 8), st.integers(3, 8))
def test_runs_alone_give_welchs_test(seed, ours, theirs):
    random = np.random.default_rng(seed)
    first, second = random.normal(0, 1, ours), random.normal(1, 3, theirs)
    estimate, welch = (
        Estimate(first.mean() - second.mean(), runs=[first, second]),
        stats.ttest_ind(first, second, equal_var=False),
    )
    assert (estimate.p, *estimate.interval) == pytest.approx((welch.pvalue, *welch.confidence_interval()))


def finding(found, groups, scale=1.0):
    """A model that finds the box of these photos, and nothing else."""
    truth = truth_of(*[(image, "a", 0, 0, 9, 9) for image in range(len(groups))])
    return Tally.of(match(truth, truth[found].assign(score=scale)), ["a"], 0, pd.RangeIndex(len(groups)))


@given(st.integers(0, 10**6), st.integers(5, 40))
def test_the_photos_alone_give_the_t_interval_of_the_groups(seed, number):
    groups, found = (
        np.arange(number).repeat(4),
        np.r_[True, False, np.random.default_rng(seed).random(4 * number - 2) < 0.6],
    )
    estimate = ModelScores(Design.HOLD_OUT, {(0, 0): finding(found, groups)}, groups, jackknife(groups)).score("recall")
    assert estimate.interval == pytest.approx(
        stats.ttest_1samp(found.reshape(-1, 4).mean(axis=1), 0).confidence_interval()
    )


def test_under_five_groups_there_is_no_interval():
    groups = np.arange(4).repeat(9)
    scores = ModelScores(Design.HOLD_OUT, {(0, 0): finding(np.arange(36) % 5 > 0, groups)}, groups, jackknife(groups))
    assert np.isnan([*scores.score("map50").interval, *scores.score("map50", 0).interval]).all()


def test_pooling_does_not_depend_on_each_folds_scale():
    truth = truth_of(*[(image, "a", 0, 0, 9, 9) for image in range(10)])
    said = pd.concat([truth.assign(score=0.9), truth.assign(score=0.5, x1=50, x2=59)])
    folds = [Tally.of(match(truth, said.assign(score=said["score"] * scale)), ["a"], 0) for scale in (1, 0.1)]
    assert Tally.pooled(folds).scores()[0, 0, 2:].tolist() == [1, 1]


def test_a_detectable_difference_is_found_about_four_times_in_five():
    random = np.random.default_rng(0)
    spread = np.array([-2, -1, 0, 1, 2]) / np.sqrt(2.5)
    detectable = Estimate(0, runs=[spread, spread]).detectable()
    found = (
        stats.ttest_ind(random.normal(detectable, 1, (4000, 5)), random.normal(0, 1, (4000, 5)), axis=1).pvalue < 0.05
    )
    assert found.mean() == pytest.approx(0.8, abs=0.03)
    needed = int((estimate := Estimate(0, runs=[spread, spread])).runs_needed(1))
    assert estimate.detectable(count=needed) <= 1 < estimate.detectable(count=needed - 1)
    assert np.isnan(estimate.runs_needed(0.1))


@pytest.mark.slow
@pytest.mark.parametrize(
    "study",
    [
        (Design.HOLD_OUT, 20, 3, 0.04),
        (Design.FOLDS, 40, 5, 0.04),
        (Design.FOLDS_ON_OTHER_DATA, 10, 3, 0.02),
        (Design.HOLD_OUT, 20, 1, 0),
    ],
)
def test_few_winners_are_false_and_intervals_hold_the_truth(simulation, study):
    rates = simulation["rates"](*study, trials=100)
    assert rates["false winners"] <= 0.06
    assert rates[["covered", "a slice"]].min() >= 0.93


@pytest.mark.slow
def test_the_middle_of_the_plateau_halves_the_range_of_recall(simulation):
    at_the_peak, in_the_middle = (np.ptp(simulation["range_of_recall"](10, each, 100)) for each in (0, PLATEAU))
    assert in_the_middle <= at_the_peak / 2
