"""A plan's settings, from flags and a TOML file. A backtest's config serves too."""

from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from ratiorl.checks import as_mix
from ratiorl.errors import InputError, listed
from ratiorl.io.config import Config, anchored, as_config, merged
from ratiorl.io.long_history import read_history
from ratiorl.io.side_tables import read_flows
from ratiorl.io.store.runs import read_settings
from ratiorl.planner.options import PlanOptions
from ratiorl.terms.options import declared

_NOT_FOR_PLANS = (
    "target_volatility",
    "max_tracking_error",
    "max_active",
    "max_active_sector",
    "net",
    "max_names",
    "min_position",
)


def read_plan_settings(
    path: Path | None, flags: Mapping[str, Any]
) -> tuple[Config, dict[str, Any]]:
    """Where the data comes from, and the other arguments of `plan`. Flags override the file."""
    values = merged(read_settings(path) if path else {}, anchored(flags, Path()))
    values |= {"mix": flags["mix"]} if "mix" in flags else {}  # A mix is replaced whole.
    own = declared(PlanOptions).keys() - {"flows"}
    settings = {key: value for key in own if (value := values.pop(key, None)) is not None}
    if unknown := values.keys() - {each.name for each in fields(Config)}:
        raise InputError(
            f"Unknown key {listed(sorted(unknown))} in {path}. A plan's keys are the options in "
            "`ratiorl plan --help`, with _ for -, and mandate."
        )
    config = as_config(values, str(path or "the options"))
    for name in _NOT_FOR_PLANS:
        if getattr(config, name) is not None:
            raise InputError(f"A plan cannot keep to {name}. Take it out of {path}.")
    if config.min_weight > 0:
        raise InputError(f"A plan takes minimums by asset. In {path}, use [mandate.min_weight].")

    mandate = config.build_mandate()
    turnovers = {config.max_turnover, mandate.max_turnover} - {None}
    settings["mandate"] = replace(mandate, max_turnover=min(turnovers, default=None))  # type: ignore[type-var]
    if "mix" in settings:
        settings["mix"] = as_mix("mix (--mix)", settings["mix"])
    if "history" in settings:
        folder = path.parent if path and "history" not in flags else Path()
        history = folder / Path(str(settings["history"])).expanduser()
        settings["history"] = read_history(history, config)
    if config.flows is not None:
        settings["flows"] = read_flows(config.flows, **config.spelling())
    return config, settings
