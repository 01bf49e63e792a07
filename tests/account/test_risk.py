import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import ratiorl as rr
from ratiorl.account.holdings_risk import Risk
from ratiorl.cli.main import main
from ratiorl.market.history import History
from tests.accounts import flat, recent
from tests.markets import as_prices, random_market

PRICES = random_market(600)
WEIGHTS = pd.Series({"A0": 0.5, "A1": 0.3, "A2": -0.1, "A3": 0.2, "A4": 0.0, "A5": 0.0})
SECTORS = {"A0": "Oil", "A1": "Oil", "A2": "Banks", "A4": "Banks", "elsewhere": "Oil"}
YEAR = PRICES.pct_change().loc[PRICES.index[-1] - pd.Timedelta(days=364) :]
SAMPLE = rr.sample_prices()


def one_factor(assets=150, rows=700, seed=0):
    """Prices, their market's, and their true betas. Own risk is 1% a row, as is the market's."""
    rng = np.random.default_rng(seed)
    betas, market = np.linspace(0.5, 1.5, assets), rng.normal(0, 0.01, (rows, 1))
    prices = as_prices(market * betas + rng.normal(0, 0.01, (rows, assets)))
    return prices, as_prices(market).A0.rename("SPY"), pd.Series(betas, prices.columns)


def test_tracking_error_beta_and_shocks_are_the_last_years():
    found = rr.risk(WEIGHTS, PRICES, "A5", {"A5": -0.2})
    ours = YEAR @ WEIGHTS
    beta = ours.cov(YEAR.A5) / YEAR.A5.var()
    assert found.tracking_error == pytest.approx((ours - YEAR.A5).std() * 261**0.5, rel=0.01)
    assert found.beta == pytest.approx(beta, rel=1e-3)
    assert found.shock_return == pytest.approx(-0.2 * beta, rel=1e-3)
    as_prices_ = rr.risk(WEIGHTS, PRICES, PRICES.A5.rename("SPY"), {"SPY": -0.2})
    pd.testing.assert_series_equal(as_prices_.summary(), found.summary(), rtol=1e-3)
    assert as_prices_.shock_return == pytest.approx(found.shock_return, rel=1e-3)


def test_several_shocks_are_passed_on_by_regression():
    found = rr.risk(WEIGHTS, PRICES, shocks={"A0": -0.1, "Banks": 0.05}, sectors=SECTORS)
    causes = np.c_[YEAR.A0, YEAR[["A2", "A4"]].mean(axis=1), np.ones(len(YEAR))]
    moves = [-0.1, 0.05] @ np.linalg.lstsq(causes, YEAR)[0][:2]
    np.testing.assert_allclose(found.shocked.move.sort_index(), moves, atol=1e-5)


def test_a_large_market_recovers_its_true_risk():
    prices, index, betas = one_factor()
    weights = pd.Series(0.05, betas.index[-20:])
    found = rr.risk(weights, prices, index, {"SPY": -0.2})
    beta, own = betas[-20:].mean(), 1 / 20
    assert found.beta == pytest.approx(beta, rel=0.05)
    assert found.shock_return == pytest.approx(-0.2 * beta, rel=0.05)
    assert found.volatility == pytest.approx(0.01 * np.sqrt(261 * (beta**2 + own)), rel=0.2)
    tracking = 0.01 * np.sqrt(261 * ((beta - 1) ** 2 + own))
    assert found.tracking_error == pytest.approx(tracking, rel=0.15)
    assert found.cvar == pytest.approx(2.063 * found.volatility / 261**0.5, rel=0.1)
    assert found.by_factor.volatility.benchmark > 0.9 * found.volatility


