import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

import ratiorl as rr
from ratiorl.cli.main import main
from ratiorl.stats.ranking import Sorted, quantile_portfolios, rank_correlations
from ratiorl.stats.significance import mean_intervals
from tests.markets import as_prices, ragged_market, random_market

AT_ONCE = {"rebalance": "daily", "lag": 0, "built_in": False}


def report_on(prices, signal, delay=0, **options):
    market = rr.Market(prices, {"x": signal}, delay=delay)
    return rr.signal_report(market, **AT_ONCE | options)


def planted(kept, periods=400, assets=60, seed=0):
    """Monthly prices, and scores that predict them and keep this share of themselves a month."""
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(periods + 1, assets))
    for t in range(1, periods + 1):
        scores[t] = kept * scores[t - 1] + np.sqrt(1 - kept**2) * scores[t]
    prices = as_prices(0.01 * scores[:-1] + rng.normal(0, 0.04, (periods, assets)), freq="ME")
    return prices, pd.DataFrame(scores, prices.index, prices.columns)


def test_the_ic_and_the_quintiles_are_those_of_alphalens():
    prices, rng = random_market(260, 13, seed=1), np.random.default_rng(2)
    score = prices.shift(-1) / prices + rng.normal(0, 0.05, prices.shape)
    score = score.mask(rng.random(prices.shape) < 0.1)
    # A missing value would be carried forward, where Alphalens leaves the asset out.
    market = rr.Market(prices, {"x": score.fillna(0)}, members=score.notna(), delay=0)
    report = rr.signal_report(market, **AT_ONCE)
    # From alphalens-reloaded 0.5.1.
    quintiles = [-0.00296163670, -0.00060035201, 0.00011178440, 0.00095523573, 0.00302225620]
    assert report.summary.ic.x == pytest.approx(0.18707587284510363)
    assert report.quintiles.x.to_numpy() / report.periods_per_year == pytest.approx(quintiles)
    assert report.ic_by_period.x.mean() == pytest.approx(report.decay.x[1])
    longer = rr.signal_report(market, **AT_ONCE, horizon=5)
    assert longer.summary.ic.x == pytest.approx(0.10201432681901433)


def test_rank_correlations_with_ties_and_gaps_are_those_of_pandas():
    rng = np.random.default_rng(0)
    first, second = np.where(
        rng.random((2, 50, 20)) < 0.2, np.nan, rng.integers(5, size=(2, 50, 20))
    )
    expected = pd.DataFrame(first).corrwith(pd.DataFrame(second), axis=1, method="spearman")
    assert rank_correlations(Sorted.of(first), Sorted.of(second)) == pytest.approx(expected)


def test_equal_scores_share_their_places_in_the_quintiles():
    scores = np.array([[1, 0, 0, 0, 1, np.nan], [3, 3, 3, 3, 3, 3]])
    earned, weights = quantile_portfolios(Sorted.of(scores), np.tile(np.arange(6.0), (2, 1)), 5)
    assert earned[0] == pytest.approx([2, 2, 2, 2, 2]) and np.isnan(earned[1]).all()
    assert weights[0] == pytest.approx([1 / 2, -1 / 3, -1 / 3, -1 / 3, 1 / 2, 0])
    assert not weights[1].any()


@pytest.mark.parametrize("life", [1, 4])
def test_the_half_life_of_a_planted_signal_is_found(life):
    found = report_on(*planted(0.5 ** (1 / life), assets=200)).summary.loc["x"]
    assert found.half_life == pytest.approx(life, rel=0.2)
    # Of normal variables, Spearman's correlation follows from Pearson's.
    assert found.low < 6 / np.pi * np.arcsin(0.01 / np.hypot(0.01, 0.04) / 2) < found.high


def test_the_spread_and_its_costs_are_those_of_a_backtest_of_the_same_book():
    prices, scores = planted(0.7, 120, 20)
    ranks = scores.rank(axis=1)
    book = ((ranks > 16) * 1.0 - (ranks <= 4)) / 4
    market = rr.Market(prices, {"x": scores}, spreads=0.002, delay=0)
    terms = {"lag": 0, "fee_bps": 30, "start": "2001-01-31"}
    found = rr.signal_report(market, built_in=False, **terms).summary.loc["x"]
    limits = {"min_weight": -1, "max_leverage": 2}
    result = rr.compare(market, {"s": rr.Weights(book)}, **terms, **limits)
    books = result.summary().loc["s"]
    assert found.turnover == pytest.approx(books.turnover, rel=0.03)
    assert found.gross_spread - found.spread == pytest.approx(books.fees, rel=0.03)
    assert found.spread == pytest.approx(result.returns.s.mean() * 12, rel=0.01)


