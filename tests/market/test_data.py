import json

import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.backtest.wording import delays
from ratiorl.io.config import Config
from ratiorl.io.store.runs import changes_since, run_json
from ratiorl.market.history import History
from tests.markets import random_market

PRICES = random_market(700, 4)
EVEN = {"s": rr.EqualWeight()}


def known_on(dates, **options):
    """The date from which each of a signal's values is used."""
    signal = pd.Series(range(len(dates)), pd.DatetimeIndex(dates), dtype=float)
    values = History.of(rr.Market(PRICES, {"x": signal}, **options)).signal("x")
    return [f"{PRICES.index[(values >= k).argmax()]:%m-%d}" for k in range(len(dates))]


@pytest.mark.parametrize(
    ("dates", "delay", "known"),
    [
        (["2001-01-04", "2001-01-05", "2001-01-08"], None, ["01-05", "01-08", "01-09"]),
        (["2001-01-04", "2001-01-05", "2001-01-08"], 0, ["01-04", "01-05", "01-08"]),
        (["2001-01-04", "2001-01-05", "2001-01-08"], {"x": 2}, ["01-08", "01-09", "01-10"]),
        (["2001-01-05", "2001-01-12", "2001-01-19"], None, ["01-12", "01-19", "01-26"]),
        (["2001-01-01", "2001-02-01", "2001-03-01"], None, ["02-28", "03-30", "04-30"]),
        (["2001-01-01", "2001-02-01", "2001-03-01"], 0, ["01-01", "02-01", "03-01"]),
        (["2001-01-15", "2001-02-15", "2001-03-15"], None, ["02-15", "03-15", "04-16"]),
        (["2001-01-02", "2001-02-01", "2001-03-01"], None, ["02-02", "03-01", "04-02"]),
        (["2001-03-31", "2001-04-30", "2001-05-31"], None, ["04-30", "05-31", "06-29"]),
        (["2001-01-01", "2001-04-01", "2001-07-01"], None, ["06-29", "09-28", "12-31"]),
        (["2001-01-01", "2001-02-01", "2001-03-01"], "15 days", ["02-15", "03-15", "04-16"]),
        (["2001-01-02", "2001-02-02", "2001-03-02"], "45 days", ["02-16", "03-19", "04-16"]),
    ],
)
def test_a_value_is_known_one_of_its_own_periods_later(dates, delay, known):
    assert known_on(dates, delay=delay) == known


def test_a_function_gets_the_known_past_of_each_signal_only_if_it_asks():
    scores, seen = -PRICES.iloc[:, ::-1], []
    scores["A0"] = scores.A0[::5]

    def rule(prices, signals):
        seen.append((prices.index[-1], signals))
        return {signals["score"].iloc[-1].idxmax(): 1}

    market = rr.Market(PRICES, {"score": scores, "level": 0 * PRICES.A0})
    result = rr.compare(market, {"rule": rule, "plain": lambda p, n=2: [0.25] * 2 * n}, warmup=30)
    assert not result.failures
    for date, signals in seen:
        assert signals["level"].index[-1] == signals["score"].index[-1] == date - pd.offsets.BDay()
        assert (
            signals["score"].A0.iloc[-1] == scores.A0[: date - pd.Timedelta("7D")].dropna().iloc[-1]
        )


def test_a_stale_signal_is_named():
    market = rr.Market(PRICES, {"vix": PRICES.A0[:"2001-06-29"]})
    result = rr.compare(market, {"s": lambda prices, signals: {"A0": 1}}, warmup=30)
    assert result.exceptions().rule.tolist() == ["the signal vix was stale or missing"]
    assert result.events.date.tolist() == [pd.Timestamp("2001-07-16")]
    with pytest.raises(rr.InputError, match="vix is stale, with its last value dated 2001-06-29"):
        History.of(market).require_signal("vix", np.arange(5, 700))
    with pytest.raises(rr.InputError, match="signal cpi is needed, and the market has only vix"):
        History.of(market).signal("cpi")


SPELLS = [
    ("A0", "1999-01-01", None),
    ("A1", "1999-01-01", "2001-03-15"),
    ("A2", "2001-05-20", None),
]


def flags():
    table = pd.DataFrame({"A0": True, "A1": PRICES.index < "2001-03-15"}, PRICES.index)
    return table.assign(A2=PRICES.index >= "2001-05-20")


