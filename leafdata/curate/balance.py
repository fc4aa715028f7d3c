"""Deals whole groups into slots so that every counted thing gets its share in each."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from leafdata.core.boxes import Floats

FREE = -1

# Shares are whole numbers of this unit, so every sum is exact and every system makes the same choices.
_UNIT = 2.0**22
_SAMPLE = 128
_MOST_ROUNDS = 400
_IDLE_ROUNDS = 3


def deal(
    counts: Floats, shares: Sequence[float], needs: Floats, slots: NDArray[np.int64], seed: int
) -> NDArray[np.int64]:
    """The slot of each group.

    Args:
        counts: (groups, things): how many photos, boxes of a class and so on each group holds.
        shares: What each slot should get of every thing.
        needs: (slots, things): the cost of a slot having none of a thing, where missing a share wholly costs 1.
        slots: The slot that each group must keep, or `FREE`.
    """
    generator = np.random.default_rng(seed)
    present = counts.sum(axis=0) > 0
    counts, needs = counts[:, present], needs[:, present]
    portions = np.ceil(counts / counts.sum(axis=0) * _UNIT)
    free = slots == FREE
    slots = _first_deal(portions, np.array(shares), slots, generator)
    search = _Search(portions, np.array(shares), np.round(needs * _UNIT**2), slots, free, generator)
    idle = 0
    for _ in range(_MOST_ROUNDS):
        moved = [search.improve(*pair) for pair in combinations(range(len(shares)), 2)]
        idle = 0 if any(moved) else idle + 1
        if idle == _IDLE_ROUNDS:
            break
    return slots


def _first_deal(
    portions: Floats, shares: Floats, slots: NDArray[np.int64], generator: np.random.Generator
) -> NDArray[np.int64]:
    """Shuffle the free groups, and cut those that matter most to one thing into what each slot still lacks of it."""
    slots = slots.copy()
    main_thing = portions.argmax(axis=1)
    for thing in np.argsort((portions > 0).sum(axis=0), kind="stable"):
        groups = generator.permutation(np.flatnonzero((slots == FREE) & (main_thing == thing)))
        if len(groups):
            held = np.bincount(slots[slots != FREE], portions[slots != FREE, thing], len(shares))
            lacking = (np.round(shares * portions[:, thing].sum()) - held).clip(1)
            sizes = portions[groups, thing]
            middles = (sizes.cumsum() - sizes / 2) / sizes.sum()
            slots[groups] = np.searchsorted(lacking.cumsum() / lacking.sum(), middles)
    return slots


class _Search:
    """Lowers the squared gaps between held and wanted shares, by moving one group or swapping two."""

    def __init__(
        self,
        portions: Floats,
        shares: Floats,
        needs: Floats,
        slots: NDArray[np.int64],
        free: NDArray[np.bool_],
        generator: np.random.Generator,
    ) -> None:
        # The last row is "no group", which makes a move one more swap.
        self._portions = np.vstack([portions, np.zeros(portions.shape[1])])
        self._wanted = np.round(np.outer(shares, portions.sum(axis=0)))
        self._held = np.stack([portions[slots == slot].sum(axis=0) for slot in range(len(shares))])
        self._needs, self._slots, self._free, self._generator = needs, slots, free, generator

    def improve(self, one: int, other: int) -> bool:
        """Make the best exchange between two slots among a sample of their groups, if any helps."""
        ours, theirs = self._sample(one), self._sample(other)
        given, taken = self._portions[ours], self._portions[theirs]
        cost = self._cost_after(one, given, taken) + self._cost_after(other, taken, given).T
        row, column = divmod(int(cost.argmin()), len(theirs))
        if cost[row, column] >= cost[-1, -1]:
            return False
        self._held[one] += taken[column] - given[row]
        self._held[other] -= taken[column] - given[row]
        for group, slot in ((ours[row], other), (theirs[column], one)):
            if group < len(self._slots):
                self._slots[group] = slot
        return True

    def _sample(self, slot: int) -> NDArray[np.int64]:
        """Some of the slot's free groups: half at random, half for what it holds too much of."""
        groups = np.flatnonzero(self._free & (self._slots == slot))
        if len(groups) > _SAMPLE:
            drawn = self._generator.choice(groups, min(len(groups), 16 * _SAMPLE), replace=False)
            excess = self._portions[drawn] @ (self._held[slot] - self._wanted[slot])
            groups = np.r_[drawn[: _SAMPLE // 2], drawn[np.argsort(-excess, kind="stable")[: _SAMPLE // 2]]]
        return np.append(groups, len(self._slots))

    def _cost_after(self, slot: int, given: Floats, taken: Floats) -> Floats:
        left = self._held[slot] - given
        gaps = left - self._wanted[slot]
        squares = (gaps**2).sum(axis=1)[:, None] + 2 * gaps @ taken.T + (taken**2).sum(axis=1)
        cost: Floats = squares + ((left == 0) * self._needs[slot]) @ (taken == 0).T
        return cost
