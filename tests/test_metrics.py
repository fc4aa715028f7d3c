import contextlib
import io
import runpy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy import stats
from studies import EXAMPLES

from leafdata.metrics.average_precision import METRICS, best_threshold, class_scores
from leafdata.metrics.errors import diagnose, error_table
from leafdata.metrics.matching import match
from leafdata.metrics.significance import compare, holm, paired_test
from leafdata.report.results.score_tables import over_folds
from leafdata.report.results.verdict import verdicts

CLASSES = ["a", "b", "c"]
COLUMNS = ["image_id", "class", "x1", "y1", "x2", "y2"]


def truth_of(*rows):
    return pd.DataFrame([(*row, False, False)[:8] for row in rows], columns=[*COLUMNS, "difficult", "crowd"])


def predictions_of(*rows):
    return pd.DataFrame(list(rows), columns=[*COLUMNS, "score"])


def scene(seed, images, most_boxes):
    """Boxes on a coarse grid and scores in tenths, so that ties of IoU and of score are common."""
    random = np.random.default_rng(seed)

    def box():
        corner = random.integers(0, 6, 2) * 4
        return np.r_[corner, corner + random.integers(2, 7, 2) * 4]

    truth, predictions = [], []
    for image in range(images):
        for _ in range(random.integers(0 if image else 1, most_boxes + 1)):
            name, place, kind = random.choice(CLASSES[:2]), box(), random.random()
            truth.append((image, name, *place, kind < 0.1, kind > 0.9))
            near = [place + random.integers(-2, 3, 4) for _ in range(random.integers(0, 4))]
            predictions += [(image, name, *each, random.integers(1, 10) / 10) for each in near]
        predictions += [(image, random.choice(CLASSES), *box(), random.integers(1, 10) / 10) for _ in range(3)]
    return truth_of(*truth), predictions_of(*predictions)


def pycocotools_ap(truth, predictions, images, cap=300):
    def entry(row):
        _, image, name, x1, y1, x2, y2, *_ = row
        return {"image_id": image, "category_id": CLASSES.index(name), "bbox": [x1, y1, x2 - x1, y2 - y1]}

    reference = COCO()
    reference.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(images)],
        "categories": [{"id": index} for index in range(len(CLASSES))],
        # pycocotools knows no `difficult`, but ignores a box outside its area range in just that way.
        "annotations": [
            entry(row) | {"id": row.Index + 1, "iscrowd": row.crowd, "area": -1 if row.difficult else 1}
            for row in truth.itertuples()
        ],
    }
    with contextlib.redirect_stdout(io.StringIO()):
        reference.createIndex()
        found = reference.loadRes([entry(row) | {"score": row.score} for row in predictions.itertuples()])
        evaluation = COCOeval(reference, found, "bbox")
        evaluation.params.maxDets = [cap]
        evaluation.evaluate()
        evaluation.accumulate()
    precision = evaluation.eval["precision"][:, :, :, 0, 0]
    precision = np.where(precision < 0, np.nan, precision)
    return np.c_[precision[0].mean(axis=0), precision.mean(axis=(0, 1))]


@given(st.integers(0, 10**6), st.integers(1, 8), st.integers(1, 12))
def test_average_precision_is_pycocotools(seed, images, most_boxes):
    truth, predictions = scene(seed, images, most_boxes)
    ours = class_scores(match(truth, predictions), CLASSES, 0.5)[["map50", "map50_95"]].to_numpy()
    np.testing.assert_allclose(ours[:-1], pycocotools_ap(truth, predictions, images), atol=1e-9)


def test_the_cap_rises_to_the_densest_image():
    boxes = [(0, "a", 10 * n, 0, 10 * n + 8, 8) for n in range(400)]
    scores = class_scores(match(truth_of(*boxes), predictions_of(*[(*box, 0.9) for box in boxes])), ["a"], 0.5)
    assert scores["map50"].tolist() == [1, 1]


def test_predictions_past_the_cap_do_not_count():
    truth = truth_of((0, "a", 0, 0, 8, 8))
    predictions = predictions_of(*[(0, "a", 20, 20, 28, 28, 0.9)] * 300, (0, "a", 0, 0, 8, 8, 0.5))
    assert (
        class_scores(match(truth, predictions), ["a"], 0.1)["map50"][0]
        == 0
        == pycocotools_ap(truth, predictions, 1)[0, 0]
    )


def test_no_truth_is_undefined_and_no_prediction_is_zero():
    truth = truth_of((0, "a", 0, 0, 10, 10), (0, "b", 0, 0, 10, 10))
    predictions = predictions_of((0, "a", 0, 0, 10, 10, 0.9), (0, "c", 0, 0, 10, 10, 0.9))
    scores = class_scores(match(truth, predictions), CLASSES, 0.5).set_index("class")[METRICS]
    np.testing.assert_array_equal(scores, [[1] * 4, [0] * 4, [np.nan] * 4, [0.5] * 4])
    assert class_scores(match(truth, predictions.head(0)), CLASSES, 0.5)[METRICS].iloc[-1].tolist() == [0] * 4


def test_precision_recall_and_the_errors_agree():
    truth = truth_of(
        (0, "a", 0, 0, 10, 10), (0, "a", 20, 0, 30, 10), (1, "a", 0, 0, 9, 9), (1, "a", 50, 0, 60, 9, True)
    )
    predictions = predictions_of(
        (0, "a", 0, 0, 10, 10, 0.9),
        (0, "a", 0, 0, 10, 9, 0.8),  # a duplicate
        (0, "a", 20, 0, 30, 10, 0.2),  # under the threshold
        (1, "a", 50, 0, 60, 9, 0.7),  # on the difficult box
    )
    matches = match(truth, predictions)
    assert class_scores(matches, ["a"], 0.5).loc[0, ["boxes", "precision", "recall"]].tolist() == [3, 1 / 2, 1 / 3]
    table = error_table(diagnose(matches), 0.5)
    assert table[["kind", "y2"]].to_numpy().tolist() == [["duplicate", 9], ["missed", 10], ["missed", 9]]


@given(st.integers(0, 10**6))
def test_no_threshold_has_a_better_mean_f1(seed):
    matches = match(*scene(seed, 4, 5))

    def mean_f1(threshold):
        scores = class_scores(matches, CLASSES, threshold).iloc[:-1].dropna()
        return (2 * scores["precision"] * scores["recall"] / (scores["precision"] + scores["recall"])).fillna(0).sum()

    assert mean_f1(best_threshold(matches)) == pytest.approx(max(mean_f1(tenth / 10) for tenth in range(1, 10)))


def test_a_class_called_all_is_not_the_mean():
    matches = match(truth_of((0, "all", 0, 0, 9, 9)), predictions_of((0, "all", 0, 0, 9, 9, 1.0)))
    assert class_scores(matches, ["all"], 0.5)["class"].tolist() == ["all (class)", "all"]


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
