import itertools

import pytest
import torch
from helpers.networks import batch, network
from torch import nn
from torchvision import ops

import leafdata
from leafdata import LeafdataError
from leafdata.core.fingerprint import content_hash
from leafdata.detectors import registry
from leafdata.detectors.networks.box_losses import BoxLoss
from leafdata.detectors.papers import attention, blocks, deformable, layers, ss2d
from leafdata.detectors.yolo_spec import parse_yolo_spec

WITH_SS2D = 3_027_359


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "classes", "parameters", "gflops"),
    [
        ("yolov8n", 5, 3_006_623, 8.09), ("yolov8n+ss2d", 5, WITH_SS2D, 8.92), ("yolov8n+msda", 5, 3_269_791, 8.30),
        ("cm-yolo", 5, 3_290_527, 9.13), ("cm-yolo+msda@top-down", 5, 3_093_407, 9.13),
        ("cm-yolo+msda@p5", 5, 3_290_527, 9.13), ("cm-yolo+msda@heads", 5, 3_373_215, 9.55),
        ("cm-yolo+msda@neck", 5, 3_439_263, 9.75), ("cm-yolo+se", 5, WITH_SS2D + 8_192, 8.92),
        ("yolov8s", 6, 11_127_906, 28.44), ("yolov8s+focal", 6, 12_030_626, 31.66),
        ("cfnet-yolo+no-lsk", 6, 10_352_114, 28.24), ("cfnet-yolo", 6, 10_487_678, 29.95),
        ("yolov10n", 4, 2_265_948, 6.59), ("yolov10n+dcn", 4, 2_730_026, 7.74), ("yolov10n+bifpn", 4, 3_066_981, 8.16),
        ("yolov10n+c2f-ema", 4, 2_496_124, 7.02), ("bed-yolo+no-c2f-ema", 4, 3_531_059, 9.32),
        ("bed-yolo+no-bifpn", 4, 2_960_202, 8.17), ("bed-yolo", 4, 3_761_235, 9.75),
        ("yolov8n+ema@neck", 1, 3_006_915, 8.16), ("yolo-sew+no-ema", 1, 1_831_795, 5.93),
        ("yolo-sew", 1, 1_832_431, 5.98), ("yolov8n+scconv", 1, 2_813_315, 7.53),
    ],
)  # fmt: skip
def test_each_variant_has_its_size(name, classes, parameters, gflops):
    (model,) = leafdata.models([name], classes=classes)
    assert (model.parameters, model.gflops) == (parameters, pytest.approx(gflops, rel=0.05))


@pytest.mark.parametrize(
    ("kind", "arguments", "parameters"),
    [
        (ss2d.SS2D, [32], 20_736), (attention.MSDA, [256], 263_168), (attention.EMA, [256], 672),
        (blocks.SCConv, [64], 7_616), (blocks.Focal, [128], 145_152), (blocks.GSConv, [128, 128, 3], 75_584),
        (blocks.VoV, [384, 128], 81_904), (blocks.LSK, [128], 67_782), (deformable.dcn, [64, 64, 1], 52_571),
        (attention.SE, [256], 8_192), (attention.ECA, [256], 3), (attention.cbam, [256], 65_890),
        (attention.CA, [256], 6_680), (attention.GAM, [256], 1_639_680), (attention.SimAM, [256], 0),
        (attention.HAM, [256], 108),
    ],
)  # fmt: skip
def test_each_module_has_its_size_and_all_of_it_learns(kind, arguments, parameters):
    torch.manual_seed(0)
    module = kind(*arguments)
    assert sum(weights.numel() for weights in module.parameters()) == parameters
    maps = torch.randn(2, arguments[0], 6, 9, requires_grad=True)
    output = module(maps)
    assert output.shape[2:] == (6, 9)
    output.square().sum().backward()
    assert all(each.grad.isfinite().all() and each.grad.any() for each in (maps, *module.parameters()))


