"""What a plan assumes, and how it fares."""

import datetime as dt
from dataclasses import dataclass

import numpy as np

FAN_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True)
class Assumptions:
    """Rates are decimals a year. A premium is mean growth over cash's, before fees."""

    premium: float
    premium_source: str
    fitted_premium: float
    volatility: float
    cash_rate: float
    fee_bps: float
    fitted_on: tuple[dt.date, dt.date]
    replayed_on: tuple[dt.date, dt.date]
    seed: int


@dataclass(frozen=True)
class Figures:
    goal_chance: float
    loss_chance: float
    mean_shortfall: float
    mean_wealth: float
    median_wealth: float
    worst_twentieth: float  # the wealth that 5% of outcomes end at or below

    @property
    def loss_depth(self) -> float:
        """How far below the floor a loss ends, on average, as a share of starting wealth."""
        return self.mean_shortfall / self.loss_chance if self.loss_chance else np.nan


@dataclass(frozen=True)
class Case:
    """How the plan and the constant mix fare in one market."""

    name: str
    premium: float
    volatility: float  # a year, of the risky portfolio's growth over the whole horizon
    plan: Figures
    constant: Figures | None
    fan: tuple[tuple[float, ...], ...]  # wealth [step, FAN_LEVELS]


@dataclass(frozen=True)
class Draw:
    """The optimum is a lottery among rules. It was drawn once, and `Plan.rule` is the winner."""

    chances: tuple[float, ...]
    drawn: int
    figures: Figures  # of that rule alone, in the model


def chance(value: float) -> str:
    """A percentage that never rounds a risk down to nothing, or a hope up to a certainty."""
    if 0 < value < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= value < 1 else f"{value:.1%}"
