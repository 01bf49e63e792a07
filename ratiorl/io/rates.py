"""Reading a risk-free rate from a file."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.checks import check_choice
from ratiorl.errors import InputError, listed
from ratiorl.io.files import log_notes
from ratiorl.io.reading import RATE_UNITS, Reading
from ratiorl.io.tables.content import RATES
from ratiorl.io.tables.dated import read_dated
from ratiorl.io.tables.headings import asset_in_file_name, key
from ratiorl.io.tables.opening import open_table
from ratiorl.market.dates import DAYS_PER_YEAR, day_numbers, periods_per_year, usual_gap
from ratiorl.market.rates import RiskFree

_RISK_FREE = ("rf", "riskfree")
# Series that are quoted as a discount from face value, by the bill's days to maturity.
_BILL_DAYS = {
    **dict.fromkeys(["dtb4wk", "wtb4wk", "tb4wk"], 28),
    **dict.fromkeys(["dtb3", "wtb3ms", "tb3ms", "irx"], 91),
    **dict.fromkeys(["dtb6", "wtb6ms", "tb6ms"], 182),
    **dict.fromkeys(["dtb1yr", "wtb1yr", "tb1yr"], 364),
}
# Series that are quoted as simple interest: the days until it is paid, and the days in a year.
_SIMPLE_INTEREST = {
    r"[dw]?gs\d+(mo?|yr)?": (DAYS_PER_YEAR / 2, DAYS_PER_YEAR),  # bond-equivalent yields
    r"dff|ff|effr|fedfunds|obfr|sofr|ecbdfr|ecbestr\w*": (1, 360),
    r"iudsoia": (1, 365),
    r"ir3tib01(gb|au|nz|ca|jp|za|kr|pl)\w+": (91, 365),
    r"ir3tib\w+": (91, 360),
}


def read_risk_free(
    path: str | os.PathLike[str],
    *,
    unit: str | None = None,
    column: str | None = None,
    date_column: str | None = None,
    sheet: str | None = None,
    timezone: str | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    roles: Any = None,
) -> RiskFree:
    """The return on cash, from FRED's yields, French's RF, or any dated column of rates.

    path: The file.
    unit: Needed only where the file leaves it open. A yield is annual and a return is per row:
        "yield-percent", "yield-decimal", "return-percent" or "return-decimal".
    column, date_column, sheet, timezone, encoding, date_order, decimal, roles: As for `read_table`.

    Example:
    >>> with open("DGS3MO.csv", "w") as file:
    ...     _ = file.write("DATE,DGS3MO\\n2024-01-04,5.48\\n2024-01-05,5.47\\n")
    >>> cash = rr.read_risk_free("DGS3MO.csv")
    """
    check_choice("--risk-free-unit", unit, RATE_UNITS, optional=True)
    file, reading = Path(path), Reading.of(locals())
    with open_table(file, sheet, encoding) as table:
        parts = read_dated(table, asset_in_file_name(file), reading, RATES)
        columns = {name: part.numbers[name] for part in parts for name in part.numbers}
        names = [name for name in columns if key(name) in _RISK_FREE] or list(columns)
        if len(names) > 1:
            raise InputError(f"Which of {listed(names)} is the rate? Keep one, or name it rf.")
        rates = columns[names[0]].dropna().rename(column or names[0])
        if len(rates) < 2:
            raise InputError("It needs at least two dated rates.")
        if len(endless := rates.index[np.isinf(rates)]):
            raise InputError(f"The rate on {endless[0]:%Y-%m-%d} is infinite. Correct it.")
        log_notes(table.notes_on(file.name))
        signed = any(cell.endswith("%") for row in table.head[1:] for cell in row)
        french = "mktrf" in map(key, parts[0].header)
        kind, scale = (unit or _unit(rates, signed or french)).split("-")
        description = f"{rates.name} in {file.name}, as {scale} {kind}s"
        rates = rates / 100 if scale == "percent" else rates
        if kind == "yield":
            earned = _yearly_earnings(rates)
            return RiskFree.from_yields(rates if earned is None else earned, description)
        if french and 5 < usual_gap(day_numbers(rates.index)) < 9:
            # French's weekly RF compounds to the month's return in four weeks; a month is longer.
            rates = (1 + rates) ** (4 * 7 * 12 / DAYS_PER_YEAR) - 1
        return RiskFree.from_returns(rates, description)


def yields_from_discounts(discounts: pd.Series, days: int) -> pd.Series:
    """What a year of rolling over bills earns, when each is bought at this quoted discount."""
    return (1 - discounts * days / 360) ** (-DAYS_PER_YEAR / days) - 1


def _yearly_earnings(quoted: pd.Series) -> pd.Series | None:
    """What a year at each quoted rate earns, if the series' convention is known."""
    name = key(str(quoted.name))
    if name in _BILL_DAYS:
        return yields_from_discounts(quoted, _BILL_DAYS[name])
    for pattern, (days, basis) in _SIMPLE_INTEREST.items():
        if re.fullmatch(pattern, name):
            return (1 + quoted * days / basis) ** (DAYS_PER_YEAR / days) - 1
    return None


def _unit(rates: pd.Series, percent: bool) -> str:
    name = key(str(rates.name))
    if _yearly_earnings(rates / 100) is not None:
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
