"""What a table is expected to hold, which decides the column that is taken from it."""

from dataclasses import dataclass

from ratiorl.io.tables import headings

_PRICES = headings.ADJUSTED + headings.CLOSE + headings.LAST


@dataclass(frozen=True)
class Content:
    fields: list[str]  # the headings that hold it, best first
    percent: float | None = None  # what 1% is read as; None refuses percent signs
    # A side table goes beside the prices. Its columns may be anything, true and false included,
    # and it may come from another vendor, so its own spelling outranks the user's options.
    side: bool = False


PRICES = Content(_PRICES + headings.RETURN + headings.LOG_RETURN)
RETURNS = {
    "decimal": Content(headings.RETURN + headings.LOG_RETURN + _PRICES, 0.01),
    "percent": Content(headings.RETURN + headings.LOG_RETURN + _PRICES, 1.0),
    "log": Content(headings.LOG_RETURN + headings.RETURN + _PRICES, 0.01),
}
RATES = Content(headings.RETURN + _PRICES, 1.0, side=True)
NUMBERS = Content(headings.ADJUSTED + headings.CLOSE, 0.01, side=True)
VOLUMES = Content(headings.VOLUME, side=True)
SPREADS = Content(headings.SPREAD, 0.01, side=True)
