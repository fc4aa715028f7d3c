"""Writes a network as ONNX, runs that, and hands it on to TensorRT."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor

from leafdata.core.boxes import Floats
from leafdata.core.errors import LeafdataError
from leafdata.core.images import Pixels
from leafdata.detectors.networks.inference import NetworkPredictor

_OPSET = 17
_SUREST = 20
_PIXELS_ALLOWED, _SCORE_ALLOWED = 0.1, 0.002
_SHARE_ALLOWED = 0.02  # of the highest score, where none is high enough to give a box


def to_onnx(predictor: NetworkPredictor, example: Pixels, classes: Sequence[str]) -> bytes:
    """For one picture at a time. The metadata is what Ultralytics' own tools look for."""
    network, buffer = predictor.network.to(memory_format=torch.contiguous_format), io.BytesIO()
    images = predictor.squared([example])[0].contiguous()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        network(images)  # so that what it caches for this size is constant in the trace
        names = {"input_names": ["images"], "output_names": ["output0"]}
        # Only the tracing exporter follows torchvision's detectors.
        torch.onnx.export(network, (images,), buffer, opset_version=_OPSET, dynamo=False, **names)  # type: ignore[arg-type]
    model = onnx.load_from_string(buffer.getvalue())
    metadata = {
        "task": "detect",
        "batch": 1,
        "stride": 32,
        "imgsz": [network.side] * 2,
        "names": dict(enumerate(classes)),
    }
    metadata["end2end"] = getattr(network.inner, "end2end", False)
    onnx.helper.set_model_props(model, {name: str(value) for name, value in metadata.items()})
    return bytes(model.SerializeToString())


def onnx_engine(model: bytes) -> Callable[[Tensor], Tensor]:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda images: torch.from_numpy(session.run(None, {"images": images.contiguous().numpy()})[0])


def largest_gaps(original: Sequence[Floats], exported: Sequence[Floats]) -> tuple[int, float, float]:
    """How many boxes were compared, and the largest gap of a corner and of a score. Too large a gap is an error.

    Each side's surest boxes are looked for among all of the other's, since equal scores may fall in any order.
    """
    gaps = [np.zeros((0, 6))]
    for pair in zip(original, exported, strict=True):
        for own, other in (pair, pair[::-1]):
            apart = np.abs(_clearly_surest(own)[:, None] - np.r_[other, np.full((1, 6), np.inf)])
            gaps.append(apart[np.arange(len(apart)), (apart * [1, 1, 1, 1, 100, 1e6]).max(2).argmin(1)])
    table = np.concatenate(gaps)
    pixels, score = float(table[:, :4].max(initial=0)), float(table[:, 4:].max(initial=0))
    if pixels > _PIXELS_ALLOWED or score > _SCORE_ALLOWED:
        raise LeafdataError(
            f"The exported model's boxes differ from PyTorch's, by up to {pixels:.2g} px and {score:.2g} in score. "
            "Nothing was written."
        )
    return len(table) // 2, pixels, score


def require_same_scores(predictor: NetworkPredictor, pictures: Sequence[Pixels]) -> None:
    """Of the exported copy, for a model that gives no box to compare."""
    network, gap = predictor.network, 0.0
    with torch.no_grad():
        for images in predictor.squared(pictures)[0].split(1):  # type: ignore[no-untyped-call]
            own, exported = (network.scores(run(images)).sort().values for run in (network, predictor.engine))
            gap = max(gap, float(((own - exported).abs().max() / own.max().clamp(min=1e-9)).nan_to_num(1)))
    if gap > _SHARE_ALLOWED:
        raise LeafdataError(
            f"The exported model's scores differ from PyTorch's, by up to {gap:.1%}. Nothing was written."
        )


def _clearly_surest(boxes: Floats) -> Floats:
    surest = boxes[np.argsort(-boxes[:, 4])[:_SUREST]]
    return surest.compress(surest[:, 4] > boxes[:, 4].min(initial=1) * 1.01, 0)  # not those at the edge of being cut


def to_tensorrt(onnx_file: Path, engine_file: Path, side: int) -> None:
    """In float32, since the selective scan needs it, and for the GPU that is here."""
    from ultralytics.utils.export import onnx2engine

    metadata: Mapping[str, str] = {entry.key: entry.value for entry in onnx.load(onnx_file).metadata_props}
    onnx2engine(str(onnx_file), engine_file, shape=(1, 3, side, side), metadata=metadata)
