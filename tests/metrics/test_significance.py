import runpy

import numpy as np
import pandas as pd
import pytest
from helpers.studies import EXAMPLES
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from leafdata.metrics.average_precision import METRICS
from leafdata.metrics.significance import compare, holm, paired_test
from leafdata.metrics.uncertainty import Estimate
from leafdata.report.results.score_tables import over_folds


@given(st.integers(0, 10**6), st.integers(2, 10))
def test_the_t_tests_are_scipys(seed, folds):
    model, baseline = np.random.default_rng(seed).random((2, folds))
    ours, theirs = paired_test(model - baseline), stats.ttest_rel(model, baseline)
    assert (ours.t, ours.p) == pytest.approx((theirs.statistic, theirs.pvalue), rel=1e-9)
    error = np.sqrt(np.var(model - baseline, ddof=1) * (1 / folds + 1 / (folds - 1)))
    assert ours.p_corrected == pytest.approx(2 * stats.t.sf(abs(ours.difference) / error, folds - 1))
    assert (ours.ci_low, ours.ci_high) == pytest.approx(stats.t.interval(0.95, folds - 1, ours.difference, error))


def differences_with_p(p):
    spread = np.array([-2, -1, 0, 1, 2]) / 100
    return spread + stats.t.isf(p / 2, 4) * stats.sem(spread)


def test_the_correction_at_five_folds():
    assert paired_test(differences_with_p(0.019)).p_corrected == pytest.approx(0.064, abs=0.0005)


@pytest.mark.slow
def test_the_correction_stops_false_winners():
    plain, corrected = runpy.run_path(EXAMPLES / "false_winners.py")["false_winners"](folds=5, trials=1000)
    assert corrected < 0.05 < plain


def test_holm():
    np.testing.assert_allclose(holm(np.array([0.04, 0.01, np.nan, 0.03, 0.6])), [0.12, 0.05, np.nan, 0.12, 1])


def compared(p_values, models, **options):
    folds = {model: differences_with_p(p) for model, p in p_values.items()}
    return compare(
        {"map50": {model: Estimate(own.mean(), folds=own) for model, own in folds.items()}}, models, **options
    )


def test_a_failed_model_still_counts_as_a_comparison():
    assert compared({"new": 0.019}, ["base", "crashed", "new"])["p_holm"].tolist() == pytest.approx([0.128], abs=0.001)


def test_the_primary_comparison_alone_is_not_adjusted():
    plain, chosen = (compared({"b": 0.005, "c": 0.001, "d": 0.5}, list("abcd"), primary=each) for each in (None, "b"))
    assert chosen["p_holm"].tolist() == [plain["p_corrected"][0], *plain["p_holm"][1:]]
    assert plain["p_holm"][0] == 2 * plain["p_corrected"][0]
    assert chosen["detectable"][0] < plain["detectable"][0]


def results_of(scores):
    """`{(fold, seed): {class: score}}`"""
    rows = [
        ("a", *job, name, 10, *[score] * 4)
        for job, own in scores.items()
        for name, score in (own | {"all": np.nanmean(list(own.values()))}).items()
    ]
    return pd.DataFrame(rows, columns=["model", "fold", "seed", "class", "boxes", *METRICS])


def test_seeds_are_averaged_within_a_fold_first():
    once = results_of({(fold, 0): {"rust": fold / 10} for fold in range(1, 6)})
    twice = results_of({(fold, seed): {"rust": fold / 10 + seed / 5 - 0.1} for fold in range(1, 6) for seed in (0, 1)})
    pd.testing.assert_frame_equal(over_folds(once), over_folds(twice))
    assert over_folds(once).loc[0, ["boxes", "map50_sd"]].tolist() == pytest.approx([50, np.std(range(5), ddof=1) / 10])


def test_all_is_the_mean_of_the_class_rows_though_a_fold_lacks_a_class():
    results = results_of({(1, 0): {"rust": 0.8, "rare": 0.2}, (2, 0): {"rust": 0.6, "rare": np.nan}})
    assert over_folds(results)["map50"].tolist() == pytest.approx([0.7, 0.2, 0.45])
