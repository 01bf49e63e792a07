"""Downloads, through yfinance's own parser, from replies made here."""

import json
from urllib.parse import unquote

import curl_cffi.requests.exceptions
import numpy as np
import pandas as pd
import pytest
import requests
import yfinance as yf
from yfinance.data import YfData

from ratiorl import InputError, RatioRLError, download
from ratiorl.io.config import Config
from ratiorl.io.source import Source
from ratiorl.io.yahoo import fetch as yahoo_fetch

NEW_YORK = "America/New_York"
DAYS = pd.bdate_range("2024-03-04", "2024-03-15")
NOW = pd.Timestamp("2024-03-15 11:00", tz=NEW_YORK)


class FakeYahoo(requests.Session):
    def __init__(self):
        super().__init__()
        self.listings, self.failures, self.requests = {}, [], 0
        self.offline = False

    def list(self, ticker, adjusted, currency="USD", zone=NEW_YORK, days=DAYS, **more):
        """`more` may give the `closes` as traded, and `dividends` and `capitalGains` by row."""
        times = (days + pd.Timedelta(hours=9)).tz_localize(zone).as_unit("s").asi8.tolist()

        def column(values):
            return [None if np.isnan(x) else x for x in np.broadcast_to(values, len(days)).tolist()]

        closes = np.asarray(more.pop("closes") if "closes" in more else adjusted)
        quote = dict.fromkeys(["open", "high", "low", "close"], column(closes))
        indicators = {"quote": [quote | {"volume": column(1000 + 0 * closes)}]}
        if adjusted is not None:
            indicators["adjclose"] = [{"adjclose": column(adjusted)}]
        self.listings[ticker] = {
            "meta": {"currency": currency, "instrumentType": "ETF", "exchangeTimezoneName": zone},
            "timestamp": times,
            "indicators": indicators,
            "events": {
                kind: {str(times[i]): {"amount": x, "date": times[i]} for i, x in paid.items()}
                for kind, paid in more.items()
            },
        }

    def request(self, method, url, params=None, **_):
        self.requests += 1
        if self.offline:
            raise requests.ConnectionError("no route")
        status, body = 200, "word" if "getcrumb" in url else ""
        if "/quote" in url:
            body = json.dumps({"quoteResponse": {"result": []}})
        elif "/chart/" in url and self.failures:
            if isinstance(failure := self.failures.pop(), Exception):
                raise failure
            status, body = failure
        elif "/chart/" in url:
            status, chart = self._chart(unquote(url.rpartition("/")[2]))
            body = json.dumps({"chart": chart})
        reply = requests.Response()
        reply.status_code, reply._content, reply.url = status, body.encode(), url
        return reply

    def _chart(self, ticker):
        if ticker not in self.listings:
            return 404, {"result": None, "error": {"code": "Not Found", "description": "No data"}}
        return 200, {"result": [self.listings[ticker]], "error": None}


@pytest.fixture
def yahoo(tmp_path, monkeypatch):
    def no_network(*args, **kwargs):
        pytest.fail("A test tried to use the network.")

    fake = FakeYahoo()
    fake.waits = []
    fake.list("SPY", np.arange(100.0, 110))
    monkeypatch.setattr(curl_cffi.Curl, "perform", no_network)
    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", no_network)
    monkeypatch.setattr(yahoo_fetch, "sleep", fake.waits.append)
    monkeypatch.setattr(yahoo_fetch, "_now", lambda: NOW)
    monkeypatch.setenv("RATIORL_CACHE", str(tmp_path))
    yf.set_tz_cache_location(str(tmp_path / "yfinance"))
    YfData.cache_get.cache_clear()
    YfData(session=fake)
    return fake


def move_clock(monkeypatch, days):
    monkeypatch.setattr(yahoo_fetch, "_now", lambda: NOW + pd.Timedelta(days=days))


def test_the_default_is_all_adjusted_history_without_todays_bar(yahoo):
    yahoo.list("OLD", 5.0, days=DAYS.insert(0, pd.Timestamp("1965-01-04")))
    prices = download(["spy", "OLD", "SPY"], session=yahoo)
    assert list(prices) == ["SPY", "OLD"]
    assert list(prices.index) == [pd.Timestamp("1965-01-04"), *DAYS[:-1]]
    np.testing.assert_array_equal(prices["SPY"], [np.nan, *range(100, 109)])
    assert yf.config.debug.hide_exceptions


def test_start_and_end_are_inclusive_local_dates(yahoo):
    yahoo.list("BHP.AX", np.arange(1.0, 11), "AUD", "Australia/Sydney")
    prices = download("BHP.AX", "2024-03-05", "2024-03-07")
    assert prices["BHP.AX"].to_dict() == dict(zip(DAYS[1:4], [2, 3, 4], strict=True))