@pytest.mark.parametrize("assets", [12, 130])
@pytest.mark.parametrize("kind", ["mix", "prices", "index"])
def test_the_parts_add_up(assets, kind):
    prices, index, _ = one_factor(assets, 400)
    rng = np.random.default_rng(assets)
    weights = pd.Series(rng.normal(0.8, 1, assets) / assets, prices.columns)
    if kind == "index":  # One member is too young to be in the risk model.
        prices.iloc[:-100, -1], weights.iloc[-1] = np.nan, 0
    table = prices.div(prices.sum(axis=1), axis=0)[::21]
    benchmark = {"mix": {"A0": 0.6, "A1": 0.4}, "prices": index, "index": rr.Weights(table)}[kind]
    found = rr.risk(weights, prices, benchmark, sectors=SECTORS)
    for parts in (found.by_asset, found.by_sector, found.by_factor):
        assert parts.volatility.sum() == pytest.approx(found.volatility)
        assert parts.tracking_error.sum() == pytest.approx(found.tracking_error)
    assert (
        found.by_asset.weight.sum() == pytest.approx(1) and found.by_factor.min(axis=None) > -1e-12
    )
    if kind == "index":
        same = weights.mask(weights.index == "A0", weights.A0 - found.by_asset.active_weight.A0)
        assert abs(rr.risk(same, prices, benchmark).by_asset.tracking_error.A0) < 1e-12
    assert found.by_sector.weight.Oil == pytest.approx(weights.A0 + weights.A1)


def test_an_assets_part_is_what_a_little_more_of_it_would_add():
    more = (YEAR @ (WEIGHTS * [1.0001, 1, 1, 1, 1, 1])).std() / (YEAR @ WEIGHTS).std() - 1
    found = rr.risk(WEIGHTS, PRICES)
    assert found.by_asset.volatility["A0"] == pytest.approx(found.volatility * more * 1e4, rel=1e-3)
    assert rr.risk(WEIGHTS[:4], PRICES.iloc[:, :4]).volatility == pytest.approx(found.volatility)
    assert found.tracking_error is found.beta is found.by_sector is found.shock_return is None


def test_the_forecast_matches_the_next_month_on_real_prices():
    history, rng, ratios, tails = History.of(SAMPLE), np.random.default_rng(0), [], []
    context = rr.Context(benchmark=dict.fromkeys(SAMPLE, 0.05))
    for row in range(1000, history.length - 22, 42):
        weights, later = rng.dirichlet(np.full(20, 0.3)), history.returns[row + 1 : row + 22]
        found, ours = Risk.of(weights, history.until(row), context), later @ weights
        realised = np.array([ours.std(ddof=1), (ours - later.mean(axis=1)).std(ddof=1)]) * 252**0.5
        ratios.append([realised, [found.volatility, found.tracking_error]])
        tails += list(ours / found.cvar)
    realised, forecast = np.moveaxis(ratios, 0, 2)
    np.testing.assert_allclose((realised / forecast).mean(axis=1), 1, atol=0.1)
    assert all(np.corrcoef(a, b)[0, 1] > 0.6 for a, b in zip(realised, forecast, strict=True))
    assert np.sort(tails)[: len(tails) // 20].mean() == pytest.approx(-1, abs=0.12)


def test_crises_are_what_these_weights_would_have_lost():
    found = rr.risk({"AAPL": 0.5, "XOM": 0.3}, SAMPLE, SAMPLE.KO["2010":]).crises
    moves = SAMPLE.loc["2020-03-23"] / SAMPLE.loc["2020-02-19"] - 1
    covid = found.loc["Covid crash"]
    assert covid.portfolio == pytest.approx(0.5 * moves.AAPL + 0.3 * moves.XOM)
    assert covid.benchmark == pytest.approx(moves.KO) and covid.estimated == 0
    assert np.isnan(found.benchmark["Dot-com bust"]) and "Tariff shock" not in found.index


def test_an_asset_that_was_not_yet_listed_still_loses_in_a_crisis():
    late = SAMPLE.assign(HD=SAMPLE.HD["2012":])
    found = rr.risk({"HD": 0.5, "KO": 0.5}, late).crises.loc["Global financial crisis"]
    known = rr.risk({"HD": 0.5, "KO": 0.5}, SAMPLE).crises.loc["Global financial crisis"]
    assert found.estimated == 0.5 and found.portfolio == pytest.approx(known.portfolio, abs=0.06)


def test_what_no_strategy_may_buy_still_has_risk():
    members = [(asset, "1999-01-01", None) for asset in PRICES.columns[1:]]
    young = PRICES.assign(A0=PRICES.A0[-200:])
    known = rr.risk({"A0": 1}, PRICES).volatility
    assert rr.risk({"A0": 1}, rr.Market(PRICES, members=members)).volatility == pytest.approx(known)
    assert rr.risk({"A0": 1}, young).volatility == pytest.approx(known, rel=0.15)
    assert "understated" in rr.risk({"A0": 1}, PRICES.assign(A0=PRICES.A0[-9:])).notes[0]


def test_cash_has_no_risk():
    found = rr.risk({}, PRICES, "A0")
    assert (found.volatility, found.cvar, found.beta) == (0, 0, 0)
    assert "(cash)" in repr(found) and "(cash)" in found._repr_html_()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"weights": {"A0": 60, "A1": 40}}, "sums to 100"),
        ({"weights": {"A9": 1}}, "A9, not among"),
        ({"weights": {"A0": np.nan}}, "weight of nan"),
        ({"market": PRICES[:10]}, "at least 20"),
        ({"market": PRICES.assign(A0=PRICES.A0[:500])}, "A0 has a weight, and no price"),
        ({"shocks": {"A0": -20}}, "as -0.2"),
        ({"shocks": {"SPY": -0.2}}, "names SPY"),
        ({"shocks": -0.2}, "by name"),
        ({"sectors": {"XOM": "Oil"}}, "none of the assets"),
        ({"benchmark": PRICES.A5[:500]}, "does not cover"),
    ],
)
def test_bad_input_is_refused(changes, words):
    with pytest.raises(rr.InputError, match=words):
        rr.risk(**{"weights": WEIGHTS, "market": PRICES} | changes)


