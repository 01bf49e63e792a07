"""A plan's options, declared once. `rr.plan`, a config's keys and the flags come from here."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from ratiorl.terms.options import MAX_FEE_BPS, MAX_MONEY, WalkOptions, declared, option

_MONEY = (0, MAX_MONEY)
_ANNUAL = "It is an annual rate: write 4% as 0.04."
_SPLITS = declared(WalkOptions)["splits"][1]


@dataclass(frozen=True)
class PlanOptions:
    """The first four may be given to `rr.plan` by position."""

    years: float = option(
        5, "How long the plan runs, retirement included.", "number", within=(0.25, 80)
    )
    goal: float | None = option(
        None,
        "The final wealth to reach, in today's money; with no capital, as a multiple.",
        "number",
        within=_MONEY,
        unset="1.4 times what is paid in; with withdrawals, 0",
    )
    floor: float | None = option(
        None,
        "Ending below this, or running out, is a loss.",
        "number",
        within=_MONEY,
        unset="0.95 times what is paid in; with withdrawals, 0",
    )
    max_loss_chance: float | str | None = option(
        "auto",
        "The limit on the chance of a loss; 1 is none.",
        "share",
        within=(0, 1),
        choices=("auto",),
        unset="0.05 if that can be met",
    )
    _: KW_ONLY
    capital: float | None = option(
        None, "The starting amount. Without it, wealth is a multiple.", "number", within=_MONEY
    )
    deposit: float = option(
        0.0,
        "Paid in each month, until retirement.",
        "number",
        within=_MONEY,
        hint="Give the amount without a sign.",
    )
    withdraw: float = option(
        0.0,
        "Spent each month from retirement, with what a pension pays.",
        "number",
        within=_MONEY,
        hint="Give the amount without a sign.",
    )
    least_withdraw: float | None = option(
        None,
        "Let the plan choose each year's spending: this much a month or more, up to any withdraw.",
        "number",
        within=_MONEY,
        hint="Give the amount without a sign.",
    )
    retire: Any = option(None, "The date on which deposits turn to withdrawals.", metavar="DATE")
    flows: Any = option(None, "One-off amounts by date, with withdrawals negative.", "file")
    recurring: Any = option(
        (),
        "A monthly amount from one date to another, such as a pension. A cost is negative.",
        "repeated",
        metavar="AMOUNT:START[:END]",
    )
    history: Any = option(
        None,
        "Long returns of stocks, bonds, bills and inflation: replay the rule on every cohort.",
        "file",
    )
    inflation: float | None = option(
        None,
        "Today's, a year. With a rate on cash, it says what cash really earns.",
        "share",
        within=(-0.05, 0.3),
        hint=_ANNUAL,
        unset="0.02",
    )
    solve: str | None = option(
        None,
        "Find the least deposit, or the most withdrawal, that gives the goal its chance.",
        choices=("deposit", "withdraw"),
    )
    chance: float | None = option(
        None,
        "For solve: of the goal, or of never running out.",
        "share",
        within=(0.01, 1),
        hint="Write 90% as 0.9.",
        unset="0.9",
    )
    max_shortfall: float | None = option(
        None, "A limit on the mean of max(floor - final wealth, 0).", "number", within=_MONEY
    )
    objective: str = option(
        "goal",
        "Maximise the chance of the goal, expected wealth, or power utility.",
        choices=("goal", "wealth", "utility"),
    )
    risk_aversion: float = option(
        3.0, "For utility, and spending that adapts. 1 is log utility.", "number", within=(0, 10)
    )
    premium: float | str | None = option(
        None,
        "The risky portfolio's mean return over cash, a year; history is what its prices paid.",
        "share",
        within=(-0.2, 0.5),
        hint=_ANNUAL,
        choices=("history",),
        unset="that of stocks and bonds with the same risk, at most",
        metavar="RATE|history",
    )
    cash_rate: float | None = option(
        None,
        "What cash will earn in a mean year, before inflation. It still varies.",
        "share",
        within=(-0.1, 0.5),
        hint=_ANNUAL,
        unset="as in world history",
    )
    mix: Any = option(
        None,
        "The risky portfolio's weights.",
        unset="equal, in the assets that move like stocks",
        metavar="SPY=0.6,IEF=0.4",
    )
    max_weight: float = option(
        1.0, "The most of the risky portfolio in one asset.", "share", within=(0, 1)
    )
    fee_bps: float = option(
        10.0, "The fee on what is traded, in basis points.", "number", within=(0, MAX_FEE_BPS)
    )
    rebalance: str = option(
        "monthly", "How often to trade.", choices=("weekly", "monthly", "quarterly")
    )
    splits: str | None = option(None, _SPLITS.help, choices=_SPLITS.choices, unset=_SPLITS.unset)
    seed: int = option(0, "For the simulated paths.", "count")


@dataclass(frozen=True, kw_only=True)
class FollowOptions:
    """What orders for a plan take, beside the account."""

    elapsed: float | None = option(
        None, "For a plan: the years since it began.", "number", unset="up to the last price"
    )
    capital: float | None = option(
        None, "For a plan in multiples: the starting amount.", "number", within=(1e-9, MAX_MONEY)
    )
    inflation: float | None = option(
        None,
        "For a plan: the yearly inflation since it began. After a year, give this or cpi.",
        "share",
        within=(-0.2, 0.99),
        hint=_ANNUAL,
    )
    cpi: Any = option(None, "For a plan: a consumer price index by date.", "file")
    cash_rate: float | None = option(
        None,
        "For a plan: what cash has paid a year since it began.",
        "share",
        within=(-0.1, 0.99),
        hint=_ANNUAL,
        unset="the risk-free rate, or else the first day's",
    )
