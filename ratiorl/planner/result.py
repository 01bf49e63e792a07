"""A plan: its terms, the rule that was drawn, and the evidence. Plain data, so it can be saved."""

import datetime as dt
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ratiorl.checks import check_number, check_share
from ratiorl.errors import InputError
from ratiorl.market.dates import DAYS_PER_YEAR
from ratiorl.market.history import History
from ratiorl.market.prices import select_assets
from ratiorl.model.regimes import Regimes, label

from . import plots
from .evidence import FAN_LEVELS, Assumptions, Case, Draw, Figures, chance
from .terms import MULTIPLE, Risky, Terms

STALE_DAYS = 31

# The wealths at which the risky share changes, and the share below, between and above them.
Bands = tuple[tuple[float, ...], tuple[float, ...]]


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


@dataclass(frozen=True, repr=False)
class Plan:
    """What `plan` returns. `cases` leads with the replays, and ends with the model."""

    terms: Terms
    assumptions: Assumptions
    as_of: dt.date
    risky: Risky
    risky_weights: dict[str, float]  # on `as_of`, for every asset
    signals: tuple[str, ...]
    cuts: tuple[tuple[float, ...], ...]
    regime: int  # on `as_of`
    shares: tuple[float, ...]
    draw: Draw
    constant_share: float | None
    cases: tuple[Case, ...]
    plan_frontier: tuple[tuple[float, float], ...]  # (loss chance, goal chance)
    constant_frontier: tuple[tuple[float, float, float], ...]  # (share, loss chance, goal chance)
    notes: tuple[str, ...]
    rule: tuple[tuple[tuple[Bands, ...], ...], ...]  # [step][regime][share held]

    @property
    def steps(self) -> int:
        return len(self.rule)

    @property
    def regime_names(self) -> list[str]:
        return Regimes(self.signals).names(self.cuts)

    @property
    def today(self) -> Allocation:
        """What to hold at the start."""
        return self.follow(0, 1)

    def follow(
        self,
        elapsed: float,
        wealth: float,
        prices: pd.DataFrame | None = None,
        held: float | None = None,
    ) -> Allocation:
        """What to hold `elapsed` years in, with `wealth` as a multiple of the starting wealth.

        `prices` up to today give today's regime and risky portfolio; without them, those of the
        plan's own date are used. `held` is the share now at risk (by default, the opening share):
        the rule stays put where a change is not worth its fee.
        """
        years = self.terms.years
        check_number("elapsed (--elapsed)", elapsed, 0, np.inf, "It is in years.")
        check_number("wealth (--wealth)", wealth, 1e-6, 50 * max(self.terms.goal, 1), MULTIPLE)
        if elapsed >= years:
            raise InputError(f"The plan ended after {years:g} years. Make a new one.")
        step = min(round(elapsed / years * self.steps), self.steps - 1)
        if held is None:
            held = float(self.share(0, self.regime, 0, 1)) if elapsed else 0.0
        check_share("held (--held)", held)
        # Between steps, allow for cash's interest, or a goal that is safe could look out of reach.
        wealth *= (1 + self.assumptions.cash_rate) ** (step * years / self.steps - elapsed)

        as_of, regime, weights = self._market(prices)
        today = self.as_of + dt.timedelta(days=round(elapsed * DAYS_PER_YEAR))
        notes: tuple[str, ...] = ()
        if abs((today - as_of).days) > (0 if prices is None else STALE_DAYS):
            notes = (
                f"The regime and the risky portfolio are those of {as_of}, but {elapsed:g} years "
                f"into the plan is about {today}. Give prices up to today before you trade.",
            )
        share = float(self.share(step, regime, held, wealth))
        return Allocation(share, share * weights, self.regime_names[regime], as_of, notes)

    def share(self, step: int, regime: int, held: float, wealth: ArrayLike) -> np.ndarray:
        """The rule itself, at each wealth. `held` is taken to the nearest share on the menu."""
        nearest = int(np.abs(np.subtract(self.shares, held)).argmin())
        changes, shares = self.rule[step][regime][nearest]
        return np.take(shares, np.searchsorted(changes, wealth, "right"))

    def _market(self, prices: pd.DataFrame | None) -> tuple[dt.date, int, pd.Series]:
        if prices is None:
            return self.as_of, self.regime, pd.Series(self.risky_weights, name="weight")
        history = History.of(select_assets(prices, [*self.risky_weights], "the plan was made on"))
        if history.days[-1] - history.days[0] < 360:
            raise InputError("Give at least a year of prices: the regime and weights need it.")
        regime, weights = market_today(history, self.risky, Regimes(self.signals), self.cuts)
        return history.dates[-1].date(), regime, pd.Series(weights, name="weight")

    def breaches(self, figures: Figures) -> list[str]:
        """Each limit that these figures break, in words."""
        terms = self.terms
        checks = [
            (terms.lost, figures.loss_chance, terms.max_loss_chance),
            (terms.shortfall, figures.mean_shortfall, terms.max_shortfall),
        ]
        return [
            f"{function.label} is {_above(found, level)}, against a limit of {100 * level:g}%"
            for function, found, level in checks
            if level is not None and found > level + 1e-10
        ]

    def verdicts(self) -> list[str]:
        """Where the limits fail, said plainly."""
        if not self.terms.limits:
            return ["No limit on losses was set."]
        failures = [
            f"The limit fails on {case.name}: {' and '.join(broken)}."
            for case in self.cases
            if (broken := self.breaches(case.plan))
        ]
        return failures or ["The limits hold in every case here. Other futures are possible."]

    def summary(self) -> pd.DataFrame:
        """The figures of the plan and of the best constant mix, in each case."""
        rows = {
            (case.name, policy): {
                "premium": case.premium,
                **asdict(figures),
                "loss_depth": figures.loss_depth,
                "limits_hold": not self.breaches(figures),
            }
            for case in self.cases
            for policy, figures in [("plan", case.plan), ("constant mix", case.constant)]
            if figures is not None
        }
        return pd.DataFrame(
            rows.values(), pd.MultiIndex.from_tuples(rows, names=["case", "policy"])
        )

    def fan(self) -> pd.DataFrame:
        """Percentiles of the plan's wealth, by case and years elapsed."""
        years = pd.Index(np.linspace(0, self.terms.years, self.steps + 1), name="years")
        columns = [f"{level:.0%}" for level in FAN_LEVELS]
        fans = {case.name: pd.DataFrame(case.fan, years, columns) for case in self.cases}
        return pd.concat(fans, names=["case"])

    def frontier(self) -> pd.DataFrame:
        """In the model: the best goal chance for each loss chance, and every constant mix's."""
        rows = [("plan", np.nan, *point) for point in self.plan_frontier]
        rows += [("constant mix", *point) for point in self.constant_frontier]
        columns = ["policy", "risky_share", "loss_chance", "goal_chance"]
        return pd.DataFrame(rows, columns=columns).set_index("policy")

    def allocation_map(self) -> pd.DataFrame:
        """The whole rule: the risky share from each wealth upwards."""
        names, step_years = self.regime_names, self.terms.years / self.steps
        rows = [
            (step * step_years, name, held, wealth, share)
            for step, regimes in enumerate(self.rule)
            for name, holdings in zip(names, regimes, strict=True)
            for held, (changes, shares) in zip(self.shares, holdings, strict=True)
            for wealth, share in zip((0.0, *changes), shares, strict=True)
        ]
        columns = ["years", "regime", "held", "from_wealth", "risky_share"]
        return pd.DataFrame(rows, columns=columns).set_index(columns[:3])

    plot_map = plots.allocation_map
    plot_fan = plots.fan_chart
    plot_frontier = plots.frontier_chart

    def __repr__(self) -> str:
        lines = [self.terms.describe(), f"On {self.as_of}: {self.today.risky_share:.0%} at risk."]
        lines += [
            f"On {x.name}: goal {chance(x.plan.goal_chance)}, loss {chance(x.plan.loss_chance)}."
            for x in self.cases
        ]
        return "\n".join([*lines, *self.verdicts()])


def market_today(
    history: History, risky: Risky, regimes: Regimes, cuts: tuple[tuple[float, ...], ...]
) -> tuple[int, dict[str, float]]:
    """The regime and the risky portfolio on the last row."""
    last = np.array([history.length - 1])
    weights = risky.weights(history, last)[0]
    if not weights.any():
        raise InputError(
            f"Nothing in the risky portfolio has a recent price on {history.dates[-1]:%Y-%m-%d}. "
            "Give current prices, or an earlier --end."
        )
    regime = int(label(regimes.values(history, last), cuts)[0])
    return regime, dict(zip(history.assets, weights.tolist(), strict=True))


def _above(found: float, level: float) -> str:
    """A percentage, with enough digits to show that it is above `level`."""
    digits = next((d for d in range(1, 8) if round(found, d + 2) > level), 8)
    return f"{found:.{digits}%}"