def test_orders_show_the_risk_before_and_after():
    prices = recent(PRICES)
    fitted = rr.MinVariance().fit(prices, rr.Context(benchmark="A5"))
    found = rr.orders(fitted, prices, {"A0": 1000})
    for when, column in [("before", "held"), ("after", "after")]:
        expected = rr.risk(found.weights[column], prices, "A5").summary()
        np.testing.assert_allclose(found.risk[when], expected)
    assert f"Volatility {found.risk.before.volatility:.2%} before" in repr(found)


def test_a_stale_benchmark_that_the_policy_does_not_need_stops_no_order():
    prices = recent(PRICES)
    fitted = rr.EqualWeight().fit(prices[:500], rr.Context(benchmark=prices.A5[:500]))
    found = rr.orders(fitted, prices, cash=1e5)
    assert list(found.risk.index) == ["volatility", "cvar"] and "not shown" in found.notes[-1]


def test_orders_to_plain_weights_sell_the_rest_and_buy_a_new_listing():
    prices = recent(PRICES.assign(A1=PRICES.A1[-60:], A5=PRICES.A5[:300]))
    market = rr.Market(prices, members=[("A3", "1999-01-01", None)])
    target = {"A0": 0.5, "A1": 0.4, "A2": -0.1}
    found = rr.orders(target, market, {"A3": 1000}, fractional=True, fee_bps=0)
    np.testing.assert_allclose(found.weights.after, [0.5, 0.4, -0.1, 0], atol=1e-6)
    assert found.fees == 0 and "20.0% in cash" in found.reason and "New" in found.reasons.A1


