import os

import pytest
import timm
import torch
from helpers.datasets import run
from helpers.networks import crowded_batch, network

from leafdata.core.recipe import Training
from leafdata.detectors import registry
from leafdata.detectors.networks import factory
from leafdata.detectors.training.optimiser import Optimiser

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "name", ["yolov8n+timm/convnext_atto+vov", "yolo26n+timm/test_vit+se", "yolov5n+timm/swin_tiny_patch4_window7_224"]
)
def test_any_kind_of_extractor_feeds_all_three_levels_and_learns(name):
    made = network(name, side=96)
    made.loss(crowded_batch([9, 9], 96)).backward()
    assert next(made.backbone().parameters()).grad.any()
    assert [each.shape[2] for each in made.inner.model[0](torch.rand(1, 3, 96, 96)).values()] == [12, 6, 3]


@pytest.mark.skipif("LEAFDATA_TEST_DATA" not in os.environ, reason="it downloads weights")
@pytest.mark.parametrize("name", ["mobilenetv4_conv_small", "resnet18.a1_in1k"])
def test_a_pretrained_backbone_gives_the_published_models_features(name):
    made, pixels = network(f"yolov8n+timm/{name}"), torch.rand(1, 3, 64, 64)
    share = factory.start_from(made, registry.find(f"yolov8n+timm/{name}").pretrained_weights())
    published = timm.create_model(name, pretrained=True).eval()
    mean, spread = (torch.tensor(published.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    torch.testing.assert_close(
        made.eval().inner.model[0](pixels)[32], published.forward_features((pixels - mean) / spread)
    )
    sizes = [sum(each.numel() for each in part.parameters()) for part in (made.backbone(), made)]
    assert share == pytest.approx(sizes[0] / sizes[1])


def test_only_the_backbone_learns_more_slowly():
    made = network("yolov8n+timm/test_resnet")
    optimiser = Optimiser(made, Training(backbone_lr=0.25, warmup_epochs=0), 1, backbone=made.backbone())
    optimiser.after_batch(0, 0)
    rates = {weights: group["lr"] for group in optimiser.inner.param_groups for weights in group["params"]}
    found = {("extractor" in name, rates[each]) for name, each in made.named_parameters() if each.requires_grad}
    assert found == {(True, 0.0005), (False, 0.002)}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("yolov8n+timm/resnet1", "Did you mean resnet18"),
        ("yolov8n+timm/resnet18.nothing", "timm/resnet18.nothing: "),
        ("cm-yolo+timm/resnet18", "ss2d goes into the base's own backbone"),
        ("yolov8n+timm/resnet18+timm/resnet34", "a model has one backbone"),
    ],
)
def test_a_backbone_that_cannot_be_is_refused(name, words):
    assert words in run("models", name).stderr
