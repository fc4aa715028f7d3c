"""Every private name of PyTorch's and torchvision's that leafdata uses, so that a new release can break only this."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only


def tensors_in(nest: object) -> list[Tensor]:
    """Those in any nest of lists, tuples and dictionaries."""
    return [leaf for leaf in tree_leaves(nest) if isinstance(leaf, Tensor)]


def map_tensors(change: Callable[[Tensor], Tensor], nest: object) -> Any:
    """The same nest, with each tensor changed."""
    return tree_map_only(Tensor, change, nest)


def scale_proposals(rpn: Any, share: float) -> None:
    """Let a region proposal network keep this share of its usual number, before NMS and after."""
    for counts in (rpn._pre_nms_top_n, rpn._post_nms_top_n):
        counts.update({mode: round(count * share) for mode, count in counts.items()})
