"""How each measure is headed and written, for the terminal, the page and the workbook."""

from typing import Any

import pandas as pd

DATE = "%Y-%m-%d"

# A column's heading and format.
COLUMNS = {
    "omega": ("Omega", ".3f"),
    "growth_rate": ("Growth", ".1%"),
    "volatility": ("Volatility", ".1%"),
    "sharpe": ("Sharpe", ".2f"),
    "sortino": ("Sortino", ".2f"),
    "calmar": ("Calmar", ".2f"),
    "max_drawdown": ("Max drawdown", ".1%"),
    "cvar": ("CVaR 95%", ".2%"),
    "turnover": ("Turnover", ".0%"),
    "fees": ("Fees", ".2%"),
    "exposure": ("Exposure", ".0%"),
    "tracking_error": ("Tracking error", ".1%"),
    "information_ratio": ("Information ratio", ".2f"),
    "beta": ("Beta", ".2f"),
    "alpha": ("Alpha", ".1%"),
    "up_capture": ("Up capture", ".0%"),
    "down_capture": ("Down capture", ".0%"),
    "capital": ("Capital", ",.0f"),
    "paid_in": ("Paid in", ",.0f"),
    "taken_out": ("Taken out", ",.0f"),
    "final_value": ("Final value", ",.0f"),
    "money_weighted_return": ("Money-weighted return", ".1%"),
    "ran_out": ("Ran out", DATE),
    "omega_diff": ("Gap in Omega", "+.3f"),
    "sharpe_diff": ("Gap in Sharpe", "+.3f"),
    "information_ratio_diff": ("Gap in information ratio", "+.3f"),
    "low": ("Low", "+.3f"),
    "high": ("High", "+.3f"),
    "p_value": ("p", ".3f"),
    "depth": ("Depth", ".1%"),
    "days_falling": ("Days falling", ",.0f"),
    "days_recovering": ("Days to recover", ",.0f"),
    "mean_weight": ("Mean weight", ".1%"),
    "growth": ("Growth", ".2%"),
    "risk": ("Volatility", ".2%"),
    "gain": ("Gains", ".1%"),
    "loss": ("Losses", ".1%"),
    "weight": ("Weight", ".2%"),
    "target": ("Last target", ".2%"),
    "value": ("Value", ",.0f"),
    "price": ("Price", ",.2f"),
    "cost": ("Cost", ",.2f"),
    "setting": ("Setting", ".1%"),
    "realised": ("Furthest target, or the run's figure", ".1%"),
    "measured": ("Realised", ".1%"),
    "furthest_target": ("Furthest target", ".1%"),
    "after_trading": ("Furthest after trading", ".1%"),
    "dates": ("Dates", ",.0f"),
    "dates_bound": ("Dates bound", ",.0f"),
    "share_bound": ("Share of dates", ".0%"),
    "effect": ("Effect", "+.4f"),
    "error": ("Standard error", ".4f"),
    "omega_after_loss": ("Omega at 30%", ".3f"),
    "growth_rate_after_loss": ("Growth at 30%", ".1%"),
    "ic": ("IC", "+.3f"),
    "half_life": ("Half-life", ".1f"),
    "gross_spread": ("Gross spread", "+.1%"),
    "spread": ("Net spread", "+.1%"),
    "spread_reach": ("±", ".1%"),
    "periods": ("Periods", ",.0f"),
    "forced_sales": ("Forced sales", ",.0f"),
}
RELATIVE = ["tracking_error", "information_ratio", "beta", "alpha", "up_capture", "down_capture"]


def style_of(column: object) -> tuple[str, str]:
    words = str(column).replace("_", " ")
    return COLUMNS.get(str(column), (words[:1].upper() + words[1:], ".3f"))


def written(value: Any, form: str, missing: str = "n/a") -> str:
    if isinstance(value, str):
        return value
    if pd.isna(value):
        return missing
    if isinstance(value, pd.Timestamp):
        return format(value, DATE)
    if not form:
        return str(value)
    sign = "+" if form.startswith("+") else ""
    return format(float(value), f"{sign}z{form.removeprefix(sign)}")  # z: no "-0.0%"


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """A table with each column under its heading and in its format."""
    styles = map(style_of, table.columns)
    columns = {
        heading: [written(value, form) for value in values]
        for (heading, form), (_, values) in zip(styles, table.items(), strict=True)
    }
    return pd.DataFrame(columns, table.index)
