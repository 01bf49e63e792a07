import collections
import enum
import importlib
import logging
import re
import site
import sqlite3
import sys
import types
import typing
from functools import lru_cache, partial
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import csv, feather, parquet

import ratiorl as rr
from ratiorl.auditing.file_watch import files_read
from ratiorl.auditing.libraries import is_installed
from ratiorl.auditing.look_ahead import LookAhead
from ratiorl.auditing.own_tables import own_tables
from ratiorl.backtest.preparation import check_strategies, prepare
from ratiorl.optimise.decision import Decision
from ratiorl.strategies.protocol import BuiltIn
from tests.markets import as_prices, random_market

PRICES = random_market(1300, 3)
VIX = pd.Series(np.exp(np.random.default_rng(1).normal(3, 0.3, len(PRICES))), PRICES.index)
MARKET = rr.Market(PRICES, signals={"vix": VIX})
AHEAD = VIX.shift(-21).ffill()
ARRAY = AHEAD.to_numpy()
NEXT_MONTH = PRICES.pct_change(22).shift(-22).fillna(0).to_numpy().argmax(axis=1)
WINNERS = dict(enumerate([0, 2, 1, 0, 2], start=2000))
DECAY = 0.97 ** np.arange(252)[::-1]
STACKED = PRICES.stack()
SEEN = {}
BY_MONTH = np.arange(12) % 3
SECTORS = pd.Series({f"A{i}": i % 3 for i in range(500)})


def all_in(asset):
    return np.eye(3)[int(asset)]


def check(strategy, test=None):
    test = test or look_ahead()
    return test.inspect(check_strategies({"mine": strategy}, test.engine)["mine"])()


@lru_cache
def look_ahead():
    rate = rr.RiskFree.from_yields(pd.Series(0.02, PRICES.index))
    return LookAhead(prepare(MARKET, warmup=500, risk_free=rate, benchmark=PRICES.A0))


def closing_over(table):
    return lambda prices: all_in(table[len(prices) - 1] > 20)


def with_expanding_mean(prices, table=None):
    weights = all_in(table[len(prices) - 1] > 20) + prices.mean() / 100
    return weights / weights.sum()


class Counting:
    def __init__(self, table):
        self.table, self.calls = table, 0

    def weights(self, prices):
        self.calls += 1
        return all_in(self.table[self.calls - 1] % 3)


class OnTheClass:
    tables = ({"fear": AHEAD},)

    def weights(self, prices):
        return all_in(self.tables[0]["fear"].iloc[len(prices) - 1] > 20)


class Seeded:
    def fit(self, prices, context):
        self.rng = np.random.default_rng(context.seed)
        self.rate = context.cash_returns(prices.index).mean()
        return self

    def weights(self, prices):
        return all_in(self.rng.integers(3)) * (1 - self.rate)


class Wrapping:
    def fit(self, prices, context):
        return rr.OmegaRL(menu=rr.SingleAssets(), bags=1, steps=20).fit(prices, context)


def timing(signal):
    return rr.OmegaRL(menu=rr.SingleAssets(), regimes=rr.Regimes([signal]), bags=1, steps=20)


HONEST = {
    "momentum": lambda prices: all_in(np.argmax(prices.iloc[-1] / prices.iloc[-60])),
    "a signal of the market": lambda prices, signals: all_in(signals["vix"].iloc[-1] > 20),
    "its expanding median": lambda _, signals: all_in(
        signals["vix"].iloc[-1] > signals["vix"].median()
    ),
    "an all-time high": lambda prices: all_in(prices.A0.iloc[-1] > 0.9 * prices.A0.max()),
    "the month of the year": lambda prices: all_in(BY_MONTH[prices.index[-1].month - 1]),
    "the weekday": lambda prices: all_in(prices.index[-1].weekday() % 3),
    "every fifth row": lambda prices: all_in(prices.iloc[::5].tail(9).std().argmin()),
    "a filter's weights": lambda prices: all_in(np.argmax(DECAY @ np.diff(prices.tail(253).T).T)),
    "a table by asset": lambda prices: (SECTORS[prices.columns] == 1) * 1.0,
    "a table with two levels": lambda prices: all_in(len(STACKED) % 3),
    "only a table's columns": lambda prices: {PRICES.columns[0]: 1},
    "a cache of its own": lambda prices: SEEN.setdefault(prices.index[-1], all_in(1)),
    "seeded randomness": Seeded(),
    "a regime by name": timing("vix"),
    "a regime function": timing(lambda prices, signals: signals["vix"].asof(prices.index)),
}


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_strategy_passes(name):
    passed, finding = check(HONEST[name])
    assert passed, finding


