import re
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
import torch
import transformers
from helpers.datasets import texture
from helpers.networks import batch, network, stock_checkpoint, train_context

from leafdata import LeafdataError
from leafdata.detectors import pretrained, registry
from leafdata.detectors.networks import export, factory
from leafdata.detectors.networks.base import Batch
from leafdata.detectors.networks.grad_cam import heat_map
from leafdata.detectors.networks.inference import NetworkPredictor
from leafdata.detectors.yolo_spec import FAMILY_OF

PICTURE = np.asarray(texture(1, (128, 96)))


def test_every_stock_name_has_a_configuration():
    assert all(registry.find(name).configuration(2, 64)["head"] for name in FAMILY_OF)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["yolov8n", "yolov10n", "rtdetr-l"])
def test_boxes_are_those_of_ultralytics_own_predictor(name):
    from ultralytics.models.rtdetr import RTDETRPredictor
    from ultralytics.models.yolo.detect import DetectionPredictor

    detector, pixels = registry.find(name), np.asarray(texture(1, (128, 128))) if name == "rtdetr-l" else PICTURE
    detector.train(train_context("model"))
    (ours,) = detector.load(Path("model"), "cpu", 300)([pixels])

    inner = factory.load(Path("model"), {}).inner
    options = {"imgsz": 128, "conf": 0.001, "rect": False, "save": False, "nms": False if inner.end2end else None}
    predictor = (RTDETRPredictor if name.startswith("rtdetr") else DetectionPredictor)(overrides=options)
    theirs = predictor(pixels[..., ::-1].copy(), inner)[0].boxes.data.numpy()
    theirs[:, :4] = theirs[:, :4].clip(0, pixels.shape[1::-1] * 2)
    assert len(theirs)
    for box in theirs[:5]:
        assert np.abs(ours - box).max(axis=1).min() < 0.05


def calibrated(name):
    """An untrained network whose boxes depend on the picture, as a trained one's do."""
    made = network(name, side=128 if name == "detr" else 64)  # at 64 px its map has four cells, all cold by chance
    for layer in made.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    pictures = [np.asarray(texture(seed, (128, 96))) for seed in range(12)]  # with fewer, rounding errors are amplified
    loss = made.loss(Batch(NetworkPredictor(made, "cpu", 300).squared(pictures)[0], batch().boxes.repeat(6, 1, 1)))
    loss.backward()
    assert all(each.grad.isfinite().all() for each in made.parameters() if each.grad is not None)
    factory.save(made, made.inner.state_dict(), Path())
    return registry.find(name).load(Path(), "cpu", 300)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "cm-yolo",
        "cfnet-yolo",
        "bed-yolo",
        "yolo-sew",
        "faster-rcnn-mobile",
        "retinanet",
        "ssd",
        "detr",
        "rtdetrv2-s",
        "d-fine-s",
        "rf-detr-n",
        "yolov8n+timm/resnet18",
    ],
)
def test_each_family_reloads_explains_itself_and_exports(name):
    predictor = calibrated(name)
    expected = predictor([PICTURE])
    heat = heat_map(predictor, PICTURE, 0.5)
    assert (heat.shape, heat.max()) == ((96, 128), 1)
    assert 0 <= heat.min() < 0.9
    predictor.engine = export.onnx_engine(export.to_onnx(predictor, PICTURE[:, ::-1].copy(), ["rust", "scab"]))
    exported = predictor([PICTURE])
    assert export.largest_gaps(expected, exported)[0] > 0
    exported[0][:, 0] += 1
    with pytest.raises(LeafdataError, match="differ from PyTorch's"):
        export.largest_gaps(expected, exported)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["rtdetrv2-s", "d-fine-s", "rf-detr-n"])
def test_a_modern_detr_takes_weights_in_the_published_layout_and_gives_transformers_own_boxes(name):
    published = network(name, classes=3, side=320).inner.eval()
    published.save_pretrained("published")
    made, pixels = network(name, classes=3, side=320), torch.rand(1, 3, 320, 320)
    for weights in made.parameters():
        weights.data.zero_()
    assert factory.start_from(made, Path("published/model.safetensors")) == 1
    processor = transformers.RfDetrImageProcessor() if name == "rf-detr-n" else transformers.RTDetrImageProcessor()
    with torch.no_grad():
        output = published(**processor(pixels, do_resize=False, do_rescale=False, return_tensors="pt"))
        (theirs,), ours = processor.post_process_object_detection(output, 0, [(320, 320)]), made.eval()(pixels)[0]
    torch.testing.assert_close(ours[:, 4], theirs["scores"])
    assert (ours[:, :4] - theirs["boxes"][0]).abs().amax(1).min() < 0.01
    assert 0.85 < factory.start_from(network(name, side=352), Path("published/model.safetensors")) < 1


