import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import Bounds, LinearConstraint, milp

from leafdata.curate.split.stratify import FREE, stratify

SHARES, THIRDS = (0.8, 0.1, 0.1), (1 / 3,) * 3


def random_groups(random, groups, classes):
    photos = random.integers(1, 5, groups)
    has = np.eye(classes)[np.arange(groups) % classes] + (random.random((groups, classes)) < 0.15)
    return np.c_[photos, has.clip(0, 1) * (1 + random.poisson(2 * photos[:, None], (groups, classes)))]


def worst_gap(counts, slots, shares):
    held = np.stack([counts[slots == slot].sum(axis=0) for slot in range(len(shares))]) / counts.sum(axis=0)
    return np.abs(held - np.array(shares)[:, None]).max()


def least_possible_gap(counts, shares):
    """By an exact solver, among the deals that give every slot some of everything."""
    groups, things = counts.shape
    held, wanted = np.kron(np.eye(len(shares)), (counts / counts.sum(axis=0)).T), np.repeat(shares, things)
    gap = np.ones((len(held), 1))
    constraints = [
        LinearConstraint(np.c_[np.tile(np.eye(groups), len(shares)), np.zeros(groups)], 1, 1),
        LinearConstraint(np.c_[held, -gap], ub=wanted),
        LinearConstraint(np.c_[held, gap], lb=wanted),
        LinearConstraint(np.c_[held > 0, 0 * gap], lb=1),
    ]
    is_gap = np.arange(held.shape[1] + 1) == held.shape[1]
    return milp(is_gap, constraints=constraints, integrality=~is_gap, bounds=Bounds(0, 1)).fun


@given(st.integers(0, 10**6), st.integers(1, 6))
def test_every_share_is_met_and_kept_slots_stay(seed, classes):
    counts = random_groups(np.random.default_rng(seed), 400, classes)
    kept = np.where(np.arange(400) < 20, np.arange(400) % 3, FREE)
    slots = stratify(counts, SHARES, np.ones((3, classes + 1)), kept, seed)
    assert worst_gap(counts, slots, SHARES) < 0.015
    assert (slots[:20] == kept[:20]).all()


def beyond_the_solver(seed, groups, classes, shares):
    counts = random_groups(np.random.default_rng(seed), groups, classes)
    slots = stratify(counts, shares, np.ones((3, classes + 1)), np.full(groups, FREE), seed)
    assert all(counts[slots == slot].sum(axis=0).all() for slot in range(3))
    return worst_gap(counts, slots, shares) - max(0.015, least_possible_gap(counts, shares) + 1e-5)


# Fixed cases, since the search is a heuristic, and Hypothesis draws others whenever the source changes.
@pytest.mark.slow
@pytest.mark.parametrize("shares", [SHARES, THIRDS])
@pytest.mark.parametrize("seed", range(12))
def test_small_cases_come_as_near_as_an_exact_solver(shares, seed):
    assert beyond_the_solver(seed, 9 + seed % 10, 1 + seed % 3, shares) <= 0


def test_the_one_known_miss_is_under_a_point():
    assert beyond_the_solver(10**6, 17, 3, THIRDS) < 0.01


def test_seeds_give_really_different_deals():
    counts = random_groups(np.random.default_rng(0), 300, 4)
    tested = [stratify(counts, SHARES, np.ones((3, 5)), np.full(300, FREE), seed) == 2 for seed in range(6)]
    assert max((one & other).sum() / one.sum() for index, one in enumerate(tested) for other in tested[:index]) < 0.35
