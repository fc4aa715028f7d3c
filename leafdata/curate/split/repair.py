"""Restores the balance of a stored split by moving as few photos as it takes."""

import numpy as np
from numpy.typing import NDArray

from leafdata.core.boxes import Floats

type Slots = NDArray[np.int64]

_SLACK = 0.02  # of each thing, beyond the gap that a new draw leaves
_WHOLE_GROUPS = 300  # the largest; the others are so small that rounding does for them
_MOST_NODES = 300


def repaired(counts: Floats, shares: Floats, slots: Slots, fresh: Slots, staying: Floats) -> Slots | None:
    """`slots`, changed until it is about as even as the `fresh` draw; or None, if no such change is found.

    Args:
        counts: (groups, things), as `stratify` takes them.
        staying: (groups, slots): how many photos would stay where they are, if the group went there.
    """
    counts = counts[:, counts.sum(axis=0) > 0]
    wanted, drawn, held = (
        np.outer(shares, counts.sum(axis=0)),
        _held(counts, fresh, shares),
        _held(counts, slots, shares),
    )
    leeway = abs(drawn - wanted).max(axis=0) + np.maximum(_SLACK * counts.sum(axis=0), 1)
    least, most = np.maximum(wanted - leeway, drawn > 0), wanted + leeway
    if ((held >= least) & (held <= most)).all():
        return slots

    from scipy import optimize, sparse

    groups, places = staying.shape
    whole = counts[:, 0] >= np.sort(counts[:, 0])[-min(groups, _WHOLE_GROUPS)] + (groups > _WHOLE_GROUPS)
    solution = optimize.milp(
        -(staying + (slots[:, None] == range(places)) / (2 * groups)).ravel(),
        integrality=whole.repeat(places),
        bounds=optimize.Bounds(0, 1),
        constraints=[
            optimize.LinearConstraint(sparse.kron(sparse.eye_array(groups), np.ones((1, places))), 1, 1),
            optimize.LinearConstraint(sparse.kron(counts.T, sparse.eye_array(places)), least.T.ravel(), most.T.ravel()),
        ],
        options={"node_limit": _MOST_NODES},
    )
    if solution.x is None:
        return None
    found: Slots = solution.x.reshape(groups, places).argmax(axis=1)
    return found if (_held(counts, found, shares)[drawn > 0] > 0).all() else None


def _held(counts: Floats, slots: Slots, shares: Floats) -> Floats:
    return np.asarray((np.arange(len(shares))[:, None] == slots) @ counts)
