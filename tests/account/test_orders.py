from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.backtest.line_up import build
from tests.accounts import flat, recent
from tests.markets import random_market


def shares(found):
    return found.table.set_index("asset").shares.to_dict()


def test_a_hand_worked_account():
    prices = flat(A=100.0, B=30.0)
    found = rr.orders(rr.EqualWeight().fit(prices), prices, {"a": 80, "GOLD": 3}, cash=2000)
    # Half of 10,000 less fees is 49.96 A and 166.5 B. What is left buys the fiftieth A back.
    assert found.table.to_numpy().tolist() == [["A", -30, 100, -3000], ["B", 166, 30, 4980]]
    assert found.fees == pytest.approx(7.98) and found.cash_after == pytest.approx(12.02)
    assert "not counted or sold: GOLD" in repr(found)
    assert found.reasons["A"] == "80.0% held, 50.0% wanted. Above its target."


@pytest.mark.parametrize("seed", range(60))
def test_cash_and_holdings_never_go_negative(seed):
    rng = np.random.default_rng(seed)
    prices = recent(random_market(80, 8, seed) * rng.lognormal(0, 1.5, 8))
    fee_bps, fractional = rng.choice([0, 10, 300]), seed % 3 == 0
    fitted = rr.EqualWeight().fit(prices, rr.Context(fee_bps=fee_bps, max_weight=0.2))
    holdings = pd.Series(rng.choice([0, 0.5, 3, 40.25, 100], 8), prices.columns)
    cash, least = rng.choice([0, 50, 1e5]), rng.choice([0, 10, 500])
    withdraw = (seed % 2) * rng.uniform(0, 0.9) * (holdings @ prices.iloc[-1] + cash)
    options = {"fractional": fractional, "min_trade": least, "to_target": seed % 4 == 1}
    table = rr.orders(fitted, prices, holdings, cash, withdraw=withdraw, **options).table
    assert cash - table.value.sum() - fee_bps / 1e4 * table.value.abs().sum() >= withdraw - 1e-9
    after = holdings.add(table.set_index("asset").shares, fill_value=0)
    closed = after[table.asset].to_numpy() == 0
    assert (after >= 0).all() and ((table.value.abs() >= least) | (closed & (withdraw > 0))).all()
    assert fractional or ((table.shares % 1 == 0) | closed).all()


def test_a_stale_asset_is_named_and_not_traded():
    prices = flat(A=100.0, B=30.0)
    prices.iloc[-2:, 1] = np.nan
    found = rr.orders(rr.EqualWeight().fit(prices), prices, {"B": 10}, cash=5000)
    assert found.table.asset.tolist() == ["A"]
    assert f"B is not traded: its price is stale, from {prices.index[-3]:%Y-%m-%d}." in found.notes


@pytest.mark.parametrize(
    ("name", "terms"),
    [
        ("carvi", {}),
        ("caac", {}),
        ("max-omega", {"min_weight": -0.3, "max_leverage": 1.6, "borrow_bps": 0}),
        ("equal-weight", {"band": 0.02}),
    ],
)
def test_fit_and_orders_date_by_date_give_the_backtests_targets(name, terms, tmp_path):
    prices, strategy = random_market(1400), build(name, {})
    market = rr.Market(prices, volumes=0 * prices + 1e6, spreads=0.002)
    terms = terms | {"lag": 0, "fee_bps": 25, "capital": 1e9}
    result = rr.compare(market, {name: strategy}, **terms)
    holdings, cash, year = pd.Series(0.0, prices.columns), 1e9, None
    for date, target in result.weights[name].iterrows():
        if date.year != year:
            rr.save(strategy.fit(market.until(date), rr.Context(**terms)), tmp_path / "p.json")
        year, policy = date.year, rr.load(tmp_path / "p.json")
        options = {"fractional": True, "min_trade": 0, "confirm_prices": True}
        found = rr.orders(policy, market.until(date), holdings, cash, **options)
        np.testing.assert_allclose(found.weights.after, target, atol=1e-7)
        fills = result.trades[result.trades.date == date]
        assert found.fees == pytest.approx(fills.cost.sum(), rel=1e-5, abs=1e-3)
        holdings = holdings.add(found.table.set_index("asset").shares, fill_value=0)
        cash = found.cash_after


def test_an_unaffordable_target_is_named():
    prices = flat(A=1.0, B=30.0)
    assert "leave B over 3%" in rr.orders(rr.EqualWeight().fit(prices), prices, cash=40).notes[-1]


def test_a_short_position_is_covered_by_a_long_only_policy(tmp_path):
    (tmp_path / "h.csv").write_text("Symbol,Side,Quantity\nA,Long,60\nB,Short,100\n")
    prices = flat(A=100.0, B=30.0)
    fitted = rr.EqualWeight().fit(prices, rr.Context(fee_bps=0))
    found = rr.orders(fitted, prices, rr.read_holdings(tmp_path / "h.csv"), 3000)
    assert shares(found) == {"A": -30, "B": 200}


def test_a_long_short_book_is_rounded_toward_less_leverage():
    prices = flat(A=70.0, B=70.0)
    context = rr.Context(fee_bps=0, min_weight=-0.3, max_leverage=1.6)
    fitted = rr.FixedMix({"A": 1.3, "B": -0.3}).fit(prices, context)
    # 13,000 is 185.7 shares and 3,000 is 42.9. Shorting 42 pays for 184, not 185.
    found = rr.orders(fitted, prices, {"B": 0.5}, 9965)
    assert shares(found) == {"A": 184, "B": -42.5} and found.cash_after == pytest.approx(60)


