import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import ratiorl as rr
from tests.camdps import random_camdp


@pytest.mark.parametrize("env", [rr.CAMDPEnv(random_camdp(0)), rr.CostAwareMountainCar()])
def test_gymnasiums_checker_passes(env):
    check_env(env, skip_render_check=True)


def test_a_long_walk_earns_the_exact_ratio():
    mdp, actions = random_camdp(0), [2, 0, 1, 1]
    env, totals = rr.CAMDPEnv(mdp), np.zeros(2)
    state, _ = env.reset(seed=0)
    for _ in range(20_000):
        state, reward, _, _, info = env.step(actions[state])
        totals += reward, info["cost"]
    assert totals[0] / totals[1] == pytest.approx(rr.evaluate(mdp, actions).ratio, rel=0.02)


def test_the_car_pays_by_zone_and_stays_at_the_goal_until_time_is_up():
    env = rr.CostAwareMountainCar()
    (position, velocity), _ = env.reset(seed=0)
    costs, arrived = [], None
    for step in range(1, 501):
        action = 2 if velocity > 0 else 0
        (position, velocity), reward, terminated, truncated, info = env.step(action)
        assert (reward, terminated, truncated) == (1, False, step == 500)
        assert info["cost"] == (1 if position <= 0.2 else 0.1 if position < 0.5 else 0.01)
        assert arrived in (None, position)
        arrived = position if info["at_goal"] else None
        costs.append(info["cost"])
    assert set(costs) == {1, 0.1, 0.01}
    assert env.reset()[0][0] < 0
