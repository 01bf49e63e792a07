"""A backtest's page: what it shows of the whole run, and of each strategy in focus."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.auditing.audit import Audit
from ratiorl.backtest import wording
from ratiorl.backtest.analysis import STRESS_LOSS
from ratiorl.backtest.formats import RELATIVE, written
from ratiorl.backtest.further_tests import FurtherTest
from ratiorl.backtest.result import Comparison
from ratiorl.backtest.verdict import BENCHMARK, seen_from
from ratiorl.report.cover import Cover, cover, long_date
from ratiorl.report.figures import pair
from ratiorl.report.page import render
from ratiorl.report.risk import todays_risk
from ratiorl.report.tables import BOOK_SUMS, PageTable, holdings_book, largest, table, with_total
from ratiorl.stats.performance import MONTHS
from ratiorl.stats.significance import DRAWS, LEVEL

MOST_ASSETS = 20
MOST_HOLDINGS = 15
MOST_EVENTS = 40
_TOTAL = {"Total": "total"}
_LIMIT_FORMS = {"max_names": ",.0f", "min_beta": ".2f", "max_beta": ".2f"}  # Others are shares.
_LIMIT_WORDS = {
    "max_active": "Maximum active weight",
    "max_active_sector": "Maximum active weight in a sector",
    "max_names": "Maximum number of holdings",
    "net": "Net exposure",
}


@dataclass(frozen=True, eq=False)
class Shared:
    """The result, and those of its tables that cover every strategy."""

    result: Comparison
    summary: pd.DataFrame
    calendar: pd.DataFrame
    trailing: pd.DataFrame
    crises: pd.DataFrame
    mandate: pd.DataFrame
    exceptions: pd.DataFrame

    @classmethod
    def of(cls, result: Comparison) -> "Shared":
        periods = result.calendar_returns(), result.trailing_returns(), result.crises()
        rules = result.mandate(), result.exceptions()
        return cls(result, result.summary(), *periods, *rules)


class Focus:
    """One strategy's parts of the page. `other` is what it is shown against."""

    def __init__(self, shared: Shared, number: int, name: str) -> None:
        self.shared, self.number, self.name = shared, number, name
        self.other = shared.result.reference(name)
        # These read one replay of the ledger, so they are made together.
        self.held = self._holdings()
        self.risk = todays_risk(shared.result, name)
        self.sources = self._groups(), self._attribution(), self._signals()

    def _with_gap(self, frame: pd.DataFrame) -> pd.DataFrame:
        both = pair(frame, self.name, self.other)
        if self.other is None:
            return both
        values = both.to_numpy()
        return pd.DataFrame(np.c_[values, -np.diff(values)], both.index, [*both.columns, "Gap"])

    def cover(self, passed: bool) -> Cover:
        return cover(self.shared.result, self.shared.summary, self.name, self.other, passed)

    def gaps(self) -> list[dict[str, Any]]:
        """Each comparison, with its interval's place on a scale from 0 to 1."""
        found = seen_from(self.shared.result.verdict(), self.name)
        values = found.iloc[:, :3].to_numpy()
        reach = max(np.abs(values[np.isfinite(values)]).max(initial=0), 1e-3)
        rows = table(found).rows
        return [
            {"row": row, "places": places, "drawn": np.isfinite(places).all(), "p": p}
            for row, places, p in zip(rows, 0.5 + values / reach / 2, found.p_value, strict=True)
        ]

    def trailing(self) -> PageTable:
        return table(self._with_gap(self.shared.trailing).T, ".1%")

    def monthly(self) -> PageTable:
        months, years = self.shared.result.monthly_returns(self.name), self.shared.calendar
        depth = max(np.nanquantile(np.abs(months.to_numpy()), 0.97), 1e-9)
        totals = self._with_gap(years)
        headings = [*MONTHS, "Total", *totals.columns[1:]]
        frame = pd.DataFrame(100 * np.c_[months, totals], months.index, headings)
        return table(frame, ".1f", missing="", shaded=dict.fromkeys(MONTHS, 100 * depth))

    def drawdowns(self) -> PageTable:
        falls = self.shared.result.drawdowns(self.name).set_index("peak")
        return table(falls, missing="not yet", barred=["depth"])

    def crises(self) -> PageTable:
        found = self._with_gap(self.shared.crises)
        dates = found.index.to_frame()[["start", "end"]].set_axis(["From", "To"], axis=1)
        return table(pd.concat([found, dates], axis=1).droplevel(["start", "end"]), ".1%")

    def _attribution(self) -> PageTable:
        assets = len(self.shared.result.engine.history.assets)
        found = self.shared.result.attribution(self.name)
        held = found[:assets][found[:assets].to_numpy().any(axis=1)]
        return _sources(pd.concat([largest(held, held.growth, MOST_ASSETS), found[assets:]]))

    def _groups(self) -> PageTable | None:
        result = self.shared.result
        grouped = result.engine.context.mandate.groups
        return _sources(result.group_attribution(self.name)) if grouped else None

    def _signals(self) -> PageTable | None:
        result = self.shared.result
        if self.name not in result.asset_learners or result.neutral is None:
            return None
        return table(
            with_total(result.signal_attribution(self.name)), barred=["growth"], kinds=_TOTAL
        )

    def _holdings(self) -> PageTable:
        held = self.shared.result.current_holdings(self.name)
        book = holdings_book(held, MOST_HOLDINGS)
        if "value" in held:
            book["value"] = book.weight * self.shared.result.value[self.name].iloc[-1]
        sums = dict.fromkeys(book.index.difference(held.index).intersection(BOOK_SUMS), "total")
        return table(book, barred=["weight"], kinds=sums)

    def trades(self) -> tuple[PageTable, int]:
        """The largest of the last trades, and how many there were."""
        trades = self.shared.result.last_trades(self.name)
        money = ["value", "cost"] if self.shared.result.in_money else []
        shown = trades[["weight", "price", *money]].head(MOST_HOLDINGS)
        return table(shown, barred=["weight"]), len(trades)

    def mandate(self) -> PageTable:
        limits = self.shared.mandate
        own = limits[limits.index.get_level_values("strategy") == self.name]
        own = own.droplevel("strategy")
        rulebook = self.shared.result.fitted[self.name].rulebook
        measured = own.index.isin([x.name for x in rulebook.constraints if x.measured_by])
        own.insert(1, "furthest_target", own.realised.mask(measured))
        own.insert(3, "measured", own.pop("realised").where(measured))
        forms = [_LIMIT_FORMS.get(limit, ".1%") for limit in own.index]
        figures = {
            column: [written(*each, missing="") for each in zip(own[column], forms, strict=True)]
            for column in ("setting", "furthest_target", "after_trading", "measured")
        }
        return table(own.assign(**figures).rename(index=_limit_in_words), missing="")

    def has_risk_floor(self) -> bool:
        return (self.name, "risk_floor") in self.shared.mandate.index

    def exceptions(self) -> list[tuple[str, int]]:
        rules = self.shared.exceptions
        return [(rule, n) for name, rule, n in rules.itertuples(index=False) if name == self.name]