def test_market_impact_grows_with_the_root_of_the_capital():
    prices, scores = planted(0.7, 60, 10)
    market = rr.Market(prices, {"x": scores}, volumes=5e7 / prices, delay=0)
    terms = {"built_in": False, "start": "2001-01-31"}
    free, small, large = (
        rr.signal_report(market, capital=x, **terms).summary.spread.x for x in (None, 1e4, 4e4)
    )
    assert free - large == pytest.approx(2 * (free - small)) and free - small > 0.001


def test_a_signal_is_tested_only_once_it_is_known():
    prices = random_market(400, 10)
    tomorrow = prices.shift(-1) / prices
    assert report_on(prices, tomorrow).summary.ic.x == pytest.approx(1)
    for late in (report_on(prices, tomorrow, delay=1), report_on(prices, tomorrow, lag=1)):
        assert late.summary.low.x < 0 < late.summary.high.x and np.isnan(late.summary.half_life.x)


def test_later_prices_change_no_earlier_ic():
    prices = ragged_market()
    whole, part = (rr.signal_report(x).ic_by_period for x in (prices, prices.iloc[:1100]))
    pd.testing.assert_frame_equal(whole.loc[part.index], part)


def test_an_asset_that_crashes_and_is_delisted_stays_in_its_quintile():
    prices = as_prices(np.zeros((64, 5)) + np.linspace(-1e-9, 1e-9, 64)[:, None])
    prices.iloc[30:, 4] *= 0.6
    prices.iloc[31:, 4] = np.nan
    report = report_on(prices, 0 * prices + np.arange(5), rebalance="monthly", splits="real")
    assert report.summary.gross_spread.x == pytest.approx(-0.4 / 2 * 12)


def test_a_halted_asset_is_held_until_it_trades_again():
    prices = as_prices(np.zeros((130, 5)) + np.linspace(-1e-9, 1e-9, 130)[:, None])
    prices.iloc[30:100, 4] = np.nan
    prices.iloc[100:, 4] *= 0.13
    report = report_on(prices, 0 * prices + np.arange(5), rebalance="monthly", splits="real")
    assert report.summary.gross_spread.x == pytest.approx(-0.87 / 6 * 12)


def test_a_market_wide_signal_ranks_dates():
    prices = random_market(500, 4)
    market = prices.pct_change().mean(axis=1).shift(-1)
    signal = market + np.random.default_rng(1).normal(0, 0.02, len(market))
    signal = signal.iloc[100:]
    found = report_on(prices, signal).summary.loc["x"]
    assert found.periods == 400
    assert found.ic == pytest.approx(signal.corr(market, method="spearman"))
    assert found.p_value < 0.01 and found.spread_low > 0
    rising = report_on(prices, pd.Series(np.arange(501.0), prices.index)).summary.loc["x"]
    assert rising.gross_spread == pytest.approx(0, abs=1e-9)


def test_intervals_hold_at_once_on_overlapping_noise():
    sums = np.random.default_rng(0).normal(size=(100, 246, 4)).cumsum(axis=1)
    found = [mean_intervals(each[6:] - each[:-6], overlap=6) for each in sums]
    assert sum(((x.low > 0) | (x.high < 0)).any() for x in found) <= 10


def test_more_signals_widen_each_interval_and_a_users_name_stays_theirs():
    prices, scores = planted(0.5, 100, 10)
    market = rr.Market(prices, {"momentum": scores, "flat": 0 * scores}, delay=0)
    alone, among = (rr.signal_report(market, lag=0, built_in=x) for x in (False, True))
    assert among.summary.ic.momentum == alone.summary.ic.momentum
    assert among.summary.low.momentum < alone.summary.low.momentum
    assert among.summary.kind["built-in momentum"] == "built-in"
    assert "High values of momentum go before higher returns" in repr(among)
    assert "Too few periods to judge flat" in among._repr_html_()
    ax = among.plot_quintiles("momentum", Figure().subplots())
    assert [bar.get_width() for bar in ax.patches] == list(among.quintiles.momentum[::-1])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"max_weight": 0.2}, "no option max_weight"),
        ({"horizon": 0}, "horizon"),
        ({"horizon": 99}, "needs more"),
        ({"built_in": False}, "no signals"),
        ({"lag": "soon"}, "lag"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(rr.InputError, match=words):
        rr.signal_report(random_market(300), **options)


def test_the_command_prints_and_writes_the_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prices, scores = planted(0.5, 60, 10)
    prices.to_csv("prices.csv")
    scores.rename_axis(index="date", columns="asset").stack().rename("x").to_csv("x.csv")
    words = "signals --prices prices.csv --signals x.csv --delay 0 --lag 0 --no-built-in --out o"
    done = CliRunner().invoke(main, words.split())
    assert done.exit_code == 0 and "x is first used on its own date" in done.output
    written = pd.read_csv("o/signal_summary.csv", index_col=0)
    assert written.ic.x == pytest.approx(report_on(prices, scores).summary.ic.x)
    assert (tmp_path / "o/signal_report.png").read_bytes().startswith(b"\x89PNG")
