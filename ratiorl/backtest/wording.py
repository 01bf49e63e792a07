"""A run's terms, and what a reader must know about its numbers, in sentences."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import pandas as pd

from ratiorl.account.data_notes import coverage, signals_read, without_sector
from ratiorl.backtest.engine import Engine
from ratiorl.backtest.record import Record
from ratiorl.backtest.signal_evidence import Periods
from ratiorl.backtest.verdict import joined, title
from ratiorl.errors import counted, listed
from ratiorl.market.data import Market
from ratiorl.market.dates import day_numbers, periods_per_year
from ratiorl.market.history import History
from ratiorl.market.odd_moves import describe_events
from ratiorl.market.signals import plain_delay
from ratiorl.optimise.rulebook import Rulebook
from ratiorl.stats.significance import CAUTIOUS_THRESHOLD
from ratiorl.terms.context import Context

# Events that the ledger's ordinary rules cover, least notable last.
ROUTINE_EVENTS = ["delisted", "halted", "prices resume", "late listing", "gaps"]
_MOST_EVENTS = 10
_MOST_SIGNALS = 30


def rate_is_unknown(context: Context) -> bool:
    return context.risk_free is None and context.threshold is None


def period_name(dates: pd.DatetimeIndex) -> str:
    per_year = periods_per_year(dates)
    known = {52: "weekly", 12: "monthly", 4: "quarterly", 1: "yearly"}.get(round(per_year))
    return known or ("daily" if per_year > 150 else "per-row")


def conventions(record: Record) -> dict[str, str]:
    """Every term in force, by topic."""
    context, dates = record.engine.context, record.dates
    period, (omega_over, sharpe_over) = period_name(dates), context.describe_hurdles()
    topics = {
        "Trading": _trading(record),
        "Costs": _costs(record),
        "Measures": (
            f"Omega is of {period} returns over a threshold of {omega_over}; Sharpe and Sortino "
            f"are over {sharpe_over}. CVaR is {period}; growth, volatility, one-way turnover and "
            f"fees are yearly ({periods_per_year(dates):.0f} periods a year). Turnover and fees "
            "include the first purchase."
        ),
    }
    if record.years < 0.98:
        topics["Measures"] += " The run is under a year long, so yearly figures are extrapolated."
    if rate_is_unknown(context):
        topics["Cash"] = (
            "No risk-free rate is known, so cash earns nothing, and a gap counts as beyond luck "
            f"only if it also stands over a threshold of {CAUTIOUS_THRESHOLD:.0%} a year."
        )
    if context.benchmark is not None:
        mixed = f", rebalanced {context.rebalance}" if len(context.benchmark.weights) > 1 else ""
        topics["Benchmark"] = (
            f"The benchmark is {context.benchmark.name}{mixed}, free of costs and limits. "
            f"{context.benchmark.outdated(int(record.engine.history.days[-1]))}"
        ).strip()
    if record.engine.history.market.signals:
        topics["Signals"] = delays(record.engine.history.market)
    if record.flows.to_numpy().any():
        topics["Flows"] = "Returns are time-weighted: deposits and withdrawals are not in them."
    return topics


def delays(market: Market) -> str:
    """How long each signal waits before it is used."""
    alike = defaultdict(list)
    for name, delay in market.delay.items():
        alike[market.signal(name).wait(), plain_delay(delay)].append(name)
    sentences = [
        f"A value of {listed(names, _MOST_SIGNALS)} is first used {wait} (delay {delay})."
        for (wait, delay), names in alike.items()
    ]
    days = day_numbers(market.prices.index)
    sentences += [
        f"{count:,} of the dates of {name} fall on a weekend, too late for a decision at Friday's "
        "close, which takes the value before. If they were known at that close, date them by it: "
        'in pandas, resample("W-FRI") or resample("BME").'
        for name in market.delay
        if (count := market.signal(name).misses_its_close(days))
    ][:_MOST_SIGNALS]
    if 1 in market.delay.values():
        sentences.append("If one is known sooner, say so with --delay NAME=0, or days such as 5d.")
    return " ".join(sentences)


def _trading(record: Record) -> str:
    context, dates, options = record.engine.context, record.dates, record.engine.options
    calendar = record.engine.trade_rows.tolist()
    own = [name for name, run in record.runs.items() if run.trade_rows.tolist() != calendar]
    every_row = len(record.engine.trade_rows) >= len(dates) - 1
    terms = [
        f"{dates[0]:%Y-%m-%d} to {dates[-1]:%Y-%m-%d}",
        f"rebalanced {'on every row' if every_row else context.rebalance}",
        f"{counted(options.offset, 'row')} into each period" if options.offset else "",
        f"but {listed(own)} on each row of its table" if own else "",
        f"with a lag of {counted(context.lag, 'row')}",
        f"only past a drift of {context.band * 100:g}%" if context.band else "",
        f"going {context.trade_share:.0%} of the way to the target"
        if context.trade_share < 1
        else "",
    ]
    if context.target_volatility:
        terms.append(f"scaled toward a volatility of {context.target_volatility * 100:g}%")
    often = "fitted once" if context.refit == "never" else f"refitted {context.refit}"
    past = f"the last {counted(context.window, 'row')}" if context.window else "all earlier rows"
    return f"{', '.join(filter(None, terms))}. Strategies are {often}, on {past}."


def _costs(record: Record) -> str:
    context, history = record.engine.context, record.engine.history
    costs = trading_costs(record.engine, Rulebook.of(context, history.assets).limits.shorts)
    unsized = history.market.volumes is not None and not context.capital
    caveat = " No market impact is charged, since no capital was given." if unsized else ""
    return f"Returns are net of {joined(costs)}.{caveat}"


def trading_costs(engine: Engine, shorts: bool) -> list[str]:
    context, history = engine.context, engine.history
    costs = [
        f"fees of {context.fee_bps:g} bp" + (" or the mandate's" if context.mandate.fee_bps else "")
    ]
    if history.market.spreads is not None:
        costs.append("half the bid-ask spread")
    if history.market.volumes is not None and context.capital and context.impact:
        costs.append(
            f"square-root market impact (coefficient {context.impact:g}, from a capital of "
            f"{context.capital:,.0f})"
        )
    if shorts:
        costs.append(f"{context.borrow_bps:g} bp a year on shorts")
    if (context.max_leverage or 1) > 1:
        costs.append(f"{context.margin_bps:g} bp a year over the cash rate on borrowed cash")
    if loss := engine.options.delisting_loss:
        costs.append(f"a loss of {loss * 100:g}% on each delisting")
    return costs


def rules(record: Record) -> list[str]:
    """What a mandate says besides its numbers for the whole portfolio."""
    context = record.engine.context
    mandate, limits = context.mandate, Rulebook.of(context, record.engine.history.assets).limits
    sides = "Shorts are allowed" if limits.shorts else "Long only"
    gross = f"gross exposure up to {limits.leverage:.0%}" if limits.leverage > 1 else "no borrowing"
    lines = [f"{sides}, with {gross}."]
    if context.min_exposure < 1:
        lines.append(f"Learners may hold cash, with at least {context.min_exposure:.0%} invested.")
    for words, weights in (("At most", mandate.max_weight), ("At least", mandate.min_weight)):
        if weights:
            each = (f"{weight * 100:g}% in {asset}" for asset, weight in weights.items())
            lines.append(f"{words} {listed(each, 20)}.")
    return lines + [f"Group {name}: {listed(x.assets, 20)}." for name, x in mandate.groups.items()]


def signals_of(record: Record, name: str | None = None) -> list[str]:
    """The market's signals that a strategy reads, or that any does."""
    runs = record.runs.values() if name is None else [record.run(name)]
    read = (signals_read(run.fits.values(), record.engine.history) for run in runs)
    return list(dict.fromkeys(signal for signals in read for signal in signals))


