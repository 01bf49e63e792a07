"""Reading a risk-free rate from a file."""

import os
import re
from pathlib import Path

import pandas as pd

from ratiorl.checks import check_choice
from ratiorl.errors import InputError, listed
from ratiorl.io.tables.dated import read_dated
from ratiorl.io.tables.headings import asset_in_file_name, key
from ratiorl.io.tables.opening import open_table
from ratiorl.io.tables.spelling import Spelling
from ratiorl.market.dates import periods_per_year
from ratiorl.market.rates import RiskFree

RATE_UNITS = ("yield-percent", "yield-decimal", "return-percent", "return-decimal")

_RISK_FREE = ("rf", "riskfree")
# Series that are quoted as a discount from face value, by the bill's days to maturity.
_BILL_DAYS = {
    **dict.fromkeys(["dtb4wk", "wtb4wk", "tb4wk"], 28),
    **dict.fromkeys(["dtb3", "wtb3ms", "tb3ms", "irx"], 91),
    **dict.fromkeys(["dtb6", "wtb6ms", "tb6ms"], 182),
    **dict.fromkeys(["dtb1yr", "wtb1yr", "tb1yr"], 364),
}
_FRED_YIELD = re.compile(r"[dw]?gs\d+(mo?|yr)?|dff|effr|fedfunds|sofr|iudsoia|ecbdfr|ir3tib\w+")


def read_risk_free(
    path: str | os.PathLike[str],
    *,
    unit: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
) -> RiskFree:
    """The return on cash, from FRED's yields, French's RF, or any dated column of rates.

    `unit` is needed only where the file leaves it open. A yield is annual and a return is per
    row: "yield-percent", "yield-decimal", "return-percent" or "return-decimal".
    """
    check_choice("--risk-free-unit", unit, RATE_UNITS, optional=True)
    file = Path(path)
    with open_table(file) as table:
        spelling = Spelling(date_order, decimal)
        frame = read_dated(table, asset_in_file_name(file), None, spelling, rates=True)
        names = [name for name in frame.columns if key(name) in _RISK_FREE] or list(frame.columns)
        if len(names) > 1:
            raise InputError(f"Which of {listed(names)} is the rate? Keep one, or name it rf.")
        rates = frame[names[0]].dropna()
        if len(rates) < 2:
            raise InputError("It needs at least two dated rates.")
        signed = any(cell.endswith("%") for row in table.head[1:] for cell in row)
        unit = unit or _unit(rates, signed or "mktrf" in map(key, frame.columns))
        kind, scale = unit.split("-")
        description = f"{names[0]} in {file.name}, as {scale} {kind}s"
        rates = rates / 100 if scale == "percent" else rates
        if kind == "return":
            return RiskFree.from_returns(rates, description)
        if days := _BILL_DAYS.get(key(names[0])):
            rates = yields_from_discounts(rates, days)
        return RiskFree.from_yields(rates, description)


def yields_from_discounts(discounts: pd.Series, days: int) -> pd.Series:
    """What a year of rolling over bills earns, when each is bought at this quoted discount."""
    return (1 - discounts * days / 360) ** (-365.25 / days) - 1


def _unit(rates: pd.Series, percent: bool) -> str:
    name = key(str(rates.name))
    if name in _BILL_DAYS or _FRED_YIELD.fullmatch(name):
        return "yield-percent"
    yearly = rates * periods_per_year(rates.index) / (100 if percent else 1)
    if name in _RISK_FREE and yearly.max() < 0.2 and (percent or yearly.median() < 0.1):
        return "return-percent" if percent else "return-decimal"
    # Too large for a decimal yield or for a percent return, and too small for a fund's price.
    if 0.25 < rates.max() < 30 and rates.max() * periods_per_year(rates.index) > 25:
        return "yield-percent"
    raise InputError(
        f"It is not clear what {rates.name} measures ({rates.iloc[-1]:g} on "
        f"{rates.index[-1].date()}). Say with --risk-free-unit: {', '.join(RATE_UNITS)}. A yield "
        "is annual; a return is per row."
    )
