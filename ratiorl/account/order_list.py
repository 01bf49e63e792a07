"""The orders for an account, as people read them."""

from dataclasses import dataclass, field
from html import escape
from typing import Protocol

import pandas as pd

from ratiorl.account.holdings_risk import HEADINGS, figure
from ratiorl.errors import printable

_MOST_KEPT = 20


class Outlook(Protocol):
    def lines(self) -> list[str]:
        """How a plan stands, in sentences."""


@dataclass(frozen=True, eq=False, repr=False)
class Orders:
    """What `rr.orders` gives.

    table: `asset, shares, price, value`, with sales negative and first. Where prices were
        converted, it has each asset's `currency` and `local_price` too.
    reasons: A line for each trade, by asset.
    weights: `held, target, after`, by asset.
    fees: All the costs of trading: fees, half-spreads and market impact.
    cash_after: What is left after the trades, their costs and the sum `withdrawn`.
    outlook: For a plan, its chances from here on.
    risk: `rr.risk`'s figures `before` and `after` the trades. None if the prices are too few.
    kept: A line for each holding that the policy has a view of and leaves as it is, largest first.
    """

    table: pd.DataFrame
    reasons: pd.Series
    weights: pd.DataFrame
    date: pd.Timestamp
    regime: str
    reason: str
    fees: float
    cash_after: float
    withdrawn: float
    notes: list[str]
    outlook: Outlook | None = None
    risk: pd.DataFrame | None = None
    kept: pd.Series = field(default_factory=lambda: pd.Series(dtype=str))

    def lines(self) -> list[str]:
        regime = f"Regime: {self.regime}." if self.regime else ""
        taken = f"withdrawn {self.withdrawn:,.2f}; " if self.withdrawn else ""
        money = f"Costs {self.fees:,.2f}; {taken}cash left {self.cash_after:,.2f}."
        outlook = self.outlook.lines() if self.outlook else []
        lines = [f"As of {self.date:%Y-%m-%d}.", regime, self.reason, money, *outlook]
        return list(filter(None, [*lines, self._risk_line()]))

    def _risk_line(self) -> str:
        if self.risk is None:
            return ""
        changes = (
            f"{HEADINGS[name]} {figure(name, before)} before, {figure(name, after)} after."
            for name, before, after in self.risk.itertuples()
        )
        return " ".join(changes)

    def table_text(self) -> pd.DataFrame:
        """The orders in round numbers, each with its reason."""
        formats = {"shares": "{:,.10g}", "price": "{:,.8g}", "value": "{:,.2f}"}
        formats |= {"local_price": "{:,.8g}"} if "local_price" in self.table else {}
        texts = {name: self.table[name].map(spec.format) for name, spec in formats.items()}
        return self.table.assign(**texts, reason=self.reasons.to_numpy())

    def table_lines(self) -> list[str]:
        lines = ["There are no orders."]
        if len(self.table):
            numbers = self.table_text().drop(columns="reason").to_string(index=False).split("\n")
            lines = [f"{a}  {b}" for a, b in zip(numbers, ["reason", *self.reasons], strict=False)]
        return [*lines, "", *self._kept_lines()] if len(self.kept) else lines

    def _kept_lines(self) -> list[str]:
        lines = [f"{asset}: {why}" for asset, why in self.kept.head(_MOST_KEPT).items()]
        more = len(self.kept) - len(lines)
        rest = [f"And {more:,} more, which are smaller."] if more > 0 else []
        return ["Held and not traded:", *lines, *rest] if lines else []

    def __repr__(self) -> str:
        return printable("\n".join([*self.lines(), *self.notes, *self.table_lines()]))

    def _repr_html_(self) -> str:
        words = "".join(f"<p>{escape(line)}</p>" for line in [" ".join(self.lines()), *self.notes])
        with pd.option_context("display.max_colwidth", None):
            table = self.table_text().to_html(index=False)
        return words + table + "".join(f"<p>{escape(line)}</p>" for line in self._kept_lines())
