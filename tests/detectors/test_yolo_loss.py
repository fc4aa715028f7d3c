import pytest
import torch
from helpers.networks import as_ultralytics, crowded_batch, network
from ultralytics.cfg import get_cfg
from ultralytics.utils.loss import E2EDetectLoss, E2ELoss

from leafdata.detectors.networks import yolo_loss

EPOCH, EPOCHS = 3, 9
COUNTS = [(3, 1, 2), (0, 0), (0, 150, 4)]


def reference(made, name):
    made.inner.args = get_cfg(overrides={"epochs": EPOCHS})
    criterion = E2EDetectLoss(made.inner) if name == "yolov10n" else made.inner.init_criterion()
    for _ in range(EPOCH if isinstance(criterion, E2ELoss) else 0):
        criterion.update()
    return criterion


def gaps(name, device, way=None):
    """Between our loss and Ultralytics', and between their gradients: as shares, for each of `COUNTS`."""
    made = network(name, classes=3, side=128).on(device)
    made.begin_epoch(EPOCH, EPOCHS)
    for branch in made.branch_losses if way == "a card's" else ():
        branch._sparse = branch._dense
    for last in (layers[-1] for layers in made.inner.model[-1].cv3):
        last.bias.data += 5  # as in a trained model, or the losses of the boxes would hardly count
    criterion, weights = reference(made, name), [each for each in made.parameters() if each.requires_grad]
    for seed, counts in enumerate(COUNTS):
        given = crowded_batch(counts, 128, 3, seed)
        given = given._make(each.to(device) for each in given)
        losses = made.loss(given), criterion(made.inner(given.images), as_ultralytics(given))[0].sum()
        gradients = [
            torch.cat([each.flatten() for each in torch.autograd.grad(loss, weights, materialize_grads=True)])
            for loss in losses
        ]
        yield from (float(((ours - theirs).norm() / theirs.norm()).detach()) for ours, theirs in (losses, gradients))


@pytest.mark.slow
@pytest.mark.parametrize("way", ["a processor's", "a card's"])
@pytest.mark.parametrize("name", ["yolov8n", "yolov10n", "yolo26n", "yolov3-tiny"])
def test_the_loss_and_its_gradients_are_ultralytics_with_empty_and_crowded_pictures(name, way, monkeypatch):
    monkeypatch.setattr(yolo_loss, "_PAIRS_AT_ONCE", 2**16)
    assert all(gap < 1e-5 for gap in gaps(name, "cpu", way))


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["yolov8n", "yolov10n", "yolo26n"])
def test_and_so_they_are_on_a_card(name):
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        assert max(gaps(name, "cuda:0")) < 1e-5