def test_every_unknown_ticker_is_named(yahoo):
    with pytest.raises(RatioRLError, match=r"NOPE, GONE: .*unknown"):
        download(["NOPE", "SPY", "GONE"])


def test_a_ticker_without_prices_in_the_range_stops_the_run(yahoo):
    yahoo.list("NEW", 5.0, days=DAYS[5:])
    with pytest.raises(RatioRLError, match=r"NEW has no prices.*from 2024-03-11"):
        download(["SPY", "NEW"], end="2024-03-07")


def test_no_network_is_not_called_a_delisting(yahoo):
    yahoo.offline = True
    with pytest.raises(RatioRLError, match="SPY: there is no network"):
        download("SPY")


@pytest.mark.parametrize(
    "reset",
    [
        ConnectionResetError(),
        requests.ConnectionError("Connection reset by peer"),
        requests.exceptions.ChunkedEncodingError(),
        curl_cffi.requests.exceptions.ConnectionError("Recv failure"),
    ],
)
def test_a_connection_that_is_reset_is_tried_again(yahoo, reset):
    yahoo.failures = [reset] * 2
    assert download("SPY")["SPY"].iloc[-1] == 108


def test_nobody_waits_for_a_name_that_cannot_be_looked_up(yahoo):
    yahoo.failures = [curl_cffi.requests.exceptions.DNSError("Could not resolve host")] * 9
    with pytest.raises(RatioRLError, match="no network"):
        download("SPY")
    assert yahoo.waits == [0]


SERVER_ERROR = {"result": None, "error": {"code": "Internal Server Error", "description": "Oops"}}


@pytest.mark.parametrize("zone_known", [False, True])
@pytest.mark.parametrize(
    ("failure", "reason"),
    [
        ((429, "Sorry"), "rate limit"),
        ((500, "Sorry"), "server is failing"),
        ((500, json.dumps({"chart": SERVER_ERROR})), "server is failing"),
        ((401, json.dumps({"finance": SERVER_ERROR})), "server is failing"),
        (requests.ReadTimeout(), "timed out"),
        (curl_cffi.requests.exceptions.Timeout("slow"), "timed out"),
    ],
)
def test_failures_are_named_and_retried_after_longer_waits(yahoo, failure, reason, zone_known):
    if zone_known:
        download("SPY")
        yahoo.waits.clear()
    yahoo.failures = [failure] * 100
    with pytest.raises(RatioRLError, match=reason):
        download("SPY", refresh=True)
    assert yahoo.waits == [0, 2, 4, 8, 16]
    yahoo.failures = [failure] * 2
    assert download("SPY")["SPY"].iloc[-1] == 108


def list_a_fund_that_counts_its_gain_twice(yahoo, dividend):
    # It pays 10 of 100, so its holders gain nothing. Yahoo adjusts as if it had paid 20.
    closes, adjusted = [100.0] * 5 + [90.0] * 5, [80.0] * 5 + [90.0] * 5
    yahoo.list("FUND", adjusted, closes=closes, dividends={5: dividend}, capitalGains={5: 10.0})


def test_wrong_adjustments_are_repaired_and_listed_even_from_the_cache(yahoo, caplog):
    list_a_fund_that_counts_its_gain_twice(yahoo, dividend=10.0)
    for _ in range(2):
        caplog.clear()
        np.testing.assert_allclose(download("FUND")["FUND"], 90)
        assert "FUND on 2024-03-11" in caplog.text
        assert "is +0.0%, where Yahoo gives +12.5%" in caplog.text
    assert download("FUND", repair=False)["FUND"].iloc[0] == 80


def test_a_repair_that_crashes_leaves_yahoos_prices_and_says_so(yahoo, caplog):
    list_a_fund_that_counts_its_gain_twice(yahoo, dividend=0.0)
    assert download("FUND")["FUND"].iloc[0] == 80
    assert "could not check FUND" in caplog.text


def test_a_close_that_is_still_missing_is_asked_for_again(yahoo):
    yahoo.list("LATE", [5.0] * 8 + [np.nan] * 2)
    assert download(["SPY", "LATE"]).iloc[-1].to_dict() == {"SPY": 107, "LATE": 5}
    yahoo.list("LATE", [5.0] * 8 + [5.5] * 2)
    assert download(["SPY", "LATE"]).iloc[-1].to_dict() == {"SPY": 108, "LATE": 5.5}


def test_refresh_replaces_a_saved_history_that_is_up_to_date(yahoo):
    download("SPY")
    yahoo.list("SPY", 7.0)
    assert download("SPY")["SPY"].iloc[-1] == 108
    assert download("SPY", refresh=True)["SPY"].iloc[-1] == 7


def test_old_closes_of_zero_or_less_are_left_empty(yahoo, caplog):
    yahoo.list("OLD", [-1.0, 0] + [5] * 8, closes=5.0)
    prices = download(["SPY", "OLD"], repair=False)
    np.testing.assert_array_equal(prices["OLD"], [np.nan] * 2 + [5] * 7)
    assert "zero or less on 2024-03-04, 2024-03-05" in caplog.text


