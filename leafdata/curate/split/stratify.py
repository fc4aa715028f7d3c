"""Deals whole groups into slots so that every counted thing gets its share in each."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from leafdata.core.boxes import Floats

FREE = -1
PATIENCE = 1500

# Shares are whole numbers of this unit, so every sum is exact and every system makes the same choices.
_UNIT = 2.0**22
_SAMPLE = 128
_MOST_ROUNDS = 400
_IDLE_ROUNDS = 3
_NEAR_ENOUGH = round(0.014 * _UNIT)
_CELLS_IN_A_STEP = 12_000


def stratify(
    counts: Floats,
    shares: Sequence[float],
    needs: Floats,
    slots: NDArray[np.int64],
    seed: int,
    patience: int = PATIENCE,
) -> NDArray[np.int64]:
    """The slot of each group.

    Args:
        counts: (groups, things): how many photos, boxes of a class and so on each group holds.
        shares: What each slot should get of every thing.
        needs: (slots, things): the cost of a slot having none of a thing, where missing a share wholly costs 1.
        slots: The slot that each group must keep, or `FREE`.
        patience: How many steps without gain end the search, while some share is over 1.4 points off.
    """
    generator = np.random.default_rng(seed)
    present = counts.sum(axis=0) > 0
    counts, needs = counts[:, present], needs[:, present]
    portions = np.ceil(counts / counts.sum(axis=0) * _UNIT)
    free = slots == FREE
    slots = _first_assignment(portions, np.array(shares), slots, generator)
    search = _Search(portions, np.array(shares), np.round(needs * _UNIT**2), slots, free, generator)
    idle = 0
    for _ in range(_MOST_ROUNDS):
        moved = [search.improve(*pair) for pair in combinations(range(len(shares)), 2)]
        idle = 0 if any(moved) else idle + 1
        if idle == _IDLE_ROUNDS:
            break
    search.narrow_the_worst_gap(min(patience, 60 * int(free.sum())))
    return slots


def _first_assignment(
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
    """Narrows the gaps between held and wanted shares, by moving one group or swapping two."""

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
        """Make the exchange between two slots that most lowers the squared gaps, if any in a sample does."""
        ours, theirs = self._sample(one, _SAMPLE), self._sample(other, _SAMPLE)
        given, taken = self._portions[ours], self._portions[theirs]
        cost = self._squares_after(one, given, taken) + self._squares_after(other, taken, given).T
        row, column = divmod(int(cost.argmin()), len(theirs))
        if cost[row, column] >= cost[-1, -1]:
            return False
        self._exchange(one, ours[row], other, theirs[column])
        return True

    def narrow_the_worst_gap(self, patience: int) -> None:
        """Few or large groups leave gaps that no single exchange narrows, so this walks uphill too (a tabu search).

        It first aims below the widest gap so far, and then narrows the others without widening that.
        """
        for margin, most_idle in ((_UNIT // 2000, patience), (0, patience // 4)):
            best, kept = self._standing(), (self._slots.copy(), self._held.copy())
            resting_until, last_gain = np.zeros(len(self._portions), int), 0
            for step in range(4 * most_idle):
                if best[1] <= _NEAR_ENOUGH or step - last_gain > most_idle:
                    break
                moved = self._step(best[1] - margin, resting_until > step)
                resting_until[moved] = (
                    step + 2 + self._generator.integers(min(5, len(resting_until) // 4 + 1), size=len(moved))
                )
                if (standing := self._standing()) < best:
                    best, kept, last_gain = standing, (self._slots.copy(), self._held.copy()), step
            self._slots[:], self._held[:] = kept

    def _standing(self) -> tuple[float, float, float]:
        """What slots wholly lack, the widest gap, and all gaps beyond what is near enough. Less is better."""
        gaps = abs(self._held - self._wanted)
        return ((self._held == 0) * self._needs).sum(), gaps.max(), (np.maximum(gaps - _NEAR_ENOUGH, 0) ** 2).sum()

    def _step(self, aim: float, resting: NDArray[np.bool_]) -> list[int]:
        """Make the least bad exchange between a slot that is off and any other, and return the groups that moved."""
        off = np.flatnonzero(
            (abs(self._held - self._wanted) > _NEAR_ENOUGH).any(axis=1) | (self._held == 0).any(axis=1)
        )
        one = int(off[self._generator.integers(len(off))])
        other = (one + 1 + int(self._generator.integers(len(self._held) - 1))) % len(self._held)
        size = max(8, int((_CELLS_IN_A_STEP / self._held.shape[1]) ** 0.5))
        ours, theirs = (groups[~resting[groups]] for groups in (self._sample(one, size), self._sample(other, size)))
        change = self._portions[theirs] - self._portions[ours, None]
        cost = self._excess(one, self._held[one] + change, aim) + self._excess(other, self._held[other] - change, aim)
        cost[-1, -1] = np.inf
        row, column = divmod(int(cost.argmin()), len(theirs))
        return self._exchange(one, ours[row], other, theirs[column])

    def _excess(self, slot: int, held: Floats, aim: float) -> Floats:
        gaps = abs(held - self._wanted[slot])
        beyond = np.maximum(gaps - _NEAR_ENOUGH, 0) ** 2 + np.maximum(gaps - aim, 0) * (_UNIT / 4)
        cost: Floats = (beyond + (held == 0) * self._needs[slot]).sum(axis=2)
        return cost

    def _exchange(self, one: int, ours: int, other: int, theirs: int) -> list[int]:
        change = self._portions[theirs] - self._portions[ours]
        self._held[one] += change
        self._held[other] -= change
        moved = {group: slot for group, slot in ((ours, other), (theirs, one)) if group < len(self._slots)}
        self._slots[list(moved)] = list(moved.values())
        return list(moved)

    def _sample(self, slot: int, size: int) -> NDArray[np.int64]:
        """Some of the slot's free groups: half at random, half for what it holds too much of."""
        groups = np.flatnonzero(self._free & (self._slots == slot))
        if len(groups) > size:
            drawn = self._generator.choice(groups, min(len(groups), 16 * size), replace=False)
            excess = self._portions[drawn] @ (self._held[slot] - self._wanted[slot])
            groups = np.r_[drawn[: size // 2], drawn[np.argsort(-excess, kind="stable")[: size // 2]]]
        return np.append(groups, len(self._slots))

    def _squares_after(self, slot: int, given: Floats, taken: Floats) -> Floats:
        left = self._held[slot] - given
        gaps = left - self._wanted[slot]
        squares = (gaps**2).sum(axis=1)[:, None] + 2 * gaps @ taken.T + (taken**2).sum(axis=1)
        cost: Floats = squares + ((left == 0) * self._needs[slot]) @ (taken == 0).T
        return cost
