"""A life lived on many paths, under a plan's rule or under what one might do instead."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ratiorl.planner.model import Assumptions, Paths
from ratiorl.planner.money import Schedule, months_due
from ratiorl.planner.rule import RegimeRule, RuleTable
from ratiorl.planner.terms import SUBSISTENCE, Terms
from ratiorl.storable import storable

PLAN, CONSTANT, GLIDE, BALANCED_MIX = "plan", "constant mix", "glide path", "60/40"
FOUR_PERCENT, VARIABLE = "4% rule", "variable percentage"
FAN_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
CUT = 0.1  # spending that falls this far below the first year's has been cut
# The share at risk by years from the target date, as in a typical target-date fund.
GLIDE_YEARS, GLIDE_SHARES = (-25, 0, 7), (0.9, 0.5, 0.3)
VARIABLE_RETURN = 0.0376  # real: the Bogleheads' table assumes 5% for stocks and 1.9% for bonds

# From the step, the wealth and the share held: the share, and what is spent beyond the flows.
Policy = Callable[[int, np.ndarray, np.ndarray], tuple[np.ndarray | float, np.ndarray | float]]


@storable
@dataclass(frozen=True)
class Figures:
    """Wealth is what is left at the end. Spending is a month's, with any pension."""

    goal_chance: float
    loss_chance: float
    mean_shortfall: float
    mean_wealth: float
    median_wealth: float
    worst_twentieth: float  # the wealth that 5% of outcomes end at or below
    ruin_chance: float = 0.0  # of running out
    ruin_year: float | None = None  # the median, where it does run out
    early_ruin_year: float | None = None  # a tenth of those run out sooner
    median_spending: float | None = None  # of the mean over a retirement
    certain_spending: float | None = None  # the steady amount that has the same expected utility
    short_chance: float | None = None  # that it is ever less than was asked for
    cut_chance: float | None = None  # that spending is ever cut
    cut_depth: float | None = None  # the median of the deepest cut, as a share, where there is one
    first_spending: float | None = None  # the median, in the first year of retirement

    @property
    def loss_depth(self) -> float:
        """How far below the floor a loss ends, on average."""
        return self.mean_shortfall / self.loss_chance if self.loss_chance else np.nan


@dataclass(frozen=True, eq=False)
class Lives:
    """What happened on each path."""

    terms: Terms
    wealth: np.ndarray  # [edge, path], 0 once it has run out
    ran_out_in: np.ndarray  # years from the plan's start, or NaN
    spending: np.ndarray  # a month, [step of the retirement, path]
    months: np.ndarray  # of retirement, in each of those steps

    @property
    def ran_out(self) -> np.ndarray:
        return ~np.isnan(self.ran_out_in)

    def chance_of(self, wealth: float) -> float:
        """Of never running out, and ending with this much."""
        return float((~self.ran_out & (self.wealth[-1] >= wealth)).mean())

    def certain_spending(self, axis: int | None = None) -> np.ndarray:
        """The certainty equivalent: over all paths, or with `axis=0` for each."""
        least, power = SUBSISTENCE * self.terms.scale / 12, 1 - self.terms.risk_aversion
        multiples = np.maximum(self.spending / least, 1)
        weights = np.broadcast_to(self.months[:, None], multiples.shape)
        if not power:
            return least * np.exp(np.average(np.log(multiples), axis, weights))
        return least * np.average(multiples**power, axis, weights) ** (1 / power)

    def figures(self) -> Figures:
        terms, final = self.terms, self.wealth[-1]
        found = Figures(
            self.chance_of(terms.goal),
            round(1 - self.chance_of(terms.floor), 12),
            float(np.maximum(terms.floor - final, 0).mean()),
            float(final.mean()),
            float(np.median(final)),
            float(np.quantile(final, 0.05)),
            float(self.ran_out.mean()),
        )
        if found.ruin_chance:
            median, early = np.quantile(self.ran_out_in[self.ran_out], [0.5, 0.1]).tolist()
            found = replace(found, ruin_year=median, early_ruin_year=early)
        if not len(self.months):
            return found
        deepest = self._deepest_cuts()
        cuts = deepest[deepest >= CUT]
        short = (self.spending < 0.999 * terms.money.withdraw).any(axis=0)
        flows = terms.money.schedule(terms.years, terms.edges)
        if flows.income[-1] < terms.money.withdraw * flows.retired[-1]:
            short |= self.ran_out  # A year's mean can hide its last, unpaid months.
        return replace(
            found,
            first_spending=float(np.median(self.spending[0])),
            median_spending=float(np.median(np.average(self.spending, 0, self.months))),
            certain_spending=float(self.certain_spending()),
            short_chance=float(short.mean()),
            cut_chance=float(((deepest >= CUT) | self.ran_out).mean()),
            cut_depth=float(np.median(cuts)) if len(cuts) else None,
        )

    def _deepest_cuts(self) -> np.ndarray:
        """As a share of the first year's spending, or of the last year's before running out.

        A pension that starts late can exceed the first year's spending, and would hide that fall.
        """
        spending, least = self.spending, 1e-9 * self.terms.scale
        funded = (self.wealth[-len(spending) :] > 0).sum(axis=0)
        before = spending[np.maximum(funded - 1, 0), np.arange(len(funded))]
        on_ruin = np.where(self.ran_out, 1 - spending[-1] / before.clip(least), 0)
        return np.maximum(1 - spending.min(axis=0) / spending[0].clip(least), on_ruin)

    def fan(self) -> tuple[tuple[float, ...], ...]:
        """Wealth [edge, FAN_LEVELS]."""
        return tuple(map(tuple, np.quantile(self.wealth, FAN_LEVELS, axis=1).T.round(4).tolist()))


