import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env

import ratiorl as rr
from tests.markets import random_market

PRICES = random_market(1500, 3)
MENU = rr.SingleAssets()
ENV = rr.MarketEnv(PRICES[:"2003"], menu=MENU)


def walk(env, action, steps=300):
    env.reset(seed=0)
    found = [env.step(action) for _ in range(steps)]
    return np.array([(reward, info["gain"], info["cost"]) for _, reward, _, _, info in found]).T


def test_the_market_passes_gymnasiums_checker():
    check_env(ENV, skip_render_check=True)


def test_the_reward_is_zero_on_average_for_the_best_fixed_action_and_less_for_the_rest():
    strategy = rr.OmegaRL(menu=MENU, regimes=rr.Regimes([]), shrink=False)
    mdp = strategy.camdp(PRICES[:"2003"])
    assert ENV.rho == pytest.approx((mdp.reward / mdp.cost).diagonal().max())
    reward, gain, loss = walk(ENV, 1)
    np.testing.assert_allclose(reward, gain - ENV.rho * loss)


def test_train_sees_gain_and_loss_apart_whatever_rho_is():
    gross = rr.MarketEnv(PRICES[:"2003"], menu=MENU, rho=0)
    first, second = (rr.train(rr.LinearCARVI(), env, 500) for env in (ENV, gross))
    np.testing.assert_array_equal(first.policy.weights, second.policy.weights)
    assert first.curve.ratio.mean() > 0.5


@pytest.mark.parametrize(
    ("answer", "mix"), [(1, {"A1": 1}), ([0.5, 0, 0.5], {"A0": 0.5, "A2": 0.5})]
)
def test_an_action_or_shares_are_traded_as_the_same_fixed_mix(answer, mix):
    strategies = {"rule": rr.EnvPolicy(lambda seen: answer, menu=MENU), "mix": rr.FixedMix(mix)}
    returns = rr.compare(PRICES, strategies).returns
    np.testing.assert_array_equal(returns.rule, returns.mix)


def test_a_policy_sees_in_a_backtest_what_its_env_would_show():
    seen = []

    def level(prices):
        return pd.Series(np.arange(len(prices), dtype=float), prices.index)

    env = rr.MarketEnv(PRICES[:"2003"], menu=MENU, regimes=rr.Regimes([level]))
    policy = rr.EnvPolicy(lambda observation: seen.append(observation) or 2, env)
    result = rr.compare(PRICES, {"mine": policy}, start="2004-01-01")
    row, trained = PRICES.index.get_loc(result.weights["mine"].index[1]) - 1, env.outcomes.signals
    np.testing.assert_allclose(seen[1], [(row - trained.mean()) / trained.std(), 0, 0, 1])


def test_a_policy_is_never_tested_on_dates_that_its_env_has_seen():
    policy = rr.train(rr.LinearCARVI(), ENV, 200).policy
    with pytest.raises(rr.RatioRLError, match="seen prices to 2003-12-31"):
        rr.compare(PRICES, {"mine": rr.EnvPolicy(policy, ENV)}, start="2003-01-01")
    with pytest.raises(rr.InputError, match="needs the env"):
        rr.EnvPolicy(policy)


def test_train_is_handed_only_the_past_at_each_refit():
    ends = []
    policy = rr.EnvPolicy(train=lambda env: ends.append(env.last_date) or (lambda seen: 0))
    rr.compare(PRICES, {"mine": policy}, start="2004-01-01")
    assert ends == [pd.Timestamp("2003-12-31"), pd.Timestamp("2004-12-31")]


@pytest.mark.parametrize("answer", [3, -1, 0.5, (0, None), [1, 1, 1], "A0"])
def test_an_answer_that_is_no_action_is_refused(answer):
    with pytest.raises(rr.InputError, match="an action from 0 to 2"):
        rr.EnvPolicy(lambda seen: answer, menu=MENU).fit(PRICES).weights(PRICES)
