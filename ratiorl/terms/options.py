"""Every option of a run, declared once.

`Context`, the signature of `compare`, a config's keys and the command's flags all come from these
fields. Nothing heavy is imported here, so that `ratiorl --help` stays quick.
"""

import inspect
import math
import textwrap
from collections.abc import Callable
from dataclasses import MISSING, Field, dataclass, field, fields
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

MAX_FEE_BPS = 1000
MAX_LEVERAGE = 10
MAX_MONEY = 1e15
ANNUAL_RATES = (-0.2 + 1e-9, 0.99)
PERIODS_A_YEAR = {"daily": math.inf, "weekly": 52, "monthly": 12, "quarterly": 4, "yearly": 1}


@dataclass(frozen=True)
class Option:
    """What an option means and may be.

    `kind` is "number", "share" (25% is 0.25), "count", "text", "file", "files", "repeated" or
    "flag". A number lies `within` a range, unless it is one of the `choices`. `unset` says what
    None means.
    """

    help: str
    kind: str = "text"
    within: tuple[float, float] = (0, math.inf)
    choices: tuple[str, ...] = ()
    unset: str = ""
    metavar: str = ""
    hint: str = ""  # for a value that is out of range


def option(default: Any, help: str, kind: str = "text", **details: Any) -> Any:
    return field(default=default, metadata={"option": Option(help, kind, **details)})


def declared(*groups: Any) -> dict[str, tuple[Field[Any], Option]]:
    """The options of some dataclasses, by name."""
    every = (each for group in groups for each in fields(group))
    return {each.name: (each, each.metadata["option"]) for each in every if each.metadata}


def described(each: Field[Any], meaning: Option) -> str:
    plain = each.default not in (None, False, (), MISSING) or type(each.default) in (int, float)
    default = meaning.unset or (f"{each.default}".removesuffix(".0") if plain else "")
    return f"{meaning.help} [default: {default}]" if default else meaning.help


@dataclass(frozen=True, kw_only=True)
class PortfolioLimits:
    """Limits on the whole portfolio. If a run and its mandate both set one, the tighter holds."""

    max_leverage: float | None = option(
        None,
        "The cap on gross exposure, longs plus shorts: 1.6 for a 130/30 book.",
        "share",
        within=(1, MAX_LEVERAGE),
        unset="1",
    )
    max_turnover: float | None = option(
        None,
        "The most traded at one rebalance: half of purchases plus sales.",
        "share",
        within=(0, 2),
    )
    max_tracking_error: float | None = option(
        None,
        "The most yearly tracking error to the benchmark, as estimated at each decision.",
        "share",
        within=(0, 1),
    )
    max_active: float | None = option(
        None,
        "The most that any asset's weight differs from the benchmark's.",
        "share",
        within=(0, 1),
    )
    max_active_sector: float | None = option(
        None,
        "The most that a sector's weight differs from the benchmark's. It needs the mandate's "
        "sectors.",
        "share",
        within=(0, 1),
    )
    net: float | None = option(
        None,
        "What longs less shorts must come to: 0 for a market-neutral book.",
        "share",
        within=(-MAX_LEVERAGE, MAX_LEVERAGE),
    )
    max_names: int | None = option(None, "The most assets held.", "count", within=(1, math.inf))
    min_position: float | None = option(
        None,
        "The smallest weight, long or short, of an asset that is held.",
        "share",
        within=(0, 1),
    )


@dataclass(frozen=True)
class TermOptions(PortfolioLimits):
    """The terms that a strategy is fitted on, and that a saved policy keeps."""

    rebalance: str = option("monthly", "How often to trade.", choices=tuple(PERIODS_A_YEAR))
    fee_bps: float = option(
        10.0, "The fee on what is traded, in basis points.", "number", within=(0, MAX_FEE_BPS)
    )
    lag: int = option(1, "Rows from a decision to its trade.", "count")
    threshold: float | str | None = option(
        None,
        "Omega's threshold: an annual rate, or benchmark.",
        "share",
        within=ANNUAL_RATES,
        choices=("benchmark",),
        unset="the risk-free rate, or 0",
    )
    benchmark: Any = option(
        None,
        "What to be judged against: an asset, a mix such as SPY=0.6,IEF=0.4, or a series (a "
        "file) of prices. In Python, rr.Weights(table) gives an index by its dated weights.",
        metavar="ASSET|MIX|FILE",
    )
    max_weight: float | None = option(
        None, "The most in any one asset, such as 0.25.", "share", within=(0, MAX_LEVERAGE)
    )
    min_weight: float = option(
        0.0,
        "The least in any one asset. Below 0 it allows shorts.",
        "share",
        within=(-MAX_LEVERAGE, 1),
    )
    min_exposure: float = option(
        1.0, "Let learners hold cash, with at least this invested.", "share", within=(0.1, 1)
    )
    target_volatility: float | None = option(
        None,
        "Scale every strategy to this yearly volatility, within the limits.",
        "share",
        within=(0.001, 1),
    )
    capital: float | None = option(
        None,
        "The starting amount. With volumes, trades then pay market impact.",
        "number",
        within=(0.01, MAX_MONEY),
    )
    impact: float = option(
        1.0,
        "The cost, in volatilities, of trading one row's whole volume.",
        "number",
        within=(0, 100),
    )
    borrow_bps: float = option(
        50.0, "The yearly fee on shorts, in basis points.", "number", within=(0, 10_000)
    )
    margin_bps: float = option(
        100.0,
        "What borrowed cash costs a year over the risk-free rate, in basis points.",
        "number",
        within=(0, 10_000),
    )
    band: float = option(
        0.0, "Trade only when some weight is further than this from target.", "share", within=(0, 1)
    )
    trade_share: float = option(
        1.0, "The part of the way to the target to go each time.", "share", within=(0.01, 1)
    )
    refit: str = option(
        "yearly", "How often strategies are fitted again.", choices=(*PERIODS_A_YEAR, "never")
    )
    window: int | None = option(
        None,
        "Fit on only this many of the latest rows.",
        "count",
        within=(2, math.inf),
        unset="all",
    )
    seed: int = option(0, "The source of all randomness.", "count")


