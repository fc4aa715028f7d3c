"""Grad-CAM (Selvaraju and others, 2017) for a detector: where the evidence for its confident boxes lies."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from leafdata.core.boxes import Floats
from leafdata.core.images import Pixels
from leafdata.detectors.networks.inference import NetworkPredictor
from leafdata.detectors.torch_compat import tensors_in


def heat_map(predictor: NetworkPredictor, picture: Pixels, threshold: float) -> Floats:
    """From 0 to 1, in the picture's shape. It explains the scores that reach the threshold, or else the highest."""
    network, features = predictor.network, list[Tensor]()
    images, ((scale, (left, top)),) = predictor.squared([picture])
    hooks = [
        layer.register_forward_hook(lambda _, __, output: features.extend(tensors_in(output)))
        for layer in network.feature_layers()
    ]
    try:
        scores = network.scores(network(images.requires_grad_()))[0]
    finally:
        for hook in hooks:
            hook.remove()
    maps = [each for each in features if each.ndim == 4 and each.requires_grad]
    explained = scores[scores >= min(threshold, float(scores.detach().max()))].sum()
    heat = images.new_zeros(1, 1, network.side, network.side)
    for activations, gradient in zip(maps, torch.autograd.grad(explained, maps, materialize_grads=True), strict=True):
        level = (activations.detach() * gradient.mean((2, 3), keepdim=True)).sum(1, keepdim=True).relu()
        heat += functional.interpolate(level * level[0, 0].numel(), network.side, mode="bilinear")
    width, height = (scale * picture.shape[1::-1]).round().astype(int)
    own = cv2.resize(heat[0, 0, top : top + height, left : left + width].cpu().numpy(), picture.shape[1::-1])
    return np.asarray(own / max(own.max(), 1e-30), np.float64)