@dataclass(frozen=True, eq=False)
class Replay:
    """The terms on some paths, from this `wealth` and share `held` where the paths begin."""

    terms: Terms
    assumed: Assumptions
    paths: Paths
    wealth: float | None = None  # by default the capital
    held: float = 0.0
    monthly: float = 0.0  # paid in each month, beyond the terms' own flows

    @cached_property
    def flows(self) -> Schedule:
        flows = self.terms.money.schedule(self.terms.years, self.paths.edges)
        half = 6 * self.monthly * np.diff(self.paths.edges)
        return flows._replace(early=flows.early + half, late=flows.late + half)

    def following(self, rule: RuleTable | RegimeRule) -> Lives:
        terms, edges = self.terms, self.paths.edges

        def policy(t: int, wealth: np.ndarray, held: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            # A rule that knew nothing of the money still to come would gamble to replace it.
            known = wealth + 12 * self.monthly * (terms.years - edges[t])
            step, counted = nearest_step(terms, rule, edges[t])
            levels, months = self.paths.levels[t], self.flows.retired[t]
            extra = months * monthly_extra(terms, rule, edges[t], levels, known)
            spare = np.maximum(wealth + self.flows.early[t], 0)
            return rule.share(step, levels, held, np.maximum(known + counted, 0)), np.minimum(
                extra, spare
            )

        return self._lived(policy, self.flows)

    def holding(self, share: np.ndarray | float) -> Lives:
        """One share, or one for each step, with the least withdrawal."""
        shares = np.broadcast_to(share, len(self.paths.cash))
        return self._lived(lambda t, wealth, held: (shares[t], 0.0), self.flows)

    def alternatives(self, constant: float | None) -> dict[str, Callable[[], Lives]]:
        """What one might do instead. The last three hold 60% in stocks and 40% in bonds."""
        terms, money = self.terms, self.terms.money
        target = min(money.saving_months / 12, terms.years)
        glide = np.interp(self.paths.edges[:-1] - target, GLIDE_YEARS, GLIDE_SHARES)
        plain = replace(self.assumed, running_cost=0.0, base_risk=0.0)
        balanced = replace(
            self, assumed=plain, paths=replace(self.paths, risky=self.paths.balanced)
        )
        fixed = {
            CONSTANT: lambda: self.holding(constant or 0.0),
            GLIDE: lambda: self.holding(glide),
            BALANCED_MIX: lambda: balanced.holding(1.0),
        }
        own_amounts = {FOUR_PERCENT: balanced._four_percent, VARIABLE: balanced._variable}
        return (fixed if not money.adapts else {}) | (own_amounts if money.spends else {})

    def _four_percent(self) -> Lives:
        """4% a year of the wealth on retiring, for ever after."""
        months, on_retiring = self.flows.retired, dict[str, np.ndarray]()

        def amount(t: int, wealth: np.ndarray) -> np.ndarray:
            return on_retiring.setdefault("wealth", wealth) * 0.04 / 12 * months[t]

        return self._drawing(amount, monthly=True)

    def _variable(self) -> Lives:
        """Variable percentage withdrawal: each year, the annuity that the wealth would buy."""
        months, discount = self.flows.retired, (1 + VARIABLE_RETURN) ** -self.paths.edges[:-1]
        annuity = (months * discount)[::-1].cumsum()[::-1] / discount
        return self._drawing(lambda t, wealth: wealth * months[t] / annuity[t], monthly=False)

    def _drawing(self, amount: Callable[[int, np.ndarray], np.ndarray], monthly: bool) -> Lives:
        """Spend `amount` in each step of the retirement, and any pension as it comes."""
        money, flows = self.terms.money, self.flows
        without = replace(money, withdraw=0.0, adapts=True).schedule(
            self.terms.years, self.paths.edges
        )
        # What is left are deposits and costs. Whatever is due in a step counts at its start.
        others = without.early + without.late - flows.income
        early = np.where(flows.retired > 0, others, flows.early)
        flows = flows._replace(early=early, late=np.where(flows.retired > 0, 0, flows.late))

        def policy(
            t: int, wealth: np.ndarray, held: np.ndarray
        ) -> tuple[float, np.ndarray | float]:
            return 1.0, amount(t, np.maximum(wealth + early[t], 0)) if flows.retired[t] else 0.0

        return self._lived(policy, flows, flows.income, late_part=0.5 if monthly else 0.0)

    def _lived(
        self,
        policy: Policy,
        flows: Schedule,
        spent: np.ndarray | None = None,
        late_part: float = 0.0,
    ) -> Lives:
        """`spent` is what the flows pay for. `late_part` of the extra waits for the step's end."""
        terms, paths, count = self.terms, self.paths, self.paths.cash.shape[1]
        spent = terms.money.withdraw * flows.retired if spent is None else spent
        wealth = np.full(count, float(terms.capital if self.wealth is None else self.wealth))
        held, ran_out_in = np.full(count, self.held), np.full(count, np.nan)
        wealths, spending, rounding = [wealth], [], 1e-9 * terms.scale
        for t, length in enumerate(np.diff(paths.edges)):
            share, extra = policy(t, wealth, held)
            early = flows.early[t] - (1 - late_part) * extra
            late = flows.late[t] - late_part * extra
            growth = paths.cash[t] * self.assumed.growth(paths.risky[t], share, length)
            growth *= 1 - self.assumed.fee_bps / 1e4 * np.abs(share - held)
            invested, solvent = wealth + early, np.isnan(ran_out_in)
            left = np.where(invested > 0, invested * growth, invested) + late
            failed = solvent & (np.minimum(invested, left) < -rounding)
            # The wealth is taken to fall evenly through the step.
            lasted, short = solvent * 1.0, np.minimum(invested, left)[failed]
            lasted[failed] = wealth[failed] / (wealth[failed] - short)
            ran_out_in[failed] = paths.edges[t] + length * lasted[failed]
            if flows.retired[t]:
                paid = lasted * (spent[t] + extra) + (1 - lasted) * min(flows.income[t], spent[t])
                spending.append(paid / flows.retired[t])
            wealth, held = np.maximum(left, 0) * (solvent & ~failed), np.broadcast_to(share, count)
            wealths.append(wealth)
        months = flows.retired[flows.retired > 0]
        return Lives(terms, np.array(wealths), ran_out_in, np.array(spending), months)


def nearest_step(terms: Terms, rule: RuleTable | RegimeRule, elapsed: float) -> tuple[int, float]:
    """The step that starts nearest, and the flows that it has counted less those that are due."""
    money, length = terms.money, terms.years / rule.steps
    step = min(round(elapsed / length), rule.steps - 1)
    times, amounts = money.dated(terms.years)
    counted = (times <= step * length + 1e-9) * 1.0
    if isinstance(rule, RegimeRule):  # It accrued the monthly amounts, and rounded other dates.
        months = len(times) - len(money.flows)
        counted[:months] = (1 + 12 * (step * length - times[:months])).clip(0, 1)
        counted[months:] = np.round(times[months:] / length).clip(1, rule.steps) <= step
    elif abs(elapsed - step * length) < 1e-9:
        return step, 0.0
    return step, float(amounts @ (counted - money.due(terms.years, elapsed)))


def monthly_extra(
    terms: Terms, rule: RuleTable | RegimeRule, elapsed: float, levels: ArrayLike, wealth: ArrayLike
) -> np.ndarray:
    """What the rule spends a month above the least withdrawal."""
    money = terms.money
    if isinstance(rule, RegimeRule) or not money.adapts:
        return np.zeros(np.shape(wealth))
    step, counted = nearest_step(terms, rule, elapsed)
    seen, edges = np.maximum(np.add(wealth, counted), 0), terms.edges
    months = max(money.schedule(terms.years, edges).retired[step], 1)
    # The rule goes by the wealth at the step's start, which differs by the extra spent in between.
    then, now = (max(months_due(x), money.saving_months) for x in (edges[step], elapsed))
    at_start = seen
    for _ in range(1 if then == now else 4):
        rate = rule.extra(step, levels, at_start) / months
        at_start = seen / np.maximum(1 + rate * (then - now), rate + 1e-12)
    extra = rate * at_start
    return np.minimum(extra, (money.most_withdraw or np.inf) - money.withdraw)