PEEKING = {
    "a global by date": (lambda prices: all_in(AHEAD[prices.index[-1]] > 20), "(AHEAD)"),
    "a global by position": (lambda prices: all_in(ARRAY[len(prices) - 1] > 20), "(ARRAY)"),
    "the whole sample's mean": (lambda prices: all_in(PRICES.mean().argmax()), "(PRICES)"),
    "the last prices": (lambda prices: all_in(PRICES.iloc[-1].argmax()), "(PRICES)"),
    "a closure": (closing_over(ARRAY.tolist()), "(table)"),
    "a partial": (partial(with_expanding_mean, table=ARRAY), "(table)"),
    "a default": (lambda prices, *, own=ARRAY: with_expanding_mean(prices, own), "default"),
    "a class attribute": (OnTheClass(), "(tables)"),
    "a list by trade": (Counting(list(range(38))), "(table)"),
    "a dict by year": (lambda prices: all_in(WINNERS.get(prices.index[-1].year, 0)), "28 years"),
    "a date in the code": (lambda prices: all_in(str(prices.index[-1]) > "2004-06"), "28 years"),
    "years since the start": (
        lambda prices: all_in(WINNERS[2000 + (prices.index[-1] - prices.index[0]).days // 366]),
        "how many old rows",
    ),
    "a regime function": (timing(lambda prices: AHEAD), "its signal <lambda>"),
    "a menu's rule": (rr.Blend(rr.Allocations({"x": closing_over(ARRAY)})), "its menu's rule x"),
    "an env policy": (
        rr.EnvPolicy(Counting(list(range(38))).weights, menu=rr.SingleAssets()),
        "(table)",
    ),
    "a table of weights": (rr.Weights(PRICES * 0 + 1 / 3), "your claim"),
    "no seed": (lambda prices: all_in(np.random.default_rng().integers(3)), "runs differ"),
}


@pytest.mark.parametrize("name", PEEKING)
def test_dated_data_from_outside_the_market_does_not_pass(name):
    strategy, words = PEEKING[name]
    passed, finding = check(strategy)
    assert not passed and words in finding


def test_a_file_does_not_pass_whether_it_is_read_by_date_or_by_position(tmp_path):
    dated, plain = tmp_path / "dated.npy", tmp_path / "plain.npy"
    np.save(dated, AHEAD.index[AHEAD > 20].to_numpy())
    np.save(plain, ARRAY)
    assert "28 years" in check(lambda x: all_in(x.index[-1:].isin(np.load(dated))[0]))[1]
    assert "by position" in check(lambda x: all_in(np.load(plain)[len(x) - 1] > 20))[1]


def test_a_strong_leak_that_hides_from_the_other_checks_times_the_real_returns(tmp_path):
    np.save(path := tmp_path / "winners.npy", NEXT_MONTH)

    def hidden(prices):
        weights = all_in(np.load(path)[len(prices) - 1]) + prices.mean() / 1e4
        return weights / weights.sum()

    assert "still timed the real returns" in check(hidden, LookAhead(prepare(PRICES, warmup=9)))[1]


def test_a_rule_on_the_month_passes_even_where_the_month_decides_the_returns():
    summer = PRICES.index.month.isin(range(4, 10))[1:, None]
    noise = np.random.default_rng(0).normal(0, 0.005, (1300, 3))
    prices = as_prices(np.where(summer, 0.004, -0.004) * [-1, 1, 0] + noise)
    test = LookAhead(prepare(prices, warmup=9))
    assert check(lambda past: all_in(3 <= past.index[-1].month < 9), test)[0]


def test_a_users_class_that_fits_one_of_our_learners_passes():
    assert check(Wrapping(), LookAhead(prepare(PRICES, warmup=1150)))[0]


def test_a_policy_fitted_on_the_dates_being_tested_does_not_pass():
    late, early = (timing("trend").fit(prices) for prices in (PRICES, PRICES[:450]))
    test = LookAhead(prepare(PRICES, warmup=1150))
    assert "fitted on 3 assets" in check(lambda prices: late.weights(prices), test)[1]
    assert check(lambda prices: early.weights(prices), test)[0]


def test_reading_past_the_end_of_the_history_is_caught():
    class Peeking(BuiltIn):
        def decide(self, history, held, fitted):
            return Decision(all_in(history.whole().returns[history.length + 3].argmax()))

    assert "changed earlier weights" in check(Peeking())[1]


def test_the_users_tables_are_put_back():
    before, strategy = (AHEAD, AHEAD.copy(), OnTheClass.tables), OnTheClass()
    assert not check(strategy)[0]
    assert AHEAD is before[0] and AHEAD.equals(before[1])
    assert OnTheClass.tables is before[2] and OnTheClass.tables[0]["fear"] is AHEAD


def test_earlier_prices_alone_is_claimed_only_for_what_is_built_in():
    plain = LookAhead(prepare(PRICES))
    assert "earlier prices alone" in check(rr.MinVariance(), plain)[1]
    assert "earlier market data alone" in check(rr.MinVariance())[1]
    assert "alone" not in check(HONEST["momentum"], plain)[1]
    assert timing("vix").sees_only_the_past and not timing(len).sees_only_the_past


def test_a_file_read_inside_the_rule_does_not_pass_however_it_is_looked_up(tmp_path):
    prices = random_market(400)
    prices.to_csv(tmp_path / "all.csv")

    def last_row(past):
        return {
            (pd.read_csv(tmp_path / "all.csv", index_col=0).iloc[-1] / past.iloc[-1]).idxmax(): 1
        }

    finding = rr.audit(prices, {"mine": last_row}, warmup=300).look_ahead.finding.mine
    assert "reads the file all.csv" in finding


def test_a_regime_function_may_return_a_signal_of_the_market():
    prices = random_market(500)
    market = rr.Market(prices, {"vix": prices.A0.diff(9).abs()})
    named, computed = (
        rr.OmegaRL(regimes=rr.Regimes([x]), menu=rr.SingleAssets(), bags=1).fit(market)
        for x in ("vix", lambda past, signals: signals["vix"])
    )
    np.testing.assert_array_equal(named.learned.shares, computed.learned.shares)
    assert named.weights(market).equals(computed.weights(market))


@lru_cache
def short():
    return LookAhead(prepare(PRICES[:330], warmup=260))


def saved(folder):
    """The sample's last prices, which no lookup by date or by position gives away."""
    last = PRICES.tail(1)
    last.to_parquet(folder / "x.parquet")
    last.reset_index(drop=True).to_feather(folder / "x.arrow")
    last.to_csv(folder / "x.csv", index=False)
    last.to_numpy().tofile(folder / "x")
    np.savez(folder / "x.npz", A0=last.A0)
    return folder


READERS = {
    "x.parquet": [
        pd.read_parquet,
        parquet.read_table,
        lambda path: parquet.ParquetFile(path).read(),
    ],
    "x.arrow": [
        feather.read_table,
        lambda path: pa.ipc.open_file(pa.memory_map(str(path))).read_all(),
    ],
    "x.csv": [csv.read_csv],
    "x.npz": [lambda path: dict(np.load(path))],
    "x": [lambda path: {"A0": np.fromfile(path)}],
}


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(("name", "read"), [(k, x) for k in READERS for x in READERS[k]])
def test_a_file_does_not_pass_whatever_library_reads_it(tmp_path, name, read, as_text):
    folder = saved(tmp_path)

    def peek(prices):
        path = f"{folder}/{name}" if as_text else folder / name
        return all_in(np.asarray(read(path)["A0"])[0] > 1)

    passed, finding = check(peek, short())
    assert not passed and f"reads the file {name}," in finding


def test_a_table_or_a_file_that_was_opened_before_the_run_does_not_pass(tmp_path):
    table = parquet.read_table(saved(tmp_path) / "x.parquet")
    database = sqlite3.connect(":memory:")
    with np.load(tmp_path / "x.npz") as archive:
        rules = {
            "table": lambda _: all_in(table["A0"][0].as_py() > 1),
            "archive": lambda _: all_in(archive["A0"][0] > 1),
            "database": lambda _: all_in(database.execute("select 1").fetchone()[0]),
        }
        for name, rule in rules.items():
            assert f"of its own ({name})" in check(rule, short())[1]
    database.close()


def test_a_strategy_may_write_files_and_solve_with_ours(tmp_path):
    solver = rr.MaxOmega()

    def logged(prices):
        prices.tail(1).to_parquet(tmp_path / "last.parquet")
        with (tmp_path / "log.csv").open("a") as log:
            log.write("called\n")
        return solver.fit(prices).weights(prices)

    passed, finding = check(logged, short())
    assert passed, finding


def test_globals_of_every_kind_are_looked_through():
    kinds = [
        *(list[float], dict[str, list[int]], int | None, typing.Literal[1], typing.TypeVar("T")),
        *(enum.Enum("Side", "LONG SHORT").LONG, collections.namedtuple("Pair", "a b")(1, [2])),
        *(re.compile("x"), logging.getLogger("x"), types.MappingProxyType({}), mock.Mock()),
        *(
            np.float64,
            np.array(1.0),
            np.typing.NDArray[np.float64],
            range(99),
            pd.NaT,
            pa.schema([]),
        ),
    ]
    passed, finding = check(lambda prices: all_in(len(kinds) % 3), short())
    assert passed, finding


@pytest.mark.parametrize("how", ["user site", "target"])
def test_a_library_is_known_wherever_it_is_installed(tmp_path, monkeypatch, how):
    name = f"library_in_{how[:4]}"
    (tmp_path / f"{name}.py").write_text("TABLE = [0] * 999\ndef first():\n    return TABLE[0]\n")
    if how == "target":
        (tmp_path / f"{name}-1.dist-info").mkdir()
    else:
        monkeypatch.setattr(site, "USER_SITE", str(tmp_path))
    monkeypatch.setattr("sys.path", [*sys.path, str(tmp_path)])
    library = importlib.import_module(name)
    assert not own_tables(lambda: (library, library.first()), ("A0",), PRICES.index[0])


def test_code_in_an_environments_own_folder_is_the_users(tmp_path, monkeypatch):
    folders = [str(tmp_path), str(tmp_path / "Lib/site-packages")]  # as Windows lists them
    monkeypatch.setattr(site, "getsitepackages", lambda: folders)
    monkeypatch.setattr("sys.prefix", str(tmp_path))
    monkeypatch.setattr("sys.path", [*sys.path, folders[1]])
    assert is_installed(tmp_path / "Lib/site-packages/library.py")
    assert not is_installed(tmp_path / "strategy.py")


def test_windows_own_files_are_not_data(tmp_path, monkeypatch):
    monkeypatch.setenv("SYSTEMROOT", str(tmp_path / "Windows"))
    (tmp_path / "Windows").mkdir()
    files = [tmp_path / x for x in ("HOOK.DLL", "python.exe", "Windows/arial.ttf", "scores.txt")]
    names = []
    with files_read(names):
        for file in files:
            file.write_bytes(b"")
            file.read_bytes()
    assert names == ["scores.txt"]
