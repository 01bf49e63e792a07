import cvxpy as cp
import numpy as np
import pytest

import ratiorl as rr

ASSETS = tuple("ABCDEFGH")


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
    limits = mandate.limits(ASSETS, rng.uniform(0.2, 0.6), 1.0)
    wish = rng.dirichlet(np.full(8, 0.3)) * 0.992 + 0.001
    w = cp.Variable(8, bounds=[limits.low, limits.high])
    groups = limits.members @ w
    rules = [cp.sum(w) == 1, groups >= limits.group_low, groups <= limits.group_high]
    cp.Problem(cp.Minimize(cp.sum_squares(w - wish)), rules).solve(
        cp.OSQP, eps_abs=1e-9, eps_rel=1e-9
    )
    np.testing.assert_allclose(limits.nearest(wish, np.full(8, True)), w.value, atol=1e-5)


def test_what_the_caps_leave_over_stays_in_cash():
    limits = rr.Mandate(groups={"g": rr.Group(["A", "B"], max_weight=0.3)}).limits(ASSETS, 0.25, 1)
    weights = limits.nearest(np.full(8, 1 / 8), np.arange(8) < 3)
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
        mandate.limits(ASSETS, cap, 1.0)