def test_plain_weights_trade_as_a_fixed_mix_does():
    prices, target = flat(A=10.0, B=20.0, C=7.0), pd.Series({"A": 0.6, "B": 0.4})
    fitted = rr.FixedMix(target).fit(prices)
    for options in ({}, {"withdraw": 500}):
        ours, mix = (
            rr.orders(x, prices, {"C": 900}, confirm_prices=True, **options)
            for x in (target, fitted)
        )
        assert ours.table.equals(mix.table) and ours.fees == mix.fees


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ({"A0": 0.6, "A1": 0.5}, "add up to 1.1"),
        ({"A0": 60, "A1": 40}, "sums to 100"),
        ({"A9": 1}, "A9, not among"),
        ({"A0": 0.5, "A5": 0.5}, "A5, with no recent price"),
        ({}, "no weights"),
    ],
)
def test_bad_target_weights_are_refused(target, words):
    with pytest.raises(rr.InputError, match=words):
        rr.orders(target, recent(PRICES.assign(A5=PRICES.A5[:300])), cash=1e4)


def run(*words):
    return CliRunner().invoke(main, [*words, "--prices", "prices.csv"], catch_exceptions=False)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recent(PRICES).rename_axis("date").to_csv("prices.csv")
    (tmp_path / "held.csv").write_text("symbol,quantity\nA0,100\nA1,50\nGLD,3\n")
    (tmp_path / "target.csv").write_text("symbol,weight\nA0,60%\nA2,0.4\n")
    (tmp_path / "sectors.csv").write_text("asset,sector\nA0,Oil\nA1,Banks\n")


def test_the_command_prints_the_risk_of_holdings(files):
    values = PRICES.iloc[-1, :2] * [100, 50]
    expected = rr.risk(values / (values.sum() + 900), recent(PRICES), "A5", {"A5": -0.2})
    flags = [
        "--cash",
        "900",
        "--benchmark",
        "A5",
        "--shocks",
        "A5=-20%",
        "--sectors",
        "sectors.csv",
    ]
    output = run("risk", "--holdings", "held.csv", *flags).output
    assert all(line in output for line in expected.lines())
    assert "Banks" in output and "not counted" in output and "GLD" in output
    assert "--holdings FILE" in run("risk").output
    assert rr.risk({"A0": 0.6, "A2": 0.4}, recent(PRICES)).lines()[0] in (
        run("risk", "--weights", "target.csv").output
    )


def test_the_command_takes_target_weights_as_text_or_a_file(files):
    text, file = (run("orders", x, "--holdings", "held.csv") for x in ("A0=.6,A2=.4", "target.csv"))
    assert text.exit_code == 0 and text.output == file.output and " before, " in text.output
    assert "is an input" in run("orders", "target.csv", "--out", "target.csv").output
    assert "as a number" in run("orders", "sectors.csv", "--cash", "9").output


def test_orders_give_the_tracking_error_that_the_limit_was_set_on():
    prices, index, _ = one_factor(120, 600)
    prices, index = recent(prices), recent(index)
    market = rr.Market(prices, signals={"score": prices / prices.shift(200)})
    context = rr.Context(benchmark=index, max_tracking_error=0.03)
    fitted = rr.MeanRisk(scores="score", ic=0.2).fit(market, context)
    found = rr.orders(fitted, market, cash=1e6, fractional=True, min_trade=0)
    assert found.risk.after.tracking_error == pytest.approx(0.03, rel=1e-3)


@pytest.mark.parametrize(("row", "cash"), [("Cash,,,100\n", None), ("", 100)])
def test_an_export_is_valued_and_its_few_shares_are_not_taken_for_weights(tmp_path, row, cash):
    prices = recent(PRICES / PRICES.iloc[-1] * 100)
    rows = "Symbol,Quantity,Price,Value\nA0,1,100,100\nA1,2,100,200\nGONE,1,1,1\n"
    (tmp_path / "account.csv").write_text(rows + row)
    found = rr.risk(rr.read_holdings(tmp_path / "account.csv"), prices, cash=cash)
    assert found.volatility == pytest.approx(rr.risk({"A0": 0.25, "A1": 0.5}, prices).volatility)
    assert "GONE" in " ".join(found.notes)
