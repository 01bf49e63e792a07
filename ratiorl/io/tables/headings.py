"""What column headings and file names mean. A word that is not here is never guessed."""

import re
import unicodedata
from functools import lru_cache
from pathlib import Path

from ratiorl.errors import InputError, listed
from ratiorl.io.tables.opening import SUFFIXES


@lru_cache(2**14)
def key(heading: str) -> str:
    """A heading without case, accents, punctuation, numbering or a bracketed unit."""
    plain = unicodedata.normalize("NFKD", heading.casefold())
    return re.sub(r"^\d\. |(?<=\w)\s*[(\[].*[)\]]$|[\W_]", "", plain)


def keys_of(words: str) -> list[str]:
    return [key(word) for word in words.split()]


YEAR = keys_of("year yr jahr année año ano")
MONTH = keys_of("month mon monat mois mes")
DAY = keys_of("day tag jour día")
DATE = YEAR + keys_of(
    "date dates datetime timestamp time day month period observation_date trade_date open_time "
    "price_date datadate caldt dlycaldt mthcaldt as_of_date data datum fecha tarih дата 日期 "
    "交易日期 日付 날짜 일자"
)
# A total return index holds dividends, but nothing trades at its level.
TOTAL_RETURN = keys_of(
    "tot_return_index_gross_dvds tot_return_index_net_dvds total_return_index tr_index"
)
ADJUSTED = TOTAL_RETURN + keys_of(
    "adj_close adjusted_close close_adj close_adjusted adjusted adj_price adjusted_price "
    "adjusted_closing_price 調整後終値 수정종가"
)
CLOSE = keys_of(
    "close close/last closing_price close_price closing px_last price zamkniecie schluss "
    "schlusskurs clôture cierre fechamento chiusura slotkoers закрытие 收盘 收盘价 終値 종가 "
    "last_price último dernier zuletzt şimdi kurs cours precio preço prccd prccm dlyprc mthprc"
)
# These might be tickers, so they count only beside other known headings.
LAST = keys_of("last prc nav px value")
RETURN = keys_of("return returns ret dlyret mthret simple_return total_return")
LOG_RETURN = keys_of("log_return log_returns log_ret ln_return ln_ret")
VOLUME = keys_of(
    "volume vol px_volume wolumen volumen 成交量 出来高 거래량 cshtrd cshtrm dlyvol mthvol"
)
SPREAD = keys_of("spread bid_ask_spread")
CURRENCY = keys_of("currency ccy crncy curcdd curcdm currency_code währung devise moneda valuta")
OTHER_FIELDS = keys_of(
    "open high low vwap ltp prev_close change change% var% dividends dividend dividend_yield "
    "stock_splits capital_gains dividend_amount split_coefficient turnover bid ask open_int "
    "adj_open adj_high adj_low adj_volume open_price high_price low_price market_cap "
    "px_open px_high px_low otwarcie najwyzszy najnizszy abertura apertura máxima mínima máximo "
    "mínimo eröffnung hoch tief ouverture"
)
OTHER_FIELDS += VOLUME + CURRENCY
FIELDS = frozenset(ADJUSTED + CLOSE + LAST + RETURN + LOG_RETURN + OTHER_FIELDS)

START = keys_of("start start_date from from_date added date_added joined mbrstartdt")
END = keys_of("end end_date to to_date until removed date_removed left")  # the first day out
THROUGH = keys_of("through thru ending mbrenddt")  # the last day in
MEMBER = keys_of("member is_member membership in_index included constituent weight")
AMOUNT = keys_of("amount amounts flow flows cash_flow cash_flows net_flow net_amount net value")
PAID_IN = keys_of("in deposit deposits contribution contributions paid_in money_in inflow credit")
TAKEN_OUT = keys_of(
    "out withdrawal withdrawals withdraw paid_out taken_out money_out outflow debit"
)
KIND = keys_of("type kind action direction activity transaction transaction_type category")
BALANCE = keys_of("balance running_balance")
ROW_NUMBER = keys_of("# id index no row unnamed:0")
# CRSP's PERMNO comes first, since a ticker can pass to another company.
SYMBOL = keys_of(
    "permno ticker tickers symbol symbols ticker_symbol stock_symbol symbol/cusip ts_code 股票代码 "
    "종목코드 銘柄コード"
)
NAME = keys_of("asset tic sym code instrument security stock isin cusip id name fund coin")