def test_msda_is_attention_over_nine_neighbours():
    torch.manual_seed(0)
    module, maps = attention.MSDA(16), torch.randn(1, 16, 5, 6)
    queries, keys, values = nn.functional.pad(module.qkv(maps)[0], [4] * 4).reshape(3, 8, 2, 13, 14)
    expected = torch.zeros(8, 2, 5, 6)
    for head, y, x in itertools.product(range(8), range(5), range(6)):
        steps = [(head // 2 + 1) * step for step in (-1, 0, 1)]
        key, value = (
            torch.stack([each[head, :, y + 4 + down, x + 4 + right] for down in steps for right in steps])
            for each in (keys, values)
        )
        expected[head, :, y, x] = (key @ queries[head, :, y + 4, x + 4] / 2**0.5).softmax(0) @ value
    torch.testing.assert_close(module(maps), maps + module.project(expected.reshape(1, 16, 5, 6)))


@pytest.mark.parametrize("stride", [1, 2])
def test_the_deformable_convolution_is_torchvisions(stride):
    torch.manual_seed(0)
    layer, maps = deformable.DeformableConv(5, 7, stride), torch.randn(2, 5, 9, 12, requires_grad=True)
    torch.testing.assert_close(layer(maps), nn.functional.conv2d(maps, layer.weight, None, stride, 1))
    nn.init.normal_(layer.steering.weight, std=0.3)
    layer.bias = nn.Parameter(torch.randn(7))
    offsets, logits = layer.steering(maps).split([18, 9], 1)
    theirs = ops.deform_conv2d(maps, offsets, layer.weight, layer.bias, stride, 1, mask=2 * logits.sigmoid())
    results = [
        (each, *torch.autograd.grad(each.sin().sum(), [maps, *layer.parameters()])) for each in (layer(maps), theirs)
    ]
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)


def loss_named(name):
    loss = BoxLoss(layers.PARTS[name]).eval()
    return lambda boxes, targets: loss(boxes, targets, torch.ones(len(boxes), dtype=torch.bool))


@pytest.mark.parametrize(
    ("name", "value"),
    {
        "giou": 0.9735,
        "diou": 0.9272,
        "ciou": 0.9355,
        "xiou": 0.9291,
        "eiou": 1.1497,
        "siou": 0.9571,
        "wiou": 1.0138,
    }.items(),
)
def test_each_loss_has_its_check_value(name, value):
    box, target = torch.tensor([[0.0, 0, 4, 2]], requires_grad=True), torch.tensor([[1.0, 1, 4, 5]])
    assert loss_named(name)(box, target).item() == pytest.approx(value, abs=5e-5)
    perfect = loss_named(name)(box, box.detach())
    assert perfect.item() == pytest.approx(0, abs=1e-6)
    assert torch.autograd.grad(perfect, box)[0].isfinite().all()


@pytest.mark.parametrize(
    ("name", "reference"),
    {
        "giou": ops.generalized_box_iou_loss,
        "diou": ops.distance_box_iou_loss,
        "ciou": ops.complete_box_iou_loss,
    }.items(),
)
def test_losses_and_gradients_are_torchvisions(name, reference):
    torch.manual_seed(0)
    boxes, targets = ops.box_convert(torch.rand(2, 200, 4) * 9 + 0.5, "xywh", "xyxy").requires_grad_()
    ours, theirs = loss_named(name)(boxes, targets), reference(boxes, targets)
    torch.testing.assert_close(*((each, *torch.autograd.grad(each.sum(), boxes)) for each in (ours, theirs)))


@pytest.mark.slow
@pytest.mark.parametrize("base", ["yolov8n", "yolov10n", "yolo26n"])
def test_the_named_loss_is_the_one_that_trains(base):
    stock, wise = network(base), network(f"{base}+wiou")
    assert len({each.loss(batch()).item() for each in (stock, wise, network(f"{base}+eiou"))}) == 3
    mean = wise.branch_losses[0].box_loss.loss.mean_plain.item()
    assert 0.99 <= mean < 1
    assert wise.loss(batch(boxes=0)).isfinite()
    assert wise.branch_losses[0].box_loss.loss.mean_plain.item() == mean


@pytest.mark.parametrize("base", ["yolov5n", "yolov10n", "yolo11n", "yolo26n"])
def test_attention_goes_on_other_bases_too(base):
    kinds = [layer.type for layer in network(f"{base}+simam@neck").inner.model]
    assert kinds.count("SimAM") == 4
    assert kinds[-2] == "SimAM"


def test_options_compose_in_any_order_and_case():
    assert parse_yolo_spec("YOLOv8n+DIoU+MSDA+SS2D") == parse_yolo_spec("cm-yolo")
    assert parse_yolo_spec("cm-yolo+no-ss2d+no-msda+ciou") == parse_yolo_spec("yolov8n")
    assert parse_yolo_spec("yolo-sew+gam").options == ["scconv", "slim", "gam@neck", "wiou"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("yolov8n+se+ca", "one attention"),
        ("yolov8n+se@middle", "The places are backbone"),
        ("yolov8n+ss2d@neck", "ss2d is not one"),
        ("bed-yolo+no-ema", "It has dcn, bifpn and c2f-ema"),
        ("yolo-sew+dcn", "replace the same blocks"),
        ("yolo11n+vov", "not to yolo11"),
        ("rtdetr-l+diou", "takes no options"),
        ("cmyolo+se", "Did you mean cm-yolo"),
    ],
)
def test_a_variant_that_cannot_be_is_refused(name, message):
    with pytest.raises(LeafdataError, match=message):
        registry.find(name)


AS_RELEASED = {
    "cm-yolo": "6640b947", "cfnet-yolo": "1c138e8d", "bed-yolo": "b14a4e1a", "yolo-sew": "a681c8d8",
    "yolov8n+se": "a17588e2", "yolov8n+eca": "fa789aa1", "yolov8n+cbam": "01d00c6c",
    "yolov8n+ca": "a0ea7bde", "yolov8n+gam": "585c01cd", "yolov8n+ham": "f99d0010",
}  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("name", AS_RELEASED)
def test_weights_that_release_0_3_stored_have_the_names_and_shapes_of_todays(name):
    """The digests were taken with that release. Never change one."""
    shapes = sorted((key, tuple(values.shape)) for key, values in network(name).inner.state_dict().items())
    assert content_hash(str(shapes).encode())[:8] == AS_RELEASED[name]
