"""Downloads, through yfinance's own parser, from replies made here."""

import json
from urllib.parse import unquote

import curl_cffi
import numpy as np
import pandas as pd
import pytest
import requests
import yfinance as yf
from yfinance.data import YfData

from ratiorl import InputError, RatioRLError, download
from ratiorl.io import yahoo_history
from ratiorl.io.source import Source

NEW_YORK = "America/New_York"
DAYS = pd.bdate_range("2024-03-04", "2024-03-15")
NOW = pd.Timestamp("2024-03-15 11:00", tz=NEW_YORK)


class FakeYahoo(requests.Session):
    def __init__(self):
        super().__init__()
        self.listings, self.failures, self.requests = {}, [], 0
        self.offline = False

    def list(self, ticker, closes, currency="USD", zone=NEW_YORK, days=DAYS, adjusted=True):
        opens = (days + pd.Timedelta(hours=9)).tz_localize(zone).as_unit("s").asi8
        self.listings[ticker] = opens, np.broadcast_to(closes, len(days)), currency, zone, adjusted

    def request(self, method, url, params=None, **_):
        self.requests += 1
        if self.offline:
            raise requests.ConnectionError("no route")
        status, body = 200, "word" if "getcrumb" in url else ""
        if "/quote" in url:
            body = json.dumps({"quoteResponse": {"result": []}})
        elif "/chart/" in url and self.failures:
            status, body = self.failures.pop(), "Sorry"
        elif "/chart/" in url:
            status, chart = self._chart(unquote(url.rpartition("/")[2]), params)
            body = json.dumps({"chart": chart})
        reply = requests.Response()
        reply.status_code, reply._content, reply.url = status, body.encode(), url
        return reply

    def _chart(self, ticker, params):
        if ticker not in self.listings:
            return 404, {"result": None, "error": {"code": "Not Found", "description": "No data"}}
        times, closes, currency, zone, adjusted = self.listings[ticker]
        asked = (times >= params.get("period1", 0)) & (times < params.get("period2", np.inf))
        times, closes = times[asked].tolist(), closes[asked]
        quote = dict.fromkeys(["open", "high", "low", "close", "volume"], (2 * closes).tolist())
        result = {
            "meta": {"currency": currency, "instrumentType": "ETF", "exchangeTimezoneName": zone},
            "timestamp": times,
            "indicators": {"quote": [quote]},
            "events": {"dividends": {str(times[2]): {"amount": 1.0, "date": times[2]}}},
        }
        if adjusted:
            result["indicators"]["adjclose"] = [{"adjclose": closes.tolist()}]
        return 200, {"result": [result], "error": None}


@pytest.fixture
def yahoo(tmp_path, monkeypatch):
    def no_network(*args, **kwargs):
        pytest.fail("A test tried to use the network.")

    fake = FakeYahoo()
    fake.waits = []
    fake.list("SPY", np.arange(100.0, 110))
    monkeypatch.setattr(curl_cffi.Curl, "perform", no_network)
    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", no_network)
    monkeypatch.setattr(yahoo_history, "sleep", fake.waits.append)
    monkeypatch.setattr(yahoo_history, "_now", lambda: NOW)
    monkeypatch.setenv("RATIORL_CACHE", str(tmp_path))
    yf.set_tz_cache_location(str(tmp_path / "yfinance"))
    YfData.cache_get.cache_clear()
    YfData(session=fake)
    return fake


def move_clock(monkeypatch, days):
    monkeypatch.setattr(yahoo_history, "_now", lambda: NOW + pd.Timedelta(days=days))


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


@pytest.mark.parametrize(("status", "reason"), [(429, "rate limit"), (500, "server is failing")])
def test_failures_are_retried_after_longer_and_longer_waits(yahoo, status, reason):
    yahoo.failures = [status] * 100
    with pytest.raises(RatioRLError, match=reason):
        download("SPY")
    assert yahoo.waits == [0, 2, 4, 8, 16]
    yahoo.failures = [status] * 4
    assert download("SPY")["SPY"].iloc[-1] == 108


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
    yahoo.list("RAW", 5.0, adjusted=False)
    download(["SPY", "RAW"])
    assert caplog.messages == ["Yahoo has not adjusted the prices of RAW for dividends."]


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
