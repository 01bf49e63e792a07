import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import linprog

import ratiorl as rr
from ratiorl.optimise.problem import nearest
from ratiorl.optimise.rulebook import Rulebook

ASSETS = tuple("ABCDEFGH")


def limits_of(mandate, cap, exposure, floor=0.0, leverage=1.0):
    terms = {"min_exposure": exposure, "min_weight": floor, "max_leverage": leverage}
    return Rulebook.of(rr.Context(mandate=mandate, **terms), ASSETS, min(cap, leverage)).limits


@pytest.mark.parametrize("seed", range(25))
def test_the_nearest_allowed_portfolio_is_the_one_a_solver_finds(seed):
    rng = np.random.default_rng(seed)
    mandate = rr.Mandate(
        min_weight={"A": 0.05, "H": rng.uniform(0, 0.1)},
        groups={
            "one": rr.Group(["A", "B", "C", "D"], max_weight=rng.uniform(0.25, 0.6)),
            "two": rr.Group(["C", "D", "E"], rng.uniform(0, 0.35), 0.7),
        },
    )
    limits = limits_of(mandate, rng.uniform(0.2, 0.6), 1.0)
    wish = rng.dirichlet(np.full(8, 0.3)) * 0.992 + 0.001
    w = cp.Variable(8, bounds=[limits.low, limits.high])
    groups = limits.sums.matrix @ w
    rules = [
        cp.sum(w) == 1,
        groups >= limits.sums.low.clip(-9),
        groups <= limits.sums.high.clip(max=9),
    ]
    cp.Problem(cp.Minimize(cp.sum_squares(w - wish)), rules).solve(
        cp.OSQP, eps_abs=1e-9, eps_rel=1e-9
    )
    np.testing.assert_allclose(nearest(wish, limits, np.full(8, True)), w.value, atol=1e-5)


def test_what_the_caps_leave_over_stays_in_cash():
    limits = limits_of(rr.Mandate(groups={"g": rr.Group(["A", "B"], max_weight=0.3)}), 0.25, 1)
    weights = nearest(np.full(8, 1 / 8), limits, np.arange(8) < 3)
    np.testing.assert_allclose(weights, [0.15, 0.15, 0.25, 0, 0, 0, 0, 0], atol=1e-9)


@pytest.mark.parametrize(
    ("mandate", "cap", "cause"),
    [
        (rr.Mandate(), 0.1, "only 80%"),
        (rr.Mandate(min_weight={"A": 0.6, "B": 0.6}), 1, "A, B adds up to 1.2"),
        (rr.Mandate(min_weight={"C": 0.4}), 0.3, "min_weight of C"),
        (rr.Mandate(max_weight={"Z": 0.4}), 1, "names Z"),
        (
            rr.Mandate(
                groups={
                    "tech": rr.Group(["A", "B"], max_weight=0.2),
                    "other": rr.Group(["G"], max_weight=0.5),
                    "chips": rr.Group(["A"], min_weight=0.3),
                }
            ),
            1,
            "met: group chips at least 0.3 against group tech at most 0.2. ",
        ),
    ],
)
def test_impossible_limits_are_refused_by_name(mandate, cap, cause):
    with pytest.raises(rr.InputError, match=cause):
        limits_of(mandate, cap, 1.0)


EVERYONE = np.full(8, True)


def test_a_cap_buys_no_asset_that_had_no_weight():
    limits = Rulebook.of(rr.Context(max_weight=0.4), ASSETS).limits
    three, two = (np.r_[x, np.zeros(5)] for x in ([0.7, 0.2, 0.1], [0.6, 0.4, 0]))
    np.testing.assert_allclose(nearest(three, limits, EVERYONE), [0.4, 0.35, 0.25, 0, 0, 0, 0, 0])
    np.testing.assert_allclose(nearest(two, limits, EVERYONE), [0.4, 0.4, 0, 0, 0, 0, 0, 0])


@pytest.mark.parametrize(
    ("floor", "expected"), [(0.4, [0.5, 0.4, 0, 0, 0.1]), (0.7, [0.2, 0.5, 0.1, 0.1, 0.1])]
)
def test_a_minimum_buys_new_assets_only_as_far_as_it_must(floor, expected):
    mandate = rr.Mandate({"E": 0.1}, groups={"g": rr.Group(["B", "C", "D"], floor)})
    found = nearest(np.r_[0.9, 0.1, np.zeros(6)], limits_of(mandate, 0.5, 1), EVERYONE)
    np.testing.assert_allclose(found, [*expected, 0, 0, 0], atol=1e-9)


def test_limits_in_near_conflict_settle_exactly():
    halves = {"a": rr.Group(ASSETS[:4], None, 0.5), "b": rr.Group(ASSETS[4:], None, 0.499999)}
    limits = limits_of(rr.Mandate(groups=halves), 1, 0.5)
    found = nearest(np.arange(1, 9) / 36, limits, EVERYONE)
    np.testing.assert_allclose(limits.sums.matrix @ found, [0.5, 0.499999], atol=1e-10)


@pytest.mark.parametrize("seed", range(10))
def test_any_wish_is_brought_inside_any_possible_limits_and_changes_sides_only_if_it_must(seed):
    rng = np.random.default_rng(seed)
    for _ in range(20):
        inside = rng.dirichlet(np.ones(8))
        groups = {}
        for name in range(rng.integers(6)):
            members = rng.permutation(8)[: rng.integers(1, 7)]
            total, (below, above) = inside[members].sum(), rng.choice([0, 1e-4, 0.1], 2)
            bounds = max(total - below, 0), min(total + above, 1)
            groups[str(name)] = rr.Group([ASSETS[i] for i in members], *bounds)
        floor, leverage = [(0, 1), (-0.2, 1.5)][rng.integers(2)]
        limits = limits_of(rr.Mandate(groups=groups), inside.max() + 0.01, 1, floor, leverage)
        wish = rng.normal(0.1, 0.3, 8).clip(5 * floor) * (rng.random(8) < 0.6)
        found, slack = nearest(wish, limits, EVERYONE), 1e-8
        assert np.abs(found).sum() <= leverage + slack
        if (found * wish < 0).any():
            sides = np.where(wish < 0, -1, 1)
            rows = np.r_[limits.sums.matrix, -limits.sums.matrix, [sides]]
            ends = np.r_[limits.sums.high, -limits.sums.low, leverage].clip(max=9)
            bounds = np.c_[limits.low * (sides < 0), limits.high * (sides > 0)]
            assert not linprog(0 * wish, rows, ends, bounds=bounds).success
        assert found.min() >= floor and (found <= limits.high).all()
        assert (limits.sums.matrix @ found <= limits.sums.high.clip(max=9) + slack).all()
        assert (limits.sums.matrix @ found >= limits.sums.low.clip(-9) - slack).all()


def test_each_side_of_a_book_keeps_its_total_if_it_can():
    limits = Rulebook.of(rr.Context(min_weight=-0.5), ASSETS).limits
    wish = np.r_[0.25, 0.25, -0.25, -0.25, np.zeros(4)]
    found = [nearest(wish, limits, np.arange(8) >= gone)[:4] for gone in (1, 2)]
    np.testing.assert_allclose(found, [[0, 0.5, -0.25, -0.25], [0, 0, 0, 0]], atol=1e-9)
