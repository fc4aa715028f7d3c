import numpy as np
import pytest
from helpers.boxes import CLASSES, predictions_of, pycocotools_ap, scene, truth_of
from hypothesis import given
from hypothesis import strategies as st

from leafdata.metrics.average_precision import METRICS, best_threshold, class_scores
from leafdata.metrics.errors import diagnose, error_table
from leafdata.metrics.matching import match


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


@pytest.mark.slow
@given(st.integers(0, 10**6))
def test_without_a_plateau_no_threshold_has_a_better_mean_f1(seed):
    matches = match(*scene(seed, 4, 5))

    def mean_f1(threshold):
        scores = class_scores(matches, CLASSES, threshold).iloc[:-1].dropna()
        return (2 * scores["precision"] * scores["recall"] / (scores["precision"] + scores["recall"])).fillna(0).sum()

    assert mean_f1(best_threshold(matches, plateau=0)) == pytest.approx(
        max(mean_f1(tenth / 10) for tenth in range(1, 10))
    )


def test_a_class_called_all_is_not_the_mean():
    matches = match(truth_of((0, "all", 0, 0, 9, 9)), predictions_of((0, "all", 0, 0, 9, 9, 1.0)))
    assert class_scores(matches, ["all"], 0.5)["class"].tolist() == ["all (class)", "all"]