def test_the_close_as_traded_comes_with_the_adjusted_one(yahoo):
    yahoo.list("VOD.L", 250.0, "GBp", "Europe/London", closes=500.0)
    yahoo.list("GBPUSD=X", 1.5, zone="Europe/London")
    prices = download(["SPY", "VOD.L"], currency="USD")
    assert prices.iloc[-1].to_dict() == {"SPY": 108, "VOD.L": 7.5}


def test_a_thousandth_of_a_dinar_is_converted(yahoo):
    yahoo.list("NBK.KW", 900.0, "KWF", "Asia/Kuwait")
    assert download("NBK.KW", currency="KWD")["NBK.KW"].iloc[0] == 0.9


def test_the_cache_spares_requests_and_works_offline(yahoo, monkeypatch, caplog):
    online = download("SPY")
    yahoo.offline, yahoo.requests = True, 0
    assert download("SPY").equals(online)
    move_clock(monkeypatch, 5)
    assert download("SPY", end="2024-03-14").equals(online)
    assert yahoo.requests == 0
    assert download("SPY").equals(online)
    assert "Saved prices up to 2024-03-14" in caplog.text
    with pytest.raises(RatioRLError, match=r"no network.*end on 2024-03-14"):
        download("SPY", end="2024-03-15")


def test_a_newer_history_replaces_the_saved_one_whole(yahoo, monkeypatch):
    download("SPY")
    yahoo.list("SPY", np.arange(100.0, 110) / 2)
    move_clock(monkeypatch, 1)
    np.testing.assert_array_equal(download("SPY")["SPY"], np.arange(100, 110) / 2)


def test_an_older_saved_history_does_not_pass_for_a_delisting(yahoo, monkeypatch):
    yahoo.list("NEW", 5.0)
    download("NEW")
    move_clock(monkeypatch, -3)
    download("SPY")
    move_clock(monkeypatch, 0)
    yahoo.offline = True
    assert download(["SPY", "NEW"]).iloc[-1].to_dict() == {"SPY": 105, "NEW": 5}


def test_a_damaged_cache_is_fetched_again(yahoo, tmp_path):
    first = download("SPY")
    (tmp_path / "yahoo" / "prices-SPY.json").write_text('{"currency": ')
    assert download("SPY").equals(first)


def test_pence_and_mixed_currencies_are_converted(yahoo, caplog):
    yahoo.list("VOD.L", 250.0, "GBp", "Europe/London")
    yahoo.list("GBPUSD=X", [1.2, 1.4, 1.6], zone="Europe/London", days=DAYS[[1, 2, 4]])
    assert download("VOD.L")["VOD.L"].iloc[0] == 2.5
    with pytest.raises(InputError, match=r"SPY in USD; VOD.L in GBP.*--currency"):
        download(["SPY", "VOD.L"])
    prices = download(["SPY", "VOD.L"], end=DAYS[4], currency="usd")
    np.testing.assert_allclose(prices["VOD.L"], [np.nan, 3, 3.5, 3.5, 4])
    np.testing.assert_array_equal(prices["SPY"], range(100, 105))
    assert "no exchange rate" in caplog.text


def test_raw_closes_in_place_of_adjusted_ones_are_reported(yahoo, caplog):
    yahoo.list("RAW", None, closes=5.0, dividends={2: 0.1})
    download(["SPY", "RAW"], repair=False)
    assert caplog.messages == ["Yahoo has not adjusted the prices of RAW for dividends."]


def test_a_benchmark_may_be_a_ticker_outside_the_run(yahoo):
    yahoo.list("VOD.L", 250.0, "GBp", "Europe/London")
    yahoo.list("GBPUSD=X", 2.0, zone="Europe/London")
    config = Config(tickers=("SPY",), risk_free=0, benchmark="VOD.L")
    inputs = config.load()
    assert list(inputs.prices) == ["SPY"]
    assert set(config.terms(inputs)["benchmark"]["VOD.L"]) == {5}


def test_only_dollar_tickers_default_to_treasury_bills(yahoo):
    with pytest.raises(RatioRLError, match=r"\^IRX.*--risk-free"):
        Source(tickers=("SPY",)).load()
    YfData.cache_get.cache_clear()
    yahoo.list("^IRX", 3.6)
    yahoo.list("SAP.DE", 100.0, "EUR", "Europe/Berlin")
    market = Source(tickers=("SPY",)).load()
    day = market.risk_free.returns(market.prices.index)[1]
    assert (1 + day) ** 91 == pytest.approx(100 / 99.09)
    assert Source(tickers=("SAP.DE",)).load().risk_free is None
    assert Source(tickers=("SPY",), risk_free=0).load().risk_free.rate == 0