@dataclass(frozen=True, kw_only=True)
class WalkOptions:
    """What only a backtest needs."""

    start: Any = option(None, "The first trading date; earlier prices train.", metavar="DATE")
    warmup: int | None = option(None, "Rows before the first trade.", "count", unset="four years")
    offset: int = option(0, "Trade this many rows into each period.", "count")
    delisting_loss: float = option(
        0.0, "The share of a delisted holding that is lost.", "share", within=(0, 1)
    )
    splits: str | None = option(
        None,
        "Whether moves that look like unadjusted splits are to be adjusted, or are real.",
        choices=("adjust", "real"),
        unset="ask, if it matters",
    )
    flows: Any = option(None, "Dated deposits, and withdrawals as negative amounts.", "file")
    deposit: float = option(0.0, "An amount paid in each month.", "number", within=(0, MAX_MONEY))
    withdraw: float = option(0.0, "An amount taken each month.", "number", within=(0, MAX_MONEY))


@dataclass(frozen=True, kw_only=True)
class StrategyOptions:
    """Strategies that the command line can describe."""

    mix: Any = option(None, "The weights of the fixed-mix strategy.", metavar="A=0.6,B=0.4")
    weights: str | None = option(
        None, "A table of targets by date and asset, run as the strategy weights.", "file"
    )
    expected: Any = option(
        None,
        "Yearly returns over cash, for the mean-risk strategy: a signal's name, a file of symbol "
        "and return, or views such as 'MSFT=8%,KO over PEP=2%'.",
        metavar="SIGNAL|VIEWS|FILE",
    )
    scores: str | None = option(
        None, "The signal by which mean-risk ranks the assets.", metavar="SIGNAL"
    )
    ic: float | None = option(
        None, "The scores' information coefficient.", "share", within=(-1, 1), unset="0.05"
    )
    confidence: float | None = option(
        None, "How far mean-risk trusts its views.", "share", within=(0, 1), unset="1"
    )
    benchmark_weights: str | None = option(
        None, "An index's weights by date and asset, as the benchmark.", "file"
    )
    sectors: str | None = option(None, "A table of asset and sector, for the mandate.", "file")


@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    verdict: str = option(
        "omega",
        "Test the gaps in this measure too, beside Omega.",
        choices=("omega", "sharpe", "information_ratio"),
        unset="Omega alone",
    )
    factors: str | None = option(
        None, "Factor returns by date, on which each strategy and its lead are regressed.", "file"
    )
    title: str | None = option(None, "The report's title.")
    excel: bool = option(False, "Also write the tables as one Excel workbook.", "flag")
    out: str | None = option(
        None, "Where to write.", "file", unset="a new folder here", metavar="DIR"
    )


def documented(*groups: Any) -> str:
    """The options as the lines of a docstring."""
    lines = (f"{name}: {described(*each)}" for name, each in declared(*groups).items())
    return "\n".join(textwrap.fill(line, 96, subsequent_indent="    ") for line in lines)


def takes_options(*groups: type) -> Callable[[F], F]:
    """Spell out a function's `*` and `**` options in its signature, and at `{options}` in its
    docstring. They may be given by position, up to the first that is keyword-only."""

    def decorate(function: F) -> F:
        signature, kinds = inspect.signature(function), inspect.Parameter
        own = [
            x
            for x in signature.parameters.values()
            if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)
        ]
        by_position = any(x.kind == x.VAR_POSITIONAL for x in signature.parameters.values())
        added = [kinds(name, kinds.KEYWORD_ONLY, default=None) for name in ("risk_free", "mandate")]
        for name, (each, _) in declared(*groups).items():
            kind = (
                kinds.POSITIONAL_OR_KEYWORD
                if by_position and not each.kw_only
                else kinds.KEYWORD_ONLY
            )
            added.append(kinds(name, kind, default=each.default))
        every = sorted(own + added, key=lambda parameter: parameter.kind)
        function.__signature__ = signature.replace(parameters=every)  # type: ignore[attr-defined]
        lines = f"{OBJECT_OPTIONS}\n{documented(*groups)}"
        function.__doc__ = (inspect.getdoc(function) or "").replace("{options}", lines)
        return function

    return decorate


# These two have no flag of their own: one is read with the prices, the other from a config.
OBJECT_OPTIONS = """\
risk_free: What cash earns: an annual rate, or an `rr.RiskFree`.
mandate: An `rr.Mandate`, for limits and fees by asset and group."""
