"""What column headings and file names mean. To learn a vendor's word, add it here."""

import re
import unicodedata
from pathlib import Path

from ratiorl.io.tables.opening import SUFFIXES


def key(heading: str) -> str:
    """A heading without case, accents, punctuation, numbering or a bracketed unit."""
    plain = unicodedata.normalize("NFKD", heading.casefold())
    return re.sub(r"^\d\. |(?<=\w)\s*[(\[].*[)\]]$|[\W_]", "", plain)


def _keys(words: str) -> list[str]:
    return [key(word) for word in words.split()]


DATE = _keys(
    "date dates datetime timestamp time day month year period observation_date trade_date "
    "price_date datadate caldt as_of_date data datum fecha tarih дата 日期 日付"
)
ADJUSTED = _keys(
    "adj_close adjusted_close close_adj close_adjusted adjusted adj_price adjusted_price "
    "adjusted_closing_price"
)
CLOSE = _keys(
    "close close/last closing_price close_price closing px_last price zamkniecie schluss "
    "schlusskurs clôture cierre fechamento chiusura slotkoers закрытие 收盘 收盘价 終値 "
    "last_price último dernier zuletzt kurs cours precio preço"
)
# These might be tickers, so they count only beside other known headings.
LAST = _keys("last prc nav px value")
RETURN = _keys("return returns ret")
OTHER_FIELDS = _keys(
    "open high low volume vol vwap ltp prev_close change change% var% dividends dividend "
    "stock_splits capital_gains dividend_amount split_coefficient turnover bid ask open_int "
    "adj_open adj_high adj_low adj_volume open_price high_price low_price currency market_cap "
    "otwarcie najwyzszy najnizszy wolumen abertura apertura máxima mínima máximo mínimo "
    "eröffnung hoch tief volumen ouverture"
)
FIELDS = frozenset(ADJUSTED + CLOSE + LAST + RETURN + OTHER_FIELDS)

ROW_NUMBER = _keys("# id index no row unnamed:0")
SYMBOL = _keys("ticker tickers symbol symbols ticker_symbol stock_symbol symbol/cusip permno")
NAME = _keys("asset tic sym code instrument security stock isin cusip id name fund coin")
QUANTITY = _keys(
    "quantity qty shares share_count number_of_shares shares_held units position "
    "stück anzahl quantité cantidad quantidade"
)

_VENDOR = re.compile(r"(yahoo|yf|stooq|investing|nasdaq|nse|alphavantage|tiingo)_(?=.)", re.I)
_BOILERPLATE = re.compile(
    r"(?<![^\W_])(historical ?(data|prices)|dados históricos|(stock )?price history|quote-equity"
    r"|daily|weekly|monthly|adjusted|history|prices|data)(?![^\W_])"
    r"|(-EQ)?[-_ ]\d{2,4}-\d\d-\d{2,4}.*| \(\d+\)$|(?-i:([_.](us|uk|de|jp))?_d$|\.us$)",
    re.IGNORECASE,
)


def usual_spellings(symbols: list[str]) -> list[str]:
    """The symbols, with one spelling for those that differ only as spy and SPY do."""
    keys = [unicodedata.normalize("NFKC", symbol).casefold().rstrip(".") for symbol in symbols]
    spelling = dict(sorted(zip(keys, symbols, strict=True), reverse=True))
    return [unicodedata.normalize("NFC", spelling[name]) for name in keys]


def asset_in_file_name(path: Path) -> str:
    """The asset that a one-asset file is named after: AAPL for HistoricalData_AAPL.csv."""
    stem = path.name
    while stem.lower().endswith(SUFFIXES) and Path(stem).suffix:
        stem = Path(stem).stem
    name = _BOILERPLATE.sub("", unicodedata.normalize("NFC", stem)).strip(" _-") or stem
    if _VENDOR.match(name) and not name.isupper():
        name = name.rpartition("_")[2]
    return name.upper() if name.islower() and len(name) <= 5 else name
