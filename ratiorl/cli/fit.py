"""`ratiorl fit`: fit one strategy on all the prices, and save it."""

from pathlib import Path
from typing import Any

import click

from ratiorl.cli.inputs import FILE
from ratiorl.cli.options import STRATEGY_NAMES, configure, term_options
from ratiorl.cli.terminal import say, warn
from ratiorl.errors import InputError


@click.command()
@term_options
@click.option(
    "--strategy", help=f"One of {STRATEGY_NAMES}. [default: carvi, or the config's only one]"
)
@click.option("--out", required=True, type=FILE, metavar="FILE")
def command(strategy: str | None, out: Path, **flags: Any) -> None:
    """Fit a strategy on all the prices, and save it for `ratiorl orders`."""
    from ratiorl.backtest.compare import refuse_cash_without_rate
    from ratiorl.io.atomic import refuse_overwriting, write_files
    from ratiorl.io.policies import policy_json
    from ratiorl.market.anomalies import describe_events, suspicious_moves
    from ratiorl.market.history import History
    from ratiorl.market.spacing import check_spacing
    from ratiorl.trading.context import Context

    config = configure(flags | {"strategies": strategy and (strategy,)})
    if "carvi" not in config.strategies and len(config.strategies) != 1:
        raise InputError(
            f"Choose one of the config's {', '.join(config.strategies)} with --strategy."
        )
    refuse_overwriting([out], [*config.input_files(), flags["config"]])
    chosen = config.build_strategies()[
        "carvi" if len(config.strategies) > 1 else config.strategies[0]
    ]
    market = config.load()
    history, context = History.of(market.prices), Context(**config.terms(market))
    check_spacing(history, history.length - 1 - history.rows_in(365))
    refuse_cash_without_rate(history, context)
    fitted = chosen.fit_history(history, context)
    source = {"tickers": config.tickers, "currency": config.currency} if config.tickers else {}
    write_files({out: policy_json(fitted, source | {"own_rate": config.risk_free is not None})})
    say(f"{fitted!r}. Saved to {out}.")
    warn(market.notes)
    warn(describe_events(suspicious_moves(market.prices)))
