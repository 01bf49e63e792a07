"""What a plan assumes, and how it fares."""

import datetime as dt
from dataclasses import dataclass

import numpy as np

from ratiorl.planner.terms import Terms
from ratiorl.storable import storable

FAN_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
MODEL, NO_PREMIUM = "the model", "the model with no premium"
LOWER_RATES, HIGHER_INFLATION = "the model with lower rates", "the model with higher inflation"


@storable
@dataclass(frozen=True)
class Assumptions:
    """Rates are decimals a year. A premium is mean growth over cash's, before fees."""

    premium: float
    premium_source: str
    fitted_premium: float
    volatility: float
    cash_rate: float  # before inflation
    fee_bps: float
    fitted_on: tuple[dt.date, dt.date]
    replayed_on: tuple[dt.date, dt.date]
    seed: int
    inflation: float | None = None  # None where it is left out
    cash_rate_source: str = ""

    @property
    def real_rate(self) -> float:
        """What cash earns in the plan's money."""
        inflation = self.inflation or 0.0
        return (self.cash_rate - inflation) / (1 + inflation)


@storable
@dataclass(frozen=True)
class Figures:
    goal_chance: float
    loss_chance: float
    mean_shortfall: float
    mean_wealth: float
    median_wealth: float
    worst_twentieth: float  # the wealth that 5% of outcomes end at or below
    ruin_chance: float = 0.0  # of running out

    @classmethod
    def of(cls, terms: Terms, wealth: np.ndarray, chances: np.ndarray | None = None) -> "Figures":
        """From a sample of final wealth, or from a distribution with these `chances`."""
        chances = np.full(len(wealth), 1 / len(wealth)) if chances is None else chances
        left = np.maximum(wealth, 0)
        values = terms.reached(wealth), terms.lost(wealth), terms.shortfall(wealth), left
        # Rounding drops the trace of probability given to other starting states.
        *means, ruin = (round(float(chances @ x), 12) for x in (*values, wealth < 0))
        order = np.argsort(left)
        median, poor = left[order[np.searchsorted(chances[order].cumsum(), [0.5, 0.05])]].tolist()
        return cls(*means, median, poor, ruin)  # type: ignore[call-arg]

    @property
    def loss_depth(self) -> float:
        """How far below the floor a loss ends, on average."""
        return self.mean_shortfall / self.loss_chance if self.loss_chance else np.nan


@storable
@dataclass(frozen=True)
class Case:
    """How the plan fares in one market, beside what one might do instead on the same paths."""

    name: str
    premium: float
    volatility: float  # a year, of the risky portfolio's growth over the whole horizon
    plan: Figures
    constant: Figures | None
    fan: tuple[tuple[float, ...], ...]  # wealth [step, FAN_LEVELS]
    glide_path: Figures | None = None
    four_percent: Figures | None = None
    cash_rate: float | None = None  # a year, in the plan's money

    def policies(self) -> dict[str, Figures]:
        every = {
            "plan": self.plan,
            "constant mix": self.constant,
            "glide path": self.glide_path,
            "4% rule": self.four_percent,
        }
        return {name: figures for name, figures in every.items() if figures is not None}


@storable
@dataclass(frozen=True)
class Stress:
    """The limits were imposed with no premium too. Without that, the best rule would have these."""

    goal_chance: float  # in the model
    loss_chance: float  # in the model with no premium


@storable
@dataclass(frozen=True)
class Reachable:
    """What needs no plan: the final wealth in cash, and a constant mix's within the limits."""

    in_cash: float  # below zero if it runs out
    share: float | None
    median: float


@storable
@dataclass(frozen=True)
class Answer:
    """The least monthly "deposit", or the most to "withdraw", that gives the goal this `chance`."""

    question: str
    chance: float
    amount: float
    limited: bool = False  # whether a limit, and not the chance, rules out the next amount


@storable
@dataclass(frozen=True)
class Draw:
    """Version 1 plans drew their rule from a lottery, and their cases describe the lottery."""

    chances: tuple[float, ...]
    drawn: int
    figures: Figures  # of that rule alone, in the model


def a_chance(value: float) -> str:
    """Such as "an 80% chance"."""
    percent = f"{100 * value:g}"
    vowel = percent[0] == "8" or percent.partition(".")[0] in ("11", "18")
    return f"a{'n' * vowel} {percent}% chance"


def chance(value: float) -> str:
    """A percentage that never rounds a risk down to nothing, or a hope up to a certainty."""
    if 0 < value < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= value < 1 else f"{value:.1%}"
