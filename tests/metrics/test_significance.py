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
from leafdata.report.results.score_tables import over_folds
from leafdata.report.results.verdict import verdicts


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


def results_of(differences, seeds=(0.0,)):
    rows = [
        (model, fold, seed, "all", 10, *[0.5 + fold / 50 + gap + (noise if model != "base" else 0)] * 4)
        for model, gaps in {"base": [0] * 5, **differences}.items()
        for fold, gap in enumerate(gaps, 1)
        for seed, noise in enumerate(seeds)
    ]
    return pd.DataFrame(rows, columns=["model", "fold", "seed", "class", "boxes", *METRICS])


@pytest.mark.parametrize(
    ("differences", "words"),
    [
        (differences_with_p(0.001), "new is better than base in mAP50-95"),
        (-differences_with_p(0.001), "new is worse than base in mAP50-95"),
        (differences_with_p(0.019), "corrected p = 0.064). The plain test's p = 0.019 is too small"),
        (differences_with_p(0.5), "new is not shown to differ from base"),
        ([0.1] * 5, "+0.100 in every fold, which gives no p"),
    ],
)
def test_the_verdict_follows_the_corrected_test(differences, words):
    models = ["base", "new"]
    assert words in verdicts(compare(results_of({"new": differences}), models), models, "map50_95")[0]


def test_seeds_are_averaged_within_a_fold_first():
    gaps = {"new": differences_with_p(0.019)}
    once, twice = results_of(gaps), results_of(gaps, seeds=(-0.2, 0.2))
    pd.testing.assert_frame_equal(compare(once, ["base", "new"]), compare(twice, ["base", "new"]))
    pd.testing.assert_frame_equal(over_folds(once), over_folds(twice))
    assert over_folds(once).loc[0, ["boxes", "map50_sd"]].tolist() == pytest.approx([50, np.std(range(5), ddof=1) / 50])


def test_a_failed_model_is_withheld_and_still_counts_as_a_comparison():
    models = ["base", "crashed", "new"]
    tests = compare(results_of({"new": differences_with_p(0.019)}), models)
    assert tests["p_holm"].tolist() == pytest.approx([0.128] * 4, abs=0.001)
    assert "withheld" in verdicts(tests, models, "map50")[0]
