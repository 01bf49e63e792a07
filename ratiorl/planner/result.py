"""A plan, with its verdict, tables and plots."""

from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from ratiorl.checks import check_choice
from ratiorl.planner import plots, words
from ratiorl.planner.following import plan_orders
from ratiorl.planner.history import LongHistory
from ratiorl.planner.outlook import Prospects, prospects
from ratiorl.planner.record import PlanRecord
from ratiorl.planner.replay import FAN_LEVELS, PLAN
from ratiorl.storable import storable


@storable
@dataclass(frozen=True, repr=False)
class Plan(PlanRecord):
    """What `rr.plan` returns: one rule, and the evidence for it.

    `today` and `follow` say what to hold and spend, and `rr.orders` turns that into trades.
    `figures` are the rule's own in the model.

    terms: The goal, the limits and the money.
    assumptions: The risky portfolio's premium and risk, and the rates and fees.
    as_of: The plan's first day.
    risky: How the risky portfolio is built, with the mandate.
    risky_weights: Its weights on the first day.
    base_weights: What a mandate's minimums require with nothing at risk.
    rule: The share at risk and the spending, by step, regime and wealth.
    regime: That of the first day: the level of real rates, as in `regime_names`.
    cases: The figures in each market, ending with the model.
    constant_share: That of the best constant mix.
    plan_frontier: Loss and goal chances of the best rules; `constant_frontier` has the mixes'.
    answer: For `solve`, the monthly `amount`.
    notes: What a reader should know; `price_notes` says what was changed in the prices.
    draw: For a version 1 plan, the lottery that its rule came from.

    Example:
    >>> plan = rr.plan(rr.sample_prices()[["KO", "XOM"]], years=1, goal=1.1, rebalance="quarterly")
    >>> table = plan.summary()
    >>> weights = plan.follow(elapsed=0.5, wealth=1.03).weights
    """

    def headline(self) -> list[str]:
        """The plan in a few plain sentences."""
        return [words.verdict(self), *words.story(self), *words.responses(self)]

    def verdicts(self) -> list[str]:
        """Whether the limits hold, and whether an alternative does better, said plainly."""
        return [*words.limits(self), *words.cautions(self), *words.rivals(self)]

    def outlook(self, elapsed: float, wealth: float, held: float | None = None) -> Prospects | None:
        """The chances from such a position, as for `follow`, and the deposits that restore them.

        Real rates are as on the first day. None for an older plan that left inflation out.
        """
        self.check_position(elapsed, wealth, held)
        held = self.today.risky_share * bool(elapsed) if held is None else held
        return prospects(self, elapsed, wealth, held, self.regime)

    def cohorts(self, table: pd.DataFrame, policy: str = PLAN) -> pd.DataFrame:
        """The saved rule, lived from every start in a long history: a row for each.

        The mix of the table's stocks and bonds with the same risk stands in for the risky
        portfolio. `final_wealth` is real. A retirement's rows also have a month's spending: its
        mean, its least, and its certainty equivalent.

        table: `year` or `date`; `stocks`, `bonds`, `bills` and `inflation` as decimal returns of
            each year or month; and perhaps `country`. Cohorts that span a gap are left out.
        policy: An alternative to run on the same cohorts, by its name in `summary`.
        """
        rows, paths = LongHistory.of(table).cohorts(self.edges, self.assumptions.volatility)
        policies = self.policies(paths)
        check_choice("policy", policy, tuple(policies))
        lives = policies[policy]()
        rows = rows.assign(
            final_wealth=lives.wealth[-1],
            ran_out=lives.ran_out,
            years_lasted=np.where(lives.ran_out, lives.ran_out_in, self.terms.years),
            reached_goal=~lives.ran_out & (lives.wealth[-1] >= self.terms.goal),
        )
        if not len(lives.months):
            return rows
        return rows.assign(
            mean_spending=np.average(lives.spending, 0, lives.months),
            least_spending=lives.spending.min(axis=0),
            certain_spending=lives.certain_spending(axis=0),
        )

    def summary(self) -> pd.DataFrame:
        """The figures of the plan and of each alternative, in each case. `cash_rate` is real."""
        rows = {
            (case.name, policy): {
                "premium": case.premium,
                "cash_rate": case.cash_rate,
                **asdict(figures),
                "loss_depth": figures.loss_depth,
                "limits_hold": not self.breaches(figures),
            }
            for case in self.cases
            for policy, figures in case.policies.items()
        }
        index = pd.MultiIndex.from_tuples(rows, names=["case", "policy"])
        return pd.DataFrame(rows.values(), index)

    def fan(self) -> pd.DataFrame:
        """Percentiles of the plan's wealth, by case and years elapsed."""
        years, columns = pd.Index(self.edges, name="years"), [f"{x:.0%}" for x in FAN_LEVELS]
        fans = {case.name: pd.DataFrame(case.fan, years, columns) for case in self.cases}
        return pd.concat(fans, names=["case"])

    def frontier(self) -> pd.DataFrame:
        """In the model: the best goal chance for each loss chance, and every constant mix's."""
        rows = [(PLAN, np.nan, *point) for point in self.plan_frontier]
        rows += [("constant mix", *point) for point in self.constant_frontier]
        columns = ["policy", "risky_share", "loss_chance", "goal_chance"]
        return pd.DataFrame(rows, columns=columns).set_index("policy")

    def allocation_map(self) -> pd.DataFrame:
        """The share at risk at each `from_wealth`, from which it moves evenly to the next row's."""
        points = [
            self.rule.points(step, regime)
            for step in range(self.steps)
            for regime in range(len(self.regime_names))
        ]
        index = pd.MultiIndex.from_product(
            [self.edges[:-1], self.regime_names], names=["years", "regime"]
        )
        return pd.DataFrame(
            np.hstack(points).T,
            index.repeat([len(wealth) for wealth, _ in points]),
            ["from_wealth", "risky_share"],
        )

    orders = plan_orders
    plot_map = plots.allocation_map
    plot_fan = plots.fan_chart
    plot_frontier = plots.frontier_chart

    def __repr__(self) -> str:
        answer, *rest = self.headline()
        return "\n".join([answer, *self.verdicts(), *rest, *self.price_notes])
