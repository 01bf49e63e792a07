import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq

import ratiorl as rr
from tests.markets import as_prices, random_market

BOOK = {"A0": 0.8, "A1": 0.7, "A2": -0.3}
GEARED = {"min_weight": -0.5, "max_leverage": 2}


def share_by_share(market, targets, capital, flows, rate, fee, borrow, margin):
    """An account in shares and cash, with none of the library's code."""
    prices, moves = market.prices, market.prices.pct_change(fill_method=None).fillna(0)
    shares, cash, values, paid = 0 * prices.iloc[0], capital, {}, 0.0
    for row in range(prices.index.get_loc(targets.index[0]), len(prices)):
        date, price = prices.index[row], prices.iloc[row]
        if values:
            years = (date - prices.index[row - 1]).days / 365.25
            short = -(shares * prices.iloc[row - 1]).clip(upper=0).sum()
            charge = (borrow * short + margin * max(-cash, 0)) * years
            cash = cash * (1 + rate) ** (1 / (365.25 * 5 / 7)) - charge
        cash += flows.get(date, 0)
        if date in targets.index:
            volatility = np.sqrt((moves.iloc[row - 62 : row + 1] ** 2).mean())
            money = (market.volumes * prices).iloc[row - 20 : row + 1].mean()
            target, linear = targets.loc[date], fee + market.spreads.loc[date] / 2
            held = shares * price

            def cost(left, terms=(target, held, linear, volatility, money)):
                size = (terms[0] * left - terms[1]).abs()
                return (size * (terms[2] + terms[3] * np.sqrt(size / terms[4]))).sum()

            worth = cash + held.sum()
            left = brentq(lambda x, worth=worth: x + cost(x) - worth, 0, worth, xtol=1e-9)
            shares, cash, paid = target * left / price, left * (1 - target.sum()), paid + cost(left)
        values[date] = cash + (shares * price).sum()
    return pd.Series(values), paid


@pytest.mark.parametrize("seed", range(2))
def test_the_ledger_matches_an_account_kept_share_by_share(seed):
    prices, rng = random_market(260, 4, seed), np.random.default_rng(seed)
    noise = [pd.DataFrame(rng.uniform(1, 3, prices.shape), *prices.axes) for _ in range(2)]
    market = rr.Market(prices, volumes=2e4 * noise[0], spreads=4e-4 * noise[1])
    table = pd.DataFrame(rng.normal([0.7, 0.6, -0.3, 0], 0.04, prices.shape), *prices.axes)
    flows = pd.Series([3e5, -5e5], pd.to_datetime(["2000-07-03", "2000-10-02"]))
    days = pd.Series(1.03 ** (1 / (365.25 * 5 / 7)) - 1, prices.index)
    terms = {"capital": 2e6, "borrow_bps": 300, "margin_bps": 200, "flows": flows} | GEARED
    terms |= {"warmup": 80, "risk_free": rr.RiskFree.from_returns(days)}
    result = rr.compare(market, {"s": rr.Weights(table, every_row=False)}, **terms)
    targets = table.shift(1).loc[result.weights["s"].index]
    value, paid = share_by_share(market, targets, 2e6, flows, 0.03, 0.001, 0.03, 0.02)
    np.testing.assert_allclose(result.value.s, value, rtol=1e-10)
    assert result.trades.cost.sum() == pytest.approx(paid, rel=1e-8)
    assert result.trades.impact.sum() > result.trades.fee.sum()
    np.testing.assert_allclose(result.holdings["s"].loc[targets.index], targets, atol=1e-12)

    parts = result.contributions("s")
    earned = result.holdings["s"].shift(1) * prices.pct_change(fill_method=None)
    np.testing.assert_allclose(parts[prices.columns][1:], earned.loc[parts.index][1:], atol=1e-14)
    assert parts.costs.drop(targets.index[1:])[1:].abs().max() < 1e-14
    assert parts.costs.sum() == pytest.approx(-result.runs["s"].books.costs.sum(), rel=0.02)


def test_shorts_and_borrowed_cash_pay_their_rates():
    prices = as_prices(np.zeros((1, 3)), "2001-01-01", "365D")
    terms = {"warmup": 0, "lag": 0, "fee_bps": 0} | GEARED
    result = rr.compare(prices, {"s": rr.FixedMix(BOOK)}, **terms)
    assert result.returns.s.item() == pytest.approx(-(0.3 * 0.005 + 0.2 * 0.01) * 365 / 365.25)


def test_ruin_ends_a_strategy_on_its_date_and_spares_the_others():
    moves = np.zeros((90, 3))
    moves[40:46, 2] = 0.4
    strategies = {"short": rr.FixedMix(BOOK), "even": rr.EqualWeight()}
    terms = {"warmup": 0, "lag": 0, "rebalance": "yearly", "threshold": 0.02} | GEARED
    result = rr.compare(prices := as_prices(moves), strategies, **terms)
    # 0.3 × (1.4⁵ − 1) is the first loss of over 1.
    assert result.ruined == {"short": (date := prices.index[45])}
    assert result.value.short[date:].eq(0).all() and result.returns.short[date] == -1
    assert not result.excess_returns.short[date:][1:].any()
    assert not result.holdings["short"][date:].any(axis=None)
    np.testing.assert_allclose(result.contributions("short").sum(axis=1), result.returns.short)
    assert result.summary().growth_rate.short == -1


def test_shorts_and_leverage_must_be_asked_for():
    with pytest.raises(rr.InputError, match="unless min_weight"):
        rr.compare(random_market(), {"s": rr.FixedMix(BOOK)})
    with pytest.raises(rr.InputError, match="unless max_leverage"):
        rr.compare(random_market(), {"s": rr.FixedMix({"A0": 0.8, "A1": 0.7})})


def test_a_book_over_the_leverage_cap_is_scaled_down():
    prices, context = random_market(50, 3), rr.Context(min_weight=-1, max_leverage=1.2)
    weights = rr.FixedMix(BOOK).fit(prices, context).weights(prices)
    np.testing.assert_allclose(weights, np.array([*BOOK.values()]) * 1.2 / 1.8)


@pytest.mark.parametrize(
    ("target", "cap", "reached"), [(0.05, 1, True), (0.3, 3, True), (0.9, 2, False)]
)
def test_a_volatility_target_scales_weights_within_the_limits(target, cap, reached):
    prices = random_market(400)
    context = rr.Context(target_volatility=target, max_leverage=cap)
    weights = rr.EqualWeight().fit(prices, context).weights(prices)
    year = prices.pct_change(fill_method=None)[-261:] @ weights
    recent = ((year - year.mean()) ** 2).ewm(halflife=15).mean().iloc[-1]  # three weeks
    assert weights.nunique() == 1
    if reached:
        assert (261 * (0.65 * recent + 0.35 * year.var())) ** 0.5 == pytest.approx(target, rel=5e-3)
    else:
        assert weights.sum() == pytest.approx(cap)


def test_a_delisted_short_is_covered_and_gains_nothing_from_the_assumed_loss():
    prices = as_prices(np.zeros((60, 3)))
    prices.iloc[20:, 2] = np.nan
    terms = {"warmup": 0, "lag": 0, "fee_bps": 0, "borrow_bps": 0, "margin_bps": 0} | GEARED
    result = rr.compare(prices, {"s": rr.FixedMix(BOOK)}, delisting_loss=0.5, **terms)
    assert result.value.s.iloc[-1] == pytest.approx(1) and result.holdings["s"].A2.iloc[-1] == 0
