"""What a table is expected to hold, which decides the column that is taken from it."""

from dataclasses import dataclass, replace

from ratiorl.io.tables import headings

MISSING_CODES = (-99.99, -999.0)  # Kenneth French's
_PRICES = headings.ADJUSTED + headings.CLOSE + headings.LAST


@dataclass(frozen=True)
class Content:
    fields: list[str]  # the headings that hold it, best first
    percent: float | None = None  # what 1% is read as; None refuses percent signs
    side: bool = False  # it goes beside the prices: its columns may be anything, even true or false
    # It may come from another vendor than the prices, so its spelling outranks the user's options.
    own_spelling: bool = False
    additive: bool = False  # two equal rows may be two payments, so neither can be dropped


PRICES = Content(_PRICES + headings.RETURN + headings.LOG_RETURN)
RETURNS = {
    "decimal": Content(headings.RETURN + headings.LOG_RETURN + _PRICES, 0.01),
    "percent": Content(headings.RETURN + headings.LOG_RETURN + _PRICES, 1.0),
    "log": Content(headings.LOG_RETURN + headings.RETURN + _PRICES, 0.01),
}
RATES = Content(headings.RETURN + _PRICES, 1.0, side=True, own_spelling=True)
NUMBERS = Content(headings.ADJUSTED + headings.CLOSE, 0.01, side=True, own_spelling=True)
AMOUNTS = replace(NUMBERS, additive=True)
VOLUMES = Content(headings.VOLUME, side=True, own_spelling=True)
SPREADS = Content(headings.SPREAD, 0.01, side=True, own_spelling=True)
