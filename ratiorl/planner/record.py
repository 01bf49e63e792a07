"""A plan as plain data, which can be saved, and what its rule says to hold."""

import datetime as dt
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ratiorl.checks import check_number, check_share
from ratiorl.errors import InputError
from ratiorl.market.data import Market
from ratiorl.market.dates import DAYS_PER_YEAR
from ratiorl.market.history import History
from ratiorl.market.regimes import Cuts, Regimes, label
from ratiorl.market.splits import refuse_splits_that_matter, with_splits
from ratiorl.planner.evidence import Answer, Assumptions, Case, Draw, Figures, Reachable, Stress
from ratiorl.planner.model import Model
from ratiorl.planner.risky import SHARES, Risky, between
from ratiorl.planner.terms import MULTIPLE, Terms
from ratiorl.terms.options import MAX_MONEY
from ratiorl.utility import Rule

STALE_DAYS = 31

# The wealths at which the risky share changes, and the share below, between and above them.
Bands = tuple[tuple[float, ...], tuple[float, ...]]
RuleTable = tuple[tuple[tuple[Bands, ...], ...], ...]  # [step][regime][share held]


@dataclass(frozen=True)
class Allocation:
    """What to hold. `weights` are shares of wealth, and the rest is cash."""

    risky_share: float
    weights: pd.Series
    regime: str
    as_of: dt.date
    notes: tuple[str, ...] = ()

    @property
    def cash(self) -> float:
        return max(round(1 - float(self.weights.sum()), 12), 0.0)

    def table(self) -> pd.DataFrame:
        """The assets held, largest first, and then cash."""
        held = self.weights[self.weights > 0].sort_values(ascending=False, kind="stable")
        rows = pd.concat([held, pd.Series({"(cash)": self.cash})])
        return rows.rename_axis("asset").to_frame("weight")


@dataclass(frozen=True, eq=False)
class MarketDay:
    """The regime, and the weights [base or risky, asset], on one date."""

    date: dt.date
    regime: int
    weights: np.ndarray

    @classmethod
    def last_of(
        cls, history: History, risky: Risky, regimes: Regimes, cuts: Cuts, splits: str | None
    ) -> "MarketDay":
        last = np.array([history.length - 1])
        weights = risky.weights(history, last)[0]
        if not weights[1].any():
            raise InputError(
                "Nothing in the risky portfolio has a recent price on "
                f"{history.dates[-1]:%Y-%m-%d}. Give current prices, or an earlier --end."
            )

        def regime(prices: History) -> np.ndarray:
            return label(regimes.values(prices, last), cuts)

        if splits is None:
            refuse_splits_that_matter(
                history,
                lambda x: np.r_[risky.weights(x, last).ravel(), regime(x) != regime(history)],
                "today's weights, or its regime,",
            )
        return cls(history.dates[-1].date(), int(regime(history)[0]), weights)


@dataclass(frozen=True)
class Standing:
    """Where an account stands, as the rule sees it at the nearest rebalance."""

    step: int
    wealth: float
    held: int  # the place on the menu


