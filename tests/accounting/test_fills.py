"""The limits hold in the books, whatever cannot be traded, and untouched names are not traded."""

import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from tests.markets import random_market

TERMS = {"warmup": 20, "capital": 1e6, "threshold": 0, "splits": "real"}


def damaged_market(rng, rows=260, assets=8):
    """Holidays, halts both empty and filled forward, a delisting, and a change of members."""
    prices = random_market(rows, assets, int(rng.integers(1000)))
    prices = prices.mask(rng.random(prices.shape) < rng.choice([0, 0.03, 0.1]))
    prices.iloc[0] = prices.bfill().iloc[0]
    for i in range(3):
        start = int(rng.integers(30, rows - 80))
        halt = slice(start, start + int(rng.integers(3, 70)))
        prices.iloc[halt, i] = prices.iloc[:start, i].dropna().iloc[-1] if i == 1 else np.nan
    prices.iloc[int(rng.integers(100, rows)) :, 3] = np.nan
    members = pd.DataFrame(True, prices.index, prices.columns)
    members.iloc[int(rng.integers(60, rows + 100)) :, 4] = False
    return rr.Market(prices, members=members, volumes=prices * 0 + 1e5, spreads=0.001)


def restless(seed, leverage):
    """A new book at every decision, as geared as is allowed, that leaves some names alone."""

    def weights(prices, held):
        rng = np.random.default_rng([seed, len(prices)])
        sides, sizes = rng.permutation(len(held)) < 3, rng.random(len(held)) + 0.1
        longs, shorts = sizes * ~sides / sizes[~sides].sum(), sizes * sides / sizes[sides].sum()
        target = longs * (leverage + 1) / 2 - shorts * (leverage - 1) / 2
        kept = (rng.random(len(held)) < 0.4) & (held != 0).to_numpy()
        room = leverage - held[kept].abs().sum()
        if kept.all() or room <= 0:
            return target
        return np.where(kept, held, target * room / max(np.abs(target[~kept]).sum(), room))

    return weights


def stressed(seed):
    rng = np.random.default_rng(seed)
    market, leverage = damaged_market(rng), float(rng.choice([1, 1.6, 2]))
    terms = {
        "max_leverage": leverage,
        "min_weight": -0.4 * (leverage > 1),
        "max_turnover": rng.choice([None, 0.05, 0.2]),
        "lag": int(rng.choice([0, 1, 3, 7])),
        "rebalance": str(rng.choice(["weekly", "monthly"])),
        "fee_bps": float(rng.choice([0, 50])),
    }
    if rng.random() < 0.5:
        terms["flows"] = pd.Series(rng.normal(0, 5e4, 12), rng.choice(market.prices.index[45:], 12))
    return rr.compare(market, {"s": restless(seed, leverage)}, **terms, **TERMS), terms


@pytest.mark.parametrize("seed", range(12))
def test_leverage_and_turnover_hold_with_every_feature_on(seed):
    result, terms = stressed(seed)
    run, holdings, trades = result.run("s"), result.holdings["s"], result.trades
    gross = holdings.abs().sum(axis=1)
    ordered = result.weights["s"].index[run.placed]
    assert gross[ordered].max() <= terms["max_leverage"] + 1e-7
    if terms["max_leverage"] == 1:
        assert gross.max() <= 1 + 1e-9 and holdings.min(axis=None) >= 0

    # Only a delisting trades without a price, and each trade leads from one holding to the next.
    prices, value = result.engine.history.market.prices, result.value.s
    unpriced = trades[prices.isna().stack()[zip(trades.date, trades.asset, strict=True)].to_numpy()]
    assert set(unpriced.asset) <= {"A3"} and len(unpriced) <= 1
    money = holdings.mul(value, axis=0)
    traded = trades.pivot_table("value", "date", "asset").reindex_like(money).fillna(0)
    grown = money.shift(1) * prices.ffill() / prices.ffill().shift(1)
    np.testing.assert_allclose(money[1:], (grown.loc[money.index] + traded)[1:], atol=1e-4)

    if (most := terms["max_turnover"]) and "flows" not in terms:
        chosen = trades.drop(unpriced.index)
        by_order = chosen.weight.abs().groupby(ordered.searchsorted(chosen.date, "right")).sum() / 2
        over = by_order.iloc[1:] > most + 2e-3  # Weights are of the wealth on each fill's own day.
        forced = result.exceptions().query("rule.str.contains('max_turnover')").dates.sum()
        assert over.sum() <= forced


def swap(prices, held):
    """Buys four names, and then only moves a point between the first two."""
    return held + np.array([0.01, -0.01, 0, 0]) if held.any() else [0.25] * 4


@pytest.mark.parametrize("lag", [0, 1])
@pytest.mark.parametrize("limits", [{}, {"max_weight": 0.9, "max_turnover": 0.1}])
def test_a_name_that_the_target_leaves_alone_is_not_traded(lag, limits):
    result = rr.compare(random_market(200, 4), {"s": swap}, lag=lag, fee_bps=50, **limits, **TERMS)
    assert set(result.trades.asset[4:]) == {"A0", "A1"}
    np.testing.assert_allclose(result.holdings["s"].sum(axis=1), 1, atol=1e-12)
    rebooked = result.engine.rebook(result.run("s"))
    np.testing.assert_array_equal(rebooked.returns, result.returns.s)


def test_a_fixed_mix_is_rebalanced_daily_although_it_is_shown_its_own_target():
    mix = {"s": lambda prices, held: [0.25] * 4}
    result = rr.compare(random_market(60, 4), mix, rebalance="daily", **TERMS)
    np.testing.assert_allclose(result.holdings["s"], 0.25, atol=1e-12)
