"""A plan, with its verdict, tables and plots."""

from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from ratiorl.planner import plots, words
from ratiorl.planner.evidence import FAN_LEVELS, chance
from ratiorl.planner.following import plan_orders
from ratiorl.planner.outlook import Prospects, prospects
from ratiorl.planner.record import PlanRecord
from ratiorl.storable import storable


@storable
@dataclass(frozen=True, repr=False)
class Plan(PlanRecord):
    """What `rr.plan` returns: one rule, and the evidence for it.

    `today` and `follow` say what to hold, and `rr.orders` turns that into trades. `figures` are
    the rule's own in the model.

    terms: The goal, the limits and the money.
    assumptions: The premium, cash rate, inflation and fee.
    as_of: The plan's first day.
    risky: How the risky portfolio is built, with the mandate.
    risky_weights: Its weights on the first day.
    base_weights: What a mandate's minimums require with nothing at risk.
    signals: The regimes' signals, which are divided at `cuts`.
    regime: That of the first day.
    shares: The shares at risk that the rule chooses from.
    rule: The wealths at which the share changes, by step, regime and share held.
    cases: The figures in each market, ending with the model.
    constant_share: That of the best constant mix.
    plan_frontier: Loss and goal chances of the best rules; `constant_frontier` has the mixes'.
    stress: The best rule's chances, had the limits not been imposed with no premium.
    reachable: What cash alone, and a constant mix, would reach.
    answer: For `solve`, the monthly `amount`.
    four_percent_withdrawal: What the 4% rule would draw each month.
    notes: What a reader should know; `price_notes` says what was changed in the prices.
    model: The market that the rule was solved in.
    draw: For a version 1 plan, the lottery that its rule came from.

    Example:
    >>> plan = rr.plan(rr.sample_prices()[["KO", "XOM"]], years=1, goal=1.1, rebalance="quarterly")
    >>> table = plan.summary()
    >>> weights = plan.follow(elapsed=0.5, wealth=1.03).weights
    """

    def headline(self) -> list[str]:
        """The plan in a few plain sentences."""
        return words.headline(self)

    def verdicts(self) -> list[str]:
        """Where the limits fail, said plainly."""
        if not self.terms.limits:
            return ["No limit on losses was set."]
        failures = [
            f"The limit fails on {case.name}: {' and '.join(broken)}."
            for case in self.cases
            if (broken := self.breaches(case.plan))
        ]
        holds = "The limits hold in every case here. Other futures are possible."
        return [*self.warnings_on_following(), *failures] or [holds]

    def outlook(self, elapsed: float, wealth: float, held: float | None = None) -> Prospects | None:
        """The chances from such a position, as for `follow`, and the deposits that restore them.

        The regime is that of the plan's first day. None for a version 1 plan.
        """
        return prospects(self, self.position(elapsed, wealth, held), self.regime)

    def summary(self) -> pd.DataFrame:
        """The figures of the plan and of each alternative, in each case.

        `cash_rate` is after inflation, unless the plan leaves inflation out.
        """
        rows = {
            (case.name, policy): {
                "premium": case.premium,
                "cash_rate": self.assumptions.cash_rate if self.draw else case.cash_rate,
                **asdict(figures),
                "loss_depth": figures.loss_depth,
                "limits_hold": not self.breaches(figures),
            }
            for case in self.cases
            for policy, figures in case.policies().items()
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
        bands = [each for step in self.rule for regime in step for each in regime]
        years = np.arange(self.steps) * self.terms.years / self.steps
        index = pd.MultiIndex.from_product(
            [years, self.regime_names, self.shares], names=["years", "regime", "held"]
        )
        columns = {
            "from_wealth": [edge for changes, _ in bands for edge in (0.0, *changes)],
            "risky_share": [share for _, shares in bands for share in shares],
        }
        return pd.DataFrame(columns, index.repeat([len(shares) for _, shares in bands]))

    orders = plan_orders
    plot_map = plots.allocation_map
    plot_fan = plots.fan_chart
    plot_frontier = plots.frontier_chart

    def __repr__(self) -> str:
        lines = [
            f"On {x.name}: goal {chance(x.plan.goal_chance)}, loss {chance(x.plan.loss_chance)}."
            for x in self.cases[:-1]
        ]
        return "\n".join([*self.headline(), *lines, *self.verdicts(), *self.price_notes])