def _too_good(history: History, engine: Engine, names: list[str]) -> dict[str, str]:
    return Periods(engine, 1).too_good(names)


def suspect_signals(record: Record, name: str | None = None) -> dict[str, str]:
    """The signals that a strategy reads, or any does, whose IC is too good to be true."""
    if not (read := signals_of(record, name)):
        return {}
    found = record.engine.history.cached(_too_good, record.engine, signals_of(record))
    return {signal: ic for signal, ic in found.items() if signal in read}


def too_good(suspects: Mapping[str, str]) -> str:
    """A clause on signals and their ICs."""
    named = listed(f"{name} ({ic})" for name, ic in suspects.items())
    subject = f"the signals {named} are" if len(suspects) > 1 else f"the signal {named} is"
    return (
        f"{subject} too good to be true, and may hold the future. Check that each value was known "
        "on its date"
    )


def supplied(signals: Sequence[str]) -> str:
    """A clause on what no check can reach."""
    return (
        f"the dates of {listed(signals, 3)} are the supplier's claim: nothing checks that each "
        "value was known by then"
    )


def as_sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def timing(record: Record, name: str, passed_audit: bool | None = None) -> str:
    """What is known of whether a strategy saw the future."""
    strategy, whose = record.run(name).strategy, title(name, opening=True)
    if strategy.is_claimed:
        return (
            f"{whose} trades on weights or views that it was given. That each was known on its "
            "date is the claim of whoever made them, and cannot be checked."
        )
    if suspects := suspect_signals(record, name):
        return f"The figures of {title(name)} cannot be trusted: {too_good(suspects)}."
    if passed_audit is False:
        return f"{whose} did not pass the look-ahead check, so its figures may rest on the future."
    market = record.engine.history.market
    tables = (market.members, market.volumes, market.spreads)
    read = signals_of(record, name)
    past = "data" if read or any(x is not None for x in tables) else "prices"
    claim = f" {as_sentence(supplied(read))}" if read else ""
    if strategy.sees_only_the_past and read:
        return f"{whose} was shown each signal only as it is dated.{claim}"
    if strategy.sees_only_the_past:
        return f"Every decision of {title(name)} used earlier {past} alone."
    if passed_audit:
        return (
            f"{whose} passed the look-ahead check, which found no use of later {past} but cannot "
            f"rule out hindsight in its rules.{claim}"
        )
    return (
        f"{whose} runs outside code, which was handed only the past but may bring data of its "
        f"own. It has not been checked for look-ahead: an audit does that.{claim}"
    )


