"""`ratiorl fit`: fit one strategy on all the prices, and save it."""

from pathlib import Path
from typing import Any

import click

from ratiorl.cli.inputs import FILE, flags_of
from ratiorl.cli.options import STRATEGY_NAMES, configure, term_options
from ratiorl.cli.terminal import say, warn
from ratiorl.errors import InputError
from ratiorl.terms.options import WalkOptions


@click.command()
@click.option(
    "--strategy", help=f"One of {STRATEGY_NAMES}. [default: carvi, or the only one described]"
)
@click.option("--out", required=True, type=FILE, metavar="FILE", help="The policy file to write.")
@term_options
@flags_of(WalkOptions, only=["splits"])
def command(strategy: str | None, out: Path, **flags: Any) -> None:
    """Fit a strategy on all the prices, and save it for `ratiorl orders`."""
    from ratiorl.backtest.events import doubtful_prices
    from ratiorl.backtest.preparation import prepare_fit
    from ratiorl.io.atomic import refuse_overwriting, write_files
    from ratiorl.io.reading import is_file
    from ratiorl.io.store.policies import policy_json
    from ratiorl.market.odd_moves import describe_events
    from ratiorl.strategies.protocol import Learned
    from ratiorl.terms.context import Context

    config = configure(flags | {"strategies": strategy and (strategy,)})
    refuse_overwriting([out], [*config.input_files(), flags["config"]])
    strategies = config.build_strategies()
    described = {
        "weights": config.weights,
        "fixed-mix": config.mix,
        "mean-risk": config.expected or config.scores,
    }
    own = [name for name, given in described.items() if given]
    names = [strategy] if strategy else own or config.strategies
    if len(names) > 1 and "carvi" not in names:
        raise InputError(f"Choose one of {', '.join(names)} with --strategy.")
    chosen = strategies["carvi" if len(names) > 1 else names[0]]
    inputs = config.load()
    context = Context(**config.terms(inputs))
    history = prepare_fit(inputs.market, chosen, context, config.splits)
    fitted = chosen.fit_history(history, context)
    source: dict[str, Any] = {"own_rate": config.risk_free is not None}
    if config.tickers:
        source |= {"tickers": config.tickers, "currency": config.currency}
        if inputs.benchmark is not None and not is_file(config.benchmark):
            source["benchmark"] = config.benchmark
    write_files({out: policy_json(fitted, source)})
    say(f"{fitted!r}. Saved to {out}.")
    say(*fitted.learned.in_words() if isinstance(fitted.learned, Learned) else ())
    warn([*inputs.notes, *describe_events(doubtful_prices(history))])