_TWO_SCRIPTS = r"[^\x00-\x7f]+[a-z]+|[a-z]+[^\x00-\x7f]+"
_DESCRIBING = re.compile(
    r"name|company|security$|sector|industry|country|exchange|note|memo|comment|remark|description"
)
_SCALED = re.compile(r"000s?\b|thousands|millions|[$€£(]\s?(k|mn?|mm)\)?$", re.IGNORECASE)
_LOG_RETURN = re.compile(
    r"(?<![a-z])(log|ln)[\W_]*(ret|diff|change)|ret(urns?)?[\W_]+log(?![a-z])|_log$", re.IGNORECASE
)
_VENDOR = re.compile(r"(yahoo|yf|stooq|investing|nasdaq|nse|alphavantage|tiingo)_(?=.)", re.I)
_BOILERPLATE = re.compile(
    r"(?<![^\W_])(historical ?(data|prices)|dados históricos|(stock )?price history|quote-equity"
    r"|daily|weekly|monthly|adjusted|history|prices|data)(?![^\W_])"
    r"|(-EQ)?[-_ ]\d{2,4}-\d\d-\d{2,4}.*| \(\d+\)$|(?-i:([_.](us|uk|de|jp))?_d$|\.us$)",
    re.IGNORECASE,
)


def field_key(heading: str) -> str:
    """The key, or that of its Latin half if a field is named in two scripts, as in 收盘Close."""
    latin = re.sub(r"[^a-z]", "", whole := key(heading))
    return (
        latin
        if whole not in FIELDS and latin in FIELDS and re.fullmatch(_TWO_SCRIPTS, whole)
        else whole
    )


def columns_named(header: list[str], name: str) -> list[int]:
    """The columns with this heading, or failing that, with one that differs only in spelling."""
    exact = [i for i, cell in enumerate(header) if cell == name]
    return exact or [i for i, cell in enumerate(header) if cell and key(cell) == key(name)]


def find_column(header: list[str], name: str, flag: str) -> int:
    """The column that the user named with `flag`."""
    if not (found := columns_named(header, name)):
        raise InputError(f"{flag} is {name}, but the columns are {listed(filter(None, header))}.")
    return found[0]


def is_error(heading: str) -> bool:
    """Whether a heading is what a spreadsheet leaves of a failed request."""
    return heading.upper().startswith(("#ERROR", "#N/A", "#REF!", "#NAME?", "#VALUE!"))


def describes(heading: str) -> bool:
    """Whether a column only says more about its row, as names, sectors and remarks do."""
    return bool(_DESCRIBING.search(key(heading))) and "index" not in key(heading)


def check_unscaled(heading: str) -> None:
    if _SCALED.search(heading):
        raise InputError(
            f"The column {heading} is in thousands or millions. Write the whole numbers, under a "
            "heading that does not say so."
        )


def says_log_returns(heading: str) -> bool:
    return bool(_LOG_RETURN.search(heading))


def usual_spellings(symbols: list[str]) -> list[str]:
    """The symbols, with one spelling for those that differ only as spy and SPY do."""
    keys = [unicodedata.normalize("NFKC", symbol).casefold().rstrip(".") for symbol in symbols]
    spelling = dict(sorted(zip(keys, symbols, strict=True), reverse=True))
    return [unicodedata.normalize("NFC", spelling[name]) for name in keys]


def stem(path: Path) -> str:
    """A file's name without its endings: vix for vix.csv.gz."""
    name = path.name
    while name.lower().endswith(SUFFIXES) and Path(name).suffix:
        name = Path(name).stem
    return unicodedata.normalize("NFC", name)


def asset_in_file_name(path: Path) -> str:
    """The asset that a one-asset file is named after: AAPL for HistoricalData_AAPL.csv."""
    name = _BOILERPLATE.sub("", stem(path)).strip(" _-") or stem(path)
    if _VENDOR.match(name) and not name.isupper():
        name = name.rpartition("_")[2]
    return name.upper() if name.islower() and len(name) <= 5 else name