def endings(record: Record) -> dict[str, str]:
    """Strategies that did not last the run."""
    return {
        **{
            name: f"{title(name, opening=True)} ran out of money on {date:%Y-%m-%d}. Its "
            "time-weighted returns go on to the end."
            for name, date in record.exhausted.items()
        },
        **{
            name: f"{title(name, opening=True)} was ruined on {date:%Y-%m-%d}, so it has no Omega."
            for name, date in record.ruined.items()
        },
    }


def notable_events(record: Record) -> pd.DataFrame:
    """The events that may change the figures, the unusual ones first."""
    events = record.events
    routine = events.event.isin(ROUTINE_EVENTS)
    traded = (events.event != "gaps") & (events.date >= record.dates[0])
    return pd.concat([events[~routine], events[routine & traded]])


def table_notes(record: Record) -> list[str]:
    """Which of the market's tables leave assets out."""
    engine = record.engine
    history, rows = engine.history, engine.trade_rows - engine.context.lag
    unplaced = without_sector(engine.context, history, rows)
    return coverage(history, rows, signals_of(record)) + unplaced


def notes(record: Record) -> list[str]:
    """Claims that nothing checks, rules that stood in for the usual ones, and price events."""
    rules = record.exceptions().itertuples(index=False)
    lines = [timing(record, k) for k, x in record.strategies.items() if x.is_claimed]
    if suspects := suspect_signals(record):
        lines.append(as_sentence(too_good(suspects)))
    if trusted := [name for name in signals_of(record) if name not in suspects]:
        lines.append(as_sentence(supplied(trusted)))
    lines += table_notes(record)
    lines += [f"{name}, on {counted(n, 'date')}: {rule}." for name, rule, n in rules]
    shown, events = notable_events(record).head(_MOST_EVENTS), record.events
    lines += describe_events(shown)
    if len(events) > len(shown):
        kinds = listed(f"{kind} ({n:,})" for kind, n in events.event.value_counts().items())
        lines.append(f"The table of events has all {len(events):,}: {kinds}.")
    return lines
