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
        "The final wealth to reach: money with a capital, or else a multiple of today's.",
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
        unset="0.05, or 1 - chance for a question about never running out",
    )
    _: KW_ONLY
    capital: float | None = option(
        None, "The starting amount. Every amount is then in today's money.", "number", within=_MONEY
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
        "Drawn each month, from retirement.",
        "number",
        within=_MONEY,
        hint="Give the amount without a sign.",
    )
    retire: Any = option(None, "The date on which deposits turn to withdrawals.", metavar="DATE")
    flows: Any = option(None, "One-off amounts by date, with withdrawals negative.", "file")
    inflation: float | None = option(
        None,
        "A year.",
        "share",
        within=(-0.05, 0.3),
        hint=_ANNUAL,
        unset="2% with a capital, or else left out",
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
    stress: bool = option(True, "Keep to the limits even if risk earns no premium.", "flag")
    objective: str = option(
        "goal",
        "Maximise the chance of the goal, expected wealth, or power utility.",
        choices=("goal", "wealth", "utility"),
    )
    risk_aversion: float = option(
        3.0, "For the utility objective. 1 is log utility.", "number", within=(0, 100)
    )
    premium: float | str | None = option(
        None,
        "The risky portfolio's mean return over cash, a year; history leaves it unshrunk.",
        "share",
        within=(-0.2, 0.5),
        hint=_ANNUAL,
        choices=("history",),
        unset="0.04 at most",
        metavar="RATE|history",
    )
    cash_rate: float | None = option(
        None,
        "What cash will earn a year, before inflation.",
        "share",
        within=(-0.1, 0.5),
        hint=_ANNUAL,
        unset="0.5% over inflation at most",
    )
    mix: Any = option(
        None,
        "Fixed weights for the risky portfolio, in place of the blend.",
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
    holdout: float = option(
        1 / 3,
        "The last part of the history, kept out of the fit and replayed.",
        "share",
        within=(0.1, 0.7),
        unset="a third",
    )
    splits: str | None = option(None, _SPLITS.help, choices=_SPLITS.choices, unset=_SPLITS.unset)
    seed: int = option(0, "For the simulated paths. The rule does not depend on it.", "count")