@pytest.mark.parametrize(
    "members",
    [SPELLS, pd.DataFrame(SPELLS, columns=["Ticker", "Start", "End"]), flags(), 1 * flags()],
)
def test_a_leaver_is_sold_at_the_next_rebalance_and_a_joiner_is_bought_at_once(members):
    strategies = EVEN | {"hold": rr.BuyAndHold(), "own": lambda prices: [0.25] * 4}
    weights = rr.compare(rr.Market(PRICES, members=members), strategies, warmup=280).weights
    for name in ("s", "own"):
        expected = [[0.5, 0.5, 0, 0], [1, 0, 0, 0], [1, 0, 0, 0], [0.5, 0, 0.5, 0]]
        np.testing.assert_allclose(weights[name]["2001-03":"2001-06"], expected)
    assert not weights["hold"].A1["2001-04":].any()


def test_an_asset_that_leaves_between_a_decision_and_its_trade_is_not_bought():
    market = rr.Market(PRICES, members=[SPELLS[0], ("A1", "1999-01-01", "2001-03-01")])
    assert rr.compare(market, EVEN, start="2001-03-01").trades.asset.unique().tolist() == ["A0"]


@pytest.mark.parametrize("table", ["signals", "members", "volumes", "spreads", "benchmark"])
def test_rewriting_the_future_of_any_table_changes_nothing_before_it(table):
    def run(seed):
        def noise(name):
            real, other = (np.random.default_rng(k).uniform(1, 2, PRICES.shape) for k in (0, seed))
            real[500:] = other[500:] if name == table else real[500:]
            return pd.DataFrame(real, *PRICES.axes)

        def rule(prices, signals):
            return signals["score"].iloc[-1] / 8

        tables = (noise("members") > 1.1, noise("volumes") * 1e4, noise("spreads") / 1e3)
        market = rr.Market(PRICES, {"score": noise("signals")}, *tables)
        index = PRICES.mean(axis=1) * noise("benchmark").A0 ** 0.01
        terms = {"benchmark": index, "max_tracking_error": 0.07, "capital": 1e6, "warmup": 440}
        return rr.compare(market, EVEN | {"rule": rule}, **terms).returns

    real, other = run(0), run(1)
    assert real[: PRICES.index[499]].equals(other[: PRICES.index[499]]) and not real.equals(other)


@pytest.mark.parametrize("spreads", [0.002, dict.fromkeys(PRICES, 0.002), 0 * PRICES + 0.002])
def test_a_trade_pays_half_the_spread(spreads):
    paid = rr.compare(rr.Market(PRICES, spreads=spreads), EVEN, fee_bps=0, warmup=30)
    np.testing.assert_allclose(
        paid.returns, rr.compare(PRICES, EVEN, warmup=30).returns, atol=1e-14
    )


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"signals": PRICES.A0}, "tables by name"),
        ({"signals": {"trend": PRICES.A0}}, "built-in signal"),
        ({"signals": {"x": PRICES.add_prefix("x")}}, "none of the assets"),
        ({"signals": {"x": PRICES.A0 / 0}}, "signal x: A0 is inf on 2000-01-03"),
        ({"signals": {"x": PRICES.A0}, "delay": {"y": 1}}, "delay names y"),
        ({"signals": {"x": PRICES.A0}, "delay": -1}, "delay of x"),
        ({"members": PRICES}, "members: A0 has 100.0 on 2000-01-03"),
        ({"members": [("A0", "2001-01-01", "2000-01-01")]}, "ends on 2000-01-01, before"),
        ({"members": [("A0", "2002-01-01", None)]}, "No asset is a member on 2000-02-29"),
        ({"volumes": -PRICES}, "volumes: A0 is -100 on 2000-01-03"),
        ({"volumes": PRICES.iloc[:, :3]}, "volumes have no value for A3"),
        ({"volumes": PRICES[:"2001"]}, "volumes end on 2001-12-31"),
        ({"volumes": PRICES[::21]}, "same frequency"),
        ({"spreads": 5}, "0.0005"),
        ({"spreads": {"A0": 0.001}}, "spreads have no value for A1"),
    ],
)
def test_bad_tables_are_refused_before_the_run(tables, message):
    with pytest.raises(rr.InputError, match=message):
        rr.compare(rr.Market(PRICES, **tables), EVEN, warmup=30, capital=1e6)


def test_a_policy_fitted_with_members_asks_for_them_again():
    fitted = rr.EqualWeight().fit(rr.Market(PRICES, members=SPELLS))
    with pytest.raises(rr.InputError, match="--members"):
        fitted.weights(PRICES)