def _limit_in_words(limit: str) -> str:
    group, _, kind = limit.rpartition(" ")
    words = kind.replace("max_", "maximum ").replace("min_", "minimum ").replace("_", " ")
    return _LIMIT_WORDS.get(limit) or words.capitalize() + (f" in {group}" if group else "")


def _sources(frame: pd.DataFrame) -> PageTable:
    used = frame[(frame.abs() > 1e-9).any(axis=1)]
    return table(with_total(used), barred=["growth", "risk"], kinds=_TOTAL)


def failures(result: Comparison | Audit) -> list[str]:
    """Why the results cannot be taken as they stand. An audit's include its backtest's."""
    return result.failures() if isinstance(result, Audit) else list(result.failures.values())


def backtest_page(
    result: Comparison,
    audit: Audit | None,
    title: str | None,
    data: str,
    notes: Sequence[str],
    daily_holdings: bool,
    further: Mapping[str, FurtherTest],
    figures: Callable[[], dict[str, Any]],
) -> str:
    shared = Shared.of(result)
    foci = [Focus(shared, k, name) for k, name in enumerate(result.runs)]
    rows: dict[object, str] = {BENCHMARK: "total"} | {f.name: f"row-{f.number}" for f in foci}
    summary, events, notable = shared.summary, result.events, wording.notable_events(result)
    relative, names = summary.columns.isin(RELATIVE), list(result.runs)
    listed = pd.concat([notable, events.drop(notable.index)]).head(MOST_EVENTS).sort_index()
    passed = audit.look_ahead.passed.to_dict() if audit else {}
    delisted = any(len(run.forced_sales) for run in result.runs.values())
    first, last = result.dates[[0, -1]]
    years = f"{first.year} to {last.year}" if last.year > first.year else first.year
    return render(
        "backtest.html",
        result=result,
        title=title or f"Portfolio backtest, {years}",
        first=long_date(first),
        last=long_date(last),
        data=data,
        notes=[*notes, *wording.table_notes(result)],
        failures=failures(audit or result),
        daily_holdings=daily_holdings,
        rules=wording.rules(result),
        foci=foci,
        drawn=figures,
        passed=passed,
        findings={name: audit.findings(name) for name in names} if audit else {},
        timing={name: wording.timing(result, name, passed.get(name)) for name in names},
        summary=table(summary.loc[:, ~relative], kinds=rows),
        relative=table(summary.loc[names, relative], kinds=rows) if relative.any() else None,
        money=table(result.money(), missing="", kinds=rows) if result.in_money else None,
        audit=[(heading, how, table(x, ".4f")) for heading, how, x in audit.sections()]
        if audit
        else [],
        further=[(x.heading, x.words, table(x.text, "s")) for x in further.values()],
        event_counts=events.event.value_counts(),
        notable=notable.event.unique(),
        events=table(listed.set_index("date")),
        stress=table(result.delisting_stress(), kinds=rows) if delisted else None,
        conventions=wording.conventions(result),
        period=wording.period_name(result.dates),
        constants={"level": LEVEL, "draws": DRAWS, "stress": STRESS_LOSS},
    )