@dataclass(frozen=True, repr=False)
class PlanRecord:
    """`cases` leads with the replays, and ends with the model."""

    terms: Terms
    assumptions: Assumptions
    as_of: dt.date
    risky: Risky
    risky_weights: dict[str, float]  # on `as_of`, for every asset
    signals: tuple[str, ...]
    cuts: tuple[tuple[float, ...], ...]
    regime: int  # on `as_of`
    shares: tuple[float, ...]
    constant_share: float | None
    cases: tuple[Case, ...]
    plan_frontier: tuple[tuple[float, float], ...]  # (loss chance, goal chance)
    constant_frontier: tuple[tuple[float, float, float], ...]  # (share, loss chance, goal chance)
    notes: tuple[str, ...]
    rule: RuleTable
    price_notes: tuple[str, ...] = ()  # what was left out of the prices, or changed
    base_weights: dict[str, float] = field(default_factory=dict)  # what minimums always require
    stress: Stress | None = None
    reachable: Reachable | None = None
    answer: Answer | None = None
    four_percent_withdrawal: float | None = None  # a month: its median in the model
    model: Model | None = field(default=None, compare=False)
    draw: Draw | None = None

    @property
    def assets(self) -> tuple[str, ...]:
        return tuple(self.risky_weights)

    @property
    def steps(self) -> int:
        return len(self.rule)

    @property
    def regime_names(self) -> list[str]:
        return Regimes(self.signals).names(self.cuts)

    @property
    def figures(self) -> Figures:
        """Those of the saved rule, in the model."""
        return self.cases[-1].plan if self.draw is None else self.draw.figures

    @property
    def today(self) -> Allocation:
        """What to hold at the start."""
        return self.allocation(self.position(0, self.terms.capital, None), self.market_day(None))

    def follow(
        self,
        elapsed: float,
        wealth: float,
        prices: pd.DataFrame | Market | None = None,
        held: float | None = None,
        *,
        splits: str | None = None,
    ) -> Allocation:
        """What to hold later on. `rr.orders` works the first four out from an account.

        elapsed: Years since the plan began.
        wealth: In the money of the plan's first day or, with no capital, as a multiple.
        prices: Up to today, for today's regime and weights. By default, those of the first day.
        held: The share now at risk, by default the opening share. The rule stays put where a
            change is not worth its fee.
        splits: "adjust" or "real", for a move that looks like a split and changes the weights.
        """
        position = self.position(elapsed, wealth, held)
        history = None
        if prices is not None:
            chosen = Market.of(prices).select(self.assets, "the plan was made on")
            history = with_splits(History.of(chosen), splits)
        day, notes = self.market_day(history, splits), self.warnings_on_following()
        today = self.as_of + dt.timedelta(days=round(elapsed * DAYS_PER_YEAR))
        if abs((today - day.date).days) > (0 if prices is None else STALE_DAYS):
            notes.append(
                f"The regime and the risky portfolio are those of {day.date}, but {elapsed:g} "
                f"years into the plan is about {today}. Give prices up to today before you trade."
            )
        return self.allocation(position, day, tuple(notes))

    def position(self, elapsed: float, wealth: float, held: float | None) -> Standing:
        years, money = self.terms.years, self.terms.money
        check_number("elapsed (--elapsed)", elapsed, 0, np.inf, "It is in years.")
        if money is None:
            check_number("wealth (--wealth)", wealth, 1e-6, 50 * max(self.terms.goal, 1), MULTIPLE)
        else:
            check_number("wealth (--wealth)", wealth, 0, MAX_MONEY)
            if 0 < wealth < 10 <= self.terms.scale / 100:
                raise InputError(
                    f"This plan is in money, and a wealth of {wealth:g} looks like a multiple. "
                    "Give the amount."
                )
        if elapsed >= years:
            raise InputError(
                f"The plan ended after {years:g} year{'s' * (years != 1)}. Make a new one."
            )
        step = min(round(elapsed / years * self.steps), self.steps - 1)
        if held is None:
            held = float(self.share(0, self.regime, 0, self.terms.capital)) if elapsed else 0.0
        check_share("held (--held)", held)
        # Between steps, allow for cash's interest, or a goal that is safe could look out of reach.
        wealth *= (1 + self.assumptions.real_rate) ** (step * years / self.steps - elapsed)
        if money is not None:  # Likewise for flows that the rule counts sooner or later.
            wealth += money.counted_early(elapsed, step, years, self.steps)
        return Standing(step, max(wealth, 0), self._place(held))

    def share(self, step: int, regime: int, held: float, wealth: ArrayLike) -> np.ndarray:
        """The rule itself, at each wealth. `held` is taken to the nearest share on the menu."""
        changes, shares = self.rule[step][regime][self._place(held)]
        return np.take(shares, np.searchsorted(changes, wealth, "right"))

    def market_day(self, history: History | None, splits: str | None = None) -> MarketDay:
        """The last day of these prices of the plan's assets, or else the plan's first day."""
        if history is None:
            base = [self.base_weights.get(asset, 0.0) for asset in self.assets]
            return MarketDay(
                self.as_of, self.regime, np.array([base, list(self.risky_weights.values())])
            )
        if history.days[-1] - history.days[0] < 360:
            raise InputError("Give at least a year of prices: the regime and weights need it.")
        return MarketDay.last_of(history, self.risky, Regimes(self.signals), self.cuts, splits)

    def breaches(self, figures: Figures) -> list[str]:
        """Each limit that these figures break, in words."""
        terms, broken = self.terms, []
        for function, found, level in [
            (terms.lost, figures.loss_chance, terms.max_loss_chance),
            (terms.shortfall, figures.mean_shortfall, terms.max_shortfall),
        ]:
            if level is not None and found > level + 1e-10 * max(level, 1):
                # With enough digits to show that it is above the limit.
                shown = (terms.level(function, found, digits) for digits in range(1, 9))
                same = [terms.level(function, level, digits) for digits in range(1, 8)]
                above = next(text for text in shown if text not in same)
                limit = terms.level(function, level)
                broken.append(f"{function.label} is {above}, against a limit of {limit}")
        return broken

    def warnings_on_following(self) -> list[str]:
        if not (broken := self.breaches(self.figures)):
            return []
        return [
            f"This plan's rule breaks its own limit: in the model, {' and '.join(broken)}. The "
            "rule was drawn from a lottery, and only the lottery met the limit. Make a new plan."
        ]

    def _place(self, share: float) -> int:
        return int(np.abs(np.subtract(self.shares, share)).argmin())

    def allocation(self, at: Standing, day: MarketDay, notes: tuple[str, ...] = ()) -> Allocation:
        share = float(self.share(at.step, day.regime, self.shares[at.held], at.wealth))
        weights = pd.Series(between(*day.weights, share), self.assets, name="weight")  # type: ignore[call-arg]
        return Allocation(share, weights, self.regime_names[day.regime], day.date, notes)


def as_table(rule: Rule) -> RuleTable:
    first, lower = rule.first_band.tolist(), rule.lower.tolist()
    shares, menu = SHARES[rule.actions].tolist(), len(SHARES)
    bands = [(tuple(lower[a + 1 : b]), tuple(shares[a:b])) for a, b in pairwise(first)]
    regimes = [tuple(bands[i : i + menu]) for i in range(0, len(bands), menu)]
    count = rule.n_states // menu
    return tuple(tuple(regimes[i : i + count]) for i in range(0, len(regimes), count))


def as_rule(table: RuleTable) -> Rule:
    bands = [each for step in table for regime in step for each in regime]
    shares = np.array([share for _, shares in bands for share in shares])
    return Rule(
        len(bands) // len(table),
        np.cumsum([0, *(len(shares) for _, shares in bands)]),
        np.array([edge for changes, _ in bands for edge in (-np.inf, *changes)]),
        np.searchsorted(SHARES, shares - 1e-9),
    )
