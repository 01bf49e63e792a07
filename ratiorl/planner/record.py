"""A plan as plain data, which can be saved, and what its rule says to hold and spend."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ratiorl.checks import check_number, check_share
from ratiorl.errors import InputError, counted
from ratiorl.market.data import Market
from ratiorl.market.dates import DAYS_PER_YEAR
from ratiorl.market.history import History
from ratiorl.market.splits import with_splits
from ratiorl.planner.model import USUAL_RATE, Assumptions, Paths, rate_level, recent_rates
from ratiorl.planner.replay import PLAN, Figures, Lives, Replay, monthly_extra, nearest_step
from ratiorl.planner.risky import Risky
from ratiorl.planner.rule import RegimeRule, RuleTable
from ratiorl.planner.terms import MULTIPLE, Terms
from ratiorl.storable import storable
from ratiorl.terms.options import MAX_MONEY

STALE_DAYS = 31
CAUTION = "Caution:"
WORLD, US, HISTORY = "the model", "the model fitted to the US alone", "your history's cohorts"
LOW, HIGH = "the model with a low premium", "the model with a high premium"


@storable
@dataclass(frozen=True)
class Case:
    """How the plan fares in one market, beside what one might do instead on the same paths."""

    name: str
    premium: float
    cash_rate: float | None  # a year, after inflation
    policies: dict[str, Figures]
    fan: tuple[tuple[float, ...], ...]  # the plan's wealth [edge of a step, FAN_LEVELS]

    @property
    def plan(self) -> Figures:
        return self.policies[PLAN]


@storable
@dataclass(frozen=True)
class Answer:
    """The least monthly "deposit", or the most to "withdraw", that gives the goal this `chance`."""

    question: str
    chance: float
    amount: float


@storable
@dataclass(frozen=True)
class Draw:
    """Version 1 plans drew their rule from a lottery, and their cases describe the lottery."""

    chances: tuple[float, ...]
    drawn: int
    figures: Figures  # of that rule alone, in the model


@dataclass(frozen=True)
class Allocation:
    """What to hold. `weights` are shares of wealth, and the rest is cash."""

    risky_share: float
    weights: pd.Series
    regime: str
    as_of: dt.date
    notes: tuple[str, ...] = ()
    spending: float = 0.0  # a month once retired, in the plan's money and with any pension

    @property
    def cash(self) -> float:
        return max(0.0, round(1 - float(self.weights.sum()), 12))

    def table(self) -> pd.DataFrame:
        """The assets held, largest first, and then cash."""
        held = self.weights[self.weights > 0].sort_values(ascending=False, kind="stable")
        rows = pd.concat([held, pd.Series({"(cash)": self.cash})])
        return rows.rename_axis("asset").to_frame("weight")


@dataclass(frozen=True, eq=False)
class MarketDay:
    date: dt.date
    regime: int  # the level of real rates or, for an older plan, the regime of the prices
    weights: np.ndarray  # [base or risky, asset]


@dataclass(frozen=True, repr=False)
class PlanRecord:
    terms: Terms
    assumptions: Assumptions
    as_of: dt.date
    risky: Risky
    risky_weights: dict[str, float]  # on `as_of`, for every asset
    rule: RuleTable | RegimeRule
    regime: int  # on `as_of`
    cases: tuple[Case, ...]  # the model is the last
    constant_share: float | None
    plan_frontier: tuple[tuple[float, float], ...]  # (loss chance, goal chance)
    constant_frontier: tuple[tuple[float, float, float], ...]  # (share, loss chance, goal chance)
    notes: tuple[str, ...]
    price_notes: tuple[str, ...] = ()  # what was left out of the prices, or changed
    base_weights: dict[str, float] = field(default_factory=dict)  # what minimums always require
    answer: Answer | None = None
    draw: Draw | None = None

    @property
    def assets(self) -> tuple[str, ...]:
        return tuple(self.risky_weights)

    @property
    def steps(self) -> int:
        return self.rule.steps

    @property
    def edges(self) -> np.ndarray:
        """The years at which the rule's steps begin and end."""
        return np.linspace(0, self.terms.years, self.steps + 1)

    @property
    def regime_names(self) -> list[str]:
        return list(self.rule.regime_names)

    @property
    def is_older(self) -> bool:
        """Whether it comes from a file of version 1 or 2."""
        return isinstance(self.rule, RegimeRule)

    @property
    def figures(self) -> Figures:
        """Those of the saved rule, in the model."""
        return self.cases[-1].plan if self.draw is None else self.draw.figures

    @property
    def today(self) -> Allocation:
        """What to hold at the start."""
        return self.allocation(0, self.terms.capital, None, self.market_day(None))

    def case(self, name: str) -> Case | None:
        return next((each for each in self.cases if each.name == name), None)

    def follow(
        self,
        elapsed: float,
        wealth: float,
        prices: pd.DataFrame | Market | None = None,
        held: float | None = None,
        *,
        real_rate: float | None = None,
        splits: str | None = None,
    ) -> Allocation:
        """What to hold and spend later on. `rr.orders` works all this out from an account.

        elapsed: Years since the plan began.
        wealth: In the money of the plan's first day or, with no capital, as a multiple.
        prices: Up to today, for today's weights. By default, those of the first day.
        held: The share now at risk. It matters under a limit on turnover, and to older plans.
        real_rate: What cash has earned a year over inflation since the plan began. By default,
            real rates are as on the first day.
        splits: "adjust" or "real", for a move that looks like a split and changes the weights.
        """
        self.check_position(elapsed, wealth, held)
        history, recent = None, None
        if prices is not None:
            chosen = Market.of(prices).select(self.assets, "the plan was made on")
            history = with_splits(History.of(chosen), splits)
        if real_rate is not None and elapsed:
            check_number("real_rate", real_rate, -0.9, 0.9, "It is a year's: write 1% as 0.01.")
            recent = self.recent_rate(np.log1p([real_rate]) * elapsed, elapsed)
        day = self.market_day(history, splits, recent)
        notes = self.warnings_on_following(day)
        today = self.as_of + dt.timedelta(days=round(elapsed * DAYS_PER_YEAR))
        if abs((today - day.date).days) > (0 if prices is None else STALE_DAYS):
            notes.append(
                f"The risky portfolio is that of {day.date}, but {elapsed:g} years into the plan "
                f"is about {today}. Give prices up to today before you trade."
            )
        return replace(self.allocation(elapsed, wealth, held, day), notes=tuple(notes))

    def check_position(self, elapsed: float, wealth: float, held: float | None) -> None:
        terms = self.terms
        check_number("elapsed (--elapsed)", elapsed, 0, np.inf, "It is in years.")
        check_share("held (--held)", held or 0)
        if terms.in_multiples:
            check_number("wealth (--wealth)", wealth, 1e-6, 50 * max(terms.goal, 1), MULTIPLE)
        check_number("wealth (--wealth)", wealth, 0, MAX_MONEY)
        if 0 < wealth < 10 <= terms.scale / 100:
            raise InputError(
                f"This plan is in money, and a wealth of {wealth:g} looks like a multiple. "
                "Give the amount."
            )
        if elapsed >= terms.years:
            raise InputError(
                f"The plan ended after {counted(terms.years, 'year')}. Make a new one."
            )

    def share(self, step: int, regime: int, held: float, wealth: ArrayLike) -> np.ndarray:
        """The rule itself, at each wealth."""
        return self.rule.share(step, regime, held, wealth)

    def allocation(
        self, elapsed: float, wealth: float, held: float | None, day: MarketDay
    ) -> Allocation:
        terms, most = self.terms, self.risky.mandate.max_turnover
        step, counted = nearest_step(terms, self.rule, elapsed)
        if self.is_older:  # Without cash's interest, a goal that is safe could look out of reach.
            wealth *= (1 + (self.assumptions.real_rate or 0)) ** (self.edges[step] - elapsed)
            if held is None and elapsed:
                held = self.today.risky_share
        share = float(self.share(step, day.regime, held or 0.0, max(wealth + counted, 0)))
        if held and most is not None and not self.is_older:
            share = float(np.clip(share, held - 2 * most, held + 2 * most))
        base, risky = day.weights
        weights = pd.Series(base + share * (risky - base), self.assets, name="weight")
        spending = self.spending(elapsed, wealth, day.regime)
        return Allocation(share, weights, self.regime_names[day.regime], day.date, (), spending)

    def spending(self, elapsed: float, wealth: float, regime: int) -> float:
        """A month's, with any pension. Before the retirement it is the least withdrawal."""
        extra = monthly_extra(self.terms, self.rule, elapsed, regime, wealth)
        return self.terms.money.withdraw + float(extra)

    def recent_rate(self, cash: np.ndarray, years: float) -> float:
        """After these real log returns on cash since the first day, each of so many `years`."""
        start = self.assumptions.recent_rate
        return float(recent_rates(cash, years, USUAL_RATE if start is None else start)[-1])

    def market_day(
        self, history: History | None, splits: str | None = None, recent: float | None = None
    ) -> MarketDay:
        """The last day of these prices of the plan's assets, or else the plan's first day."""
        regime = self.regime if recent is None or self.is_older else int(rate_level(recent))
        if history is None:
            base = [self.base_weights.get(asset, 0.0) for asset in self.assets]
            return MarketDay(self.as_of, regime, np.array([base, [*self.risky_weights.values()]]))
        if history.days[-1] - history.days[0] < 360:
            raise InputError("Give at least a year of prices: the weights need it.")
        if isinstance(self.rule, RegimeRule):
            regime = self.rule.regime(history, splits)
        return MarketDay(history.dates[-1].date(), regime, self.risky.today(history, splits))

    def replay(self, paths: Paths, regime: int) -> Replay:
        """The paths hold no regime of the prices, so an older plan's stays as it is."""
        if self.is_older:
            paths = replace(paths, levels=np.full_like(paths.levels, regime))
        return Replay(self.terms, self.assumptions, paths)

    def policies(self, paths: Paths) -> dict[str, Callable[[], Lives]]:
        """The rule and its alternatives, ready to be lived on these paths."""
        replay = self.replay(paths, self.regime)
        return {PLAN: lambda: replay.following(self.rule)} | replay.alternatives(
            self.constant_share
        )

    def breaches(self, figures: Figures) -> list[str]:
        """Each limit that these figures break, in words."""
        terms, broken = self.terms, []
        if (most := terms.max_loss_chance) is not None and figures.loss_chance > most + 1e-10:
            # With enough digits to show that it is above the limit.
            found, limit = figures.loss_chance, f"{100 * most:.4g}%"
            digits = next(n for n in range(9) if f"{found:.{n}%}" != f"{most:.{n}%}")
            broken.append(
                f"the chance of {terms.loss} is {found:.{digits}%}, against a limit of {limit}"
            )
        if (most := terms.max_shortfall) is not None and figures.mean_shortfall > most + 1e-10:
            broken.append(
                f"the mean shortfall below {terms.amount(terms.floor)} is "
                f"{figures.mean_shortfall:,.6g}, against a limit of {most:,g}"
            )
        return broken

    def warnings_on_following(self, day: MarketDay | None = None) -> list[str]:
        notes = []
        if day and (invested := day.weights[1].sum()) < sum(self.risky_weights.values()) - 1e-4:
            notes.append(
                f"Only {invested:.0%} of the risky portfolio can be bought today; the rest is "
                "cash, which the chances do not allow for. Give current prices, or plan again."
            )
        if not self.is_older:
            return notes
        notes.append(
            "This plan is from an earlier release. It keeps its rule, but its chances assumed a "
            "certain rate on cash, and history does not bear them out. Make a new plan."
        )
        if broken := self.breaches(self.figures):
            notes.append(
                f"This plan's rule breaks its own limit: in the model, {' and '.join(broken)}. The "
                "rule was drawn from a lottery, and only the lottery met the limit."
            )
        return notes