def test_cash_is_borrowed_only_as_far_as_the_target_borrows():
    prices = flat(A=70.0)
    fitted = rr.FixedMix({"A": 1.5}).fit(prices, rr.Context(fee_bps=0, max_leverage=1.5))
    assert shares(rr.orders(fitted, prices, {"A": 300}, cash=-11_000)) == {"A": -86}


def test_a_leaver_is_sold_and_a_non_member_is_not_bought():
    prices = flat(A=10.0, B=10.0, C=10.0)
    members = pd.DataFrame({"A": True, "B": [True, False], "C": False}, prices.index[[0, -5]])
    market = rr.Market(prices, members=members)
    fitted = rr.EqualWeight().fit(market, rr.Context(fee_bps=0))
    found = rr.orders(fitted, market, {"A": 50, "B": 50})
    assert shares(found) == {"B": -50, "A": 50} and "Not a member" in found.reasons["B"]
    with pytest.raises(rr.InputError, match="--members"):
        rr.orders(fitted, prices, {"A": 50, "B": 50})


@pytest.mark.parametrize("name", ["max-omega", "carvi"])
def test_another_assets_weekends_do_not_change_the_orders(name):
    prices = recent(random_market())
    every_day = pd.date_range(prices.index[0], prices.index[-1] + pd.Timedelta(days=2))
    wider = prices.reindex(every_day).assign(COIN=np.linspace(100, 200, len(every_day)))
    fitted = build(name, {}).fit(prices)
    alone, beside = (rr.orders(fitted, table, cash=1e6) for table in (prices, wider))
    assert len(alone.table) and beside.table.equals(alone.table) and beside.date == alone.date


@pytest.mark.parametrize(
    ("withdraw", "sales"),
    [(80, {}), (1100, {"A": -100}), (4100, {"A": -250, "B": -150})],
)
def test_a_withdrawal_takes_cash_first_and_then_the_largest_excesses(withdraw, sales):
    prices = flat(A=10.0, B=10.0, C=10.0, D=10.0)
    fitted = rr.EqualWeight().fit(prices, rr.Context(fee_bps=0, band=0.5))
    # After 4,100 each target is 150 shares. A's excess of 300 is too little, so B is sold too,
    # and both are left with 200.
    held = {"A": 450, "B": 350, "C": 160, "D": 40}
    found = rr.orders(fitted, prices, held, 100, withdraw=withdraw)
    assert shares(found) == sales and found.withdrawn == withdraw


@pytest.mark.parametrize("seed", range(20))
def test_no_fewer_sales_could_raise_a_withdrawal_without_passing_a_target(seed):
    rng = np.random.default_rng(seed)
    prices = flat(**dict(zip("ABCDEF", rng.uniform(5, 300, 6), strict=True)))
    held = pd.Series(rng.integers(0, 400, 6), prices.columns)
    values = held * prices.iloc[-1]
    withdraw = rng.uniform(0.02, 0.7) * values.sum()
    excess = (values - (values.sum() - withdraw) / 6).clip(lower=0)
    fewest = next(k for k in range(7) if max(map(sum, combinations(excess, k))) >= withdraw - 1e-6)
    fitted = rr.EqualWeight().fit(prices, rr.Context(fee_bps=0))
    found = rr.orders(fitted, prices, held, withdraw=withdraw)
    sold = found.table.set_index("asset")
    assert len(sold) == fewest and (sold.shares < 0).all()
    assert (-sold.value <= excess[sold.index] + sold.price).all()
    assert 0 <= found.cash_after < sold.price.max()


@pytest.mark.parametrize(("withdraw", "message"), [(1000, "worth 1,000.00"), (995, "leaves 990")])
def test_a_withdrawal_that_cannot_be_raised_is_refused(withdraw, message):
    prices = flat(A=10.0)
    fitted = rr.EqualWeight().fit(prices, rr.Context(fee_bps=100))
    with pytest.raises(rr.InputError, match=message):
        rr.orders(fitted, prices, {"A": 100}, withdraw=withdraw)


@pytest.mark.parametrize("seed", range(25))
def test_a_long_short_account_keeps_its_leverage_and_borrows_no_more_than_its_target(seed):
    rng = np.random.default_rng(seed)
    prices = flat(**dict(zip("ABCDE", rng.lognormal(4, 1, 5), strict=True)))
    mix = rng.normal(0.2, 0.4, 5)
    mix *= rng.uniform(0.8, 2) / np.abs(mix).sum() * np.sign(mix.sum())
    context = rr.Context(fee_bps=30, min_weight=-2, max_leverage=2)
    fitted = rr.FixedMix(dict(zip("ABCDE", mix, strict=True))).fit(prices, context)
    held = pd.Series(rng.choice([-40, -0.5, 0, 7.25, 300], 5), prices.columns)
    cash, withdraw = 20_000 - held @ prices.iloc[-1], rng.choice([0, 5000])
    found = rr.orders(fitted, prices, held, cash, withdraw=withdraw, min_trade=0)
    values = held.add(found.table.set_index("asset").shares, fill_value=0) * prices.iloc[-1]
    wealth = 20_000 - withdraw - 0.003 * found.table.value.abs().sum()
    assert found.cash_after == pytest.approx(wealth - values.sum())
    assert values.sum() / wealth <= max(mix.sum(), 1) + 1e-4
    assert values.abs().sum() / wealth <= 2 + 1e-4 and (values * mix >= 0).all()
    sales_alone = withdraw and min(*held, *mix) >= 0
    assert sales_alone or np.abs(values - mix * wealth).max() <= prices.iloc[-1].sum()