def test_a_table_of_weights_is_read_at_the_decision_date_and_can_be_saved(tmp_path):
    table = pd.DataFrame({"A0": [1, 0.2], "A1": [None, 0.8]}, ["2000-01-31", "2000-03-01"])
    weights = rr.compare(PRICES, {"s": rr.Weights(table)}, warmup=1).weights["s"]
    assert weights.A0[:3].tolist() == [1, 1, 0.2]
    rr.save(rr.Weights(table).fit(PRICES), tmp_path / "policy.json")
    assert rr.load(tmp_path / "policy.json").weights(PRICES).tolist() == [0.2, 0.8, 0, 0]
    with pytest.raises(rr.InputError, match="starts on 2000-03-01, after the first decision"):
        rr.compare(PRICES, {"s": rr.Weights(table[1:])}, warmup=1)
    with pytest.raises(rr.InputError, match=r"on 2000-..-.., sums to 100"):
        rr.compare(PRICES, {"s": rr.Weights(100 * table)}, warmup=1)


@pytest.mark.parametrize("delay", [10, "30 days"])
def test_a_saved_policy_keeps_its_signals_delay(delay, tmp_path):
    signals = {"score": PRICES.diff(5)}
    fitted = rr.OmegaRL().fit(market := rr.Market(PRICES, signals, delay=delay))
    rr.save(fitted, tmp_path / "policy.json")
    loaded = rr.load(tmp_path / "policy.json")
    assert loaded.weights(rr.Market(PRICES, signals)).equals(fitted.weights(market))
    assert not loaded.weights(rr.Market(PRICES, signals, delay=0)).equals(fitted.weights(market))


@pytest.mark.parametrize(
    "shape",
    [
        lambda x: {"score": x},
        lambda x: {"score": x.swaplevel().sort_index()},
        lambda x: {"score": x.to_frame("anything")},
        lambda x: {"score": x.rename(lambda date: f"{date:%Y-%m-%d}", level=0)},
        lambda x: x.to_frame("score"),
        lambda x: x,
    ],
)
def test_predictions_may_be_indexed_by_date_and_asset(shape):
    wide = PRICES.iloc[:40].mask(np.eye(40, 4, dtype=bool))
    stacked = wide.stack().dropna().rename_axis(["datetime", "instrument"])
    market = rr.Market(PRICES, shape(stacked))
    assert market.signals["score"].equals(rr.Market(PRICES, {"x": wide}).signals["x"])


def test_predictions_that_cannot_be_laid_out_by_date_and_asset_are_refused():
    stacked = PRICES.iloc[:3].stack()
    for given, words in [
        (pd.concat([stacked, stacked[:1]]), "several values for 2000-01-03"),
        (stacked.rename(lambda date: date.day, level=0), "one of dates"),
        (pd.DataFrame({"a": stacked, "b": stacked}), "several columns"),
        (stacked.xs("A0", level=1, drop_level=False).rename({"A0": "ZZ"}), "none of the assets"),
    ]:
        with pytest.raises(rr.InputError, match=words):
            rr.Market(PRICES, {"x": given})


def test_each_signals_delay_is_printed_and_kept(tmp_path):
    level = PRICES.A0
    signals = {"vix": level, "now": level, "score": PRICES.resample("ME").last()}
    signals |= {"cpi": level.resample("MS").last(), "gdp": level.resample("QS").last()}
    market = rr.Market(PRICES, signals, delay={"now": 0, "gdp": "30d"})
    result = rr.compare(market, EVEN, warmup=600)
    for words in [
        "vix is first used 1 trading day after its date",
        "now is first used on its own date",
        "score is first used 1 month after its date",
        "cpi is first used 1 month after the end of",
        "gdp is first used 30 days after the end of",
    ]:
        assert words in repr(result)
    (tmp_path / "run.json").write_bytes(kept := run_json(result, Config()))
    assert json.loads(kept)["delays"] == {
        "vix": 1,
        "now": 0,
        "score": 1,
        "cpi": 1,
        "gdp": "30 days",
    }
    again = rr.compare(rr.Market(PRICES, signals), EVEN, warmup=600)
    assert changes_since(tmp_path / "run.json", again)[0].endswith("recorded: now, gdp.")


@pytest.mark.parametrize(
    ("dated", "delay", "told"),
    [("W", 0, True), ("ME", 0, True), ("W-FRI", 0, False), ("BME", 0, False), ("ME", 1, False)],
)
def test_scores_dated_on_a_weekend_are_said_to_miss_fridays_close(dated, delay, told):
    market = rr.Market(PRICES, {"score": PRICES.resample(dated).last()}, delay=delay)
    assert ("fall on a weekend" in delays(market)) == told
