"""Naming currencies, and converting prices to one of them."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.errors import InputError, listed, quoted
from ratiorl.market.dates import day_numbers, usual_gap
from ratiorl.market.prices import check_table
from ratiorl.market.provenance import provenance, vouch

# The currency and how many make one of it. The case matters: GBp is pence, GBP is pounds.
MINOR_UNITS = {
    **dict.fromkeys(["GBp", "GBX"], ("GBP", 100)),
    **dict.fromkeys(["ZAc", "ZAC"], ("ZAR", 100)),
    **{"ILA": ("ILS", 100), "USX": ("USD", 100), "KWF": ("KWD", 1000)},
}
_SHARED_SIGNS = {
    "$": {"USD", "CAD", "AUD", "NZD", "HKD", "SGD", "MXN", "TWD", "ARS", "CLP"},
    "¥": {"JPY", "CNY", "CNH"},
    "kr": {"SEK", "NOK", "DKK", "ISK"},
}
# The exchange suffixes of Yahoo and Stooq, by what their prices are most often in.
_EXCHANGES = {
    "EUR": "AS AT BR DE F HE IR LS MC MI PA VI", "GBp": "L UK", "CAD": "TO V NE CN", "USD": "US",
    "CHF": "SW", "SEK": "ST", "NOK": "OL", "DKK": "CO", "PLN": "WA", "TRY": "IS", "ILA": "TA",
    "JPY": "T JP", "HKD": "HK", "CNY": "SS SZ", "KRW": "KS KQ", "TWD": "TW", "INR": "NS BO",
    "SGD": "SI", "AUD": "AX", "NZD": "NZ", "BRL": "SA", "MXN": "MX", "ZAc": "JO",
}  # fmt: skip
_BY_SUFFIX = {suffix: code for code, suffixes in _EXCHANGES.items() for suffix in suffixes.split()}
_KNOWN = {*_EXCHANGES, *MINOR_UNITS, *(code for code, _ in MINOR_UNITS.values())}
_LABELLED = re.compile(r"[(\[](?:in )?(\w{3})[)\]]$")
_US_TICKER = re.compile(r"[A-Z]{2,5}")
# A unit of a later tier buys more than one of an earlier, which shows a rate that is inverted.
_TIERS = ["JPY KRW INR IDR HUF TWD THB CZK SEK NOK DKK HKD", "USD EUR CHF CAD AUD", "GBP"]
_SIZES = {code: size for size, codes in enumerate(_TIERS) for code in codes.split()}
_OLDEST_RATE_DAYS = 7
_HOW = (
    'Say what each is priced in, and give the rates: --currencies ".L=GBp,SAP.DE=EUR,*=USD" --fx '
    "FILE --currency USD (in Python, currencies=, fx= and currency= in rr.Market or "
    "rr.read_prices). If all are already in one currency, name it: --currencies USD, or "
    'rr.Market(prices, currencies="USD").'
)


def major_unit(code: str) -> str:
    return MINOR_UNITS[code][0] if code in MINOR_UNITS else code


def could_be_one(marks: Collection[str]) -> bool:
    """Whether these codes and signs could all mean one currency, as $ and CAD can."""
    meanings = [_SHARED_SIGNS.get(mark, {mark}) for mark in marks]
    return not meanings or bool(set.intersection(*meanings))


def implied_by_name(asset: str) -> str | None:
    """What a name such as VOD.L or SAP (EUR) suggests. Nothing is converted on that alone, since a
    London fund may be in dollars."""
    if (label := _LABELLED.search(asset)) and label[1] in _KNOWN:
        return major_unit(label[1])
    stem, dot, suffix = asset.rpartition(".")
    return _BY_SUFFIX.get(suffix.upper()) if stem and dot else None


def currency_of(prices: pd.DataFrame) -> str | None:
    """The code or sign that the source gave, unless the prices have been changed since."""
    known = provenance(prices)
    if known.witness:
        date, asset, price = known.witness
        if asset in prices and date in prices.index and abs(prices.at[date, asset] - price) > 0:
            return None
    return known.currency


def check_one_currency(prices: pd.DataFrame) -> None:
    """Refuse assets whose names imply several currencies, where nobody has said which they are."""
    known, assets = provenance(prices), prices.columns.tolist()
    if not any(map(implied_by_name, assets)):
        return
    implied = {
        asset: known.currency
        if asset in known.quoted_in
        else implied_by_name(asset) or ("USD" if _US_TICKER.fullmatch(asset) else None)
        for asset in assets
    }
    codes = {asset: major_unit(code) for asset, code in implied.items() if code}
    if not could_be_one(set(codes.values())):
        raise InputError(
            f"By their names, the assets are in different currencies: {_by_code(codes)}. {_HOW}"
        )


def converted(prices: pd.DataFrame, currencies: Any, fx: Any, currency: str | None) -> pd.DataFrame:
    """Checked prices in whole units of `currency`. `rr.Market` describes the arguments."""
    codes, base = (
        codes_by_asset(currencies, prices.columns),
        currency and as_code(currency, "currency (--currency)"),
    )
    majors = {asset: major_unit(code) for asset, code in codes.items()}
    if base is None and not could_be_one(set(majors.values())):
        raise InputError(
            f"The prices are in different currencies: {_by_code(majors)}. Convert them with --fx "
            "FILE --currency CODE (fx= and currency=), or leave some assets out. To read them as "
            'they are, give rr.read_prices currency="local".'
        )
    if fx is not None and (currencies is None or not base):
        raise InputError(
            f"fx (--fx) needs the assets' currencies, and the one to convert to. {_HOW}"
        )
    base = major_unit(base or max(majors.values(), key=len, default=""))
    if not codes and could_be_one({base, currency_of(prices) or "?"}):
        return prices
    unsaid = {
        x: major_unit(code) for x in prices if x not in codes and (code := implied_by_name(x))
    }
    if doubtful := {x: code for x, code in unsaid.items() if not could_be_one({code, base})}:
        raise InputError(
            f"By their names, some assets are not in {base}: {_by_code(doubtful)}. {_HOW}"
        )
    if not codes and (stated := currency_of(prices)):
        raise InputError(f"The prices were read in {stated}, not in {base}. {_HOW}")

    if stated := currency_of(prices):
        known = provenance(prices).quoted_in
        changed = (
            x
            for x, code in codes.items()
            if code in MINOR_UNITS or not could_be_one({code, stated})
        )
        if again := [asset for asset in changed if asset in known]:
            raise InputError(
                f"The prices of {listed(again)} are in {stated} already, and would be converted "
                f"twice. Leave them out of currencies (--currencies), or give them as {stated}."
            )

    foreign = {x: code for x, code in majors.items() if not could_be_one({code, base})}
    rates = _checked_rates(fx, foreign, base) if foreign else None
    if foreign or MINOR_UNITS.keys() & set(codes.values()):
        by_code = {code: per_unit(code, base, rates, prices.index) for code in set(codes.values())}
        ones = np.ones(len(prices))
        factors = np.column_stack([by_code.get(codes.get(x, ""), ones) for x in prices])
        if (lacking := np.isnan(factors) & prices.notna().to_numpy()).any():
            column = lacking.any(axis=0).argmax()
            first, last = prices.index[lacking[:, column]][[0, -1]]
            raise InputError(
                f"fx (--fx) has no rate for {foreign[prices.columns[column]]} from "
                f"{first:%Y-%m-%d} to "
                f"{last:%Y-%m-%d}, when {prices.columns[column]} has prices. Add the rates, or "
                "remove those prices."
            )
        prices = prices * factors
    values = prices.to_numpy()
    row, column = np.unravel_index(np.isnan(values[-50:]).argmin(), values[-50:].shape)
    witness = prices.index[-50:][row], prices.columns[column], float(values[-50:][row, column])
    return vouch(prices.copy(deep=False), currency=base, quoted_in=codes, fx=rates, witness=witness)


def per_unit(code: str, base: str, fx: pd.DataFrame | None, dates: pd.DatetimeIndex) -> np.ndarray:
    """What one unit of `code` was worth in `base` on each date; NaN where no rate is recent."""
    major, units = MINOR_UNITS.get(code, (code, 1))
    if fx is None or could_be_one({major, base}):
        return np.full(len(dates), 1 / units)
    rates = fx[major].dropna()
    # Slow rates will do for prices that are as slow.
    oldest = max(_OLDEST_RATE_DAYS, min(usual_gap(day_numbers(x)) for x in (dates, rates.index)))
    return (
        rates.reindex(dates, method="ffill", tolerance=pd.Timedelta(days=oldest)).to_numpy() / units
    )


def as_code(text: Any, what: str) -> str:
    code = text.strip() if isinstance(text, str) else ""
    if code in MINOR_UNITS or code in _SHARED_SIGNS:
        return code
    if not re.fullmatch("[A-Za-z]{3}", code):
        raise InputError(
            f"{what} is a code such as USD or EUR, or GBp for pence, not {quoted(text)}."
        )
    return code.upper()


def codes_by_asset(currencies: Any, assets: Collection[str]) -> dict[str, str]:
    """From one code for all, or codes by asset or by exchange suffix, such as {".L": "GBp"}.

    "*" stands for the others, but for those whose own names suggest another currency.
    """
    if currencies is None:
        return {}
    if isinstance(currencies, str):
        return dict.fromkeys(assets, as_code(currencies, "currencies (--currencies)"))
    if not hasattr(currencies, "items") or isinstance(currencies, pd.DataFrame):
        raise InputError('currencies must be codes by asset, such as {"VOD.L": "GBp"}.')
    given = {
        str(name): as_code(code, f"The currency of {name}") for name, code in currencies.items()
    }
    if unknown := [name for name in given if name not in assets and not is_pattern(name)]:
        raise InputError(
            f"currencies names {listed(unknown)}, not among the assets ({listed(assets)})."
        )
    codes = {x: given.get(x) or given.get(x[x.rfind(".") :] if "." in x else "") for x in assets}
    for asset in assets if (rest := given.get("*", "")) else ():
        if not codes[asset] and major_unit(implied_by_name(asset) or rest) == major_unit(rest):
            codes[asset] = rest
    return {asset: code for asset, code in codes.items() if code}


def is_pattern(name: str) -> bool:
    return name == "*" or name.startswith(".")


def _checked_rates(fx: Any, foreign: Mapping[str, str], base: str) -> pd.DataFrame:
    if fx is None:
        raise InputError(
            f"Converting {_by_code(foreign)} to {base} needs exchange rates. Give them with --fx "
            "FILE (fx=)."
        )
    try:
        table = check_table(fx).rename(columns=str.upper)
    except InputError as error:
        raise InputError(f"In fx (--fx): {error}") from error
    if missing := sorted(set(foreign.values()) - set(table)):
        raise InputError(
            f"fx (--fx) has no column {listed(missing)}. Head each column with a code, and give "
            f"the {base} that one unit of it buys."
        )
    if base in table and not np.allclose(table[base].dropna(), 1):
        raise InputError(
            f"fx (--fx) must be in units of {base}, and its own column {base} is not 1. Divide the "
            "table by that column."
        )
    for code in table:
        rate, larger = table[code].median(), _SIZES.get(code, np.nan) - _SIZES.get(base, np.nan)
        if (larger > 0 and rate < 0.92) or (larger < 0 and rate > 1 / 0.92):
            raise InputError(
                f"fx (--fx) has {code} at {rate:g}, which is the {code} that one "
                f"{base} buys. Give the {base} that one unit of each currency buys: 1 over these."
            )
    table = table[sorted(set(foreign.values()))]
    if (bad := np.argwhere(((table <= 0) | np.isinf(table)).to_numpy())).size:
        row, column = bad[0]
        raise InputError(
            f"In fx (--fx), {table.columns[column]} is {table.iat[row, column]:g} on "
            f"{table.index[row]:%Y-%m-%d}. Correct it."
        )
    return table


def _by_code(codes: Mapping[str, str]) -> str:
    groups = {code: [x for x, own in codes.items() if own == code] for code in codes.values()}
    return "; ".join(f"{listed(names, 4)} in {code}" for code, names in groups.items())