@pytest.mark.slow
def test_an_export_that_gives_no_box_is_still_compared():
    predictor = NetworkPredictor(network("yolov8n").for_prediction(), "cpu", 300)
    predictor.engine = engine = export.onnx_engine(export.to_onnx(predictor, PICTURE, ["rust", "scab"]))
    export.require_same_scores(predictor, [PICTURE])
    predictor.engine = lambda images: engine(images) * 0.9
    with pytest.raises(LeafdataError, match="scores differ"):
        export.require_same_scores(predictor, [PICTURE])


def test_stock_weights_find_their_layers_in_a_modified_model(monkeypatch):
    monkeypatch.setenv("LEAFDATA_WEIGHTS", ".")
    stock_checkpoint("yolov8n", "yolov8n.pt")
    file, made = registry.find("cm-yolo").pretrained_weights(), network("cm-yolo", classes=5)
    own = made.inner.state_dict()
    assert sum(name in own and own[name].shape == values.shape for name, values in made.weights_in(file).items()) == 319
    assert factory.start_from(made, file) == pytest.approx(0.80, abs=0.01)
    firsts = {
        number: next(made.inner.model[number].parameters()).flatten()[0].item() * 1024 for number in (1, 3, 9, 11, 23)
    }
    assert firsts == {1: 1, 3: 2, 9: 8, 11: 9, 23: 21}


@pytest.mark.slow
def test_torchvisions_published_weights_are_translated():
    """RetinaNet's file has the layer names of an older version."""
    from torchvision.models.detection import retinanet_resnet50_fpn

    state = retinanet_resnet50_fpn(weights_backbone=None).state_dict()
    older = {
        re.sub(r"(?<=_head\.conv\.)(\d)\.0", lambda found: str(2 * int(found[1])), name): values
        for name, values in state.items()
    }
    torch.save(older, "retinanet.pth")
    made = network("retinanet")
    assert 0.99 < factory.start_from(made, Path("retinanet.pth")) < 1
    assert (made.train().inner.head.training, made.inner.backbone.body.bn1.training) == (True, False)


@pytest.mark.slow
def test_pretrained_detr_is_the_published_model():
    from transformers import DetrForObjectDetection

    try:
        file = registry.find("detr").pretrained_weights()
    except LeafdataError as error:
        pytest.skip(str(error))
    made, pixels = network("detr", classes=91), batch().images
    assert factory.start_from(made, file) > 0.998
    theirs = DetrForObjectDetection.from_pretrained(file.parent).eval()((pixels - made.mean) / made.spread)
    factory.save(made, made.inner.state_dict(), Path())
    for each in (made.eval(), factory.load(Path(), {}).eval()):
        torch.testing.assert_close(
            each(pixels)[..., 4], theirs.logits.softmax(-1)[..., :-1].amax(-1), atol=1e-4, rtol=1e-3
        )


def test_a_download_that_is_cut_short_is_not_kept(monkeypatch):
    class Server(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200), self.send_header("Content-Length", "9"), self.end_headers()
            self.wfile.write(b"all there" if "yolov8s" in self.path else b"half")

    with HTTPServer(("127.0.0.1", 0), Server) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(pretrained, "_ULTRALYTICS_ASSETS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("LEAFDATA_WEIGHTS", "weights"), monkeypatch.setenv("no_proxy", "*")
        with pytest.raises(LeafdataError, match="cannot be downloaded"):
            pretrained.ultralytics_weights("yolov8n", True)
        assert pretrained.ultralytics_weights("yolov8s", True).read_bytes() == b"all there"
        server.shutdown()
    assert [path.name for path in Path("weights").iterdir()] == ["yolov8s.pt"]


@pytest.mark.slow
def test_a_model_file_may_lie_in_a_folder_with_an_apostrophe():
    Path("O'Brien").mkdir()
    stock_checkpoint("yolov8n", "best.pt").rename("O'Brien/best.pt")
    assert registry.find("O'Brien/best.pt").cost(80, 64) == registry.find("yolov8n").cost(80, 64)
