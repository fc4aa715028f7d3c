import re
from collections import OrderedDict
from pathlib import Path

import torch
from torchvision.models.detection import fasterrcnn_mobilenet_v3_large_fpn

import leafdata
from leafdata.detectors import torch_compat

ONE, TWO = torch.ones(1), torch.full((1,), 2.0)


def test_tensors_are_found_and_changed_in_any_nest():
    nest = OrderedDict(maps=[ONE, None], more=({"deep": TWO}, 3))
    assert torch_compat.tensors_in(nest) == [ONE, TWO]
    assert torch_compat.map_tensors(torch.neg, nest) == OrderedDict(maps=[-ONE, None], more=({"deep": -TWO}, 3))


def test_the_proposals_are_scaled_in_training_and_in_prediction():
    rpn = fasterrcnn_mobilenet_v3_large_fpn(weights_backbone=None).rpn
    torch_compat.scale_proposals(rpn, 0.25)
    counts = [(rpn.train(mode).pre_nms_top_n(), rpn.post_nms_top_n()) for mode in (True, False)]
    assert counts == [(500, 500), (250, 250)]


def test_no_other_module_uses_a_private_name_of_pytorchs():
    private = re.compile(r"\b(torch|torchvision|rpn)(\.\w+)*\._[a-zA-Z]")
    files = Path(leafdata.__file__).parent.rglob("*.py")
    assert [file.name for file in files if private.search(file.read_text("utf-8"))] == ["torch_compat.py"]
