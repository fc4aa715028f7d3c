import hotcoco
import numpy as np
import pandas as pd
import pytest
import torch
from helpers.boxes import CLASSES, predictions_of, pycocotools_ap, scene, truth_of
from hypothesis import given
from hypothesis import strategies as st

from leafdata.core.boxes import CORNERS
from leafdata.metrics import errors, references
from leafdata.metrics.average_precision import METRICS, Tally, Weights, class_scores
from leafdata.metrics.matching import match
from leafdata.metrics.suspects import suspects

SEEDS = st.integers(0, 10**6)


def untied(seed, images=12):
    """Plain boxes, no two overlaps or scores of which are equal."""
    random = np.random.default_rng(seed)
    truth, predictions = scene(seed, images, 5)
    for table in (truth, predictions):
        table[CORNERS] = table[CORNERS] * 3 + random.random((len(table), 4))
    predictions["class"] = np.where(random.random(len(predictions)) < 0.2, "b", predictions["class"].replace("c", "a"))
    return truth.assign(difficult=False, crowd=False), predictions.assign(score=random.random(len(predictions)))


def entries(table):
    return [
        {
            "id": number,
            "image_id": image,
            "category_id": CLASSES.index(name),
            "bbox": [x1, y1, x2 - x1, y2 - y1],
            "area": 1,
        }
        for number, (image, name, x1, y1, x2, y2, *_) in enumerate(table.itertuples(index=False), 1)
    ]


@pytest.mark.slow
@given(SEEDS)
def test_kinds_and_gains_are_those_of_another_tide(seed):
    truth, predictions = untied(seed)
    categories = [{"id": number, "name": name} for number, name in enumerate(CLASSES)]
    images = [{"id": number, "width": 200, "height": 200} for number in range(12)]
    reference = hotcoco.COCO({"images": images, "categories": categories, "annotations": entries(truth)})
    said = [entry | {"score": score} for entry, score in zip(entries(predictions), predictions["score"], strict=True)]
    evaluation = hotcoco.COCOeval(reference, reference.load_res(said), "bbox")
    evaluation.evaluate()
    theirs, names = (
        evaluation.tide_errors(),
        dict(zip(errors.KINDS, ["Miss", "Cls", "Loc", "Both", "Dupe", "Bkg"], strict=True)),
    )
    diagnosis = errors.diagnose(match(truth, predictions))
    counts, gains = errors.error_table(diagnosis, 0)["kind"].value_counts(), errors.gains(diagnosis)
    assert {kind: counts.get(kind, 0) for kind in names} == {
        kind: theirs["counts"][name] for kind, name in names.items()
    }
    assert gains == pytest.approx({kind: theirs["delta_ap"][name] for kind, name in names.items()}, abs=1e-9)


@given(SEEDS, st.sampled_from([0, 0.35, 0.8]))
def test_errors_and_the_confusion_matrix_agree_with_precision_and_recall(seed, threshold):
    matches = match(*scene(seed, 6, 6))
    diagnosis, scores = errors.diagnose(matches), class_scores(matches, CLASSES, threshold).iloc[:-1]
    table, matrix = errors.error_table(diagnosis, threshold), errors.confusion(diagnosis, CLASSES, threshold)
    found, defined = matrix.diagonal()[:-1], scores["boxes"].to_numpy() > 0
    assert matrix.sum(1)[:-1].tolist() == scores["boxes"].tolist()
    for metric, totals in (("recall", matrix.sum(1)), ("precision", matrix.sum(0))):
        np.testing.assert_allclose((found / totals[:-1].clip(1))[defined], scores[metric][defined])
    missed = (table["kind"] == "missed").sum()
    assert len(table) - missed == matrix[:, :-1].sum() - found.sum()
    assert found.sum() + len(diagnosis.claims(threshold)) + missed == scores["boxes"].sum()


@pytest.mark.slow
@given(SEEDS)
def test_weights_score_as_pycocotools_does_the_repeated_images(seed):
    truth, predictions = scene(seed, 6, 5)
    predictions["score"] += np.random.default_rng(seed).random(len(predictions)) / 100
    weights = Weights(np.array([0, 0, 1, 1, 2, 3]), np.array([[1, 1, 1, 0], [0, 1, 1, 1], [2, 0, 1, 1]]))
    ours = Tally.of(match(truth, predictions), CLASSES, 0.5, pd.RangeIndex(6)).scores(weights)
    for draw, counts in zip(ours, weights.counts, strict=True):
        drawn = np.arange(6).repeat(counts[weights.unit_of])
        copies = [
            pd.concat(
                [table[table["image_id"] == image].assign(image_id=copy) for copy, image in enumerate(drawn)],
                ignore_index=True,
            )
            for table in (truth, predictions)
        ]
        np.testing.assert_allclose(draw[:, 2:], pycocotools_ap(*copies, len(drawn)), atol=1e-9)


@pytest.mark.slow
@given(SEEDS)
def test_the_ultralytics_protocol_is_that_tools_validator(seed):
    from ultralytics.models.yolo.detect import DetectionValidator
    from ultralytics.utils.metrics import DetMetrics

    truth, predictions = scene(seed, 6, 5)
    predictions["score"] += np.random.default_rng(seed).random(len(predictions)) / 100
    for table in (truth, predictions):
        table[CORNERS] = table[CORNERS] + np.random.default_rng(seed).random((len(table), 4))
    validator, metrics = DetectionValidator.__new__(DetectionValidator), DetMetrics(dict(enumerate(CLASSES)))
    validator.iouv, validator.niou = torch.linspace(0.5, 0.95, 10), 10
    for image in range(6):
        own = (
            truth[~truth["crowd"]].query("image_id == @image"),
            predictions.query("image_id == @image").sort_values("score", ascending=False),
        )
        true, said = (
            {
                "bboxes": torch.tensor(table[CORNERS].to_numpy()),
                "cls": torch.tensor([CLASSES.index(name) for name in table["class"]]),
            }
            for table in own
        )
        classes = {
            "target_cls": true["cls"].numpy(),
            "target_img": np.unique(true["cls"]),
            "pred_cls": said["cls"].numpy(),
        }
        metrics.update_stats(
            validator._process_batch(said, true) | classes | {"conf": own[1]["score"].to_numpy(), "im_name": str(image)}
        )
    if not truth["crowd"].all():
        metrics.process()
        ours = references.ultralytics_scores(match(truth, predictions), CLASSES)
        np.testing.assert_allclose(ours[METRICS].iloc[-1], metrics.mean_results(), atol=1e-9)


def test_verifying_fails_if_the_scores_are_not_pycocotools():
    truth, predictions = untied(1)
    assert references.verify(truth, predictions, match(truth, predictions), CLASSES) < 1e-9
    with pytest.raises(Exception, match="pycocotools disagrees"):
        references.verify(truth, predictions, match(truth, predictions.iloc[::2]), CLASSES)


def test_each_kind_of_bad_label_is_suspected_and_good_ones_are_not():
    good = [(image, "a", 0, 0, 10, 10) for image in range(6)]
    truth = truth_of(*good, (6, "b", 0, 0, 10, 10), (7, "a", 5, 0, 15, 10), (8, "a", 0, 0, 10, 10))
    said = predictions_of(*[(image, "a", 0, 0, 10, 10, 0.9) for image in (*range(8), 9)])
    found = suspects(errors.diagnose(match(truth, said)), 0.5).set_index("image_id")["reason"]
    assert found.to_dict() == {6: "other class", 7: "badly drawn", 8: "nothing there", 9: "unlabelled"}
